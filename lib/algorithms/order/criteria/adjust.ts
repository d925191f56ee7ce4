// MELODIC's adjustment of the eigenspectrum, including its quadrature and rounding. See docs/methods/order.md.
import { sum } from "../../../compute/linalg/statistics.ts";

const toFloat32 = Math.fround;

/** Returns the Marchenko–Pastur eigenvalues ρ₁…ρ_p that MELODIC expects for `p` dimensions and `n` samples. */
export function computeReferenceSpectrum(p: number, n: number): Float64Array {
  const gamma = toFloat32(p / n), root = toFloat32(Math.sqrt(gamma));
  const a = toFloat32(toFloat32(1 - root) ** 2), b = toFloat32(toFloat32(1 + root) ** 2);
  const W = toFloat32(b - a), h = toFloat32(W / (10 * p));
  const lo = toFloat32(0.9 * a), g = toFloat32(toFloat32(toFloat32(1.1 * b) - lo) / (30 * p));
  // Ranks that the quadrature skips keep this minimum value.
  const rho = new Float64Array(p).fill(5e-9);
  let mass = 0, previous = { count: 0, eta: 0 };
  for (let i = 1, j = 1; i <= 30 * p; i++) {
    const eta = toFloat32(lo + toFloat32(g * i));
    for (let u = toFloat32(h * j); j <= 10 * p && u + a < eta; u = toFloat32(h * ++j)) {
      mass += Math.sqrt(Math.max(0, u * (W - u))) / (2 * Math.PI * gamma * (u + a));
    }
    const count = Math.floor(Math.max(0, p * (1 - h * mass)));
    if (previous.count > count) rho[previous.count - 1] = Math.max(previous.eta, 5e-9);
    previous = { count, eta };
  }
  return rho;
}

/**
 * Returns ℓ₁…ℓ_d: the eigenvalues divided by the reference spectrum for `n` samples, truncated where the unadjusted
 * eigenvalues reach 98% of the variance.
 */
export function adjustSpectrum(eigenvalues: Float64Array, n: number): Float64Array {
  const lambda = eigenvalues.subarray(0, -2),
    p = lambda.length,
    total = sum(lambda),
    rho = computeReferenceSpectrum(p, n);
  let d = 0;
  for (
    let cumulativeVariance = lambda[0];
    d < p && cumulativeVariance / total < toFloat32(0.98);
    cumulativeVariance += lambda[d]
  ) d++;
  if (d < 3 || d === p) d = Math.floor(p / 2);
  return lambda.map((value, k) => value / rho[k]).sort().reverse().slice(0, d).map(Math.abs);
}
