import { findIndices } from "../indices.ts";
import { countVoxels, getStrides, type Triple } from "./grid.ts";
import { type Image, readVolumes } from "./image.ts";

/** Dilates `voxels` with a box whose half-width along each axis, in voxels, is `radius`. */
export function dilate(shape: Triple, voxels: Int32Array, radius: Triple): Int32Array {
  let inside = voxels;
  getStrides(shape).forEach((stride, axis) => {
    const marked = new Uint8Array(countVoxels(shape)), length = shape[axis];
    for (let i = 0; i < inside.length; i++) {
      const voxel = inside[i], position = Math.floor(voxel / stride) % length;
      const last = Math.min(radius[axis], length - 1 - position);
      for (let step = -Math.min(radius[axis], position); step <= last; step++) marked[voxel + step * stride] = 1;
    }
    inside = findIndices(marked.length, (voxel) => marked[voxel] === 1);
  });
  return inside;
}

/** SPM's global signal: the mean of the values above an eighth of the whole volume's mean. */
export function computeGlobalMean(volume: Float32Array): number {
  const computeMeanAbove = (minimum: number): number => {
    let total = 0, count = 0;
    for (let i = 0; i < volume.length; i++) {
      if (volume[i] > minimum && volume[i] < Infinity) [total, count] = [total + volume[i], count + 1];
    }
    return total / count;
  };
  return computeMeanAbove(computeMeanAbove(-Infinity) / 8);
}

const INITIAL_VOLUME_COUNT = 8;
// A volume is an outlier if its global signal deviates from the median by this fraction. Heavy motion causes a third of
// it.
const MAX_GLOBAL_SIGNAL_DEVIATION = 0.25;
// The mask threshold, as a fraction of the global signal. Air and most of the scalp are below it, and dropout regions
// above.
const BRAIN_THRESHOLD_FRACTION = 0.4;

/** Reads the first nonempty volumes from index `first` on, and excludes those whose global signal is an outlier. */
async function readInitialVolumes(image: Image, first: number): Promise<Float32Array[]> {
  const volumes: Float32Array[] = [];
  for await (const volume of readVolumes(image, first, image.volumes - first)) {
    // Skip all-zero volumes: a run may start with any number of them.
    if (volume.some(Boolean) && volumes.push(volume) === INITIAL_VOLUME_COUNT) break;
  }
  const globalMeans = volumes.map(computeGlobalMean),
    finite = globalMeans.filter(Number.isFinite).sort((a, b) => a - b);
  const median = finite[finite.length >> 1];
  const baseline = volumes.filter((_, t) => Math.abs(globalMeans[t] - median) < MAX_GLOBAL_SIGNAL_DEVIATION * median);
  return baseline.length > 1 ? baseline : volumes;
}

/** Returns each voxel's mean and range over the first few valid volumes from index `first` on. */
export async function computeInitialMeanAndRange(
  image: Image,
  first: number,
): Promise<{ mean: Float32Array; range: Float32Array }> {
  const size = countVoxels(image.grid.shape), volumes = await readInitialVolumes(image, first);
  const mean = new Float32Array(size), minimum = mean.map(() => Infinity), maximum = mean.map(() => -Infinity);
  for (const volume of volumes) {
    for (let v = 0; v < size; v++) {
      mean[v] += volume[v] / volumes.length;
      minimum[v] = Math.min(minimum[v], volume[v]);
      maximum[v] = Math.max(maximum[v], volume[v]);
    }
  }
  return { mean, range: maximum.map((value, v) => value - minimum[v]) };
}

/**
 * Returns the indices of the voxels above the intensity threshold or, for a demeaned run, of all non-constant voxels.
 */
export async function computeMask(image: Image, first: number): Promise<Int32Array> {
  const { mean, range } = await computeInitialMeanAndRange(image, first),
    threshold = BRAIN_THRESHOLD_FRACTION * computeGlobalMean(mean);
  const aboveThreshold = findIndices(mean.length, (v) => mean[v] > threshold);
  const hasBaseline = aboveThreshold.filter((v) => mean[v] > range[v]).length > aboveThreshold.length / 2;
  return hasBaseline ? aboveThreshold : findIndices(mean.length, (v) => range[v] > 0);
}
