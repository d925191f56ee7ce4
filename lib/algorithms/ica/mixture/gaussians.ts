// MELODIC's fallback model of 1 to 3 Gaussians, for maps in which the gamma model finds no dominant null.
import jstat from "jstat";
import { dot } from "../../../compute/linalg/matrix.ts";
import { sum } from "../../../compute/linalg/statistics.ts";
import { computeLogDensity, createDensity, createEmStep, type MixtureClass } from "./classes.ts";
import type { Histogram } from "./histogram.ts";

const ITERATIONS = { minimum: 21, maximum: 401 };
// Prevents log(0).
const MIN_DENSITY = 1e-300;

function iterateEm(histogram: Histogram, start: MixtureClass[]): MixtureClass[] {
  const step = createEmStep(histogram, MIN_DENSITY), minGain = Math.log(histogram.total) / 1000;
  for (let i = 1, classes = start, previousLikelihood = -Infinity;; i++) {
    const next = step(classes);
    classes = next.classes;
    if (i === ITERATIONS.maximum || i >= ITERATIONS.minimum && next.logLikelihood - previousLikelihood < minGain) {
      return classes;
    }
    previousLikelihood = next.logLikelihood;
  }
}

function sortByWeight(classes: MixtureClass[]): MixtureClass[] {
  return [...classes].sort((a, b) => b.weight - a.weight);
}

/** Returns MELODIC's approximate negative log evidence, including its penalty for two nearly identical classes. */
function computeCost({ values, counts, total }: Histogram, classes: MixtureClass[]): number {
  const M = classes.length;
  const densities = classes.map((mixtureClass) => createDensity({ ...mixtureClass, weight: 1 }));
  const f = densities.map((density) => values.map((x) => Math.exp(computeLogDensity(density, x, 0))));
  const t = values.map((_, i) => Math.max(sum(classes.map(({ weight }, j) => weight * f[j][i])), MIN_DENSITY));
  const curvatures = f.slice(0, -1).map((fj) => dot(counts, t.map((ti, i) => ((fj[i] - f[M - 1][i]) / ti) ** 2)));
  const sizes = classes.map(({ weight }) => Math.SQRT2 * total * weight);
  const h = sum(curvatures.map(Math.log)) + 2 * sum(sizes.map(Math.log)) - 2;
  const prior = M * Math.LN2 - jstat.gammaln(M) - Math.floor(1.5 * M) * Math.log(Math.PI);
  const score = prior + h / 2 - dot(counts, t.map(Math.log));
  const [first, second] = sortByWeight(classes);
  const coincide = M > 1 && first.weight < 0.9 && second.variance > 0.15 &&
    Math.abs(second.mean - first.mean) < first.variance / 2;
  return Math.abs(coincide ? score / (2 * first.mean) : score);
}

/** Merges the pair of the three classes with the smallest likelihood loss, preserving their combined moments. */
function mergeClosest(classes: MixtureClass[]): MixtureClass[] {
  const choices = classes.map((unmerged) => {
    const [a, b] = classes.filter((mixtureClass) => mixtureClass !== unmerged), weight = a.weight + b.weight;
    const average = (of: (mixtureClass: MixtureClass) => number): number =>
      (a.weight * of(a) + b.weight * of(b)) / weight;
    const mean = average((mixtureClass) => mixtureClass.mean),
      variance = average((mixtureClass) => mixtureClass.variance + (mixtureClass.mean - mean) ** 2);
    const loss = weight * average((mixtureClass) => Math.log(variance / mixtureClass.variance));
    return { loss, classes: [{ ...a, mean, variance, weight }, unmerged] };
  });
  return choices.reduce((best, choice) => choice.loss < best.loss ? choice : best).classes;
}

/** Returns the classes in descending order of weight. The first is the null. */
export function fitGaussians(histogram: Histogram): MixtureClass[] {
  const standard: MixtureClass = { shape: "gaussian", mean: 0, variance: 1, weight: 1 };
  const three = iterateEm(histogram, [0, 1, -1].map((mean) => ({ ...standard, mean, weight: 1 / 3 })));
  const two = iterateEm(histogram, mergeClosest(three));
  const fits = [[standard], two, three].map((classes) => ({ classes, cost: computeCost(histogram, classes) }));
  return sortByWeight(fits.reduce((best, fit) => fit.cost < best.cost ? fit : best).classes);
}
