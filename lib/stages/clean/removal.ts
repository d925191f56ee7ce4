// Removes the noise from a run in memory, and measures the effect.
import { denoiseRun, estimateDenoisingBytes } from "../../algorithms/denoise/denoise.ts";
import {
  computeCarpet,
  computeCorrelation,
  computeDvars,
  selectCarpetColumns,
} from "../../algorithms/denoise/quality.ts";
import { type Matrix, pickMatrixColumns, transpose } from "../../compute/linalg/matrix.ts";
import { computeSpans, mean } from "../../compute/linalg/statistics.ts";
import { computeColumnMoments } from "../../compute/threads/passes.ts";
import type { Workers } from "../../compute/threads/workers.ts";
import type { MelodicDirectory } from "../../formats/fsl/melodic_directory.ts";
import type { RecordedRun } from "../../formats/fsl/recorded_runs.ts";
import { countVoxels } from "../../image/grid.ts";
import type { VoxelSet } from "../../image/grid_geometry.ts";
import { getRowsInTimeOrder } from "../../image/image.ts";
import { pickOptions, toParameters } from "../../options.ts";
import { GENERATED_BY } from "../../version.ts";
import type { Warning } from "../../warnings.ts";
import { roundToFloat32Digits } from "../../workflow/provenance.ts";
import { getValidRowIndices } from "../classify/components.ts";
import { computeDisplacements } from "../classify/motion.ts";
import { getOriginWarnings } from "../classify/origin.ts";
import type { Input } from "../preprocess/input.ts";
import type { PreparedRun, Step } from "../preprocess/prepared.ts";
import type { ConfoundModel } from "./confounds.ts";
import type { NoiseLabels } from "./labels.ts";
import { REMOVAL_OPTIONS, type RemovalOptions } from "./options.ts";
import type { CleanedRun, CleanSidecar } from "./sidecar.ts";

/** A run in memory. Its valid rows are those of the mixing matrix, and it has a trailing row for every other volume. */
export interface CleaningInput extends Pick<PreparedRun, "input" | "run" | "fullRun"> {
  /** The decomposition's runs, in the order of the data. */
  readonly recordedRuns: readonly RecordedRun[];
  /** For each of the input's runs, the steps that its data have had. */
  readonly steps: readonly Step[][];
  /** In seconds. */
  readonly tr?: number;
  /** For each row of the mixing matrix. */
  readonly motion?: number[][];
  readonly confounds?: ConfoundModel;
  readonly sources: readonly string[];
  readonly warnings: readonly Warning[];
}

/** Over the valid volumes. */
export interface QualityMetrics {
  readonly dvars: Float64Array;
  readonly carpet: Matrix;
}

export interface CleaningResult extends Pick<CleaningInput, "input" | "recordedRuns"> {
  readonly sidecar: CleanSidecar;
  readonly directory: MelodicDirectory;
  readonly labels: NoiseLabels;
  readonly voxelSet: VoxelSet;
  /** For each run, all its volumes in its own units. */
  readonly runs: Float32Array[][];

  /** For each voxel. */
  readonly lostDegreesOfFreedom: Float32Array;
  readonly before: QualityMetrics;
  readonly after: QualityMetrics;
  /** The framewise displacement of each valid volume, in millimetres. */
  readonly displacement?: Float64Array;
}

/** The fitted maps, the model of the volumes' variances, and the volumes that each thread compresses. */
export function estimateRemovalBytes(
  input: Input,
  voxels: Int32Array,
  regressorCount: number,
  threadCount: number,
  { strategy = "adaptive", shrink }: RemovalOptions,
): number {
  const longestRun = Math.max(...(input.runs ?? [input]).map(({ image }) => image.volumes));
  return estimateDenoisingBytes({ voxelCount: voxels.length, longestRun, regressorCount }, { strategy, shrink }) +
    (20 + 40 * threadCount) * countVoxels(input.image.grid.shape);
}

/** Splits joined runs, and undoes their scaling in place. */
function splitRuns({ fullRun }: CleaningInput, spans: readonly [number, number][]): Float32Array[][] {
  const rows = getRowsInTimeOrder(fullRun), runs = spans.map((span) => rows.slice(...span));
  fullRun.units?.forEach(({ mean, scale }, i) => {
    for (const values of runs[i]) for (let v = 0; v < values.length; v++) values[v] = values[v] * scale[v] + mean[v];
  });
  return runs;
}

function describeRuns(
  { input, fullRun, steps }: CleaningInput,
  spans: readonly [number, number][],
  volumeWeights: Float64Array,
): CleanedRun[] {
  return spans.map(([start, end], i) => ({
    Source: (input.runs?.[i] ?? input).label,
    VolumeCount: end - start,
    UncleanedVolumes: Array.from(fullRun.outliers ?? []).filter((t) => t >= start && t < end).map((t) => t - start + 1),
    Preprocessing: steps[i],
    VolumeWeights: Array.from(volumeWeights.subarray(start, end), roundToFloat32Digits),
  }));
}

/** Removes the components in `labels` from `data` in place, and measures the effect. */
export async function cleanRun(
  workers: Workers,
  data: CleaningInput,
  directory: MelodicDirectory,
  labels: NoiseLabels,
  options: RemovalOptions,
): Promise<CleaningResult> {
  const { input, run, recordedRuns, confounds, tr } = data, { strategy = "adaptive" } = options;
  const mixRows = getValidRowIndices(recordedRuns), carpetColumns = selectCarpetColumns(run);
  const volumeCounts = (input.runs ?? [input]).map(({ image }) => image.volumes), spans = computeSpans(volumeCounts);

  async function measureQuality(): Promise<QualityMetrics> {
    const dvars = await computeDvars(workers, run);
    for (const [start] of computeSpans(mixRows.map(({ length }) => length))) dvars[start] = NaN;
    return { dvars, carpet: computeCarpet(run, carpetColumns) };
  }

  const before = await measureQuality();
  const { lostDegreesOfFreedom, volumeWeights, responseReduction } = await denoiseRun(workers, data, {
    ...pickOptions(REMOVAL_OPTIONS, options),
    strategy,
    timeCourses: pickMatrixColumns(transpose(directory.mix), mixRows.flat()),
    noiseIndices: labels.components.map((number) => number - 1),
    confounds: confounds?.rows,
    // One file may hold all the joined runs.
    volumeCounts: volumeCounts.length === recordedRuns.length
      ? volumeCounts
      : recordedRuns.map(({ volumes }) => volumes.length),
    repetitionTime: tr,
  });
  const after = await measureQuality(), { centredSquares } = await computeColumnMoments(workers, run.series);
  const averageOverVoxels = (getValue: (v: number) => number): number =>
    roundToFloat32Digits(mean(Array.from(run.varying, getValue)));
  const displacement = data.motion && computeDisplacements(data.motion, mixRows);
  const [Before, After] = [before, after].map(({ dvars }) => displacement && computeCorrelation(dvars, displacement));
  const sidecar: CleanSidecar = {
    DegreesOfFreedomSpent: averageOverVoxels((v) => lostDegreesOfFreedom[v]),
    ResponseReduction: roundToFloat32Digits(responseReduction),
    ComponentCount: directory.components,
    NoiseComponents: labels.components,
    LabelledBy: labels.origin === "rule" ? "rule" : "other",
    LabelOrigin: labels.origin,
    ...labels.classification && { CsfCriterion: labels.classification.VoxelCounts.Csf > 0 },
    Confounds: confounds?.names ?? [],
    ConfoundFilter: confounds?.filter ?? [],
    VarianceLeft: averageOverVoxels((v) => centredSquares[v] / run.moments.centredSquares[v]),
    DvarsMotionCorrelation: Before === undefined || After === undefined
      ? null
      : { Before: roundToFloat32Digits(Before), After: roundToFloat32Digits(After) },
    Warnings: [...getOriginWarnings(directory), ...data.warnings, ...labels.warnings ?? []],
    VoxelCount: run.varying.length,
    VolumeCount: run.series.rows,
    ...tr && { RepetitionTime: tr },
    Sources: [...new Set([...data.sources, directory.path, ...labels.path ? [labels.path] : []])],
    GeneratedBy: GENERATED_BY,
    Parameters: toParameters(REMOVAL_OPTIONS, options),
    Runs: describeRuns(data, spans, volumeWeights),
  };
  const voxelSet = { grid: run.grid, voxels: run.voxels }, runs = splitRuns(data, spans);
  return {
    sidecar,
    input,
    recordedRuns,
    directory,
    labels,
    voxelSet,
    runs,
    lostDegreesOfFreedom,
    before,
    after,
    displacement,
  };
}
