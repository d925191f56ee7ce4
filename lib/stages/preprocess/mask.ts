import { BoldrankError } from "../../errors.ts";
import { openImageFiles } from "../../formats/images.ts";
import { getHemispherePair, GIFTI_EXTENSION, parseHemisphere } from "../../formats/surface_names.ts";
import { countVoxels, describeGrid, type Grid, reorient } from "../../image/grid.ts";
import { type Image, readVolumes } from "../../image/image.ts";
import { computeMask } from "../../image/mask.ts";
import { findIndices } from "../../indices.ts";
import { tryStat } from "../../io/files.ts";
import { warnIf, type Warning } from "../../warnings.ts";

/** Where a mask came from. */
export type MaskOrigin = "given" | "fmriprep" | "feat" | "computed" | "surface";

/** A mask's values on the run's grid, before any threshold. */
export interface GivenMask {
  readonly values: ArrayLike<number>;
  readonly origin: MaskOrigin;
  readonly path?: string;
}

export interface Mask {
  readonly voxels: Int32Array;
  readonly origin: MaskOrigin;
  readonly path?: string;
  readonly warnings: Warning[];
}

/** Lists the mask's files. A run with two hemispheres has one for each. */
function listMaskFiles(path: string, { surface }: Grid): string[] {
  const isPair = surface?.kind === "GIFTI" && surface.surfaces.length > 1 && GIFTI_EXTENSION.test(path);
  return isPair && (parseHemisphere(path) || !tryStat(path)) ? getHemispherePair(path) : [path];
}

export async function readMask(path: string, { grid }: Image): Promise<Float32Array> {
  const mask = await openImageFiles(listMaskFiles(path, grid));
  if (mask.volumes > 1) {
    throw new BoldrankError("MASK_MISMATCH", `has ${mask.volumes} volumes, but a mask has one.`, path);
  }
  let values: Float32Array | undefined;
  if (countVoxels(mask.grid.shape) === countVoxels(grid.shape)) {
    for await (const volume of readVolumes(mask, 0, 1)) values = reorient(volume, mask.grid, grid);
  }
  if (values) return values;
  const grids = `the mask has ${describeGrid(mask.grid)}, and the run ${describeGrid(grid)}.`;
  throw new BoldrankError("MASK_MISMATCH", `${grids} Give a mask on the run's own grid.`, path);
}

// Relative to the mask's maximum. Resampling in float32 leaves about 1e-7 in voxels that should be zero.
const ROUNDING_TOLERANCE = 1e-6;

/**
 * Selects the voxels whose value exceeds both `threshold` and rounding error.
 *
 * @throws TOO_LITTLE_DATA if no voxel is selected.
 */
export function thresholdMask({ values, origin, path }: GivenMask, threshold: number): Mask {
  let minimum = threshold;
  for (let i = 0; i < values.length; i++) {
    if (ROUNDING_TOLERANCE * values[i] > minimum && values[i] < Infinity) minimum = ROUNDING_TOLERANCE * values[i];
  }
  const voxels = findIndices(values.length, (voxel) => values[voxel] > minimum);
  if (voxels.length > 0) return { voxels, origin, path, warnings: [] };
  throw new BoldrankError("TOO_LITTLE_DATA", `the mask is empty: no value is above ${threshold}.`, path);
}

/**
 * Computes a mask from the intensities of the volumes from index `first` on.
 *
 * @throws TOO_LITTLE_DATA if all voxels are constant.
 */
export async function computeRunMask(image: Image, first: number): Promise<Mask> {
  // A surface file has no background.
  if (image.grid.surface) {
    return { voxels: findIndices(image.grid.shape[0], () => true), origin: "surface", warnings: [] };
  }
  const voxels = await computeMask(image, first);
  if (voxels.length === 0) {
    throw new BoldrankError("TOO_LITTLE_DATA", "no voxel varies over time, so no mask can be computed.");
  }
  const Message =
    `No mask was given or found beside the run, so one of ${voxels.length} voxels was computed from its intensities.`;
  return { voxels, origin: "computed", warnings: [{ Code: "MASK_COMPUTED", Message }] };
}

// The masks of well-registered runs differ by a few percent.
const MAX_MASK_LOSS = 0.1;

/**
 * Warns if intersecting masks removed more than `MAX_MASK_LOSS` of the largest one.
 *
 * @param owners What the masks belong to, as a plural noun for the message, such as "runs".
 */
export function warnOfMaskLoss(lostCount: number, keptCount: number, owners: string): Warning[] {
  const message =
    `The masks of the ${owners} share only ${keptCount} voxels, so ${lostCount} were left out. Check their registration.`;
  return warnIf(lostCount > MAX_MASK_LOSS * (lostCount + keptCount), "MASK_SHRUNK", message);
}
