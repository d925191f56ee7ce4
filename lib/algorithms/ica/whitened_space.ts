import { createVector, type Matrix, scaleAxes, sliceRows } from "../../compute/linalg/matrix.ts";
import { multiply } from "../../compute/linalg/multiply.ts";
import { countAbove, mean } from "../../compute/linalg/statistics.ts";
import type { Normalisation } from "../order/criteria/spectrum.ts";
import { storeView } from "../../compute/threads/passes.ts";
import { createSeries, getSeriesRow, pickColumns, type Series, type View } from "../../compute/threads/series.ts";
import type { Workers } from "../../compute/threads/workers.ts";
import { computeMapMoments } from "./map_moments.ts";

/** The leading principal components of a normalised run, each scaled to unit variance over the voxels. */
export interface WhitenedSpace {
  /** One row per component, and one column per retained voxel. */
  readonly scores: Series;
  /** Each row's mean. */
  readonly means: Float64Array;
  readonly variances: Float64Array;
  /** The principal time courses, as orthonormal rows. */
  readonly axes: Matrix;
}

// Relative to the largest eigenvalue. A smaller one is float32 rounding error in a dimension that was filtered out.
const MIN_EIGENVALUE_RATIO = 1e-6;

// Relative to the mean eigenvalue. Above it, int16 products add less than 1e-4 to the variance of any score.
const MIN_REDUCED_PRECISION_VARIANCE = 1e-3;

/** Returns the number of temporal dimensions with nonzero variance. */
export function computeTemporalRank({ eigenvalues }: Normalisation): number {
  return countAbove(eigenvalues, MIN_EIGENVALUE_RATIO * eigenvalues[0]);
}

/**
 * Applies the temporal filters of `view`, and returns the columns in `kept`.
 *
 * @param outputBuffer Receives the result. A new buffer is allocated by default.
 */
export async function computeFilteredMaps(
  workers: Workers,
  view: View & { readonly filters: Matrix },
  kept: Int32Array,
  outputBuffer?: Float32Array,
): Promise<Series> {
  const { rows } = view.filters, { columns } = view.series;
  const output = outputBuffer
    ? { rows, columns, values: outputBuffer.subarray(0, rows * columns) }
    : createSeries(rows, columns);
  await storeView(workers, view, output);
  return kept.length < columns ? pickColumns(output, kept, true) : output;
}

/**
 * Projects the normalised run onto its leading principal components.
 *
 * @param options.centred Whether to subtract each score's spatial mean. MELODIC does not, so there the mean contributes
 *   to the skewness.
 */
export async function computeWhitenedSpace(
  workers: Workers,
  series: Series,
  normalisation: Normalisation,
  { dimensions, centred, outputBuffer }: { dimensions: number; centred: boolean; outputBuffer?: Float32Array },
): Promise<WhitenedSpace> {
  const axes = normalisation.vectors(0, dimensions), variances = normalisation.eigenvalues.slice(0, dimensions);
  const whitener = scaleAxes(axes, { left: variances.map((variance) => 1 / Math.sqrt(variance)) });
  const { scaling, kept, eigenvalues } = normalisation,
    reducedPrecision = variances.at(-1)! > MIN_REDUCED_PRECISION_VARIANCE * mean(eigenvalues);
  const scores = await computeFilteredMaps(
    workers,
    { series, scaling, filters: whitener, reducedPrecision },
    kept,
    outputBuffer,
  );
  const means = createVector(dimensions, (i) => computeMapMoments(getSeriesRow(scores, i)).mean);
  for (let i = 0; centred && i < dimensions; i++) {
    const values = getSeriesRow(scores, i), centre = means[i];
    for (let v = 0; v < values.length; v++) values[v] -= centre;
  }
  return { scores, means: centred ? means.fill(0) : means, variances, axes };
}

/**
 * Returns each direction's time course in the basis of the principal axes. `directions` may have fewer columns than the
 * space has dimensions.
 */
export function computeLoadings({ variances }: Pick<WhitenedSpace, "variances">, directions: Matrix): Matrix {
  return scaleAxes(directions, { right: variances.map(Math.sqrt) });
}

/** Returns the time course of each row of `directions`. */
export function computeTimeCourses(space: WhitenedSpace, directions: Matrix): Matrix {
  return multiply(computeLoadings(space, directions), sliceRows(space.axes, 0, directions.columns));
}
