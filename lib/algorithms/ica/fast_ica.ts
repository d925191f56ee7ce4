// Symmetric FastICA: updates all directions, then orthonormalises them together.
import { applyMatrixFunction, solveEigensystem } from "../../compute/linalg/eigen.ts";
import {
  addScaled,
  createVector,
  dot,
  getRow,
  getRows,
  type Matrix,
  pickRows,
  zeros,
} from "../../compute/linalg/matrix.ts";
import { dotRowsSymmetric, multiply } from "../../compute/linalg/multiply.ts";
import { countAbove, range } from "../../compute/linalg/statistics.ts";

export interface Solution {
  /** Orthonormal rows in the whitened space. */
  readonly directions: Matrix;
  /** Contrast value of each direction. */
  readonly contrasts: Float64Array;
}

export interface ConvergenceCriteria {
  readonly maxIterations: number;
  /** A direction has converged if 1 − cos(angle moved in one iteration) is at most this. */
  readonly tolerance: number;
}

// Fraction of the current weights added to the update, so that a direction with zero gradient is unchanged.
const UPDATE_REGULARISATION = 1e-5;

/** Returns the orthonormal rows nearest to `w`: (w·wᵀ)^(−1/2)·w. */
export function orthonormaliseSymmetric(w: Matrix): Matrix {
  return multiply(applyMatrixFunction(solveEigensystem(dotRowsSymmetric(w)), (value) => 1 / Math.sqrt(value)), w);
}

function computeRowDots(a: Matrix, b: Matrix): Float64Array {
  return createVector(a.rows, (k) => dot(getRow(a, k), getRow(b, k)));
}

// Most directions converge early. A cached update is reused until its direction moves by this fraction of the
// tolerance.
const STALE_UPDATE_FRACTION = 0.2;

/**
 * Iterates until every direction has converged, or for `criteria.maxIterations`.
 *
 * @param updateWeights The fixed-point update. It is called on subsets of the rows, so it must treat rows
 *   independently.
 * @param initialWeights Orthonormal rows.
 */
export function iterateFastIca(
  updateWeights: (w: Matrix) => Matrix,
  initialWeights: Matrix,
  criteria: ConvergenceCriteria,
): Solution & { unconvergedCount: number } {
  const updates = zeros(initialWeights.rows, initialWeights.columns),
    weightsAtUpdate = zeros(initialWeights.rows, initialWeights.columns);
  for (let iteration = 1, w = initialWeights, previous = initialWeights;; iteration++) {
    const cosines = computeRowDots(w, weightsAtUpdate),
      stale = range(w.rows).filter((k) => 1 - cosines[k] > STALE_UPDATE_FRACTION * criteria.tolerance);
    getRows(updateWeights(pickRows(w, stale))).forEach((values, i) => {
      getRow(updates, stale[i]).set(values);
      getRow(weightsAtUpdate, stale[i]).set(getRow(w, stale[i]));
    });
    const directions = orthonormaliseSymmetric(addScaled(updates, UPDATE_REGULARISATION, w));
    const unconvergedCount = countAbove(computeRowDots(directions, w).map((cosine) => 1 - cosine), criteria.tolerance);
    if (unconvergedCount === 0 || iteration === criteria.maxIterations) {
      return { directions, contrasts: computeRowDots(updates, w), unconvergedCount };
    }
    // Full updates can oscillate indefinitely among noise maps, so an update that reverses direction is damped by 1/3.
    const isOscillating = dot(addScaled(directions, -1, w).data, addScaled(w, -1, previous).data) < 0;
    [previous, w] = [w, isOscillating ? orthonormaliseSymmetric(addScaled(directions, 0.5, w)) : directions];
  }
}

/** Returns the `count` directions with the highest contrast, in descending order. */
export function selectBestDirections({ directions, contrasts }: Solution, count: number): Matrix {
  return pickRows(directions, range(directions.rows).sort((a, b) => contrasts[b] - contrasts[a]).slice(0, count));
}
