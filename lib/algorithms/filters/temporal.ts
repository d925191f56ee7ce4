// High-pass filtering and confound regression. Both preserve each voxel's mean. See docs/methods/preprocessing.md.
import { createCosineBasis } from "../../compute/linalg/cosines.ts";
import {
  addScaled,
  createVector,
  identity,
  type Matrix,
  pickMatrixColumns,
  sliceRows,
  stack,
  tabulate,
  zeros,
} from "../../compute/linalg/matrix.ts";
import { dotRows } from "../../compute/linalg/multiply.ts";
import { orthonormaliseRows } from "../../compute/linalg/subspace.ts";
import { computeColumnMoments, overwriteSeries } from "../../compute/threads/passes.ts";
import { createScaling, type Series } from "../../compute/threads/series.ts";
import type { Workers } from "../../compute/threads/workers.ts";

export interface TemporalSteps {
  /** The cut-off is in volumes. */
  readonly highPass?: { readonly kind: "line" | "cosine"; readonly cutoff: number };
  /** The degree of the polynomial to remove; 0 for none. */
  readonly detrend: number;
  /** One row per confound. */
  readonly regressors?: Matrix;
}

/** The steps as matrices: first y −= trend·y, and then y −= basisᵀ·basis·y. */
export interface TemporalFilter {
  readonly trend?: Matrix;
  readonly basis: Matrix;
}

/** Returns SPM's drift regressors, excluding the constant: the cosines whose period is at least `cutoff` volumes. */
export function createDriftCosines(T: number, cutoff: number): Matrix {
  return sliceRows(createCosineBasis(T, Math.min(T, Math.floor(2 * T / cutoff) + 1)), 1);
}

/**
 * Returns the matrix of FSL's high-pass trend: a Gaussian-weighted linear fit around each of `times`, minus its
 * temporal mean. `times` and `sigma` are in volumes.
 */
export function createRunningLineMatrix(times: ArrayLike<number>, sigma: number): Matrix {
  const T = times.length,
    fit = zeros(T, T),
    radius = Math.min(Math.floor(3 * sigma), times[T - 1]),
    means = new Float64Array(T);
  const weights = createVector(radius + 1, (tau) => Math.exp(-0.5 * (tau / sigma) ** 2));
  for (let i = 0, from = 0, end = 0; i < T; i++) {
    while (times[from] < times[i] - radius) from++;
    while (times[end] <= times[i] + radius) end++;
    let S0 = 0, S1 = 0, S2 = 0;
    for (let j = from; j < end; j++) {
      const tau = times[j] - times[i], weight = weights[Math.abs(tau)];
      S0 += weight;
      S1 += weight * tau;
      S2 += weight * tau * tau;
    }
    const denominator = S0 * S2 - S1 ** 2;
    for (let j = from; j < end && denominator !== 0; j++) {
      const tau = times[j] - times[i];
      means[j] += (fit.data[i * T + j] = weights[Math.abs(tau)] * (S2 - S1 * tau) / denominator) / T;
    }
  }
  return tabulate(T, T, (i, j) => fit.data[i * T + j] - means[j]);
}

/** Builds the filter for the volumes at the time indices `times`. Omitted volumes are gaps and have no influence. */
export function createTemporalFilter(
  times: Int32Array,
  { highPass, detrend, regressors }: TemporalSteps,
): TemporalFilter {
  const T = times.length, offsets = times.map((t) => t - times[0]), span = offsets[T - 1] + 1;
  const trend = highPass?.kind === "line" ? createRunningLineMatrix(times, highPass.cutoff / 2) : undefined;
  const drifts = highPass?.kind === "cosine"
    ? pickMatrixColumns(createDriftCosines(span, highPass.cutoff), offsets)
    : zeros(0, T);
  // Chebyshev polynomials span the same space as monomials, and stay well conditioned at high degree.
  const polynomials = tabulate(detrend, T, (i, t) => Math.cos((i + 1) * Math.acos(2 * offsets[t] / (span - 1) - 1)));
  const confounds = regressors ? pickMatrixColumns(regressors, times) : zeros(0, T);
  // Filter the confounds like the data, or regressing them would reintroduce the removed trend.
  const filtered = trend ? addScaled(confounds, -1, dotRows(confounds, trend)) : confounds;
  return {
    trend,
    basis: sliceRows(orthonormaliseRows(stack(createCosineBasis(T, 1), drifts, polynomials, filtered), 1e-7), 1),
  };
}

/** Filters `series` in place. Returns false if the filter is empty. */
export async function applyTemporalFilter(
  workers: Workers,
  series: Series,
  { trend, basis }: TemporalFilter,
): Promise<boolean> {
  if (!trend && basis.rows === 0) return false;
  const scaling = createScaling((await computeColumnMoments(workers, series)).mean, () => 1);
  if (trend) await overwriteSeries(workers, { series, scaling, filters: addScaled(identity(series.rows), -1, trend) });
  if (basis.rows > 0) await overwriteSeries(workers, { series, scaling, filters: basis, residual: {} });
  return true;
}
