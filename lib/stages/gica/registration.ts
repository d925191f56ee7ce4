// Checks each run's registration, by comparing its mean image with those of the other runs.
import { measureTranslation } from "../../algorithms/group/registration.ts";
import { median } from "../../compute/linalg/statistics.ts";
import type { ReducedStudy } from "./reductions.ts";

/** In millimetres. It exceeds a diagonal search step, which a good registration can be off by. */
export const MAX_REGISTRATION_OFFSET = 7;

// With two runs, either could be the displaced one.
const MIN_RUN_COUNT = 3;

/**
 * Returns each run's offset in millimetres from the mean of the other runs. Returns undefined if the study cannot be
 * checked: it is on a surface, is too small, or has mean images without common structure, so that most offsets are random.
 */
export function measureRegistrationOffsets({ runs, voxelSet, mean }: ReducedStudy): number[] | undefined {
  if (
    voxelSet.grid.surface || runs.length < MIN_RUN_COUNT || runs.some(({ fluctuation }) => fluctuation === undefined)
  ) {
    return undefined;
  }
  const offsets = runs.map((run) => {
    const image = run.readMeanImage();
    return measureTranslation(voxelSet, image, mean.map((value, voxel) => runs.length * value - image[voxel]));
  });
  return median(offsets) <= MAX_REGISTRATION_OFFSET ? offsets : undefined;
}
