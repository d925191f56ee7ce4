// Posterior probabilities and thresholds for a map that has been rescaled to its null.
import jstat from "jstat";
import { computeMapMoments } from "../map_moments.ts";
import { computeLogDensity, computeLogMagnitude, createDensity, type MixtureClass } from "./classes.ts";
import { getBinPosition, getBinRadius, getBinValue } from "./histogram.ts";
import type { Mixture } from "./mixture.ts";

/** Returns the posterior probability that x is not from the null. For one class, MELODIC uses the normal CDF. */
function createPosterior(classes: readonly MixtureClass[]): (x: number) => number {
  if (classes.length === 1) return (x) => jstat.normal.cdf(x, 0, 1);
  const [noise, ...others] = classes.map(createDensity);
  return (x) => {
    // Use density ratios, since every density underflows far in the tails.
    const logSize = computeLogMagnitude(x), logNoise = computeLogDensity(noise, x, logSize);
    let odds = 0;
    for (const other of others) odds += Math.exp(computeLogDensity(other, x, logSize) - logNoise);
    return 1 - 1 / (1 + odds);
  };
}

/** Returns each voxel's posterior probability of signal, interpolated between the histogram's bin edges. */
export function computeProbabilityMap(map: Float32Array, { classes }: Mixture): Float32Array {
  const binRadius = getBinRadius(map.length), probability = createPosterior(classes);
  const table = new Float64Array(2 * binRadius + 1).map((_, edge) => probability(getBinValue(edge - binRadius)));
  const { mean, variance } = classes[0], deviation = Math.sqrt(variance), result = new Float32Array(map.length);
  for (let v = 0; v < map.length; v++) {
    const position = binRadius + getBinPosition(mean + deviation * map[v]), edge = position | 0;
    result[v] = table[edge] + (position - edge) * (table[edge + 1] - table[edge]);
  }
  return result;
}

function maskMap(map: Float32Array, isKept: (voxel: number) => boolean): Float32Array {
  const kept = new Float32Array(map.length);
  for (let v = 0; v < map.length; v++) if (isKept(v)) kept[v] = map[v];
  return kept;
}

/**
 * Returns the volumes of MELODIC's thresholded map. Readers use the last one. Normally there is one volume, with the
 * voxels whose `probability` is at least 0.5. If the model finds no signal, two-sided tests against the null are used.
 */
export function thresholdMap(map: Float32Array, { classes }: Mixture, probability: Float32Array): Float32Array[] {
  const [{ mean, variance, weight }] = classes;
  const isEmpty = (volume: Float32Array): boolean => volume.every((value) => value === 0);
  const thresholdByNullTest = (alpha: number): Float32Array => {
    const minimum = jstat.normal.inv(1 - alpha / 2, 0, 1);
    return maskMap(map, (v) => Math.abs(mean + Math.sqrt(variance) * map[v]) >= minimum);
  };
  if (weight > 0.999 || computeMapMoments(probability).mean * map.length < 0.05) {
    const lenient = thresholdByNullTest(0.05);
    return isEmpty(lenient) ? [lenient] : [lenient, thresholdByNullTest(0.01)];
  }
  const likely = maskMap(map, (v) => probability[v] >= 0.5);
  return isEmpty(likely) ? [likely, thresholdByNullTest(0.05)] : [likely];
}
