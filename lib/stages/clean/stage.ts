// Removes a decomposition's noise from a run. See docs/reference/commands.md.
import { join } from "node:path";
import { withErrorPath } from "../../errors.ts";
import { MELODIC } from "../../formats/fsl/layout.ts";
import { readSidecar } from "../../formats/sidecars.ts";
import { readText, tryStat } from "../../io/files.ts";
import { writeFileAtomic } from "../../io/write.ts";
import type { OptionTable } from "../../options.ts";
import type { Stage } from "../../workflow/stage.ts";
import { listDecompositionFiles } from "../classify/components.ts";
import type { ClassifySidecar } from "../classify/sidecar.ts";
import { CLASSIFY_STAGE } from "../classify/stage.ts";
import { findDecompositionPath, openJobDecomposition } from "../ica/location.ts";
import type { IcaOptions } from "../ica/options.ts";
import { ICA_STAGE, predictOrder } from "../ica/stage.ts";
import type { RunSource } from "../preprocess/resolve.ts";
import { listJobRunFiles, planJobInput, PREPROCESS_STAGE, resolveJobInput } from "../preprocess/stage.ts";
import { computeDirectoryDigest, resolveNoiseLabels } from "./labels.ts";
import { CLEAN_OPTIONS, type CleanContext, type CleanStageOptions } from "./options.ts";
import { checkSidecarPath, CLEAN_OUTPUTS, type CleanOutcome } from "./outputs.ts";
import { type CleaningResult, cleanRun, estimateRemovalBytes } from "./removal.ts";
import { estimateCleaningMiB, readSourceRuns, takePreparedRun } from "./sources.ts";

// In most runs, at most this fraction of the components is noise.
const EXPECTED_NOISE_FRACTION = 1 / 2;

/** Redraws a stored labelling page, so that it opens with the labels that cleaned the run. */
async function refreshLabellingPage(context: CleanContext, { directory, labels }: CleaningResult): Promise<void> {
  const path = join(findDecompositionPath(context)!, MELODIC.report), exists = tryStat(path) !== undefined;
  if (!exists && !context.store!.hasReports) return;
  const { showsRuleLabels } = await import("../classify/report/page_data.ts");
  if (exists && labels.classification && showsRuleLabels(readText(path, Infinity), labels.classification)) return;
  const { renderDirectoryReport } = await import("../classify/report/ica_report.ts"),
    [sidecarPath] = context.getPaths("labelSidecar", "classify");
  const classification = tryStat(sidecarPath) && { sidecar: readSidecar<ClassifySidecar>("classify", sidecarPath) };
  await writeFileAtomic(path, await renderDirectoryReport(directory, classification, { labelsPath: labels.path }));
}

export const CLEAN_STAGE: Stage<RunSource, CleanStageOptions, CleanOutcome> = {
  name: "clean",
  options: CLEAN_OPTIONS as OptionTable<CleanStageOptions>,
  outputs: CLEAN_OUTPUTS,
  listDependencies: ({ ica }) => ica ? [] : [PREPROCESS_STAGE, ICA_STAGE, CLASSIFY_STAGE],
  listSourceFiles: (context) => context.options.ica ? listJobRunFiles(context) : [],

  listIntermediateFiles(context): string[] {
    const directory = context.memoize(openJobDecomposition);
    if (!context.store) return listDecompositionFiles(directory);
    const { ruleLabels } = context.options;
    return [
      join(directory.path, MELODIC.mix),
      ...directory.labelFiles().map(({ path }) => path),
      ...ruleLabels && tryStat(ruleLabels) ? [ruleLabels] : [],
    ];
  },

  validate(context): void {
    if (!context.store) context.getPaths("sidecar").forEach(checkSidecarPath);
  },

  async estimateMemoryBytes(context, threadCount): Promise<number> {
    const input = await context.memoize(resolveJobInput),
      { voxels, volumes } = await context.memoize(planJobInput),
      { options } = context;
    const noiseCount = EXPECTED_NOISE_FRACTION * predictOrder(options as IcaOptions, volumes);
    return options.ica
      ? 2 ** 20 * estimateCleaningMiB({ input, voxels }, noiseCount, threadCount, options)
      : estimateRemovalBytes(input, voxels, noiseCount, threadCount, options);
  },

  async run(context): Promise<CleanOutcome> {
    const { options, store } = context, directory = context.memoize(openJobDecomposition);
    const directoryDigest = store && computeDirectoryDigest(directory),
      labels = resolveNoiseLabels(context, directory);
    const { label, image } = await context.memoize(resolveJobInput);
    context.onProgress(`Cleaning ${label}`);
    const data = await (options.ica ? readSourceRuns : takePreparedRun)(context, directory, labels.components.length);
    const cleaned = await withErrorPath(
      image.path,
      () => cleanRun(context.getWorkers(), data, directory, labels, options),
    );
    if (!options.ica) await refreshLabellingPage(context, cleaned);
    return { ...cleaned, directoryDigest };
  },
};
