// SPM12's models of serial correlation. Each component is a symmetric Toeplitz matrix, given as its first row.
import { type Matrix, tabulate } from "../../compute/linalg/matrix.ts";
import { range } from "../../compute/linalg/statistics.ts";

/** One of SPM12's models of serial correlation. */
export type NoiseModelName = "ar1" | "fast";

const AR_COEFFICIENT = 0.2;
const AR_LAGS = 5;

/** aᵏ, linearised about a = 0.2. */
export function createAr1Basis(m: number): Matrix {
  return tabulate(2, m, (i, k) => k <= AR_LAGS ? AR_COEFFICIENT ** k * (i === 0 ? 1 - k : 1 + k) : 0);
}

/** FAST has this many components for each time constant. */
export const FAST_POWERS = 3;

/** (k·TR)ʲ·exp(−k·TR/τ), from the fastest time constant to the slowest. */
export function createFastBasis(m: number, tr: number): Matrix {
  const taus = range(6).map((i) => 2 ** (Math.floor(Math.log2(tr / 4)) + i)).filter((tau) => tau <= 64);
  return tabulate(
    FAST_POWERS * taus.length,
    m,
    (i, k) => (k * tr) ** (i % FAST_POWERS) * Math.exp(-k * tr / taus[i / FAST_POWERS | 0]),
  );
}
