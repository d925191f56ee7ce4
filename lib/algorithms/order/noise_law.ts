// The eigenvalue distribution of noise that is white in time and smooth in space: a free compound Poisson law. The
// symbols are defined in docs/methods/order.md.
import { solveEigensystem } from "../../compute/linalg/eigen.ts";
import { createVector, dot, tabulate } from "../../compute/linalg/matrix.ts";
import { bisect, sum } from "../../compute/linalg/statistics.ts";

/** The jumps τ, for γ = 1, in descending order, and their weights w. */
export interface Jumps {
  readonly tau: Float64Array;
  readonly w: Float64Array;
}

/** An eigenvalue distribution with mean 1. */
export interface NoiseLaw {
  /** Upper end of the support. */
  readonly edge: number;
  /** The largest of p eigenvalues fluctuates about `edge` on the scale spread·p^(−2/3). */
  readonly spread: number;
  /** Returns the value that `fraction` of the eigenvalues exceed. */
  getUpperQuantile(fraction: number): number;
}

const QUADRATURE_NODE_COUNT = 20;
const CONTOUR_POINT_COUNT = 48;

/** Returns the jumps of a Gaussian field that is smooth in `d` dimensions: τ ∝ e^(−u), with u ~ Gamma(d/2). */
export function computeGaussianJumps(d: number): Jumps {
  if (d < 1e-3) return { tau: Float64Array.of(1), w: Float64Array.of(1) };
  // Generalised Gauss–Laguerre quadrature, by the method of Golub and Welsch.
  const alpha = d / 2 - 1;
  const { values, vectors } = solveEigensystem(
    tabulate(
      QUADRATURE_NODE_COUNT,
      QUADRATURE_NODE_COUNT,
      (i, j) => i === j ? 2 * i + alpha + 1 : i === j + 1 ? Math.sqrt(i * (i + alpha)) : 0,
    ),
  );
  const { data } = vectors();
  const w = createVector(QUADRATURE_NODE_COUNT, (i) => data[i * QUADRATURE_NODE_COUNT] ** 2).reverse(),
    tau = values.map((u) => Math.exp(-u)).reverse();
  const meanJump = dot(w, tau), count = w.findLastIndex((weight) => weight > 1e-12) + 1;
  return { tau: tau.slice(0, count).map((jump) => jump / meanJump), w: w.slice(0, count) };
}

/** Returns x(b) and P(λ > x(b)), where b = s + it lies on the contour Σ wτ/|b − τ|² = 1. */
function evaluateContourPoint(s: number, tau: Float64Array, w: Float64Array): [number, number] {
  let t2 = 1e-300;
  for (let j = 0; j < tau.length; j++) t2 = Math.max(t2, w[j] * tau[j] - (s - tau[j]) ** 2);
  // Newton's method on the reciprocal of the sum, which is concave, converges to the root from below.
  for (let step = 0, f = 2; step < 30 && f > 1 + 1e-9; step++) {
    let slope = f = 0;
    for (let j = 0; j < tau.length; j++) {
      const inverse = 1 / ((s - tau[j]) ** 2 + t2), term = w[j] * tau[j] * inverse;
      f += term;
      slope += term * inverse;
    }
    if (f > 1) t2 += f * (f - 1) / slope;
  }
  const t = Math.sqrt(t2), b2 = s * s + t2;
  let x = s, angle = Math.atan2(t, s);
  for (let j = 0; j < tau.length; j++) {
    x += w[j] * (b2 - s * tau[j]) / ((s - tau[j]) ** 2 + t2);
    angle += w[j] / tau[j] * Math.atan2(t * tau[j], b2 - s * tau[j]);
  }
  return [x, (angle - x * t / b2) / Math.PI];
}

/** Returns the law for `gamma`, the ratio of temporal dimensions to independent spatial samples. */
export function computeNoiseLaw(gamma: number, { tau: unitTau, w }: Jumps): NoiseLaw {
  const tau = unitTau.map((jump) => gamma * jump), largest = tau[0], smallest = tau[tau.length - 1];
  const computeMoment = (s: number, power: 2 | 3): number => {
    let total = 0;
    for (let j = 0; j < tau.length; j++) total += w[j] * tau[j] / ((s - tau[j]) ** 2 * (power === 3 ? s - tau[j] : 1));
    return total;
  };
  const high = bisect((s) => 1 - computeMoment(s, 2), largest, largest + Math.sqrt(gamma), 36);
  const low = bisect((s) => computeMoment(s, 2) - 1, smallest - Math.sqrt(gamma), smallest, 36);
  const edge = high + sum(tau.map((jump, j) => w[j] * high / (high - jump)));
  // The tail probability grows as the 3/2 power of the distance from the edge, so its 2/3 power is interpolated.
  const fractions = [0], roots = [Math.sqrt(edge)];
  for (let i = 1; i <= CONTOUR_POINT_COUNT; i++) {
    const [x, fraction] = evaluateContourPoint(
      low + (high - low) * Math.cos(Math.PI / 2 * i / (CONTOUR_POINT_COUNT + 0.01)) ** 3,
      tau,
      w,
    );
    fractions.push(Math.max(fractions[i - 1], Math.max(fraction, 0) ** (2 / 3)));
    roots.push(Math.sqrt(Math.max(x, 0)));
  }
  function getUpperQuantile(fraction: number): number {
    const position = Math.cbrt(fraction * fraction);
    let i = 1;
    while (i <= CONTOUR_POINT_COUNT && fractions[i] <= position) i++;
    if (i > CONTOUR_POINT_COUNT) return roots[CONTOUR_POINT_COUNT] ** 2;
    return (roots[i - 1] +
      (roots[i] - roots[i - 1]) * (position - fractions[i - 1]) / (fractions[i] - fractions[i - 1])) ** 2;
  }
  return { edge, spread: Math.cbrt(high ** 4 * computeMoment(high, 3)), getUpperQuantile };
}
