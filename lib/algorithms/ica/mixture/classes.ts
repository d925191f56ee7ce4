// Mixture classes, and the expectation–maximisation (EM) step shared by both mixture models.
import jstat from "jstat";
import type { Histogram } from "./histogram.ts";

/** One class of a mixture, in the units of the standardised map. */
export interface MixtureClass {
  /** A gamma with a negative mean is a distribution of −x. */
  readonly shape: "gaussian" | "gamma";
  readonly mean: number;
  readonly variance: number;
  readonly weight: number;
}

export const MIN_VARIANCE = 1e-4;
const MIN_CLASS_FRACTION = 1e-4;
// As in MELODIC, a gamma whose ln Γ(shape) reaches this has collapsed onto a few outliers, and gets zero density.
const MAX_LOG_GAMMA = 150;

/** A class's weighted density, whose logarithm is constant + linear·x + square·x² + power·ln|x| where side·x ≥ 0. */
export interface Density {
  readonly constant: number;
  readonly linear: number;
  readonly square: number;
  readonly power: number;
  readonly side: number;
}

export function createDensity({ shape, mean, variance, weight }: MixtureClass): Density {
  const a = mean * mean / variance, b = mean / variance;
  if (shape === "gaussian") {
    const constant = Math.log(weight) - 0.5 * Math.log(2 * Math.PI * variance) - a / 2;
    return { constant, linear: b, square: -0.5 / variance, power: 0, side: 0 };
  }
  const logGamma = jstat.gammaln(a);
  const constant = logGamma < MAX_LOG_GAMMA ? Math.log(weight) + a * Math.log(Math.abs(b)) - logGamma : -Infinity;
  return { constant, linear: -b, square: 0, power: a - 1, side: Math.sign(mean) };
}

/** Returns ln|x|, with a finite value at 0. */
export function computeLogMagnitude(x: number): number {
  return Math.log(Math.abs(x) || Number.MIN_VALUE);
}

/** Returns the log density at `x`. `logSize` is `computeLogMagnitude(x)`, which the caller caches. */
export function computeLogDensity(
  { constant, linear, square, power, side }: Density,
  x: number,
  logSize: number,
): number {
  return side * x < 0 ? -Infinity : constant + x * (linear + square * x) + power * logSize;
}

export interface Step {
  /** Log-likelihood of the input classes. */
  readonly logLikelihood: number;
  /** The updated classes. */
  readonly classes: MixtureClass[];
}

/**
 * Returns the EM step for a histogram. The mixture density is at least `floor`, which limits the influence of outliers.
 */
export function createEmStep({ values, counts, total }: Histogram, floor: number): (classes: MixtureClass[]) => Step {
  const bins = values.length, logSizes = values.map(computeLogMagnitude);
  const densities = [0, 1, 2].map(() => new Float64Array(bins)), fractions = new Float64Array(bins);
  return (classes) => {
    fractions.fill(0);
    classes.forEach((mixtureClass, j) => {
      const terms = createDensity(mixtureClass), density = densities[j];
      for (let i = 0; i < bins; i++) {
        const log = computeLogDensity(terms, values[i], logSizes[i]);
        fractions[i] += density[i] = log > -700 ? Math.exp(log) : 0;
      }
    });
    let logLikelihood = 0;
    for (let i = 0; i < bins; i++) {
      const density = Math.max(fractions[i], floor);
      logLikelihood += counts[i] * Math.log(density);
      fractions[i] = counts[i] / density;
    }
    const updatedClasses = classes.map(({ shape }, j) => {
      let n = 0, firstMoment = 0, secondMoment = 0;
      for (let i = 0, density = densities[j]; i < bins; i++) {
        const count = density[i] * fractions[i];
        n += count;
        firstMoment += count * values[i];
        secondMoment += count * values[i] * values[i];
      }
      // Avoid division by zero for an empty class.
      const size = n < MIN_CLASS_FRACTION * total ? n + MIN_CLASS_FRACTION : n, mean = firstMoment / size;
      const variance = (secondMoment - 2 * mean * firstMoment + mean * mean * n) / size;
      return { shape, mean, variance: Math.max(variance, MIN_VARIANCE), weight: size / total };
    });
    return { logLikelihood, classes: updatedClasses };
  };
}
