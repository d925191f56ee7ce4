// Detects transients: artefacts that affect a few voxels of one volume, such as a spike in one slice. PCA mixes them
// with each other, and per-volume noise variances would absorb them, so each volume is tested separately.
import { addScaled, createVector, type Matrix, tabulate } from "../../compute/linalg/matrix.ts";
import { multiply } from "../../compute/linalg/multiply.ts";
import { median, range } from "../../compute/linalg/statistics.ts";

/** Kurtosis above which a map is sparse. Unwhitened noise whose autocorrelation varies in space reaches about 5. */
export const SPARSE_KURTOSIS = 5.5;
// Relative to the median volume's prediction error. Below this, a volume has too little variance for a component.
const MIN_RELATIVE_PREDICTION_ERROR = 1.25;

/** All eigenvalues of a run's temporal covariance, and the leading eigenvectors as rows. */
export interface PrincipalComponents {
  readonly values: Float64Array;
  readonly leading: Matrix;
}

/**
 * Returns the volumes that the other volumes predict poorly, in descending order of error, and the temporal filter that
 * yields each one's prediction residual. A volume contains a transient if that residual map is sparse.
 */
export function findUnpredictedVolumes(
  { values, leading }: PrincipalComponents,
): { volumes: number[]; filters: Matrix } {
  // The precision matrix is I − Uᵀ·diag(excess)·U, if every trailing eigenvalue is set to `values[K]`.
  const { rows: K, columns: T, data } = leading, excess = createVector(K, (k) => 1 - values[K] / values[k]);
  const errors = createVector(
    T,
    (t) => 1 / excess.reduce((precision, fraction, k) => precision - fraction * data[k * T + t] ** 2, 1),
  );
  const minError = MIN_RELATIVE_PREDICTION_ERROR * median(errors);
  const volumes = range(T).filter((t) => errors[t] > minError).sort((a, b) => errors[b] - errors[a]).slice(0, K >> 1);
  const predicted = multiply(tabulate(volumes.length, K, (i, k) => excess[k] * data[k * T + volumes[i]]), leading);
  return { volumes, filters: addScaled(createImpulses(volumes, T), -1, predicted) };
}

/** Returns one unit impulse of `length` samples for each index in `volumes`, as rows. */
export function createImpulses(volumes: readonly number[], length: number): Matrix {
  return tabulate(volumes.length, length, (i, t) => Number(t === volumes[i]));
}
