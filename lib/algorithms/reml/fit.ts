// ReML on any components, to the true optimum. See docs/methods/reml.md.
import { BoldrankError } from "../../errors.ts";
import { factoriseCholesky, invertLower } from "../../compute/linalg/cholesky.ts";
import { dot, fromRows, getRows, type Matrix, transpose } from "../../compute/linalg/matrix.ts";
import { applyCongruence, multiply } from "../../compute/linalg/multiply.ts";
import { combineComponents, createDenseStructure, createDiagonalStructure } from "./dense.ts";
import { computeFrobeniusNorms, findEstimable, findStart } from "./estimable.ts";
import { runFisherScoring, type ScoringOptions } from "./scoring.ts";
import { createToeplitzStructure } from "./stationary.ts";
import type { RemlData, Structure } from "./structure.ts";

export interface RemlFit {
  readonly h: Float64Array;
  /** W at h, for one sample. */
  readonly information: Matrix;
  /** u, as rows. */
  readonly estimable: Matrix;
  /** The standard error of h from one sample, where W can be inverted. */
  readonly errors?: Float64Array;
  /** F at h. */
  readonly objective: number;
  readonly iterations: number;
  readonly converged: boolean;
  covariance(): Matrix;
}

/** The standard errors of h = aᵀ·map, where a has this information. */
export function computeStandardErrors(information: Matrix, map: Matrix): Float64Array | undefined {
  const factor = factoriseCholesky(information);
  return factor &&
    Float64Array.from(
      getRows(transpose(multiply(invertLower(factor), map))),
      (values) => Math.sqrt(dot(values, values)),
    );
}

function fitStructure(
  structure: Structure,
  data: RemlData,
  matrices: readonly Matrix[],
  options: ScoringOptions,
): RemlFit | undefined {
  const components = fromRows(matrices.map(structure.pack));
  const estimable = findEstimable(
    structure,
    data.covariance.rows,
    components,
    computeFrobeniusNorms(structure, components),
  );
  const combinations = multiply(estimable.weights, components);
  const start = findStart(structure, data, combinations, estimable.nearestToIdentity);
  if (!start) return undefined;
  const { h: a, information, evaluation, iterations, converged } = runFisherScoring(
    structure.likelihood(combinations),
    start,
    options,
  );
  const map = estimable.solveMinimumNorm(estimable.weights), h = combineComponents(map, a);
  return {
    h,
    information: applyCongruence(transpose(estimable.coordinates), information),
    estimable: estimable.basis,
    errors: computeStandardErrors(information, map),
    objective: evaluation.objective,
    iterations,
    converged,
    covariance: () => structure.unpack(combineComponents(components, h)),
  };
}

function matchesAllEntries(
  matrices: readonly Matrix[],
  expected: (data: Float64Array, i: number, j: number) => number,
): boolean {
  return matrices.every(({ rows: m, data }) =>
    data.every((value, index) => value === expected(data, index / m | 0, index % m))
  );
}

// Below this size the dense formulas are as fast, and they need no fallback.
const MIN_TOEPLITZ_SIZE = 100;

/** Uses the fastest structure that the components have. */
export function fitComponents(data: RemlData, components: readonly Matrix[], options: ScoringOptions): RemlFit {
  const m = data.covariance.rows;
  if (m >= MIN_TOEPLITZ_SIZE && matchesAllEntries(components, (values, i, j) => values[Math.abs(i - j)])) {
    // These formulas need all of V to be positive definite, and the optimum may lie beyond that.
    const fit = fitStructure(createToeplitzStructure(data), data, components, { ...options, stopAtBoundary: true });
    if (fit?.converged) return fit;
  }
  const diagonal = matchesAllEntries(components, (values, i, j) => i === j ? values[i * (m + 1)] : 0);
  const fit = fitStructure(
    (diagonal ? createDiagonalStructure : createDenseStructure)(data),
    data,
    components,
    options,
  );
  if (fit) return fit;
  throw new BoldrankError(
    "BAD_MODEL",
    "no combination of the components is positive definite. Add one that is, such as the identity.",
  );
}
