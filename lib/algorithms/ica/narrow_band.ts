// Detects narrow-band artefacts whose maps are not skewed, such as a scanner oscillation or multiband stripes.
//
// The skewness contrast has no maximum at such a map, so ICA would mix it into the networks. If the artefact is strong, it
// then dominates their time courses. A strong artefact is close to a principal component, so it is detected among those.
import { getRows, type Matrix, pickRows } from "../../compute/linalg/matrix.ts";
import { mean, range, sum } from "../../compute/linalg/statistics.ts";
import { computeColumnEnergy } from "../../compute/threads/passes.ts";
import { getSeriesRow, type Series } from "../../compute/threads/series.ts";
import type { Workers } from "../../compute/threads/workers.ts";
import type { Normalisation } from "../order/criteria/spectrum.ts";
import { computePowerSpectra } from "./power_spectra.ts";
import { computeFilteredMaps } from "./whitened_space.ts";

// A narrow band has `minPowerFraction` of the power within ±`relativeHalfWidth` of its centre frequency. Haemodynamic
// spectra span several octaves. Below `minCycles` per run, the resolution is too low to tell them from a narrow band.
const NARROW_BAND = { minPowerFraction: 0.75, relativeHalfWidth: 0.15, minCycles: 8 };
// A block task is narrow-band too. Its map is more skewed than this unless it activates nearly half of the mask.
const MAX_ARTEFACT_SKEWNESS = 1.5;

/** @param power A power spectrum whose entry i is at i + 1 cycles per run. */
function isNarrowBand(power: Float64Array): boolean {
  const minPower = NARROW_BAND.minPowerFraction * sum(power);
  return range(power.length).slice(NARROW_BAND.minCycles - 1).some((centre) => {
    const halfWidth = Math.round(NARROW_BAND.relativeHalfWidth * (centre + 1));
    return sum(power.subarray(centre - halfWidth, centre + halfWidth + 1)) > minPower;
  });
}

/** Returns the skewness about 0: 0 for a symmetric map, 1 for a uniform one, and 1/√p if a fraction p is active. */
function computeUncentredSkewness(map: Float32Array): number {
  return mean(map.map((value) => value ** 3)) / mean(map.map((value) => value ** 2)) ** 1.5;
}

/**
 * Returns the narrow-band time courses whose maps are not skewed.
 *
 * @param candidates Leading principal time courses, including the global signal, as orthonormal rows.
 */
export async function findNarrowBandArtefacts(
  workers: Workers,
  series: Series,
  { scaling, kept }: Normalisation,
  candidates: Matrix,
): Promise<Matrix> {
  const spectra = getRows(computePowerSpectra(candidates));
  const filters = pickRows(candidates, range(candidates.rows).filter((k) => isNarrowBand(spectra[k])));
  if (filters.rows === 0) return filters;
  // MELODIC's normalisation amplifies the voxels where a component is largest, which skews a symmetric map. Correlation
  // maps do not depend on the voxel scales.
  const maps = await computeFilteredMaps(workers, { series, scaling, filters }, kept);
  const energies = await computeColumnEnergy(workers, { series, scaling });
  const isUnskewed = (k: number): boolean => {
    const correlations = getSeriesRow(maps, k).map((value, i) => value / Math.sqrt(energies[kept[i]]));
    return Math.abs(computeUncentredSkewness(correlations)) < MAX_ARTEFACT_SKEWNESS;
  };
  return pickRows(filters, range(filters.rows).filter(isUnskewed));
}
