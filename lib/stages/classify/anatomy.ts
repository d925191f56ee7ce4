// The anatomical image and the CSF map that go with a decomposition, from fMRIPrep or FEAT.
import { join } from "node:path";
import { BoldrankError } from "../../errors.ts";
import { readRows } from "../../formats/fsl/feat_directory.ts";
import { convertFlirtToWorld } from "../../formats/fsl/flirt.ts";
import { FEAT } from "../../formats/fsl/layout.ts";
import { findImage } from "../../formats/image_names.ts";
import { openNifti } from "../../formats/nifti.ts";
import { getCoordinates, type Grid, isSameGrid } from "../../image/grid.ts";
import type { VoxelSet } from "../../image/grid_geometry.ts";
import { readVolumes } from "../../image/image.ts";
import { createSampler, type VolumeImage } from "../../image/resample.ts";
import {
  findAnatomicalImages,
  findAnatomicalSpace,
  findAnatomyCompanion,
  readAnatomyToRun,
} from "../preprocess/anatomy.ts";
import type { Components } from "./components.ts";

/** The paths of the images, which have not been opened. */
export interface Anatomy {
  readonly image: string;
  /** Its probabilities of CSF, or its tissues' labels, where 1 is CSF. */
  readonly csf?: string;
  readonly tissues?: string;
  /** The affine from the world coordinates of the image, whose grid is `grid`, to the run's. */
  toRun(grid: Grid): number[][] | undefined;
}

/** Undefined where a participant has several images, and the run could be aligned with any. */
export function findFmriprepAnatomy(bold: string): Anatomy | undefined {
  const aligned = findAnatomicalSpace(bold), images = aligned ? findAnatomicalImages(bold, aligned.space) : [];
  const withCsf = images.map((image) => ({ image, csf: findAnatomyCompanion(image, "probseg", { label: "CSF" }) }));
  if (images.length === 0 || images.length > 1 && !images.every((image) => /_space-[^/]*$/.test(image))) {
    return undefined;
  }
  return { ...withCsf.find(({ csf }) => csf) ?? withCsf[0], toRun: () => readAnatomyToRun(aligned!) };
}

export function findRunAnatomy({ feat, runs: [{ files }], voxelSet }: Components): Anatomy | undefined {
  if (voxelSet.grid.surface) return undefined;
  if (!feat?.anatomy) return files && findFmriprepAnatomy(files[0]);
  const { image, matrix } = feat.anatomy,
    [csf, tissues] = [FEAT.csf, FEAT.tissues].map((name) => findImage(join(feat.path, name)));
  return { image, csf, tissues, toRun: (grid) => convertFlirtToWorld(grid, voxelSet.grid, readRows(matrix, 4, 4)) };
}

/** An image that has the anatomy's grid is aligned as that is. Any other is taken to be in the run's space. */
export async function readVolumeImage(path: string, run: Grid, anatomy?: Anatomy): Promise<VolumeImage> {
  const image = await openNifti(path), { grid } = image;
  if (image.volumes > 1) {
    throw new BoldrankError("MASK_MISMATCH", `has ${image.volumes} volumes, and must have one.`, path);
  }
  let values!: Float32Array;
  for await (values of readVolumes(image, 0, 1));
  const isOwn = anatomy && [anatomy.image, anatomy.csf, anatomy.tissues].includes(path);
  const isAnatomical = isOwn ||
    anatomy && !isSameGrid(grid, run) && isSameGrid(grid, (await openNifti(anatomy.image)).grid);
  return { grid, values, toRun: isAnatomical ? anatomy!.toRun(grid) : undefined };
}

// Resampling with splines overshoots 1 by a little.
const MAX_PROBABILITY = 1.5;

/** @throws {BoldrankError} MASK_MISMATCH if the image holds no probabilities, or has no CSF inside the mask. */
export async function readCsf(path: string, { grid, voxels }: VoxelSet, anatomy?: Anatomy): Promise<VolumeImage> {
  const volumeImage = await readVolumeImage(path, grid, anatomy), { values } = volumeImage;
  if (path === anatomy?.tissues) values.forEach((label, voxel) => values[voxel] = Number(label === 1));
  if (values.some((value) => value > MAX_PROBABILITY)) {
    const cause = "has values over 1. Give the probability of CSF, or a mask of 0 and 1, such as label-CSF_probseg.";
    throw new BoldrankError("MASK_MISMATCH", cause, path);
  }
  const sampleValue = createSampler(volumeImage, grid);
  if (voxels.some((voxel) => sampleValue(...getCoordinates(grid.shape, voxel)) > 0)) return volumeImage;
  throw new BoldrankError(
    "MASK_MISMATCH",
    "has no CSF inside the decomposition's mask. Give one in the run's space.",
    path,
  );
}
