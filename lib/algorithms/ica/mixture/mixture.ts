import { sum } from "../../../compute/linalg/statistics.ts";
import { computeMapMoments } from "../map_moments.ts";
import type { MixtureClass } from "./classes.ts";
import { fitGammas } from "./gammas.ts";
import { fitGaussians } from "./gaussians.ts";
import { computeHistogram } from "./histogram.ts";

/** A model of a Z map's values. Its classes describe (z − centre)/spread, and the first of them is the null. */
export interface Mixture {
  readonly centre: number;
  readonly spread: number;
  readonly classes: readonly MixtureClass[];
}

// As in MELODIC, the gamma model is rejected if its Gaussian has less than this fraction of the weight.
const MIN_NULL_WEIGHT = 0.4;

/** Fits MELODIC's gamma model to the Z map `z`, or Gaussians if that model has no dominant null. */
export function fitMixture(z: Float32Array): Mixture {
  const { mean: centre, deviation } = computeMapMoments(z),
    spread = deviation || 1,
    bins = computeHistogram(z, centre, spread);
  const gammas = fitGammas(bins), sumWeights = (classes: MixtureClass[]): number => sum(classes.map((c) => c.weight));
  const fitted = gammas[0].weight >= MIN_NULL_WEIGHT * sumWeights(gammas) ? gammas : fitGaussians(bins);
  return {
    centre,
    spread,
    classes: fitted.map((mixtureClass) => ({ ...mixtureClass, weight: mixtureClass.weight / sumWeights(fitted) })),
  };
}

/** Returns the classes in the units of the Z map. */
export function getClassesInMapUnits({ centre, spread, classes }: Mixture): MixtureClass[] {
  return classes.map((mixtureClass) => ({
    ...mixtureClass,
    mean: centre + spread * mixtureClass.mean,
    variance: spread ** 2 * mixtureClass.variance,
  }));
}

/** Shifts and scales a Z map, in place, so that its null is the standard normal. */
export function rescaleToNull(z: Float32Array, mixture: Mixture): void {
  const [{ mean, variance }] = getClassesInMapUnits(mixture), factor = 1 / Math.sqrt(variance);
  for (let v = 0; v < z.length; v++) z[v] = (z[v] - mean) * factor;
}
