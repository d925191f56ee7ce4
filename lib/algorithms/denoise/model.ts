// The regression that removes noise components and confounds, as matrices over time. See docs/methods/ica.md.
import { applyMatrixFunction, solveEigensystem } from "../../compute/linalg/eigen.ts";
import {
  addScaled,
  fromRows,
  getRow,
  getRows,
  type Matrix,
  pickRows,
  scaleAxes,
  sliceRows,
  stack,
  tabulate,
  zeros,
} from "../../compute/linalg/matrix.ts";
import { dotRows, dotRowsSymmetric, multiply } from "../../compute/linalg/multiply.ts";
import { computeSpans, sum } from "../../compute/linalg/statistics.ts";
import { orthonormaliseRows, residualiseRows } from "../../compute/linalg/subspace.ts";
import { BoldrankError } from "../../errors.ts";

/** Each matrix has one row per regressor, and one column per valid volume. */
export interface Regressors {
  readonly timeCourses: Matrix;
  /** Zero-based rows of `timeCourses`. */
  readonly noiseIndices: readonly number[];
  readonly confounds: Matrix;
  /** Fitted and not removed, except for the noise components' own slow parts. */
  readonly drifts?: Matrix;
  /** The valid volumes of each run. Each run keeps its own mean. */
  readonly runLengths: readonly number[];
  /** Removes all that the noise time courses explain, including the variance shared with the other components. */
  readonly aggressive: boolean;
  /** For weighted least squares: the square root of each volume's weight. The model applies to data scaled by these. */
  readonly volumeScales?: Float64Array;
}

/** The map y → y − timeCoursesᵀ·filters·y on a voxel's series. */
export interface LowRankUpdate {
  readonly filters: Matrix;
  readonly timeCourses: Matrix;
}

/** The confounds' rows come first, and then the noise components'. */
export interface CleaningModel extends LowRankUpdate {
  /** The number of linearly independent confounds. */
  readonly confoundCount: number;
  /** An orthonormal basis of all regressors, including the runs' means. */
  readonly fitted: Matrix;
}

// Relative to a regressor's norm. A smaller independent part is rounding error of the table that it was read from.
export const RANK_TOLERANCE = 1e-6;

function createMeanBasis(runLengths: readonly number[]): Matrix {
  const spans = computeSpans(runLengths);
  const getEntry = (i: number, t: number): number => t >= spans[i][0] && t < spans[i][1] ? runLengths[i] ** -0.5 : 0;
  return tabulate(runLengths.length, sum(runLengths), getEntry);
}

function normaliseRows(a: Matrix): Matrix {
  const normalise = (values: Float64Array): Float64Array => {
    const norm = Math.hypot(...values) || 1;
    return values.map((value) => value / norm);
  };
  return fromRows(getRows(a).map(normalise), a.columns);
}

/** The filters that give the least-norm coefficients of the rows of `a`, whose norms must not exceed about 1. */
export function computePseudoinverse(a: Matrix): Matrix {
  if (a.rows === 0) return a;
  const invert = (value: number): number => value > RANK_TOLERANCE ** 2 ? 1 / value : 0;
  return multiply(applyMatrixFunction(solveEigensystem(dotRowsSymmetric(a)), invert), a);
}

/** Applies the update to each of `rows`. */
function applyUpdate({ filters, timeCourses }: LowRankUpdate, rows: Matrix): Matrix {
  return addScaled(rows, -1, multiply(dotRows(rows, filters), timeCourses));
}

/**
 * A component's coefficient is estimated from its fast part, so subtracting its slow part also spreads that estimate's
 * error over the drifts. Scales each slow part down until that error is at most the noise that the drifts already hold:
 * one unit of variance for each. Only a component that is almost pure drift is affected.
 */
function limitSlowParts(slowParts: Matrix, filters: Matrix, driftCount: number): Matrix {
  const factors = Float64Array.from(getRows(slowParts), (values, k) => {
    const error = Math.hypot(...values) * Math.hypot(...getRow(filters, k));
    return error > 0 ? Math.min(1, Math.sqrt(driftCount) / error) : 0;
  });
  return scaleAxes(slowParts, { left: factors });
}

/** @throws {BoldrankError} BAD_MODEL if the components and confounds leave no residual degrees of freedom. */
export function createCleaningModel(regressors: Regressors): CleaningModel {
  const { timeCourses, noiseIndices, confounds, runLengths, aggressive, volumeScales } = regressors;
  const volumeCount = timeCourses.columns, { drifts = zeros(0, volumeCount) } = regressors;
  const applyScales = (rows: Matrix): Matrix => scaleAxes(rows, { right: volumeScales });
  const means = createMeanBasis(runLengths);
  const removed = orthonormaliseRows(applyScales(stack(means, confounds)), RANK_TOLERANCE);
  const confoundBasis = sliceRows(removed, means.rows);
  const nuisance = orthonormaliseRows(stack(removed, applyScales(drifts)), RANK_TOLERANCE);
  const scaled = applyScales(normaliseRows(residualiseRows(timeCourses, means))),
    components = residualiseRows(scaled, nuisance);
  const noise = pickRows(components, noiseIndices), componentCount = aggressive ? noise.rows : components.rows;
  if (removed.rows + componentCount >= volumeCount) {
    throw new BoldrankError(
      "BAD_MODEL",
      `${componentCount} components and ${confoundBasis.rows} confounds cannot be told apart in ${volumeCount} volumes. ` +
        "Regress fewer columns, or decompose into fewer components.",
    );
  }
  const filters = aggressive ? computePseudoinverse(noise) : pickRows(computePseudoinverse(components), noiseIndices);
  const slowParts = addScaled(residualiseRows(pickRows(scaled, noiseIndices), removed), -1, noise);
  const subtracted = addScaled(noise, 1, limitSlowParts(slowParts, filters, nuisance.rows - removed.rows));
  // A weighted fit would preserve the weighted mean. This preserves the arithmetic mean of the unscaled data.
  const centring = {
    filters: scaleAxes(means, { right: volumeScales?.map((scale) => 1 / scale) }),
    timeCourses: applyScales(means),
  };
  return {
    filters: stack(confoundBasis, filters),
    timeCourses: applyUpdate(centring, stack(confoundBasis, subtracted)),
    confoundCount: confoundBasis.rows,
    fitted: orthonormaliseRows(stack(nuisance, components), RANK_TOLERANCE),
  };
}
