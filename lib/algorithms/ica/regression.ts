// Fits spatial maps to time courses by regression, as MELODIC, FIX and fsl_regfilt do.
import { BoldrankError } from "../../errors.ts";
import { factoriseCholesky, invertLower } from "../../compute/linalg/cholesky.ts";
import {
  apply,
  createVector,
  dot,
  fromRows,
  getDiagonal,
  getRow,
  getRows,
  type Matrix,
  transpose,
} from "../../compute/linalg/matrix.ts";
import { dotRowsSymmetric, multiply } from "../../compute/linalg/multiply.ts";
import { mean, standardDeviation, sum } from "../../compute/linalg/statistics.ts";
import type { Normalisation } from "../order/criteria/spectrum.ts";
import { computeColumnEnergy, type Moments, overwriteSeries } from "../../compute/threads/passes.ts";
import { allocateShared, getSeriesRow, type Series } from "../../compute/threads/series.ts";
import type { Workers } from "../../compute/threads/workers.ts";
import type { Mixture } from "./mixture/mixture.ts";
import { computeFilteredMaps } from "./whitened_space.ts";
import { convertToZMaps, type Extreme } from "./z_maps.ts";

export interface FittedMap {
  /** −1 if the time course must be negated to match `map`, and otherwise 1. */
  readonly sign: number;
  /** Z values of the retained voxels, rescaled so that the fitted null is standard normal. */
  readonly map: Float32Array;
  readonly mixture: Mixture;
  /** The map's SD as a fraction of the sum over all maps. MELODIC reports this as explained variance. */
  readonly fraction: number;
  /** Range of the fitted signal at the map's maximum and minimum voxels, as a percentage of the voxel's mean. */
  readonly signalChange: readonly [number, number];
}

// As in MELODIC, a normalised residual SD below this is replaced by 1.
const MIN_RESIDUAL_SD = 0.05;
// Minimum relative norm of a time course's residual on the preceding ones. Below it, float32 rounding dominates its
// map.
const MIN_INDEPENDENT_FRACTION = 1e-5;

/** Returns the rows with mean 0 and SD 1. */
export function standardiseRows(timeCourses: Matrix): Matrix {
  return fromRows(
    getRows(timeCourses).map((timeCourse) => {
      const centre = mean(timeCourse), deviation = standardDeviation(timeCourse) || 1;
      return timeCourse.map((value) => (value - centre) / deviation);
    }),
  );
}

/**
 * Factorises standardised time courses for least squares.
 *
 * @returns An orthonormal `basis`, and the matrices that yield regression coefficients from projections on that basis
 *   (`fromBasis`) and from the data (`pseudoinverse`).
 * @throws {BoldrankError} `BAD_MODEL` if the time courses are linearly dependent.
 */
export function solveLeastSquares(timeCourses: Matrix): Record<"basis" | "fromBasis" | "pseudoinverse", Matrix> {
  const factor = factoriseCholesky(dotRowsSymmetric(timeCourses));
  if (!factor || Math.min(...getDiagonal(factor)) < MIN_INDEPENDENT_FRACTION * Math.sqrt(timeCourses.columns)) {
    throw new BoldrankError(
      "BAD_MODEL",
      "a time course is constant, or is a linear combination of the others. Remove that column.",
    );
  }
  const inverse = invertLower(factor), basis = multiply(inverse, timeCourses), fromBasis = transpose(inverse);
  return { basis, fromBasis, pseudoinverse: multiply(fromBasis, basis) };
}

/**
 * Fits a Z map to each standardised time course, and returns the fraction of normalised variance that they explain.
 *
 * @param options.orient Whether to negate a map whose largest magnitude is negative.
 * @param options.outputBuffer Receives the maps. A new buffer is allocated by default.
 * @throws {BoldrankError} `BAD_MODEL` if the time courses are linearly dependent.
 */
export async function fitMaps(
  workers: Workers,
  { series, moments }: { series: Series; moments: Pick<Moments, "mean" | "centredSquares"> },
  normalisation: Pick<Normalisation, "scaling" | "kept" | "eigenvalues">,
  { timeCourses, orient, outputBuffer }: { timeCourses: Matrix; orient: boolean; outputBuffer?: Float32Array },
): Promise<{ maps: FittedMap[]; explained: number }> {
  const { scaling, kept, eigenvalues } = normalisation, { rows: K, columns: T } = timeCourses;
  const { basis, fromBasis, pseudoinverse } = solveLeastSquares(timeCourses);
  const values = await computeFilteredMaps(workers, { series, scaling, filters: basis }, kept, outputBuffer);
  const fitted = await computeColumnEnergy(workers, { series: values });
  const voxelErrors = allocateShared(Float32Array, kept.length);
  kept.forEach((v, i) => {
    const residual = Math.sqrt((moments.centredSquares[v] * scaling.scale[v] ** 2 - fitted[i]) / (T - 1));
    voxelErrors[i] = residual >= MIN_RESIDUAL_SD ? residual : 1;
  });
  const mapErrors = createVector(K, (k) => Math.hypot(...getRow(pseudoinverse, k)) * Math.sqrt((T - 1) / (T - K)));
  await overwriteSeries(workers, { series: values, filters: fromBasis });
  const summaries = await convertToZMaps(workers, values, { mapErrors, voxelErrors, orient });

  const deviations = sum(summaries.map(({ deviation }) => deviation));
  const maps = summaries.map(({ sign, deviation, maximum, minimum, mixture }, k): FittedMap => {
    const span = Math.max(...getRow(timeCourses, k)) - Math.min(...getRow(timeCourses, k));
    const computePercentChange = ({ column, value }: Extreme): number => {
      const voxel = kept[column], percent = Math.abs(100 * value * span / (scaling.scale[voxel] * moments.mean[voxel]));
      return Number.isFinite(percent) ? percent : 0;
    };
    const signalChange = [computePercentChange(maximum), -computePercentChange(minimum)] as const;
    return { sign, map: getSeriesRow(values, k), mixture, fraction: deviation / deviations, signalChange };
  });
  // The eigenvalues exclude each volume's spatial mean, so it is subtracted from the fit too.
  const fittedMean = apply(transpose(timeCourses), summaries.map((summary) => summary.sign * summary.mean));
  return { maps, explained: (sum(fitted) / kept.length - dot(fittedMean, fittedMean)) / sum(eigenvalues) };
}
