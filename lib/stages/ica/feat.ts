// Collects the contents of a FEAT directory for FIX, other than the decomposition, from fMRIPrep's files.
import { BoldrankError, withErrorPath } from "../../errors.ts";
import type { FeatContent, RegisteredAnatomy } from "../../formats/fsl/feat_writer.ts";
import { computeFlirtMatrices } from "../../formats/fsl/flirt.ts";
import { computeDeterminant } from "../../image/grid.ts";
import { createImageFromRun, type Image, readVolumes } from "../../image/image.ts";
import type { Run } from "../../image/run.ts";
import { findIndices } from "../../indices.ts";
import { type AnatomyFiles, readAnatomyToRun } from "../preprocess/anatomy.ts";
import { type Input, requireRepetitionTime } from "../preprocess/input.ts";
import { readMask } from "../preprocess/mask.ts";
import { getRetainedVolumeIndices } from "../preprocess/run_plan.ts";
import { extractMotionParameters } from "../../formats/confounds.ts";
import { openNifti } from "../../formats/nifti.ts";
import { gather } from "../../compute/threads/series.ts";
import { filterMotion } from "./fix_motion.ts";
import type { DecomposedRun } from "./ica.ts";

/** The inputs that are read before the run, so that a missing file fails early. */
export interface FeatInputs {
  readonly tr: number;
  /** A row for each volume of the input. */
  readonly motion: number[][];
  readonly anatomy: RegisteredAnatomy;
}

function readMotion(input: Input): number[][] {
  const table = input.confounds();
  if (table) return extractMotionParameters(table);
  const cause = "FIX needs the motion parameters, and fMRIPrep's desc-confounds_timeseries.tsv is not beside the run.";
  throw new BoldrankError("FILE_UNREADABLE", cause, input.image.path);
}

function requireInvertible(affine: number[][], path?: string): void {
  if (Math.abs(computeDeterminant(affine)) > 0) return;
  throw new BoldrankError("IMAGE_DAMAGED", "its affine cannot be inverted, so it cannot be registered.", path);
}

export async function readFeatInputs(input: Input, files: AnatomyFiles): Promise<FeatInputs> {
  const { image } = input, tr = withErrorPath(image.path, () => requireRepetitionTime(input.tr, "FIX"));
  const motion = readMotion(input), t1 = await openNifti(files.image), world = readAnatomyToRun(files);
  for (const { grid, path } of [image, t1]) requireInvertible(grid.affine, path);
  if (world) requireInvertible(world, files.transforms.join(", "));
  const mask = await readMask(files.mask, t1), voxels = findIndices(mask.length, (voxel) => mask[voxel] > 0);
  if (voxels.length === 0) throw new BoldrankError("TOO_LITTLE_DATA", "the anatomy's brain mask is empty.", files.mask);
  const intensities = new Float32Array(voxels.length);
  for await (const volume of readVolumes(t1, 0, 1)) gather(volume, voxels, intensities);
  return {
    tr,
    motion,
    anatomy: { grid: t1.grid, voxels, intensities, ...computeFlirtMatrices(t1.grid, image.grid, world) },
  };
}

/** Restores the mean that joining removed, because pyfix computes its mean image from the run. */
function withBaseline(image: Image, { voxels, baseline }: Run): Image {
  async function* stream(): AsyncGenerator<Float32Array> {
    for await (const volume of readVolumes(image, 0, image.volumes)) {
      voxels.forEach((voxel, column) => volume[voxel] += baseline![column]);
      yield volume;
    }
  }
  return baseline ? { ...image, stream } : image;
}

export function buildFeatContent(
  { prepared, voxelSet, mean }: DecomposedRun,
  { tr, motion, anatomy }: FeatInputs,
): FeatContent {
  const { fullRun: run, plan } = prepared, { smooth, highPass } = plan.settings;
  return {
    run: withBaseline(createImageFromRun(run, tr), run),
    mask: voxelSet.voxels,
    mean,
    design: { tr, smooth, highPass },
    motion: getRetainedVolumeIndices(plan).map((t) => motion[t]),
    filteredMotion: filterMotion(prepared, motion),
    anatomy,
  };
}
