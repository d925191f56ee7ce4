// Separates supra-threshold sources from the artefacts of imperfect whitening. Filters and realignment act on all
// voxels equally, so the maps of their artefacts are distributed like noise maps.
import { toCosines } from "../../../compute/linalg/cosine_transform.ts";
import { dot, getRows, type Matrix } from "../../../compute/linalg/matrix.ts";
import { mean, sum } from "../../../compute/linalg/statistics.ts";
import { computeFractionsOutside, type WhitenedRun } from "./whitening.ts";

/**
 * The rule that classified a component above the threshold. Only the first two are counted.
 *
 * - `above-edge`: its time course does not resemble an artefact of whitening.
 * - `sparse-map`: one of the next three rules applies, but its map is too sparse for noise.
 * - `few-volumes`: it is weak, is concentrated in a few volumes, and has a noise-like map.
 * - `few-cosines`: it is weak, is concentrated in a narrow frequency band, and has a noise-like map.
 * - `not-held-out`: held-out volumes have no more variance along its map than along a displaced copy, as with smooth
 *   noise.
 */
export type Rule = "above-edge" | "sparse-map" | "few-volumes" | "few-cosines" | "not-held-out";

// Kurtosis above which a time course, or its cosine transform, is concentrated. An unconcentrated one has 3 ± 0.5. A
// stronger artefact contains less noise, so the threshold is scaled by the relative eigenvalue raised to `power`.
const CONCENTRATION = { kurtosis: 5, power: 4 };
// Spike amplification exceeds `minAmplification` only after a band-pass filter. Gaps that were interpolated before that
// filter cause ringing, whose eigenvalues reach `maxRinging` times the threshold.
const BAND_PASS = { minAmplification: 10, maxRinging: 1.25 };

/** Returns the kurtosis of `unitVector`, corrected for the `fractions` of each axis that preprocessing retained. */
function computeKurtosis(unitVector: Float64Array, fractions: Float64Array): number {
  return sum(unitVector.map((x) => x ** 4)) * sum(fractions) ** 2 / dot(fractions, fractions);
}

/** Returns the gain of spectral whitening for a spike, relative to noise: 1 if white, over 10 after a band-pass. */
function computeSpikeAmplification({ power, retainedCosineFractions: retained }: WhitenedRun): number {
  return dot(retained, power) * dot(retained, power.map((value) => 1 / value)) / sum(retained) ** 2;
}

/** Returns a unit vector's energy in the partly removed cosines, relative to that of a uniform vector. */
function computeTransitionBandRatio(cosineCoefficients: Float64Array, retainedCosineFractions: Float64Array): number {
  const removed = retainedCosineFractions.map((retained) => 1 - retained);
  return dot(cosineCoefficients.map((x) => x * x), removed) / mean(removed);
}

/**
 * Classifies each whitened eigenvector by its time course alone.
 *
 * @param vectors The eigenvectors, as rows.
 * @param relativeEigenvalues Their eigenvalues, divided by the counting threshold.
 */
export function classifyByTimeCourse(vectors: Matrix, relativeEigenvalues: Float64Array, run: WhitenedRun): Rule[] {
  const cosineCoefficients = getRows(toCosines(run.cosines, vectors)),
    retainedVolumeFractions = computeFractionsOutside(run.nullDirections);
  const spikeAmplification = computeSpikeAmplification(run),
    getKurtosisThreshold = (relativeEigenvalue: number): number =>
      CONCENTRATION.kurtosis * Math.max(1, relativeEigenvalue) ** CONCENTRATION.power;
  return getRows(vectors).map((timeCourse, i) => {
    const isBandPassed = spikeAmplification > BAND_PASS.minAmplification,
      isRinging = isBandPassed && relativeEigenvalues[i] < BAND_PASS.maxRinging;
    // A band-pass filter's edge transients lie in its stop band, where the whitening gain is unbounded.
    if (
      isRinging ||
      computeKurtosis(timeCourse, retainedVolumeFractions) >
        getKurtosisThreshold(isBandPassed ? 1 : relativeEigenvalues[i] / spikeAmplification)
    ) {
      return "few-volumes";
    }
    // Haemodynamic sources are narrow-band at short TRs, so a band is allowed only half of the spike amplification. The
    // whitening gain is largest in the transition band of a steep filter.
    const bandAmplification = Math.max(
      1,
      spikeAmplification / 2,
      computeTransitionBandRatio(cosineCoefficients[i], run.retainedCosineFractions) ** 2 || 0,
    );
    return computeKurtosis(cosineCoefficients[i], run.retainedCosineFractions) >
        getKurtosisThreshold(relativeEigenvalues[i] / bandAmplification)
      ? "few-cosines"
      : "above-edge";
  });
}

/** Returns whether a component with this `rule` is included in the count. */
export function isCountedRule(rule: Rule): boolean {
  return rule === "above-edge" || rule === "sparse-map";
}
