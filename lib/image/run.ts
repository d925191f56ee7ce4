import { BoldrankError } from "../errors.ts";
import { findIndices } from "../indices.ts";
import { sum } from "../compute/linalg/statistics.ts";
import { computeColumnMoments, type Moments } from "../compute/threads/passes.ts";
import type { Series } from "../compute/threads/series.ts";
import type { Workers } from "../compute/threads/workers.ts";
import type { Geometry } from "./geometry.ts";
import { createGridGeometry, type VoxelSet } from "./grid_geometry.ts";

/** The masked voxels of a run. */
export interface Run extends VoxelSet {
  readonly series: Series;
  /**
   * Time indices of the outlier volumes. Their rows are stored last in `series`, so that the valid rows are contiguous.
   */
  readonly outliers?: Int32Array;
  /** Linear grid indices of the voxels that hold impossible values. */
  readonly impossible?: ReadonlySet<number>;
  /** For joined runs: the number of valid rows of each. `baseline` is the average of their removed voxel means. */
  readonly runLengths?: readonly number[];
  readonly baseline?: Float64Array;
  /** For each joined run, the per-column transform value·scale + mean that restores its original units. */
  readonly units?: readonly { readonly mean: Float64Array; readonly scale: Float64Array }[];
}

/** Returns a view of the rows that are not outliers. */
export function getValidSeries(
  { series: { rows, columns, values }, outliers }: Pick<Run, "series" | "outliers">,
): Series {
  const valid = rows - (outliers?.length ?? 0);
  return { rows: valid, columns, values: values.subarray(0, valid * columns) };
}

/** Returns the time index of each valid row. */
export function getValidVolumeIndices({ series, outliers }: Pick<Run, "series" | "outliers">): Int32Array {
  return findIndices(series.rows, (t) => !outliers?.includes(t));
}

// Minimum number of volumes at which all of a run's sources can be separated from its noise.
const MIN_GROUP_VOLUME_COUNT = 600;

/**
 * Splits consecutive joined runs into groups that are each long enough to analyse separately, which keeps the cost
 * linear in the number of runs.
 */
export function partitionRunLengths(runLengths: readonly number[]): number[][] {
  const groups: number[][] = [[]];
  runLengths.forEach((length, i) => {
    if (Math.min(sum(groups.at(-1)!), sum(runLengths.slice(i))) >= MIN_GROUP_VOLUME_COUNT) groups.push([]);
    groups.at(-1)!.push(length);
  });
  return groups;
}

/** The input of an order estimator. It has no grid, so that it can also represent surface data. */
export interface MeasuredRun {
  readonly series: Series;
  readonly geometry: Geometry;
  readonly moments: Moments;
  /** Indices of the columns that are finite and not constant. */
  readonly varying: Int32Array;
  readonly nonFiniteCount: number;
  /** For joined runs, the number of rows of each. */
  readonly runLengths?: readonly number[];
}

/** The input of computations that also need the voxel grid, such as MELODIC's resels. */
export type MeasuredGridRun = MeasuredRun & VoxelSet;

// Fewer voxels give no usable eigenspectrum.
const MIN_VOXEL_COUNT = 10;

/**
 * Finds the columns that vary over time.
 * @param knownMoments The moments of `series`, if already computed. They are modified.
 * @throws {BoldrankError} `TOO_LITTLE_DATA` if too few columns vary.
 */
export async function computeVoxelStatistics(
  workers: Workers,
  series: Series,
  geometry: Geometry,
  knownMoments?: Moments,
): Promise<MeasuredRun> {
  const moments = knownMoments ?? await computeColumnMoments(workers, series), squares = moments.centredSquares;
  // Outside this range, a voxel's deviations or the inverse of its SD overflow float32.
  for (let v = 0; v < squares.length; v++) squares[v] = squares[v] < 1e-68 ? 0 : squares[v] < 1e74 ? squares[v] : NaN;
  const varying = findIndices(squares.length, (v) => squares[v] > 0);
  if (varying.length < MIN_VOXEL_COUNT) {
    const summary = `${varying.length} of the ${squares.length} voxels in the mask vary over time`;
    const cause = `${summary}, and the rest are constant or not finite. At least ${MIN_VOXEL_COUNT} must vary.`;
    throw new BoldrankError("TOO_LITTLE_DATA", cause);
  }
  const nonFiniteCount = findIndices(squares.length, (v) => !Number.isFinite(squares[v])).length;
  return { series, geometry, moments, varying, nonFiniteCount };
}

/** Like `computeVoxelStatistics`, but excludes the run's outlier volumes and impossible voxels. */
export async function measureRun(workers: Workers, run: Run, knownMoments?: Moments): Promise<MeasuredGridRun> {
  const { grid, voxels, impossible, runLengths } = run, series = getValidSeries(run);
  const moments = knownMoments ?? await computeColumnMoments(workers, series);
  if (impossible?.size) voxels.forEach((voxel, v) => impossible.has(voxel) && (moments.centredSquares[v] = NaN));
  return {
    grid,
    voxels,
    runLengths,
    ...await computeVoxelStatistics(workers, series, createGridGeometry(run), moments),
  };
}
