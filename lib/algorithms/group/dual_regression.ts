// The two stages of FSL's dual_regression, with time courses normalised for stage 2. See docs/methods/ica.md.
import { computeMapMoments } from "../ica/map_moments.ts";
import { solveLeastSquares, standardiseRows } from "../ica/regression.ts";
import { factoriseCholesky, invertLower } from "../../compute/linalg/cholesky.ts";
import { createVector, dot, getDiagonal, getRow, type Matrix, transpose } from "../../compute/linalg/matrix.ts";
import { dotRows, dotRowsSymmetric, multiply, type Rows } from "../../compute/linalg/multiply.ts";
import { computeColumnEnergy, computeColumnMoments, storeView } from "../../compute/threads/passes.ts";
import { createScaling, createSeries, getSeriesRow, type Series } from "../../compute/threads/series.ts";
import type { Workers } from "../../compute/threads/workers.ts";

export interface DualRegression {
  /** One row per map. As in FSL, each includes the offset contributed by the mean image. */
  readonly timeCourses: Matrix;
  /** The run's version of each map, in the run's units. `z` holds the corresponding z statistics. */
  readonly maps: Series;
  readonly z: Series;
}

/** Group maps, preprocessed for regression on any run. */
export interface GroupMaps {
  /** The demeaned maps, which make it unnecessary to demean each volume. */
  readonly centred: Series;
  /** The inverse of their Gram matrix. */
  readonly inverse: Matrix;
}

const toRows = (series: Series): Rows => ({ ...series, data: series.values });

// Minimum fraction of a map's norm that is orthogonal to the earlier maps. Below it, float32 rounding dominates its
// time course.
const MIN_ORTHOGONAL_FRACTION = 1e-5;

/** Demeans `maps` in place. Returns undefined if a map is constant or a linear combination of the others. */
export function prepareGroupMaps(maps: Series): GroupMaps | undefined {
  const norms = createVector(maps.rows, (k) => {
    const values = getSeriesRow(maps, k), { mean, deviation } = computeMapMoments(values);
    for (let v = 0; v < values.length; v++) values[v] -= mean;
    return Math.hypot(mean, deviation) * Math.sqrt(values.length);
  });
  const factor = factoriseCholesky(dotRowsSymmetric(toRows(maps)));
  if (!factor || getDiagonal(factor).some((orthogonalNorm, k) => orthogonalNorm < MIN_ORTHOGONAL_FRACTION * norms[k])) {
    return undefined;
  }
  return { centred: maps, inverse: dotRowsSymmetric(transpose(invertLower(factor))) };
}

/**
 * Returns the maximum number of maps for a run of `volumes` volumes. The mean and the residual each need one degree of
 * freedom.
 */
export function getMaxMapCount(volumes: number): number {
  return volumes - 2;
}

/**
 * Converts Student's t to the z with the same tail probability, by Hill's expansion (1970, Comm. ACM 13, algorithm
 * 395).
 */
export function convertTToZ(t: number, degreesOfFreedom: number): number {
  const a = degreesOfFreedom - 0.5, b = 48 * a * a, y = a * Math.log1p(t * t / degreesOfFreedom);
  const correction = (((-0.4 * y - 3.3) * y - 24) * y - 85.5) / (0.8 * y * y + 100 + b);
  return Math.sign(t) * ((correction + y + 3) / b + 1) * Math.sqrt(y);
}

// Below this fraction of a voxel's variance, a float32 residual is indistinguishable from rounding error.
const MIN_RESIDUAL_FRACTION = 1e-7;

/** Fits both stages. `series` must have the same columns as the group maps. */
export async function fitDualRegression(workers: Workers, series: Series, group: GroupMaps): Promise<DualRegression> {
  const { rows: T, columns } = series, K = group.centred.rows, degreesOfFreedom = T - K - 1;
  const timeCourses = multiply(group.inverse, dotRows(toRows(group.centred), toRows(series)));
  const { basis, pseudoinverse } = solveLeastSquares(standardiseRows(timeCourses));
  const { mean, centredSquares } = await computeColumnMoments(workers, series);
  const [maps, z] = [0, 1].map(() => createSeries(K, columns));
  await storeView(workers, { series, scaling: createScaling(mean, () => 1), filters: pseudoinverse }, maps);
  const unitNormScaling = createScaling(mean, (v) => centredSquares[v] && centredSquares[v] ** -0.5);
  const explained = await computeColumnEnergy(workers, { series, scaling: unitNormScaling, filters: basis });
  const errors = centredSquares.map((squares, v) =>
    Math.sqrt(squares * Math.max(1 - explained[v], MIN_RESIDUAL_FRACTION) / degreesOfFreedom)
  );
  for (let k = 0; k < K; k++) {
    const from = getSeriesRow(maps, k),
      to = getSeriesRow(z, k),
      norm = Math.sqrt(dot(getRow(pseudoinverse, k), getRow(pseudoinverse, k)));
    for (let v = 0; v < columns; v++) to[v] = errors[v] && convertTToZ(from[v] / (norm * errors[v]), degreesOfFreedom);
  }
  return { timeCourses, maps, z };
}
