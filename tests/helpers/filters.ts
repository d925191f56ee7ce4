// Temporal filters of other pipelines, as matrices.
import { createCosineBasis } from "../../lib/compute/linalg/cosines.ts";
import { createVector, scaleAxes, sliceRows, tabulate, transpose } from "../../lib/compute/linalg/matrix.ts";
import { multiply } from "../../lib/compute/linalg/multiply.ts";
import { range } from "../../lib/compute/linalg/statistics.ts";

/** Applies a temporal `matrix` to every voxel of `run`, after subtracting its baseline. */
export function applyTemporalMatrix(run, matrix) {
  const y = { rows: matrix.columns, columns: run.mask.length, data: Float64Array.from(run.data, (x) => x && x - 1000) };
  return { ...run, data: multiply(matrix, y).data, shape: [...run.shape.slice(0, 3), matrix.rows] };
}

/** Returns a zero-phase Butterworth band-pass from 0.02 to `high` cycles per volume, with filtfilt's edge padding. */
export function createButterworthMatrix(T, order, high = Infinity) {
  const pad = 18, n = T + 2 * pad, cosines = createCosineBasis(n), unpad = (t) => t - pad;
  const gains = createVector(
    n,
    (k) => k && 1 / (1 + (0.04 * n / k) ** (2 * order)) / (1 + (k / (2 * high * n)) ** (2 * order)),
  );
  const padded = tabulate(n, T, (t, j) => {
    const end = unpad(t) < 0 ? 0 : T - 1;
    return unpad(t) >= 0 && unpad(t) < T ? Number(j === unpad(t)) : 2 * (j === end) - (j === 2 * end - unpad(t));
  });
  return multiply(sliceRows(multiply(transpose(cosines), scaleAxes(cosines, { left: gains })), pad, pad + T), padded);
}

/** Returns the indices of the volumes that remain after censoring. */
export const getUncensoredIndices = (T) => range(T).filter((t) => t % 17 !== 5 && t % 34 !== 6);

/** Returns the matrix that interpolates linearly across each censored range. */
export function createInterpolationMatrix(T) {
  const kept = getUncensoredIndices(T);
  return tabulate(T, T, (i, j) => {
    const [before, after] = [kept.findLast((t) => t <= i), kept.find((t) => t >= i)];
    return j === before || j === after ? 1 - Math.abs(i - j) / (after - before || 1) : 0;
  });
}
