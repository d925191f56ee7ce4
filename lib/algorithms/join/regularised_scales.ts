// Shrinks the runs' noise SDs to reduce their sampling error. Dividing by noisy SDs would distort each strong map
// differently in each run, and every distortion would be counted as a component.
import { getStrides } from "../../image/grid.ts";
import { createColumnLookup, type VoxelSet } from "../../image/grid_geometry.ts";
import { mean } from "../../compute/linalg/statistics.ts";

/**
 * Averages each column with its grid neighbours. Surface neighbours are not known yet, so surfaces use the global mean.
 */
function computeLocalMeans(voxelSet: VoxelSet, columns: Int32Array, values: Float64Array): Float64Array {
  const { grid: { shape, surface }, voxels } = voxelSet;
  if (surface) return new Float64Array(values.length).fill(mean(Array.from(columns, (v) => values[v])));
  const lookup = createColumnLookup(voxelSet, columns);
  return getStrides(shape).reduce((before, stride, axis) => {
    const after = new Float64Array(before.length);
    for (const v of columns) {
      const position = Math.floor(voxels[v] / stride) % shape[axis];
      const previous = position > 0 ? lookup[voxels[v] - stride] : -1,
        next = position < shape[axis] - 1 ? lookup[voxels[v] + stride] : -1;
      // A one-sided average would be biased along a gradient.
      after[v] = previous < 0 || next < 0 ? before[v] : (before[previous] + before[v] + before[next]) / 3;
    }
    return after;
  }, values);
}

/**
 * Returns the regularised `scales` of each run. Differences between runs are mostly spatially smooth. Of the remainder,
 * each run keeps the fraction that sampling error does not explain: nearly all for a long run, often none for a short
 * one.
 * @param lengths The number of volumes of each run.
 */
export function regulariseScales(
  voxelSet: VoxelSet,
  columns: Int32Array,
  scales: readonly Float64Array[],
  lengths: readonly number[],
): Float64Array[] {
  const logs = scales.map((scale) => scale.map(Math.log));
  const common = logs[0].map((_, v) => mean(logs.map((log) => log[v])));
  // The variance of a log SD is 1/(2ν). Autocorrelation and the sources reduce ν to about half of the volumes.
  const errors = lengths.map((length) => 1 / length);
  return logs.map((log, i) => {
    const deviations = log.map((value, v) => value - common[v]),
      local = computeLocalMeans(voxelSet, columns, deviations);
    // The mean across runs includes part of every run's error.
    const error = errors[i] * (1 - 2 / logs.length) + mean(errors) / logs.length;
    const keptFraction = Math.max(0, 1 - error / mean(Array.from(columns, (v) => (deviations[v] - local[v]) ** 2)));
    return deviations.map((value, v) => Math.exp(common[v] + local[v] + keptFraction * (value - local[v])));
  });
}
