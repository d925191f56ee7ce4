// Reads the runs to clean with no preprocessing, and excludes the volumes that the decomposition did not use.
import { joinSeries } from "../../algorithms/join/series.ts";
import { computeSpans, range } from "../../compute/linalg/statistics.ts";
import { sliceSeries } from "../../compute/threads/series.ts";
import type { Workers } from "../../compute/threads/workers.ts";
import { BoldrankError, withErrorPath } from "../../errors.ts";
import type { MelodicDirectory } from "../../formats/fsl/melodic_directory.ts";
import type { RecordedRun } from "../../formats/fsl/recorded_runs.ts";
import { isSameGrid } from "../../image/grid.ts";
import { readRun } from "../../image/image.ts";
import { type MeasuredRun, measureRun, type Run } from "../../image/run.ts";
import { findIndices, intersectIndices } from "../../indices.ts";
import { warnIf, type Warning } from "../../warnings.ts";
import { mapRowsToVolumes, mergeRecordedRuns } from "../classify/motion.ts";
import { type CandidateRun, listPossibleRuns, matchRunsByContent } from "../ica/identity.ts";
import type { Input } from "../preprocess/input.ts";
import { computeRunMask, type Mask, readMask, thresholdMask, warnOfMaskLoss } from "../preprocess/mask.ts";
import { moveToEnd } from "../preprocess/screen.ts";
import type { CleaningInput } from "./removal.ts";

/** The decisions that are made before any voxel is read. */
export interface ReadingPlan {
  readonly input: Input;
  readonly directory: MelodicDirectory;
  /** The decomposition's runs. They are merged into one if one file holds them all. */
  readonly recordedRuns: readonly RecordedRun[];
  readonly candidates: readonly (CandidateRun & { readonly possibleRuns: number[] })[];
  readonly voxels: Int32Array;
  readonly masks: Mask[];
}

/** One file may hold all the joined runs, as they were written for the ICA. */
function listRunsOfFiles(
  { runs: inputs, image }: Input,
  runs: readonly RecordedRun[],
  path: string,
): readonly RecordedRun[] {
  if (inputs?.length === runs.length) return runs;
  if (!inputs && (runs.length === 1 || image.volumes === mergeRecordedRuns(runs).volumes.length)) {
    return [mergeRecordedRuns(runs)];
  }
  const expected = runs.length > 1 ? `joins ${runs.length} runs, which are cleaned together` : "is of one run";
  throw new BoldrankError("BAD_DATASET", `${expected}, but ${inputs ? `${inputs.length} were` : "1 was"} given.`, path);
}

/** The indices, among a file's `volumeCount` volumes, of those that the decomposition dropped or found to be outliers. */
export function listExcludedVolumes(volumeCount: number, run: RecordedRun): Int32Array {
  const valid = new Set(
    mapRowsToVolumes(volumeCount, run, `has ${volumeCount} volumes`).filter((_, row) =>
      !run.outliers.includes(run.volumes[row])
    ),
  );
  return findIndices(volumeCount, (t) => !valid.has(t));
}

async function chooseMask({ image, mask }: Input, directory: MelodicDirectory, run: RecordedRun): Promise<Mask> {
  if (mask) return thresholdMask(mask, 0);
  const stored = image.grid.surface ? undefined : await directory.mask();
  if (stored?.path && isSameGrid(stored.grid, image.grid)) {
    return thresholdMask({ values: await readMask(stored.path, image), origin: "given", path: stored.path }, 0);
  }
  const excluded = listExcludedVolumes(image.volumes, run);
  return await computeRunMask(image, range(image.volumes).find((t) => !excluded.includes(t))!);
}

export async function planReading(
  input: Input,
  directory: MelodicDirectory,
  runs: readonly RecordedRun[],
): Promise<ReadingPlan> {
  const inputs = input.runs ?? [input], recordedRuns = listRunsOfFiles(input, runs, directory.path), masks: Mask[] = [];
  const named = inputs.map(({ label, image }) => ({
    label,
    path: recordedRuns.length < runs.length ? undefined : image.path,
    volumeCount: image.volumes,
  }));
  const candidates = listPossibleRuns(named, directory, recordedRuns).map((possibleRuns, i) => ({
    ...named[i],
    possibleRuns,
  }));
  for (const [i, each] of inputs.entries()) {
    masks.push(
      await withErrorPath(each.label, () => chooseMask(each, directory, recordedRuns[candidates[i].possibleRuns[0]])),
    );
  }
  const voxels = intersectIndices(masks.map((mask) => mask.voxels));
  if (voxels.length === 0) throw new BoldrankError("TOO_LITTLE_DATA", "the runs' masks have no voxel in common.");
  return { input, directory, recordedRuns, candidates, voxels, masks };
}

function listReadingWarnings(run: MeasuredRun, parts: readonly MeasuredRun[], masks: readonly Mask[]): Warning[] {
  const maskLoss = Math.max(...masks.map(({ voxels }) => voxels.length)) - run.series.columns;
  const varianceLoss = Math.max(...parts.map(({ varying }) => varying.length)) - run.varying.length;
  return [
    ...masks.flatMap((mask) => mask.warnings),
    ...warnOfMaskLoss(maskLoss, run.series.columns, "runs"),
    ...warnIf(
      run.nonFiniteCount > 0,
      "VOXELS_DROPPED",
      `${run.nonFiniteCount} voxels are not finite, and were left unchanged.`,
    ),
    ...warnIf(
      varianceLoss > 0,
      "VOXELS_DROPPED",
      `${varianceLoss} voxels are constant or not finite in one of the runs. In every run, they hold only their mean.`,
    ),
  ];
}

/**
 * Several runs are joined as they are for the ICA, so that one map of each component serves them all.
 *
 * @returns The data, and the recorded runs in the order of the data.
 */
export async function readForCleaning(
  workers: Workers,
  plan: ReadingPlan,
): Promise<Pick<CleaningInput, "run" | "fullRun" | "warnings"> & { matchedRuns: RecordedRun[] }> {
  const { input, candidates, masks } = plan, rawRun = await readRun(input.image, plan.voxels, { workers }), parts = [];
  const series = computeSpans(candidates.map(({ volumeCount }) => volumeCount)).map((span) =>
    sliceSeries(rawRun.series, ...span)
  );
  const matchedRuns = matchRunsByContent(
    candidates.map((each, i) => ({ ...each, series: series[i] })),
    plan.directory,
    plan.recordedRuns,
  );
  for (const [i, { label, volumeCount }] of candidates.entries()) {
    const outliers = listExcludedVolumes(volumeCount, matchedRuns[i]),
      fullRun: Run = { ...rawRun, series: series[i], outliers };
    moveToEnd(fullRun.series, outliers);
    parts.push({ fullRun, run: await withErrorPath(label, () => measureRun(workers, fullRun)) });
  }
  const fullRun = input.runs ? await joinSeries(workers, parts, rawRun.series.values) : parts[0].fullRun;
  const run = input.runs ? await measureRun(workers, fullRun) : parts[0].run;
  return { run, fullRun, matchedRuns, warnings: listReadingWarnings(run, parts.map(({ run }) => run), masks) };
}
