// Writes a FEAT directory that FIX can classify without changes. docs/reference/bids.md lists its files.
import { join, relative } from "node:path";
import { createDefaultGrid } from "../../image/grid.ts";
import type { VoxelSet } from "../../image/grid_geometry.ts";
import { createMaskImage, type Image } from "../../image/image.ts";
import { findIndices } from "../../indices.ts";
import { writeNifti } from "../nifti.ts";
import type { DirectoryTarget } from "../../io/atomic_directory.ts";
import { formatDesign, type WrittenDesign } from "./design.ts";
import type { FlirtMatrices } from "./flirt.ts";
import { formatRows, writeMaps } from "./encoding.ts";
import { FEAT, MELODIC } from "./layout.ts";
import { createMelodicTarget } from "./melodic_writer.ts";

/** The brain voxels of the anatomical image with their intensities, and the matrices between that image and the run. */
export interface RegisteredAnatomy extends VoxelSet, FlirtMatrices {
  readonly intensities: Float32Array;
}

/** The directory's contents, apart from the decomposition. */
export interface FeatContent {
  readonly run: Image;
  readonly mask: Int32Array;
  /** The temporal mean of every voxel of the grid. */
  readonly mean: Float32Array;
  readonly design: Omit<WrittenDesign, "volumes" | "motionIsFiltered">;
  /** One row per volume, in MCFLIRT's order. */
  readonly motion: number[][];
  /** Set if FIX cannot reproduce the run's temporal filter: the six filtered parameters, and FIX's 24 regressors. */
  readonly filteredMotion?: { readonly parameters: number[][]; readonly regressors: number[][] };
  readonly anatomy: RegisteredAnatomy;
}

const OWN_NAMES: readonly string[] = [
  ...["mc", "reg", FEAT.design, FEAT.motion, FEAT.measuredMotion, FEAT.anatomyToRun, FEAT.runToAnatomy, MELODIC.report],
  ...[FEAT.run, FEAT.mask, FEAT.mean, FEAT.exampleVolume, FEAT.anatomy, FEAT.motionRegressors].map((name) =>
    `${name}.nii.gz`
  ),
];

/** Creates the target for `writeDirectoryAtomic`. */
export function createFeatTarget(path: string, overwrite: boolean = false): DirectoryTarget {
  const melodicTarget = createMelodicTarget(join(path, FEAT.ica));
  const isOwn = (name: string): boolean =>
    name.startsWith(FEAT.ica) ? melodicTarget.isOwn!(relative(FEAT.ica, name)) : OWN_NAMES.includes(name);
  return { path, overwrite, marker: join(FEAT.ica, MELODIC.mix), isOwn };
}

/** Writes `content` into the empty `directory`, and creates an empty subdirectory for the decomposition. */
export async function fillFeatDirectory(directory: string, content: FeatContent): Promise<void> {
  const { run, mask, mean, design, motion, filteredMotion, anatomy } = content;
  const getImagePath = (name: string): string => join(directory, `${name}.nii.gz`);
  for (const name of ["mc", "reg", FEAT.ica]) await Deno.mkdir(join(directory, name));
  const texts = {
    [FEAT.design]: formatDesign({ ...design, volumes: run.volumes, motionIsFiltered: filteredMotion !== undefined }),
    [FEAT.motion]: formatRows(filteredMotion?.parameters ?? motion),
    ...filteredMotion && { [FEAT.measuredMotion]: formatRows(motion) },
    [FEAT.anatomyToRun]: formatRows(anatomy.toReference),
    [FEAT.runToAnatomy]: formatRows(anatomy.toSource),
  };
  for (const [name, text] of Object.entries(texts)) await Deno.writeTextFile(join(directory, name), text);
  await writeNifti(getImagePath(FEAT.run), run);
  await writeNifti(getImagePath(FEAT.mask), createMaskImage(run.grid, mask));
  const allVoxels = { grid: run.grid, voxels: findIndices(mean.length, () => true) };
  for (const name of [FEAT.mean, FEAT.exampleVolume]) await writeMaps(getImagePath(name), allVoxels, [mean]);
  await writeMaps(getImagePath(FEAT.anatomy), anatomy, [anatomy.intensities]);
  if (!filteredMotion) return;
  const { regressors } = filteredMotion, grid = createDefaultGrid([regressors[0].length, 1, 1], [1, 1, 1]);
  await writeNifti(getImagePath(FEAT.motionRegressors), { ...run, grid, stream: () => regressors });
}
