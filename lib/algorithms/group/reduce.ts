// Reduces one run for group ICA to its leading maps, in units of its own noise. See docs/methods/ica.md.
import type { MeasuredRun } from "../../image/run.ts";
import { computeMapMoments } from "../ica/map_moments.ts";
import { createVector } from "../../compute/linalg/matrix.ts";
import { median, range, sum } from "../../compute/linalg/statistics.ts";
import { computeLeadingComponents } from "../smoothness/components.ts";
import { computeColumnEnergy, storeView } from "../../compute/threads/passes.ts";
import { createScaling, getSeriesRow, pickColumns, type Series, sliceSeries } from "../../compute/threads/series.ts";
import type { Workers } from "../../compute/threads/workers.ts";

/** Number of maps that a run retains, unless more group components are requested. More do not improve real results. */
export const DEFAULT_MAP_COUNT = 64;

// Floor on a voxel's residual variance fraction, so that an almost fully explained voxel cannot dominate.
const MIN_NOISE_FRACTION = 0.01;
// Cap on a map's SD, relative to the median map. A run's strongest maps are mostly its own artefacts, which would
// otherwise dominate the group and lower its split-half agreement.
const MAX_RELATIVE_MAP_SD = 1.5;

/**
 * Overwrites `run` with up to `maxMapCount` maps over its varying columns. Each has mean 0 and their variances sum to
 * 1, so the run's weight in the group does not depend on its units, noise level or length.
 */
export async function reduceRun(workers: Workers, run: MeasuredRun, maxMapCount: number): Promise<Series> {
  const { series, varying, moments: { mean, centredSquares } } = run, { columns } = series;
  const standardised = {
    series,
    scaling: createScaling(mean, (v) => centredSquares[v] > 0 ? centredSquares[v] ** -0.5 : 0),
  };
  const { system, rank } = await computeLeadingComponents(workers, standardised);
  // Leave at least half of the dimensions for estimating the noise.
  const rows = Math.max(1, Math.min(maxMapCount, rank >> 1));
  const reduced = sliceSeries(series, 0, rows);
  await storeView(workers, { ...standardised, filters: system.vectors(0, rows) }, reduced);
  const explained = await computeColumnEnergy(workers, { series: reduced });
  const getInverseNoiseSd = (v: number): number =>
    centredSquares[v] > 0 ? Math.max(1 - explained[v], MIN_NOISE_FRACTION) ** -0.5 : 0;
  await storeView(
    workers,
    { series: reduced, scaling: createScaling(new Float32Array(columns), getInverseNoiseSd) },
    reduced,
  );

  const maps = varying.length < columns ? pickColumns(reduced, varying, true) : reduced;
  const moments = range(rows).map((k) => computeMapMoments(getSeriesRow(maps, k)));
  const deviations = moments.map(({ deviation }) => deviation), cap = MAX_RELATIVE_MAP_SD * median(deviations);
  const total = Math.hypot(...deviations.map((deviation) => Math.min(deviation, cap)));
  moments.forEach(({ mean, deviation }, k) =>
    rescale(getSeriesRow(maps, k), mean, deviation && Math.min(deviation, cap) / deviation / total)
  );
  return maps;
}

/** Sets each value to (value − offset)·factor, in place. */
export function rescale(map: Float32Array, offset: number, factor: number): void {
  for (let v = 0; v < map.length; v++) map[v] = (map[v] - offset) * factor;
}

/** Returns the root mean square of the voxel SDs, divided by the median voxel mean. Undefined for a demeaned run. */
export function computeFluctuation({ series, varying, moments }: MeasuredRun): number | undefined {
  const variance = sum(createVector(varying.length, (i) => moments.centredSquares[varying[i]])) / varying.length;
  const deviation = Math.sqrt(variance / (series.rows - 1));
  const medianMean = median(createVector(varying.length, (i) => moments.mean[varying[i]]));
  return medianMean > deviation / 10 ? deviation / medianMean : undefined;
}
