// Fits a serial model C and the disturbed volumes' variances D together, by expectation–maximisation.
// See docs/methods/reml.md.
import { computeLogDeterminant, factoriseCholesky } from "../../compute/linalg/cholesky.ts";
import {
  addScaled,
  copy,
  dot,
  fromRows,
  getRow,
  type Matrix,
  pickMatrixColumns,
  pickRows,
} from "../../compute/linalg/matrix.ts";
import { applyCongruence, dotRows, dotRowsSymmetric, multiply } from "../../compute/linalg/multiply.ts";
import { range, sum } from "../../compute/linalg/statistics.ts";
import { projectOut } from "../../compute/linalg/subspace.ts";
import { createToeplitz } from "../../compute/linalg/toeplitz.ts";
import type { ScoringOptions } from "./scoring.ts";
import { fitSerial, type SerialFit } from "./serial.ts";
import { createResidualPrecision, createToeplitzStructure } from "./stationary.ts";
import type { RemlData } from "./structure.ts";
import {
  addDiagonal,
  computePosteriorCovariance,
  type ExcessVariances,
  fitExcessVariances,
  fitVolumeVariances,
  pickBlock,
} from "./volume_variances.ts";

export interface RobustSerialFit extends SerialFit {
  /** The diagonal of D, which `covariance` includes and `lags` does not. */
  readonly excess: Float64Array;
}

// The relative change at which the iteration stops, in the variance of successive differences. Unlike C's own variance,
// that is estimable with drifts in the design.
const TOLERANCE = 1e-3;
// The error falls by about the fraction of disturbed volumes in each iteration.
const MAX_ITERATIONS = 10;

interface Disturbances extends ExcessVariances {
  /** G, and the disturbed volumes' rows of P·Cy and block of P·Cy·P, all with P under C alone. */
  readonly posterior: Matrix;
  readonly weighted: Matrix;
  readonly products: Matrix;
  /** F(C + D) − F(C). */
  readonly objectiveGain: number;
}

/** Refits the variances at `candidates`, given the C whose first row is `lags`. Any that is not positive is dropped. */
function fitDisturbances(
  { covariance, design }: RemlData,
  lags: Float64Array,
  candidates: readonly number[],
): Disturbances {
  const rows = pickRows(createResidualPrecision(lags, design).matrix, candidates), weighted = dotRows(rows, covariance);
  const statistics = { precision: pickMatrixColumns(rows, candidates), products: dotRowsSymmetric(weighted, rows) };
  const fit = fitExcessVariances(statistics, range(candidates.length), new Float64Array(candidates.length));
  const posterior = computePosteriorCovariance(statistics.precision, fit);
  const products = pickBlock(statistics.products, fit.indices);
  const logRatio = sum(fit.variances.map(Math.log)) - computeLogDeterminant(factoriseCholesky(posterior)!);
  return {
    indices: fit.indices.map((i) => candidates[i]),
    variances: fit.variances,
    posterior,
    weighted: pickRows(weighted, fit.indices),
    products,
    objectiveGain: (dot(posterior.data, products.data) - logRatio) / 2,
  };
}

/** The expectation of what Cy would be without the disturbances. */
function imputeStationaryData({ covariance, design }: RemlData, disturbances: Disturbances): RemlData {
  const { indices, posterior, weighted, products } = disturbances, m = covariance.rows, result = copy(covariance);
  const crossed = multiply(posterior, weighted), block = addScaled(applyCongruence(posterior, products), 1, posterior);
  indices.forEach((s, i) => {
    getRow(crossed, i).forEach((value, t) => {
      result.data[s * m + t] -= value;
      result.data[t * m + s] -= value;
    });
    indices.forEach((t, j) => result.data[s * m + t] += getRow(block, i)[j]);
  });
  return { covariance: projectOut(result, design, result), design };
}

/** As `fitSerial`, with an excess variance for each disturbed volume. The information about h treats those as known. */
export function fitRobustSerial(data: RemlData, basis: Matrix, options: ScoringOptions): RobustSerialFit {
  const start = fitVolumeVariances(data), excess = new Float64Array(data.covariance.rows);
  if (start.indices.length === 0) return { ...fitSerial(data, basis, options), excess };
  let disturbances = fitDisturbances(data, start.lags, start.indices), { lags } = start, scoringSteps = 0;
  for (let iteration = 1;; iteration++) {
    const fit = fitSerial(imputeStationaryData(data, disturbances), basis, options);
    const change = Math.abs(fit.lags[0] - fit.lags[1] - (lags[0] - lags[1])) / (lags[0] - lags[1]);
    lags = fit.lags;
    scoringSteps += fit.iterations;
    disturbances = fitDisturbances(data, lags, start.indices);
    if (change > TOLERANCE && fit.converged && iteration < MAX_ITERATIONS) continue;
    disturbances.indices.forEach((t, i) => excess[t] = disturbances.variances[i]);
    const { objective } = createToeplitzStructure(data).likelihood(fromRows([lags]))(Float64Array.of(1))!;
    return {
      ...fit,
      excess,
      objective: objective + disturbances.objectiveGain,
      iterations: scoringSteps,
      covariance: () => addDiagonal(createToeplitz(lags), excess),
    };
  }
}
