// ReML for V = C + D, where C is stationary and the diagonal D holds the excess variances of the disturbed volumes.
// D has low rank, so scoring uses only the disturbed volumes' block of each matrix. See docs/methods/reml.md.
import jstat from "jstat";
import { computeLogDeterminant, factoriseCholesky, invertLower } from "../../compute/linalg/cholesky.ts";
import {
  addScaled,
  copy,
  dot,
  getDiagonal,
  getRow,
  type Matrix,
  pickRows,
  scaleMatrix,
  tabulate,
  transpose,
  type Vector,
} from "../../compute/linalg/matrix.ts";
import { applyCongruence, dotRows, dotRowsSymmetric } from "../../compute/linalg/multiply.ts";
import { mean, range, sum } from "../../compute/linalg/statistics.ts";
import { fitAutoregression, selectBaselineVolumes } from "./autoregression.ts";
import { type Likelihood, runFisherScoring, type ScoringOptions } from "./scoring.ts";
import { createResidualPrecision } from "./stationary.ts";
import type { RemlData } from "./structure.ts";

/** The positive entries of D. */
export interface ExcessVariances {
  /** Of the disturbed volumes, in ascending order. */
  readonly indices: readonly number[];
  readonly variances: Float64Array;
}

export interface VolumeVarianceFit extends ExcessVariances {
  /** The first row of C. */
  readonly lags: Float64Array;
  /** The disturbed volumes' rows of P, the residual precision of C alone. */
  readonly precisionRows: Matrix;
}

// The nominal chance that an undisturbed volume is selected. Each such error costs about half a degree of freedom.
const VOLUME_ERROR_RATE = 0.01;
// The nominal level of the test that any volume is disturbed. It is strict because the baseline volumes, which were
// selected for their low DVARS, understate the variance.
const FAMILY_ERROR_RATE = 1e-4;
// Relative to the variance that a volume's neighbours cannot predict. Weighting for a smaller excess gains a fit at most
// 12% in efficiency, however significant that excess is.
const MIN_EXCESS_RATIO = 1;
// A volume with less of its variance outside the design's span, such as one with its own regressor, is not estimable.
const MIN_RESIDUAL_FRACTION = 1e-3;
// Keeps the disturbed block of P invertible where a regressor is nonzero only in disturbed volumes.
const RELATIVE_RIDGE = 1e-7;
// A gain of 10⁻⁶ leaves each variance within about 0.1%.
const SCORING: ScoringOptions = { tolerance: 1e-6, maxIterations: 30 };

export function pickBlock({ columns, data }: Matrix, indices: readonly number[]): Matrix {
  return tabulate(indices.length, indices.length, (i, j) => data[indices[i] * columns + indices[j]]);
}

export function addDiagonal(a: Matrix, diagonal: Vector): Matrix {
  const result = copy(a);
  for (let i = 0; i < a.rows; i++) result.data[i * (a.rows + 1)] += diagonal[i];
  return result;
}

function invertFactor(factor: Matrix): Matrix {
  return dotRowsSymmetric(transpose(invertLower(factor)));
}

/** The inverse of the block of P at `indices`: the covariance of those volumes given all the others. */
export function computeConditionalCovariance(precision: Matrix, indices: readonly number[]): Matrix {
  const block = pickBlock(precision, indices);
  return invertFactor(factoriseCholesky(block, RELATIVE_RIDGE * mean(getDiagonal(block)))!);
}

/** G = (D⁻¹ + P)⁻¹ over the disturbed volumes: the posterior covariance of their disturbances. */
export function computePosteriorCovariance(precision: Matrix, { indices, variances }: ExcessVariances): Matrix {
  return invertFactor(factoriseCholesky(addDiagonal(pickBlock(precision, indices), variances.map((d) => 1 / d)))!);
}

/** The sufficient statistics of D, given C. */
interface Statistics {
  /** P, under C alone. */
  readonly precision: Matrix;
  /** Z = P·Cy·P, whose expectation is P where D = 0. */
  readonly products: Matrix;
}

/**
 * The disturbed volumes' errors of prediction from all the others have the covariance N + D, and the likelihood depends
 * on D through them alone.
 * @param modelled N, their covariance under C.
 * @param observed Their sample covariance.
 */
function createLikelihood(modelled: Matrix, observed: Matrix): Likelihood {
  return (variances) => {
    const factor = factoriseCholesky(addDiagonal(modelled, variances));
    if (!factor) return undefined;
    const inverse = invertFactor(factor);
    return {
      objective: -(computeLogDeterminant(factor) + dot(inverse.data, observed.data)) / 2,
      score() {
        const half = dotRows(inverse, observed);
        return {
          gradient: variances.map((_, i) => (dot(getRow(half, i), getRow(inverse, i)) - getRow(inverse, i)[i]) / 2),
          information: { ...inverse, data: inverse.data.map((value) => value * value / 2) },
        };
      },
    };
  };
}

/** Maximises the likelihood over the variances at `indices`, dropping each that falls to its entry of `thresholds`. */
export function fitExcessVariances(
  { precision, products }: Statistics,
  indices: readonly number[],
  thresholds: Vector,
): ExcessVariances {
  if (indices.length === 0) return { indices, variances: new Float64Array(0) };
  const modelled = computeConditionalCovariance(precision, indices);
  const observed = applyCongruence(modelled, pickBlock(products, indices));
  const start = getDiagonal(addScaled(observed, -1, modelled)).map((excess) => Math.max(excess, 0));
  const { h: variances } = runFisherScoring(createLikelihood(modelled, observed), start, SCORING);
  const retained = indices.filter((t, i) => variances[i] > thresholds[t]);
  return retained.length === indices.length
    ? { indices, variances }
    : fitExcessVariances({ precision, products }, retained, thresholds);
}

/** The entries of P and of P·Cy·P under C + D, by Woodbury's identity. */
interface ConditionalStatistics {
  getPrecision(t: number): number;
  getProduct(s: number, t: number): number;
}

function conditionStatistics({ precision, products }: Statistics, excess: ExcessVariances): ConditionalStatistics {
  const [P, Z] = [precision, products].map((a) => transpose(pickRows(a, excess.indices)));
  const J = dotRows(P, computePosteriorCovariance(precision, excess));
  const JZ = dotRows(J, pickBlock(products, excess.indices)), half = addScaled(Z, -0.5, JZ, JZ);
  return {
    getPrecision: (t) => getRow(precision, t)[t] - dot(getRow(J, t), getRow(P, t)),
    getProduct: (s, t) =>
      getRow(products, s)[t] - dot(getRow(J, s), getRow(half, t)) - dot(getRow(J, t), getRow(half, s)),
  };
}

// Prediction errors that are further apart than this many volumes are uncorrelated under the autoregressive model.
const MAX_CORRELATED_LAG = 5;
// Enough volumes to estimate the moments of the spatial spectrum.
const MAX_MOMENT_VOLUMES = 256;
// With a smaller relative variance, MIN_EXCESS_RATIO exceeds the significance threshold for any run length.
const MIN_SECOND_MOMENT = 1e-3;

/**
 * The relative excess that an undisturbed volume exceeds with the given probability. Its squared prediction error is
 * Σλᵢχ²₁, for the eigenvalues λ of the spatial covariance, so a few strong sources give it a long tail. The correlations
 * between distant volumes estimate Σλ² and Σλ³, and Pearson's three-moment approximation gives the quantile.
 */
function computeCriticalExcess(
  { getProduct }: ConditionalStatistics,
  estimable: readonly number[],
  probability: number,
): number {
  const indices = estimable.filter((_, i) => i % Math.ceil(estimable.length / MAX_MOMENT_VOLUMES) === 0);
  const count = indices.length, norms = indices.map((t) => Math.sqrt(getProduct(t, t)));
  const isDistant = tabulate(count, count, (i, j) => Number(Math.abs(indices[i] - indices[j]) > MAX_CORRELATED_LAG));
  const correlations = tabulate(
    count,
    count,
    (i, j) => isDistant.data[i * count + j] && getProduct(indices[i], indices[j]) / (norms[i] * norms[j]) || 0,
  );
  const sumCycles = (a: Matrix): number => dot(dotRowsSymmetric(a).data, a.data);
  // A run too short for distant pairs is treated as a single sample.
  const second = Math.max(dot(correlations.data, correlations.data) / sum(isDistant.data) || 1, MIN_SECOND_MOMENT);
  const third = Math.max(sumCycles(correlations) / sumCycles(isDistant) || 0, second ** 2);
  const degreesOfFreedom = second ** 3 / third ** 2;
  return third / second * (jstat.chisquare.inv(1 - probability, degreesOfFreedom) - degreesOfFreedom);
}

/** @param lags The first row of C, which must be positive definite. */
function computeStatistics({ covariance, design }: RemlData, lags: Float64Array): Statistics {
  const { matrix, applyTo } = createResidualPrecision(lags, design);
  return { precision: matrix, products: applyTo(transpose(applyTo(covariance))) };
}

// Until it is fitted, a large excess leaks into every volume through the design. Weaker ones wait for the next round.
const MAX_ENTRY_RANGE = 100;

/** The volumes that the design does not fit exactly. */
function findEstimableVolumes(design: Matrix): number[] {
  const columns = transpose(design);
  return range(columns.rows).filter((t) => 1 - dot(getRow(columns, t), getRow(columns, t)) > MIN_RESIDUAL_FRACTION);
}

export interface SelectionOptions {
  /** Selects no volume unless one is significant after Bonferroni's correction. */
  readonly requireEvidence?: boolean;
  /** Volumes that are known to be disturbed. They keep any positive excess. */
  readonly knownIndices?: readonly number[];
}

/**
 * Estimates C from the volumes with the lowest DVARS, selects the disturbed volumes, and fits their excess variances.
 * A missing volume must have its own column in the design.
 */
export function fitVolumeVariances(
  data: RemlData,
  { requireEvidence, knownIndices = [] }: SelectionOptions = {},
): VolumeVarianceFit {
  const estimable = findEstimableVolumes(data.design), baseline = selectBaselineVolumes(data.covariance, estimable);
  const autocorrelation = fitAutoregression(data, baseline);
  const statistics = computeStatistics(data, autocorrelation), { precision, products } = statistics;
  // The statistics are kept in units of C's variance, which is `level`.
  let excess: ExcessVariances = { indices: [], variances: new Float64Array(0) }, level = 1;
  const known = new Set(knownIndices);
  // A disturbed volume masks others, so the others are retested for as long as the selection grows.
  for (let previousCount = -1; excess.indices.length > previousCount;) {
    previousCount = excess.indices.length;
    const conditional = conditionStatistics(statistics, excess), { getPrecision, getProduct } = conditional;
    const getRatio = (t: number): number => getProduct(t, t) / getPrecision(t), disturbed = new Set(excess.indices);
    // The level is set so that the baseline volumes have no excess on average.
    const correction = mean(baseline.filter((t) => !disturbed.has(t)).map(getRatio));
    if (!(correction > 0)) break;
    const probability = requireEvidence && previousCount === 0
      ? FAMILY_ERROR_RATE / estimable.length
      : VOLUME_ERROR_RATE;
    const minRatio = Math.max(computeCriticalExcess(conditional, estimable, probability), MIN_EXCESS_RATIO);
    const remaining = estimable.filter((t) => !disturbed.has(t) && !known.has(t));
    const thresholds = getDiagonal(precision).map((value, t) => known.has(t) ? 0 : minRatio / value);
    // The variance that maximises the likelihood with the others held fixed, over its threshold.
    const strengths = remaining.map((t) => (getRatio(t) / correction - 1) / getPrecision(t) / thresholds[t]);
    const cutoff = Math.max(1, Math.max(...strengths) / MAX_ENTRY_RANGE);
    const entering = remaining.filter((_, i) => strengths[i] > cutoff);
    level *= correction;
    scaleMatrix(products, 1 / correction, products);
    excess = fitExcessVariances(
      statistics,
      [...new Set([...excess.indices, ...entering, ...known])].sort((a, b) => a - b),
      thresholds,
    );
  }
  return {
    indices: excess.indices,
    variances: excess.variances.map((variance) => variance * level),
    lags: autocorrelation.map((value) => value * level),
    precisionRows: scaleMatrix(pickRows(precision, excess.indices), 1 / level),
  };
}
