import { BoldrankError } from "../../errors.ts";
import { factoriseCholesky, invertLower } from "../../compute/linalg/cholesky.ts";
import { applyMatrixFunction, solveEigensystem } from "../../compute/linalg/eigen.ts";
import { createVector, dot, getDiagonal, getRow, type Matrix, transpose } from "../../compute/linalg/matrix.ts";
import { applyCongruence, dotRows } from "../../compute/linalg/multiply.ts";
import { sum } from "../../compute/linalg/statistics.ts";
import { orthonormaliseRows, projectOut } from "../../compute/linalg/subspace.ts";
import type { RemlData } from "./structure.ts";

const LAGS = 10;

/** The residuals' autocorrelation at lags 1, 2 and so on, less what regression alone would give white noise. */
export function computeResidualAutocorrelation({ covariance, design }: RemlData): Float64Array {
  const m = covariance.rows, columns = transpose(design), variance = sum(getDiagonal(covariance));
  return createVector(
    Math.min(LAGS, m - 1),
    (i) =>
      sum(createVector(m - i - 1, (t) =>
        covariance.data[t * m + t + i + 1] / variance +
        dot(getRow(columns, t), getRow(columns, t + i + 1)) / (m - design.rows))),
  );
}

const BAND_POINTS = 256;

/**
 * The first `count` autocorrelations of the covariance with these lags. The data do not constrain its spectrum below
 * `cutoff` radians per volume, where the high-pass removed them, so it is taken to be flat there.
 */
export function computeImpliedAutocorrelation(lags: Float64Array, cutoff: number, count: number): Float64Array {
  const computePower = (omega: number): number =>
    lags.reduce((total, value, k) => total + 2 * value * Math.cos(k * omega), -lags[0]);
  const band = createVector(BAND_POINTS, (i) => cutoff * (i + 0.5) / BAND_POINTS), level = computePower(cutoff);
  const deficit = band.map((omega) => (level - computePower(omega)) * cutoff / (BAND_POINTS * Math.PI));
  const filled = lags.slice(0, count).map((value, k) => value + dot(deficit, band.map((omega) => Math.cos(k * omega))));
  return filled.map((value) => value / filled[0]);
}

/** The same data after whitening by a positive definite V. */
export function whitenData({ covariance, design }: RemlData, V: Matrix): RemlData {
  const A = invertLower(factoriseCholesky(V)!), basis = orthonormaliseRows(dotRows(design, A), 0);
  return { covariance: projectOut(applyCongruence(A, covariance), basis), design: basis };
}

/** Satterthwaite's degrees of freedom of the residuals, were they not whitened: tr(RV)²/tr(RVRV). */
export function computeSatterthwaiteDof({ design }: RemlData, V: Matrix): number {
  const residual = projectOut(V, design);
  return sum(getDiagonal(residual)) ** 2 / dot(residual.data, residual.data);
}

export function requirePositiveDefinite(V: Matrix): Matrix {
  if (factoriseCholesky(V)) return V;
  const cause =
    "the fitted covariance is positive definite only outside the design's span, so it cannot be written or inverted.";
  throw new BoldrankError("BAD_MODEL", `${cause} Use fewer components.`);
}

/** The symmetric root of V⁻¹, with the entries that SPM would zero, zeroed. */
export function computeWhiteningMatrix(V: Matrix): Matrix {
  const A = applyMatrixFunction(solveEigensystem(V), (value) => 1 / Math.sqrt(value));
  // SPM's 10⁻⁶ is for a V of trace m.
  const minimum = 1e-6 * Math.sqrt(V.rows / sum(getDiagonal(V)));
  return { ...A, data: A.data.map((value) => Math.abs(value) < minimum ? 0 : value) };
}
