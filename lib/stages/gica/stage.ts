import { warnOfBackup } from "../../io/atomic_directory.ts";
import { pickOptions } from "../../options.ts";
import { defineReportOutput, type Stage } from "../../workflow/stage.ts";
import { checkOutsideResult } from "../ica/directory_output.ts";
import { listStudy, listStudySourceFiles, type StudySource } from "../study/list.ts";
import type { GroupAnalysis } from "./combine.ts";
import { runGica } from "./gica.ts";
import { getGicaParameters, GICA_OPTIONS, type GicaOptions } from "./options.ts";

export const GICA_STAGE: Stage<StudySource, GicaOptions, GroupAnalysis> = {
  name: "gica",
  options: GICA_OPTIONS,
  outputs: {
    // `run` writes the directory itself, because the runs' reductions are stored in its temporary directory.
    output: { kind: "directory" },
    report: defineReportOutput(
      "write a report that shows the maps, the order and the runs",
      async (analysis) => (await import("./report.ts")).renderGicaReport(analysis),
    ),
  },
  getParameters: getGicaParameters,
  listSourceFiles: listStudySourceFiles,

  validate({ options: { output }, getPaths }): void {
    if (output !== undefined) checkOutsideResult(output, getPaths("report"));
  },

  async run({ source, options, onProgress, addWarnings }): Promise<GroupAnalysis> {
    const analysis = await runGica(listStudy(source), pickOptions(GICA_OPTIONS, options), onProgress);
    addWarnings(warnOfBackup(analysis.backupPath));
    return analysis;
  },
};
