import type { Workers } from "../compute/threads/workers.ts";
import { countVoxels } from "./grid.ts";
import type { Image } from "./image.ts";

/**
 * Wraps an image so that reading it also accumulates the temporal mean, since a second read would cost as much as the
 * estimate. `mean()` covers the volumes of the latest read, and is 0 where it is not finite.
 */
export function withTemporalMean(image: Image): { image: Image; mean(): Float32Array } {
  const sums = new Float64Array(countVoxels(image.grid.shape)), { slope = 1, intercept = 0 } = image.calibration ?? {};
  let count = 0;

  function addVolume(volume: ArrayLike<number>): void {
    for (let v = 0; v < sums.length; v++) sums[v] += volume[v];
    count++;
  }

  async function* stream(workers?: Workers): AsyncGenerator<ArrayLike<number>> {
    sums.fill(0);
    count = 0;
    for await (const volume of image.stream(workers)) {
      addVolume(volume);
      yield volume;
    }
  }

  const toMean = (sum: number): number => Number.isFinite(sum) ? slope * sum / count + intercept : 0;
  return { image: { ...image, stream }, mean: () => new Float32Array(sums.map(toMean)) };
}
