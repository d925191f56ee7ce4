// Adds synthetic networks to a real run as it is read.
import { concatenateImages } from "../../image/compose.ts";
import { type Image, readVolumes } from "../../image/image.ts";
import { median } from "../../compute/linalg/statistics.ts";
import { createRandomStream } from "../../random.ts";
import { addSources, drawSources, type Source } from "./sources.ts";

export interface PlantingOptions {
  readonly networks: number;
  readonly tr: number;
  readonly seed: number;
}

// The range of peak amplitudes in noise SDs. ICA misses the weakest in most runs, and finds the strongest at nearly any
// order.
const PEAK_RANGE = [0.6, 3] as const;
const NOISE_VOLUME_COUNT = 20;
// The median absolute difference of two standard normal values.
const MEDIAN_DIFFERENCE = 0.954;

/**
 * Estimates the noise SD from successive differences, which are robust to slow signals and to a few outlier volumes.
 */
async function estimateNoiseSd(image: Image, mask: Int32Array, first: number): Promise<number> {
  const medianDifferences: number[] = [];
  let previous: Float32Array | undefined;
  for await (const volume of readVolumes(image, first, NOISE_VOLUME_COUNT)) {
    const differences = previous && Float32Array.from(mask, (voxel) => Math.abs(volume[voxel] - previous![voxel]));
    if (differences) {
      medianDifferences.push(median(differences.filter((difference) => difference > 0 && difference < Infinity)));
    }
    previous = volume;
  }
  return median(medianDifferences.filter(Boolean)) / MEDIAN_DIFFERENCE || 0;
}

/**
 * Concatenates `runs` and adds random sources, whose time courses cover every volume. In each run they are scaled by
 * its noise SD, which is estimated from its volume `first` on.
 */
export async function plantSources(
  runs: readonly { readonly image: Image; readonly first: number }[],
  mask: Int32Array,
  { networks, tr, seed }: PlantingOptions,
): Promise<{ image: Image; sources: Source[] }> {
  const image = runs.length > 1 ? concatenateImages(runs.map(({ image }) => image)) : runs[0].image;
  const parameters = { grid: image.grid.shape, volumes: image.volumes, tr, course: "haemodynamic" } as const;
  const sources = drawSources(createRandomStream(seed), { ...parameters, sources: networks, peak: PEAK_RANGE }, mask);
  const noiseSds: number[] = [];
  for (const run of runs) {
    noiseSds.push(...new Array(run.image.volumes).fill(await estimateNoiseSd(run.image, mask, run.first)));
  }

  async function* stream(): AsyncGenerator<Float32Array> {
    const signal = new Float64Array(mask.length);
    let t = 0;
    for await (const volume of readVolumes(image, 0, image.volumes)) {
      const noise = noiseSds[t];
      addSources(signal.fill(0), sources, t++);
      // Voxels outside the field of view stay zero.
      for (let i = 0; i < mask.length; i++) if (volume[mask[i]] !== 0) volume[mask[i]] += noise * signal[i];
      yield volume;
    }
  }

  return { image: { ...image, calibration: undefined, stream }, sources };
}
