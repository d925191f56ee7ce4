// Lazy compositions of images. The sources are read only when the result is.
import { sum } from "../compute/linalg/statistics.ts";
import type { Workers } from "../compute/threads/workers.ts";
import { countVoxels, createSurfaceGrid } from "./grid.ts";
import { getImagePaths, type Image, readVolumes, type Stream } from "./image.ts";

/** Concatenates images on the same grid along the time axis. */
export function concatenateImages(images: readonly Image[]): Image {
  async function* stream(workers?: Workers): AsyncGenerator<ArrayLike<number>> {
    for (const image of images) {
      yield* image.calibration ? readVolumes(image, 0, image.volumes, workers) : image.stream(workers);
    }
  }
  const fill: Stream["fill"] = async (voxels, rows) => {
    const remainingRows = [...rows];
    for (const image of images) await image.stream.fill!(voxels, remainingRows.splice(0, image.volumes));
  };
  if (images.every((image) => image.stream.fill)) Object.assign(stream, { fill });
  const volumes = sum(images.map((image) => image.volumes));
  return { files: images.flatMap(getImagePaths), grid: images[0].grid, volumes, stream };
}

export function takeFirstVolumes(image: Image, volumes: number): Image {
  const stream = Object.assign(() => readVolumes(image, 0, volumes), { fill: image.stream.fill });
  return { ...image, volumes, calibration: undefined, stream };
}

/** Combines the two GIFTI files of a run into one image, with the left hemisphere first. */
export function combineHemispheres(left: Image, right: Image): Image {
  const surfaces = [left, right].flatMap(({ grid: { surface } }) => surface?.kind === "GIFTI" ? surface.surfaces : []);
  const leftSize = countVoxels(left.grid.shape), size = leftSize + countVoxels(right.grid.shape);

  async function* stream(): AsyncGenerator<Float32Array> {
    const volume = new Float32Array(size), rightVolumes = readVolumes(right, 0, right.volumes);
    try {
      for await (const leftVolume of left.stream()) {
        volume.set(leftVolume);
        volume.set((await rightVolumes.next()).value, leftSize);
        yield volume;
      }
      // Read to the end of the file, so that corruption after the last volume is detected.
      await rightVolumes.next();
    } finally {
      await rightVolumes.return(undefined);
    }
  }

  return {
    ...left,
    files: [left, right].flatMap(getImagePaths),
    grid: createSurfaceGrid({ kind: "GIFTI", surfaces }, size),
    stream,
  };
}
