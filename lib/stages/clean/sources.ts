// The two kinds of data that are cleaned: the run that the job has prepared for its ICA, or runs as they are on disk.
import { computeSpans, range, sum } from "../../compute/linalg/statistics.ts";
import { extendSeries, getSeriesRow } from "../../compute/threads/series.ts";
import { BoldrankError, tryReading, withErrorPath } from "../../errors.ts";
import { matchColumns } from "../../formats/confounds.ts";
import { MELODIC } from "../../formats/fsl/layout.ts";
import type { MelodicDirectory } from "../../formats/fsl/melodic_directory.ts";
import { readRecordedMotion, readRecordedRuns, type RecordedRun } from "../../formats/fsl/recorded_runs.ts";
import { readTable, type Table } from "../../formats/table.ts";
import { getImagePaths } from "../../image/image.ts";
import type { Run } from "../../image/run.ts";
import { chooseThreadCount, estimateLayoutBytes, requireMemory, requireMiB } from "../../workflow/resources.ts";
import { findSourceFeat, getValidRowIndices } from "../classify/components.ts";
import { readCompanionMotion, readMotionFiles } from "../classify/motion.ts";
import { isTemporal, listStepsBeforeIca } from "../classify/steps.ts";
import { checkCompanionFiles } from "../ica/identity.ts";
import type { Input } from "../preprocess/input.ts";
import type { PreparedRun } from "../preprocess/prepared.ts";
import { PREPROCESS_STAGE, resolveJobInput } from "../preprocess/stage.ts";
import { createConfoundModel, detectFilter, selectConfounds } from "./confounds.ts";
import { findClassifiedMotion } from "./labels.ts";
import { readSourceSteps } from "./metadata.ts";
import { type CleanContext, hasDofMap, type RemovalOptions } from "./options.ts";
import { listExcludedVolumes, planReading, readForCleaning, type ReadingPlan } from "./reading.ts";
import { type CleaningInput, estimateRemovalBytes } from "./removal.ts";

/**
 * Gives a prepared run a trailing row for every volume of its source that is not valid, in the same memory. The rows hold
 * the mean until they are filled.
 */
function restoreDroppedVolumes({ input, run, fullRun }: PreparedRun, runs: readonly RecordedRun[]): Run {
  const volumeCounts = (input.runs ?? [input]).map(({ image }) => image.volumes);
  const outliers = computeSpans(volumeCounts).flatMap(([start], i) =>
    Array.from(listExcludedVolumes(volumeCounts[i], runs[i]), (t) => start + t)
  );
  const series = extendSeries(fullRun.series, input.image.volumes),
    mean = run.moments.mean.map((value) => Number.isFinite(value) ? value : 0);
  for (let row = run.series.rows; row < series.rows; row++) getSeriesRow(series, row).set(mean);
  return { ...fullRun, series, outliers: Int32Array.from(outliers) };
}

/**
 * Converts the job's prepared run to a cleaning's input, in the same buffer.
 *
 * @throws BAD_DATASET if the mixing matrix in `directory` does not match the run's volumes.
 */
export async function takePreparedRun(
  context: CleanContext,
  directory: MelodicDirectory,
  noiseCount: number,
): Promise<CleaningInput> {
  const prepared = await context.require(PREPROCESS_STAGE),
    { input, run, fullRun, plan } = prepared,
    { options } = context;
  const runs = readRecordedRuns(directory), inputs = input.runs ?? [input], { columns, rows } = fullRun.series;
  const validRowCount = getValidRowIndices(runs).flat().length, { threads } = context.getWorkers();
  if (directory.volumes !== rows || validRowCount !== run.series.rows) {
    const cause =
      `${MELODIC.mix} has ${directory.volumes} rows, of which ${validRowCount} are valid volumes, but the ` +
      `preprocessed run has ${rows} volumes, of which ${run.series.rows} are valid.`;
    throw new BoldrankError("BAD_DATASET", `${cause} Move the directory away, or give --overwrite.`, directory.path);
  }
  requireMemory(columns, rows, threads, options, estimateRemovalBytes(input, run.voxels, noiseCount, threads, options));
  const steps = (prepared.runs?.map(({ Preprocessing }) => Preprocessing) ?? [prepared.steps]).map((runSteps) =>
    runSteps.filter(({ Step }) => !Step.startsWith("Drop"))
  );
  // The confounds that were regressed before the ICA enter the fit again, so that it counts them and cannot restore them.
  const { regress } = plan.settings, filter = steps[0].filter((step) => isTemporal(step) && step.Step !== "Regress");
  const confounds = regress.length > 0
    ? selectConfounds(runs, readConfoundTables(input), regress, input.tr)
    : undefined;
  return {
    input,
    run,
    fullRun: restoreDroppedVolumes(prepared, runs),
    recordedRuns: runs,
    steps,
    tr: input.tr,
    motion: await tryReading(() => readCompanionMotion(inputs, runs)),
    confounds: confounds && createConfoundModel(confounds, filter),
    sources: plan.sources,
    warnings: [],
  };
}

function readConfoundTables(input: Input, path?: string): Table[] {
  if (path) return [readTable(path)];
  return (input.runs ?? [input]).map((run) => {
    const table = run.confounds(), cause = "--regress needs a table, and there is none from fMRIPrep beside the run.";
    if (table) return table;
    throw new BoldrankError("FILE_UNREADABLE", cause, run.label);
  });
}

/** The peak memory in MiB, with the report. docs/reference/performance.md has the measurements. */
export function estimateCleaningMiB(
  { input, voxels }: Pick<ReadingPlan, "input" | "voxels">,
  regressorCount: number,
  threadCount: number,
  options: RemovalOptions,
): number {
  const { image, runs } = input, { length } = voxels;
  const layoutBytes = hasDofMap(options) || runs ? estimateLayoutBytes(image, length, runs?.length) : 0;
  const bytes = 4 * (image.volumes + 30) * length +
    estimateRemovalBytes(input, voxels, regressorCount, threadCount, options) + layoutBytes + 8000 * image.volumes;
  return Math.ceil(bytes / 2 ** 20 + 110 + 15 * threadCount);
}

/** Returns motion parameters in the row order of the mixing matrix, from the most specific source that has them. */
async function findMotion(
  { options }: CleanContext,
  input: Input,
  directory: MelodicDirectory,
  matchedRuns: readonly RecordedRun[],
): Promise<number[][] | undefined> {
  const classifiedPaths = typeof options.labels === "string" ? findClassifiedMotion(options.labels) : [],
    runs = readRecordedRuns(directory);
  if (options.motion) return readMotionFiles(options.motion, runs);
  const inputs = input.runs ?? [input],
    order = range(inputs.length).sort((a, b) => matchedRuns[a].start - matchedRuns[b].start);
  return await tryReading(() => classifiedPaths.length > 0 ? readMotionFiles(classifiedPaths, runs) : undefined) ??
    await tryReading(() => readRecordedMotion(directory)) ??
    await tryReading(() => readCompanionMotion(order.map((i) => inputs[i]), order.map((i) => matchedRuns[i])));
}

/** Reads the job's runs with no preprocessing. They may be in another space than the decomposition. */
export async function readSourceRuns(
  context: CleanContext,
  directory: MelodicDirectory,
  noiseCount: number,
): Promise<CleaningInput> {
  const { options } = context, { regress = [], highPass } = options, input = await context.memoize(resolveJobInput);
  const runs = readRecordedRuns(directory), tr = input.tr ?? directory.repetitionTime();
  checkCompanionFiles(options.motion ?? [], directory, runs);
  checkCompanionFiles(options.confounds ? [options.confounds] : [], directory, runs);
  const plan = await planReading(input, directory, runs),
    tables = regress.length > 0 ? readConfoundTables(input, options.confounds) : [];

  return await withErrorPath(input.image.path, async () => {
    const { length } = plan.voxels,
      { volumes } = input.image,
      threadCount = chooseThreadCount(length, volumes, options);
    const regressorCount = noiseCount + sum(tables.map((table) => matchColumns(table, regress).length));
    requireMiB(
      estimateCleaningMiB(plan, regressorCount, threadCount, options),
      options,
      `${length} voxels by ${volumes} volumes`,
    );
    const workers = context.getWorkers(threadCount),
      { run, fullRun, matchedRuns, warnings } = await readForCleaning(workers, plan);
    const recordedRuns = input.runs ? matchedRuns : runs,
      confounds = tables.length > 0 ? selectConfounds(recordedRuns, tables, regress, tr) : undefined;
    const detected = confounds && highPass === undefined
      ? await detectFilter(
        workers,
        run,
        confounds[0],
        listStepsBeforeIca(recordedRuns[0], findSourceFeat(directory, runs)).filter(isTemporal),
      )
      : { filter: highPass ? [{ Step: "HighPass", Kind: "line", Cutoff: highPass } as const] : [], warnings: [] };
    const sources = [
      ...getImagePaths(input.image),
      ...plan.masks.flatMap(({ path }) => path ?? []),
      ...tables.map(({ path }) => path!),
      ...options.motion ?? [],
    ];
    return {
      input,
      run,
      fullRun,
      recordedRuns,
      steps: (input.runs ?? [input]).map(readSourceSteps),
      tr,
      motion: await findMotion(context, input, directory, matchedRuns),
      confounds: confounds && createConfoundModel(confounds, detected.filter),
      sources,
      warnings: [...warnings, ...detected.warnings],
    };
  });
}
