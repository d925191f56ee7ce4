// Reads and writes NIfTI, CIFTI and GIFTI images. The surface readers are imported on demand.
import { throwUsageError } from "../errors.ts";
import { combineHemispheres } from "../image/compose.ts";
import type { Grid } from "../image/grid.ts";
import {
  createImageFromRows,
  createImageFromRun,
  createMaskImage,
  getMeanFilledRows,
  type Image,
} from "../image/image.ts";
import type { Run } from "../image/run.ts";
import type { Workers } from "../compute/threads/workers.ts";
import { checkSize, createNiftiImage, readHeader, writeNifti } from "./nifti.ts";
import { formatHeader } from "./nifti_header.ts";
import { CIFTI_EXTENSION, GIFTI_EXTENSION } from "./surface_names.ts";
import { encodeSurfaceFiles, getSurfaceExtension, getSurfacePaths, type SurfaceData } from "./surface_writer.ts";
import { writeFileAtomic } from "../io/write.ts";

/**
 * Opens an image of any format. `checkRun` validates the header and may throw. Without it, the image need not be a time
 * series.
 */
export async function openImage(path: string, checkRun?: (image: Image) => void): Promise<Image> {
  const header = GIFTI_EXTENSION.test(path) ? undefined : await readHeader(path);
  if (header && !header.isCifti) return createNiftiImage(path, header, checkRun);
  const image = header
    ? await (await import("./cifti.ts")).openCifti(path, header, !checkRun)
    : await (await import("./gifti.ts")).openGifti(path);
  checkRun?.(image);
  if (header) checkSize(path, header);
  return image;
}

/** Opens one file, or the left and right hemisphere files as one image. */
export async function openImageFiles([path, right]: readonly string[]): Promise<Image> {
  const image = await openImage(path);
  return right === undefined ? image : combineHemispheres(image, await openImage(right));
}

/**
 * Returns the files that the output name `path` expands to.
 * @throws {BoldrankError} `USAGE` if its extension does not match the format of the grid.
 */
export function listOutputFiles(path: string | undefined, { surface }: Grid, isSeries: boolean): string[] {
  if (path === undefined) return [];
  if (!surface) {
    if (GIFTI_EXTENSION.test(path) || CIFTI_EXTENSION.test(path)) {
      throwUsageError(`the run is a volume, so ${path} cannot hold it.`);
    }
    return [path];
  }
  const extension = getSurfaceExtension(surface, isSeries);
  if (!path.endsWith(extension)) {
    throwUsageError(`the run is ${surface.kind}, so the name ${path} must end in ${extension}.`);
  }
  return getSurfacePaths(path, surface);
}

async function writeSurface(path: string, data: SurfaceData): Promise<void> {
  for (const [file, content] of encodeSurfaceFiles(path, data)) await writeFileAtomic(file, content);
}

export function writeRun(path: string, run: Run, repetitionTime?: number): Promise<void> {
  const { grid, voxels } = run;
  if (!grid.surface) return writeNifti(path, createImageFromRun(run, repetitionTime));
  return writeSurface(path, { grid, voxels, rows: getMeanFilledRows(run), series: { repetitionTime } });
}

export function writeMask(path: string, grid: Grid, voxels: Int32Array): Promise<void> {
  if (!grid.surface) return writeNifti(path, createMaskImage(grid, voxels));
  return writeSurface(path, { grid, voxels, rows: [new Float32Array(voxels.length).fill(1)] });
}

/** Writes a run or maps as float32. Compression is parallel, so the rows must be in shared memory. */
export async function writeRows(workers: Workers, path: string, data: SurfaceData): Promise<void> {
  if (data.grid.surface) return await writeSurface(path, data);
  const image = createImageFromRows(data, data.rows, data.series?.repetitionTime), header = formatHeader(image, false);
  const { gzipVolumes } = await import("./threaded_gzip.ts");

  function* generateUncompressed(): Generator<Uint8Array> {
    yield header;
    for (const volume of image.stream() as Iterable<Float32Array>) yield new Uint8Array(volume.buffer);
  }

  await writeFileAtomic(
    path,
    /\.gz$/i.test(path) ? () => gzipVolumes(workers, header, data, data.rows) : generateUncompressed,
  );
}
