import * as v from "valibot";
import { BoldrankError, throwUsageError, withErrorPath } from "../../errors.ts";
import { MAX_VOLUMES } from "../../workflow/resources.ts";
import { factoriseCholesky } from "../../compute/linalg/cholesky.ts";
import {
  addScaled,
  dot,
  getDiagonal,
  identity,
  type Matrix,
  scaleMatrix,
  transpose,
  zeros,
} from "../../compute/linalg/matrix.ts";
import { dotRowsSymmetric } from "../../compute/linalg/multiply.ts";
import { sum } from "../../compute/linalg/statistics.ts";
import { orthonormaliseRows, projectOut, residualiseRows } from "../../compute/linalg/subspace.ts";
import { checkKeys, checkOptions, listOf } from "../../options.ts";
import { fitComponents } from "../../algorithms/reml/fit.ts";
import type { RemlData } from "../../algorithms/reml/structure.ts";
import { GENERATED_BY } from "../../version.ts";
import { warnIf } from "../../warnings.ts";
import { FIT_OPTIONS, type FitOptions, getScoringOptions, MATRIX } from "./options.ts";
import { createRemlResult, describeFit, getConvergenceWarnings, type RemlResult } from "./sidecar.ts";
import { loadMatrix, type MatrixSource, type NamedMatrix, throwMatrixError } from "../../formats/named_matrix.ts";

/** A ReML problem, as SPM's `spm_reml` takes it. Give `covariance` or `data`. */
export interface RemlProblem {
  /** Cy = YYᵀ/N, which is m×m. */
  covariance?: MatrixSource;
  /** Y, with m rows and a column for each sample. */
  data?: MatrixSource;
  /** X, with m rows, of any rank. */
  design?: MatrixSource;
  /** The symmetric m×m matrices Qᵢ. */
  components: readonly MatrixSource[];
}

const PROBLEM: Record<keyof RemlProblem, v.GenericSchema> = {
  covariance: v.optional(MATRIX),
  data: v.optional(MATRIX),
  design: v.optional(MATRIX),
  components: v.optional(listOf(MATRIX)),
};

// Relative to the largest entry. Tables saved to five digits stay within it.
const ROUNDING_TOLERANCE = 1e-4;

function symmetrise(a: NamedMatrix, m: number, reference: NamedMatrix): Matrix {
  if (a.rows !== m || a.columns !== m) {
    throwMatrixError(
      a,
      `is ${a.rows}×${a.columns}, but must be ${a === reference ? "square" : `${m}×${m} to match ${reference.label}`}.`,
    );
  }
  const transposed = transpose(a), largest = a.data.reduce((maximum, value) => Math.max(maximum, Math.abs(value)), 0);
  const index = a.data.findIndex((value, i) => Math.abs(value - transposed.data[i]) > ROUNDING_TOLERANCE * largest);
  if (index >= 0) {
    throwMatrixError(
      a,
      `is not symmetric: row ${(index / m | 0) + 1}, column ${index % m + 1} is ${a.data[index]}, and its mirror ${
        transposed.data[index]
      }.`,
    );
  }
  return scaleMatrix(addScaled(a, 1, transposed), 0.5);
}

function computeResidualData(input: NamedMatrix, isData: boolean, X?: NamedMatrix): RemlData {
  const m = input.rows;
  if (m > MAX_VOLUMES) {
    throw new BoldrankError("PAST_LIMIT", `has ${m} rows, past the limit of ${MAX_VOLUMES}.`, input.label);
  }
  const computeSecondMoment = (samples: Matrix): Matrix =>
    scaleMatrix(dotRowsSymmetric(transpose(samples)), 1 / samples.rows);
  const inputCovariance = isData ? undefined : symmetrise(input, m, input);
  const total = inputCovariance ? sum(getDiagonal(inputCovariance)) : dot(input.data, input.data) / input.columns;
  if (X && X.rows !== m) throwMatrixError(X, `has ${X.rows} rows, but ${input.label} has ${m}.`);
  const design = X ? orthonormaliseRows(transpose(X), 1e-10) : zeros(0, m);
  if (X && design.rows === m) throwMatrixError(X, `has rank ${m}, which leaves no residual. Use fewer columns.`);
  // Residualising the samples themselves avoids cancellation where the effects are large.
  const covariance = inputCovariance
    ? projectOut(inputCovariance, design)
    : computeSecondMoment(residualiseRows(transpose(input), design));
  if (
    inputCovariance && total !== 0 &&
    !factoriseCholesky(addScaled(inputCovariance, ROUNDING_TOLERANCE * Math.abs(total) / Math.sqrt(m), identity(m)))
  ) {
    throwMatrixError(input, "is indefinite, and so is not a covariance. If it holds the samples, give it as --data.");
  }
  if (!(sum(getDiagonal(covariance)) > (isData ? 1e-26 : 1e-13) * total)) {
    throwMatrixError(input, "leaves no residual variance outside the design.");
  }
  return { covariance, design };
}

/**
 * Estimates the weights h of V = Σ hᵢQᵢ by restricted maximum likelihood.
 *
 * @example
 * ```ts
 * import { remlMatrices } from "@boldrank/boldrank";
 * import assert from "node:assert/strict";
 *
 * // With the mean as the design and white noise, h is the sample variance.
 * const { sidecar } = remlMatrices({
 *   data: [[1], [2], [6]],
 *   design: [[1], [1], [1]],
 *   components: [[[1, 0, 0], [0, 1, 0], [0, 0, 1]]],
 * });
 * assert.ok(Math.abs(sidecar.Hyperparameters[0] - 7) < 1e-12);
 * ```
 */
export function remlMatrices(problem: RemlProblem, options: FitOptions = {}): RemlResult {
  checkKeys(problem, PROBLEM);
  checkOptions(options, FIT_OPTIONS);
  const isData = problem.data !== undefined;
  if (isData === (problem.covariance !== undefined)) {
    throwUsageError("give a run, or else one of --covariance and --data.");
  }
  if (!problem.components?.length) throwUsageError("give at least one --component.");
  const input = loadMatrix(problem.data ?? problem.covariance!, isData ? "data" : "covariance");
  const X = problem.design === undefined ? undefined : loadMatrix(problem.design, "design"),
    data = computeResidualData(input, isData, X);
  const Qs = problem.components.map((source, i) => loadMatrix(source, `component ${i + 1}`));
  const components = Qs.map((Q) => symmetrise(Q, input.rows, input)), scoring = getScoringOptions(options, 1e-16);
  const fit = withErrorPath(Qs.map(({ label }) => label).join(", "), () => fitComponents(data, components, scoring));
  const samples = options.samples ?? (isData ? input.columns : undefined), count = fit.estimable.rows;
  const message =
    `The data tell apart only ${count} of the ${Qs.length} components. The weights are those of least norm.`;
  return createRemlResult({
    ...describeFit(fit, data, samples),
    Warnings: [...getConvergenceWarnings(fit), ...warnIf(count < Qs.length, "COMPONENTS_NOT_ESTIMABLE", message)],
    Sources: [input, X, ...Qs].flatMap((matrix) => matrix?.path ?? []),
    GeneratedBy: GENERATED_BY,
    Parameters: {
      Input: isData ? "data" : "covariance",
      Design: X !== undefined,
      Tolerance: scoring.tolerance,
      MaxIterations: scoring.maxIterations,
    },
  }, fit.covariance);
}
