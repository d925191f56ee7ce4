// Fits a model of serial correlation as SPM12 does, with its hyperprior, and so that V is positive definite.
import { solveEigensystem } from "../../compute/linalg/eigen.ts";
import {
  addScaled,
  apply,
  createVector,
  dot,
  fromRows,
  getRow,
  getRows,
  identity,
  type Matrix,
  scaleAxes,
  sliceRows,
  transpose,
} from "../../compute/linalg/matrix.ts";
import { applyCongruence, dotRowsSymmetric, multiply } from "../../compute/linalg/multiply.ts";
import { createToeplitz } from "../../compute/linalg/toeplitz.ts";
import { FAST_POWERS } from "./bases.ts";
import { combineComponents } from "./dense.ts";
import { findEstimable } from "./estimable.ts";
import { computeStandardErrors, type RemlFit } from "./fit.ts";
import { runFisherScoring, type ScoringOptions } from "./scoring.ts";
import { createToeplitzStructure } from "./stationary.ts";
import type { RemlData } from "./structure.ts";

export interface SerialFit extends RemlFit {
  /** The first row of V. */
  readonly lags: Float64Array;
  /** How many of the components were fitted. The rest have h = 0. */
  readonly fittedCount: number;
}

/** λ. It presumes a variance near 1, which pooling gives. */
const HYPERPRIOR = Math.exp(-8);

/** The basis must start with a component, or two, whose sum is positive definite. */
export function fitSerial(data: RemlData, basis: Matrix, options: ScoringOptions): SerialFit {
  const { rows: q, columns: m } = basis, structure = createToeplitzStructure(data);
  const weighted = scaleAxes(basis, { right: createVector(m, (k) => Math.sqrt(k === 0 ? m : 2 * (m - k))) });
  for (
    let fittedCount = q, ridge = HYPERPRIOR, iterations = 0;;
    fittedCount = Math.max(1, fittedCount - FAST_POWERS), ridge *= 2
  ) {
    // FAST's components are nearly dependent. An orthogonal rotation improves their conditioning, and preserves the prior.
    const rotation = solveEigensystem(dotRowsSymmetric(sliceRows(weighted, 0, fittedCount))).vectors();
    const likelihood = structure.likelihood(multiply(rotation, sliceRows(basis, 0, fittedCount)));
    const initialWeights = apply(rotation, createVector(fittedCount, (i) => Number(i === 0 || q === 2)));
    const level = likelihood(initialWeights)!.misfit / (m - data.design.rows);
    const result = runFisherScoring(likelihood, initialWeights.map((value) => level * value), {
      ...options,
      ridge,
      stopAtBoundary: true,
    });
    iterations += result.iterations;
    // V is unconstrained inside the design's span, which holds the slowest components, and can become indefinite there.
    if (result.blocked && fittedCount > 1) continue;

    // The components that were pruned are out of the model, and get zeros throughout.
    const map = fromRows(getRows(rotation), q),
      h = combineComponents(map, result.h),
      lags = combineComponents(basis, h);
    const norms = createVector(fittedCount, (i) => Math.sqrt(dot(getRow(weighted, i), getRow(weighted, i))));
    return {
      h,
      information: applyCongruence(transpose(map), result.information),
      estimable: fromRows(getRows(findEstimable(structure, m, sliceRows(basis, 0, fittedCount), norms).basis), q),
      errors: computeStandardErrors(addScaled(result.information, ridge, identity(fittedCount)), map),
      objective: result.evaluation.objective,
      iterations,
      converged: result.converged,
      covariance: () => createToeplitz(lags),
      lags,
      fittedCount,
    };
  }
}
