// MELODIC's mixture model, with its constants: a Gaussian null and one gamma per tail. See docs/methods/ica.md.
import { createEmStep, MIN_VARIANCE, type MixtureClass } from "./classes.ts";
import type { Histogram } from "./histogram.ts";

const ITERATIONS = { minimum: 30, maximum: 300 };
const MIN_DENSITY = 1e-4;

/** Constrains a gamma's mode to at least 2.6 − ω₁ null SDs from the null's mean, and its shape to at least 2. */
function constrainGamma(gamma: MixtureClass, side: 1 | -1, { mean, variance, weight }: MixtureClass): MixtureClass {
  const mode = (2.6 - weight) * Math.sqrt(variance) + side * mean;
  const magnitude = Math.max(side * gamma.mean, 0.001, (mode + Math.sqrt(mode * mode + 4 * gamma.variance)) / 2);
  const limitedVariance = Math.max(Math.min(gamma.variance, magnitude * magnitude / 2), MIN_VARIANCE);
  return { shape: "gamma", mean: side * magnitude, variance: limitedVariance, weight: gamma.weight };
}

/** Returns the Gaussian null, the positive gamma and the negative gamma, in that order. */
export function fitGammas(histogram: Histogram): MixtureClass[] {
  const step = createEmStep(histogram, MIN_DENSITY), variance = 1 - 1 / histogram.total;
  let classes = [0, 2, -2].map((distance): MixtureClass => (
    { shape: distance ? "gamma" : "gaussian", mean: distance * Math.sqrt(variance), variance, weight: 1 / 3 }
  ));
  for (let i = 1, previousLikelihood = NaN;; i++) {
    const [noise, positive, negative] = classes;
    const constrained = [noise, constrainGamma(positive, 1, noise), constrainGamma(negative, -1, noise)];
    const next = step(constrained);
    // MELODIC stops when the float32 log-likelihood is unchanged, which is often before the maximum.
    const likelihood = Math.fround(next.logLikelihood);
    if (i === ITERATIONS.maximum || i >= ITERATIONS.minimum && likelihood === previousLikelihood) return constrained;
    previousLikelihood = likelihood;
    classes = next.classes;
  }
}
