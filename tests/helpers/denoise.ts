import { denoiseRun } from "../../lib/algorithms/denoise/denoise.ts";
import { createDefaultGrid } from "../../lib/image/grid.ts";
import { getRowsInTimeOrder } from "../../lib/image/image.ts";
import { measureRun } from "../../lib/image/run.ts";
import { findIndices } from "../../lib/indices.ts";
import { fromRows, getRow } from "../../lib/compute/linalg/matrix.ts";
import { createSeries } from "../../lib/compute/threads/series.ts";
import { withWorkers } from "../../lib/compute/threads/workers.ts";
import { createRandomMatrix } from "./common.ts";

/** Stationary AR(1) noise of unit variance, with one row per volume. */
export function createAr1Noise(volumeCount, voxelCount, coefficient, seed) {
  const noise = createRandomMatrix(volumeCount, voxelCount, seed), { data } = noise;
  for (let i = voxelCount; i < data.length; i++) {
    data[i] = coefficient * data[i - voxelCount] + Math.sqrt(1 - coefficient ** 2) * data[i];
  }
  return noise;
}

/** Adds white noise in place. `variances` maps a volume index to its excess variance. */
export function addDisturbances(y, variances, seed) {
  for (const [t, variance] of Object.entries(variances)) {
    const { data } = createRandomMatrix(1, y.columns, seed + Number(t)), values = getRow(y, Number(t));
    data.forEach((value, v) => values[v] += Math.sqrt(variance) * value);
  }
  return y;
}

/** Cleans `y`, whose columns are the first voxels of a 24 × 10 × 14 grid. `cleaned` is in time order. */
export function denoiseMatrix(y, options, { excluded = [], threads = 1 } = {}) {
  const series = createSeries(y.rows, y.columns), valid = findIndices(y.rows, (t) => !excluded.includes(t));
  [...valid, ...excluded].forEach((t, row) => series.values.set(getRow(y, t), row * y.columns));
  const grid = createDefaultGrid([24, 10, 14], [2, 2, 2]), voxels = findIndices(y.columns, () => true);
  const fullRun = { grid, voxels, series, outliers: Int32Array.from(excluded) };
  return withWorkers(threads, async (workers) => {
    const input = { run: await measureRun(workers, fullRun), fullRun };
    const result = await denoiseRun(workers, input, { volumeCounts: [y.rows], ...options });
    return { ...result, cleaned: fromRows(getRowsInTimeOrder(fullRun)) };
  });
}
