// Measures the spatial correlation of the noise, from the maps of temporal directions that contain no source.
import { type Matrix, tabulate } from "../../../compute/linalg/matrix.ts";
import { clamp } from "../../../compute/linalg/statistics.ts";
import { orthonormaliseRows, residualiseRows } from "../../../compute/linalg/subspace.ts";
import { createRandomStream } from "../../../random.ts";
import { MAP_COUNT_MULTIPLE, measureRedundancy, type Redundancy } from "../../smoothness/redundancy.ts";
import { storeView } from "../../../compute/threads/passes.ts";
import type { Sample } from "./sample.ts";

// `values` (maps × voxels) determines r to about 2%. Estimating d needs `minimum` maps, and `maximum` bounds the cost.
const NOISE_MAPS = { values: 2e6, minimum: 24, maximum: 60 };
// A 3-D Gaussian field has d = 3. Added white noise raises the estimate, and above this the law's tail is too long.
const MAX_SMOOTH_DIMENSIONS = 8;

/** Returns the number of noise maps to measure. */
export function getNoiseMapCount({ voxels, independentSampleCount, cells }: Sample): number {
  // A very smooth map contains fewer independent values than voxels.
  const requested = NOISE_MAPS.values / Math.min(voxels, 16 * independentSampleCount);
  // Each cell stores the products of all pairs of maps, and a subsample has as many cells as the full mask.
  const memoryLimitedCount = Math.sqrt(1.5 * NOISE_MAPS.values / cells.count);
  return MAP_COUNT_MULTIPLE *
    Math.round(
      clamp(Math.min(requested, memoryLimitedCount), NOISE_MAPS.minimum, NOISE_MAPS.maximum) / MAP_COUNT_MULTIPLE,
    );
}

/** Returns seeded random orthonormal directions that are orthogonal to the orthonormal rows of `ignored`. */
export function drawNoiseDirections(sample: Sample, ignored: Matrix): Matrix {
  const T = ignored.columns, count = Math.min(getNoiseMapCount(sample), T - ignored.rows);
  return orthonormaliseRows(residualiseRows(tabulate(count, T, createRandomStream(0).normal), ignored));
}

/** Returns the redundancy r and smooth dimension d of the maps that the temporal `filters` yield. */
export function measureNoise({ workers, view, cells, smoothAxisCount }: Sample, filters: Matrix): Promise<Redundancy> {
  return workers.withPooledSeries(filters.rows, view.series.columns, async (maps) => {
    await storeView(workers, { ...view, filters }, maps);
    const { r, d } = await measureRedundancy(workers, maps, cells);
    // A small mask estimates d poorly, so the number of smoothed axes is used as its lower bound.
    return { r, d: clamp(d, Math.min(smoothAxisCount, 2 * Math.log2(r)), MAX_SMOOTH_DIMENSIONS) };
  });
}
