// Computes each map's extremes, Z values and mixture model, in parallel over the maps.
import { getSeriesRow, type Series } from "../../compute/threads/series.ts";
import { defineTask } from "../../compute/threads/task.ts";
import type { Workers } from "../../compute/threads/workers.ts";
import { computeMapMoments } from "./map_moments.ts";
import { fitMixture, type Mixture, rescaleToNull } from "./mixture/mixture.ts";

export interface Extreme {
  readonly column: number;
  readonly value: number;
}

/** Statistics of a map of regression coefficients, and the mixture model of its Z values. */
export interface MapSummary {
  /** −1 if the map was negated. The other fields describe it after negation. */
  readonly sign: number;
  readonly mean: number;
  readonly deviation: number;
  readonly maximum: Extreme;
  readonly minimum: Extreme;
  readonly mixture: Mixture;
}

export interface ZScaling {
  /** A coefficient's standard error is the product of its entries in `mapErrors` and `voxelErrors`. */
  readonly mapErrors: Float64Array;
  readonly voxelErrors: Float32Array;
  /** Whether to negate a map whose largest magnitude is negative. */
  readonly orient: boolean;
}

function findExtremes(map: Float32Array): Extreme[] {
  let maximum = 0, minimum = 0;
  for (let v = 1; v < map.length; v++) {
    if (map[v] > map[maximum]) maximum = v;
    if (map[v] < map[minimum]) minimum = v;
  }
  return [maximum, minimum].map((column) => ({ column, value: map[column] }));
}

function convertToZMap(map: Float32Array, mapError: number, { voxelErrors, orient }: ZScaling): MapSummary {
  const [high, low] = findExtremes(map), sign = orient && -low.value > high.value ? -1 : 1;
  const [maximum, minimum] = (sign > 0 ? [high, low] : [low, high]).map((extreme) => ({
    ...extreme,
    value: sign * extreme.value,
  }));
  const { mean, deviation } = computeMapMoments(map), factor = sign / mapError;
  for (let v = 0; v < map.length; v++) map[v] *= factor / voxelErrors[v];
  const mixture = fitMixture(map);
  rescaleToNull(map, mixture);
  return { sign, mean: sign * mean, deviation, maximum, minimum, mixture };
}

const Z_MAPS_TASK = defineTask(
  "zMaps",
  ({ maps, scaling }: { maps: Series; scaling: ZScaling }, { index }) =>
    convertToZMap(getSeriesRow(maps, index), scaling.mapErrors[index], scaling),
);

/** Converts coefficient maps, in place, to Z maps whose fitted null distribution is standard normal. */
export function convertToZMaps(workers: Workers, maps: Series, scaling: ZScaling): Promise<MapSummary[]> {
  return workers.run(Z_MAPS_TASK, { maps, scaling }, maps.rows);
}
