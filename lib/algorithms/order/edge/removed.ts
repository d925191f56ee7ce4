import { computeCosinePower } from "../../../compute/linalg/cosine_filter.ts";
import { fromCosines } from "../../../compute/linalg/cosine_transform.ts";
import type { Eigensystem } from "../../../compute/linalg/eigen.ts";
import type { Matrix } from "../../../compute/linalg/matrix.ts";
import { countAbove, quantile, range } from "../../../compute/linalg/statistics.ts";
import { orthonormaliseRows } from "../../../compute/linalg/subspace.ts";
import { computeGaussianJumps, computeNoiseLaw } from "../noise_law.ts";
import { createImpulses } from "../transients.ts";
import type { WeightedSample } from "./sample.ts";

// Maximum eigenvalue of a null direction after float32 rounding, relative to the largest eigenvalue.
const NULL_EIGENVALUE_RATIO = 3e-7;
// Maximum eigenvalue in a filter's stop band, relative to the upper quartile. The low-motion periods of a run with
// heavy motion reach about 0.003, and must be retained.
const STOP_BAND_RATIO = 0.002;

/** Returns the cosines that a filter removed. Their power is measurable even with few voxels. */
function findRemovedCosines({ S, runLengths, cosines }: WeightedSample): Matrix {
  const T = S.rows, power = computeCosinePower(S, runLengths);
  // At a short TR a band-pass retains little over 10% of the cosines, so the reference is the 0.9 quantile.
  const minimum = STOP_BAND_RATIO * quantile(power, 0.9), empty = range(T).filter((k) => power[k] <= minimum);
  return orthonormaliseRows(fromCosines(cosines, createImpulses(empty, T)));
}

/**
 * Returns the temporal directions that preprocessing removed, as orthonormal rows: the mean, and the null space of any
 * filter, regression or censoring. They are inferred from the covariance, so the preprocessing need not be known.
 */
export function findRemovedDirections(data: WeightedSample, { values, vectors }: Eigensystem): Matrix {
  const { voxels } = data, r = voxels / data.independentSampleCount;
  const T = values.length, empty = NULL_EIGENVALUE_RATIO * values[0], rank = countAbove(values, empty);
  // Few independent samples also give small eigenvalues, so the cut-off is kept below the law's lower tail.
  const law = computeNoiseLaw(r * rank / voxels, computeGaussianJumps(3));
  const fraction = Math.min(STOP_BAND_RATIO, 0.1 * law.getUpperQuantile(0.999) / law.getUpperQuantile(0.25));
  const retainedCount = countAbove(values, Math.max(empty, fraction * quantile(values.subarray(0, rank), 0.75)));
  // With fewer voxels than volumes, the covariance is rank-deficient without any preprocessing. Its null space
  // identifies a filter only if the rank is far below the voxel count.
  if (voxels <= T && retainedCount > voxels / 2) return findRemovedCosines(data);
  return orthonormaliseRows(vectors(Math.min(retainedCount, T - 1)));
}
