// Reads the group's maps from an image or from a decomposition's directory.
import { type GroupMaps, prepareGroupMaps } from "../../algorithms/group/dual_regression.ts";
import { createSeries, gather, getSeriesRow } from "../../compute/threads/series.ts";
import { BoldrankError } from "../../errors.ts";
import { findHandLabels, readLabels } from "../../formats/fsl/label_files.ts";
import { type MelodicDirectory, openMelodicDirectory } from "../../formats/fsl/melodic_directory.ts";
import type { StoredSidecar } from "../../formats/fsl/stored_sidecar.ts";
import { findImageFiles } from "../../formats/image_names.ts";
import { openImageFiles } from "../../formats/images.ts";
import { GIFTI_EXTENSION } from "../../formats/surface_names.ts";
import { createImageFromArrays, type RunArrays } from "../../image/arrays.ts";
import { describeGrid, type Grid, reorient } from "../../image/grid.ts";
import type { VoxelSet } from "../../image/grid_geometry.ts";
import { type Image, readVolumes } from "../../image/image.ts";
import { findIndices } from "../../indices.ts";
import { tryStat } from "../../io/files.ts";
import { listNetworks, type Network } from "./connectivity.ts";

/** An image with a volume for each map, the directory of a group ICA, or arrays. */
export type MapsSource = string | RunArrays;

export interface MapsInput {
  readonly image: Image;
  /** This and the other properties are set only if the maps come from a directory. */
  readonly directory?: MelodicDirectory;
  readonly mask?: Image;
  readonly sidecar?: StoredSidecar;
}

/** As in FSL, the extension may be left out. A GIFTI name with no side stands for both hemispheres' files. */
export async function openMaps(source: MapsSource): Promise<MapsInput> {
  if (typeof source !== "string") return { image: createImageFromArrays(source) };
  if (tryStat(source)?.isDirectory) {
    const directory = openMelodicDirectory(source);
    return { image: await directory.maps(), directory, mask: await directory.mask(), sidecar: directory.sidecar };
  }
  const files = tryStat(source) ? undefined : findImageFiles(source.replace(GIFTI_EXTENSION, ""));
  return { image: await openImageFiles(files ?? [source]) };
}

/** The maps that the directory's hand labels do not mark as noise. @throws If those labels are invalid. */
export function readNetworks({ image, directory }: MapsInput): Network[] {
  const path = directory && findHandLabels(directory);
  return listNetworks(image.volumes, path === undefined ? undefined : readLabels(path, directory!));
}

/** Yields each volume in the voxel order of `grid`. */
async function* readVolumesOnGrid(grid: Grid, image: Image): AsyncGenerator<Float32Array> {
  // Arrays have no affine, so only their shape is compared.
  const own = image.path === undefined ? { ...grid, shape: image.grid.shape } : image.grid;
  for await (const volume of readVolumes(image, 0, image.volumes)) {
    const values = String(own.shape) === String(grid.shape) || !grid.surface ? reorient(volume, own, grid) : undefined;
    if (!values) {
      const cause = `the maps have ${describeGrid(image.grid)}, and the runs ${describeGrid(grid)}.`;
      throw new BoldrankError("MASK_MISMATCH", `${cause} Resample the maps to the runs' grid.`, image.path);
    }
    yield values.map((value) => Number.isFinite(value) ? value : 0);
  }
}

/** The voxels in the mask of the maps' directory. */
export async function readMapsMask({ image, mask }: MapsInput, grid: Grid = image.grid): Promise<VoxelSet> {
  const { value } = await readVolumesOnGrid(grid, mask!).next();
  return { grid, voxels: findIndices(value.length, (voxel) => value[voxel] > 0) };
}

export async function readMaps(image: Image, { grid, voxels }: VoxelSet): Promise<GroupMaps> {
  const K = image.volumes, series = createSeries(K, voxels.length);
  let k = 0;
  for await (const volume of readVolumesOnGrid(grid, image)) gather(volume, voxels, getSeriesRow(series, k++));
  if (voxels.length <= K) {
    throw new BoldrankError("TOO_LITTLE_DATA", `${voxels.length} voxels vary in every run, too few for ${K} maps.`);
  }
  const maps = prepareGroupMaps(series);
  if (maps) return maps;
  const cause = "a map is constant in the voxels that the runs share, or is a sum of others. Remove that map.";
  throw new BoldrankError("BAD_MODEL", cause, image.path);
}
