// A stationary covariance that disturbed volumes do not inflate. See docs/methods/reml.md.
import {
  addScaled,
  apply,
  createVector,
  dot,
  getRow,
  type Matrix,
  scaleAxes,
  tabulate,
  transpose,
  zeros,
} from "../../compute/linalg/matrix.ts";
import { dotRows, multiply } from "../../compute/linalg/multiply.ts";
import { clamp, mean, quantile, range, sum } from "../../compute/linalg/statistics.ts";
import { orthonormaliseRows } from "../../compute/linalg/subspace.ts";
import { Convolver } from "../../compute/linalg/toeplitz.ts";
import type { RemlData } from "./structure.ts";

// The fit tolerates disturbances in the other third of the volumes, which covers children who move often.
const BASELINE_FRACTION = 2 / 3;
// A volume is predicted almost wholly by its nearest neighbours, and a higher order needs longer baseline segments.
const ORDER = 4;
// Band-pass filtered data are almost perfectly predictable. This white floor keeps the covariance well conditioned.
const WHITE_FRACTION = 1e-3;
// Each iteration removes about half of the remaining bias.
const BIAS_ITERATIONS = 8;

/**
 * The valid volumes whose larger DVARS, to the previous or the next valid volume, is lowest.
 * @param validIndices At least two row indices of `covariance`, in ascending order.
 */
export function selectBaselineVolumes({ rows: m, data }: Matrix, validIndices: readonly number[]): number[] {
  const computeSquaredDvars = (s: number, t: number = s): number =>
    data[s * m + s] + data[t * m + t] - 2 * data[s * m + t];
  const changes = validIndices.map((t, i) =>
    Math.max(computeSquaredDvars(t, validIndices[i - 1]), computeSquaredDvars(t, validIndices[i + 1]))
  );
  const threshold = quantile(changes, BASELINE_FRACTION);
  return validIndices.filter((_, i) => changes[i] <= threshold);
}

/**
 * Burg's method, over the contiguous segments of `volumeIndices`.
 * @returns The model's autocorrelation at `lagCount` lags. Its Toeplitz matrix is positive definite.
 */
function runBurg(
  getCovariance: (s: number, t: number) => number,
  volumeIndices: readonly number[],
  lagCount: number,
): Float64Array {
  const included = new Set(volumeIndices), lags = createVector(lagCount, (lag) => Number(lag === 0));
  let coefficients = [1];
  for (let lag = 1; lag < lagCount; lag++) {
    const starts = lag <= ORDER ? volumeIndices.filter((t) => range(lag + 1).every((i) => included.has(t + i))) : [];
    if (starts.length > 0) {
      const products = tabulate(lag + 1, lag + 1, (i, j) => sum(starts.map((t) => getCovariance(t + i, t + j))));
      const backward = [...coefficients, 0], forward = backward.toReversed();
      const energy = dot(forward, apply(products, forward)) + dot(backward, apply(products, backward));
      const reflection = energy > 0 ? -2 * dot(forward, apply(products, backward)) / energy : 0;
      coefficients = backward.map((value, i) => value + clamp(reflection, -1, 1) * forward[i]);
    }
    for (let i = 1; i < coefficients.length; i++) lags[lag] -= coefficients[i] * lags[lag - i];
  }
  return lags.map((value, lag) => lag === 0 ? 1 : (1 - WHITE_FRACTION) * value);
}

/**
 * Fits an autoregressive model to `volumeIndices` alone. The design is refitted to them, so that no other volume's
 * disturbance leaks in. With R as that projection, the model C is fitted to R·Cy·R + C − R·C·R, which is unbiased.
 * @returns The autocorrelation at every lag.
 */
export function fitAutoregression({ covariance, design }: RemlData, volumeIndices: readonly number[]): Float64Array {
  const m = covariance.rows, included = new Set(volumeIndices), convolver = new Convolver(m);
  const basis = orthonormaliseRows(scaleAxes(design, { right: createVector(m, (t) => Number(included.has(t))) }));
  const columns = transpose(basis), observed = dotRows(basis, covariance), convolveBasis = convolver.prepare(basis);
  for (let iteration = 1, modelled = zeros(basis.rows, m);; iteration++) {
    const misfit = addScaled(observed, -1, modelled);
    const half = transpose(addScaled(misfit, -0.5, multiply(dotRows(misfit, basis), basis)));
    const getCovariance = (s: number, t: number): number =>
      covariance.data[s * m + t] - dot(getRow(columns, s), getRow(half, t)) - dot(getRow(columns, t), getRow(half, s));
    const autocorrelation = runBurg(getCovariance, volumeIndices, m);
    if (iteration === BIAS_ITERATIONS) return autocorrelation;
    const variance = mean(volumeIndices.map((t) => getCovariance(t, t)));
    modelled = convolveBasis(convolver.kernel(autocorrelation.map((value) => variance * value), "symmetric"));
  }
}
