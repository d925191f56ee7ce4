import { join } from "node:path";
import { defineStageCommand } from "../../cli/stage_command.ts";
import { logToStderr } from "../../cli/terminal.ts";
import { throwUsageError } from "../../errors.ts";
import { HAND_LABELS } from "../../formats/fsl/labels.ts";
import { type MelodicDirectory, openMelodicDirectory } from "../../formats/fsl/melodic_directory.ts";
import { checkOutputs, writeFileAtomic } from "../../io/write.ts";
import { checkOutsideResult } from "../ica/directory_output.ts";
import { listDecompositionFiles } from "./components.ts";
import { CLASSIFY_OPTIONS, DEFAULT_LABELS } from "./options.ts";
import type { ClassifySidecar } from "./sidecar.ts";
import { CLASSIFY_STAGE } from "./stage.ts";

const { output, ...INPUT } = CLASSIFY_OPTIONS;

const RULE_COMMAND = defineStageCommand(CLASSIFY_STAGE, {
  summary: "label a decomposition's components by ICA-AROMA's rule",
  description:
    `Writes a label file that clean, FIX and FSLeyes read, with each component's features beside it. It never \
replaces labels that a person or another program wrote.

The rule finds head motion, CSF and high frequencies. It was trained on whole brains that were smoothed by 6 mm and not \
high-passed, which is --preset aroma. Check its labels with --report. Cite Pruim et al., NeuroImage 112 (2015).

The rule does not apply to a group ICA. For one, --report writes only the page on which to label and name its maps.`,
  arguments: { "<directory>": "a MELODIC directory, boldrank's or FSL's, or a FEAT directory that holds one" },
  options: { "Output": { output }, "Input": INPUT },
  completeOptions: ([ica], options) => ({
    output: join(openMelodicDirectory(ica).path, DEFAULT_LABELS),
    ...options,
    ica,
  }),
  summarise: ({ sidecar }, { output }) => ({ message: `${formatSummary(sidecar)}. Labels: ${output}` }),
});

async function writeGroupPage(directory: MelodicDirectory, report?: string): Promise<number> {
  if (report === undefined) {
    throwUsageError(
      `${directory.path} is a group ICA, to which the rule does not apply. Give --report to label it by hand.`,
    );
  }
  checkOutsideResult(directory.path, [report]);
  checkOutputs([report], listDecompositionFiles(directory));
  const { renderDirectoryReport } = await import("./report/ica_report.ts");
  await writeFileAtomic(report, await renderDirectoryReport(directory));
  logToStderr(`Label the maps in ${report}, and save the labels as ${join(directory.path, HAND_LABELS)}.`);
  return 0;
}

export const COMMAND: typeof RULE_COMMAND = {
  ...RULE_COMMAND,
  run(args, flags): Promise<number> {
    const directory = openMelodicDirectory(args[0]);
    return directory.sidecar?.StudyRuns
      ? writeGroupPage(directory, (flags as { report?: string }).report)
      : RULE_COMMAND.run(args, flags);
  },
};

function formatSummary({ NoiseComponents, ComponentCount, Rules }: ClassifySidecar): string {
  const countRule = (rule: string): number => Rules.filter((each) => each === rule).length;
  const reasons = `${countRule("motion")} for motion, ${countRule("csf")} for CSF, ${
    countRule("frequency")
  } for high frequency`;
  return `${NoiseComponents.length} of ${ComponentCount} components are noise (${reasons})`;
}
