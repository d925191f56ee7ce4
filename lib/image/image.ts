import { range } from "../compute/linalg/statistics.ts";
import { prefaultPages } from "../compute/threads/pages.ts";
import { createSeries, gather, getSeriesRow, sliceSeries } from "../compute/threads/series.ts";
import type { Workers } from "../compute/threads/workers.ts";
import { countVoxels, type Grid } from "./grid.ts";
import { getValidSeries, getValidVolumeIndices, type Run } from "./run.ts";

/** An image that yields one volume at a time: a file, arrays in memory, or a simulation. */
export interface Image {
  /** Set if the image is a single file. */
  readonly path?: string;
  /** Set if the image consists of several files. */
  readonly files?: readonly string[];
  readonly grid: Grid;
  readonly volumes: number;
  /** In seconds. */
  readonly repetitionTime?: number;
  /** The true value is stored·slope + intercept. */
  readonly calibration?: { readonly slope: number; readonly intercept: number };
  /** Yields the stored (uncalibrated) values of each volume. The next iteration may overwrite the yielded array. */
  readonly stream: Stream;
}

export interface Stream {
  /** `workers`, if given, may be used for decompression. */
  (workers?: Workers): AsyncIterable<ArrayLike<number>> | Iterable<ArrayLike<number>>;
  /**
   * Set for voxel-major files, which would need many passes to yield volumes. In a single pass, writes the calibrated
   * values of `voxels` in volume t to rows[t], skipping undefined rows.
   */
  readonly fill?: (voxels: Int32Array, rows: readonly (Float32Array | undefined)[]) => Promise<void>;
}

export function getImagePaths({ path, files }: Image): readonly string[] {
  return files ?? (path === undefined ? [] : [path]);
}

/** Returns views of a run's rows in acquisition order, including the outlier volumes. */
export function getRowsInTimeOrder(run: Run): Float32Array[] {
  const rows = new Array<Float32Array>(run.series.rows);
  [...getValidVolumeIndices(run), ...run.outliers ?? []].forEach((t, row) => rows[t] = getSeriesRow(run.series, row));
  return rows;
}

/**
 * Like `getRowsInTimeOrder`, but replaces each outlier volume with the mean of the valid volumes. Component time
 * courses are 0 at outliers, so these volumes affect neither a regression nor another program's ICA.
 */
export function getMeanFilledRows(run: Run): Float32Array[] {
  const rows = getRowsInTimeOrder(run), valid = getValidSeries(run);
  if (!run.outliers?.length) return rows;
  const sums = new Float64Array(valid.columns);
  for (let t = 0; t < valid.rows; t++) {
    const values = getSeriesRow(valid, t);
    for (let v = 0; v < sums.length; v++) sums[v] += values[v];
  }
  const mean = Float32Array.from(sums, (sum) => sum / valid.rows);
  for (const t of run.outliers) rows[t] = mean;
  return rows;
}

/** Creates an image with one volume per row, which is zero outside `voxels`. */
export function createImageFromRows(
  { grid, voxels }: Pick<Run, "grid" | "voxels">,
  rows: readonly Float32Array[],
  repetitionTime?: number,
): Image {
  return {
    grid,
    volumes: rows.length,
    repetitionTime,
    *stream(): Iterable<Float32Array> {
      const volume = new Float32Array(countVoxels(grid.shape));
      for (const values of rows) {
        for (let i = 0; i < voxels.length; i++) volume[voxels[i]] = values[i];
        yield volume;
      }
    },
  };
}

export function createImageFromRun(run: Run, repetitionTime?: number): Image {
  return createImageFromRows(run, getMeanFilledRows(run), repetitionTime);
}

/** Returns a full volume that is 1 at `voxels` and 0 elsewhere. */
export function createMaskVolume(grid: Grid, voxels: Int32Array): Uint8Array {
  const volume = new Uint8Array(countVoxels(grid.shape));
  for (const voxel of voxels) volume[voxel] = 1;
  return volume;
}

export function createMaskImage(grid: Grid, voxels: Int32Array): Image {
  return { grid, volumes: 1, stream: () => [createMaskVolume(grid, voxels)] };
}

/** Applies the slope and intercept in place, rounding to float32 after each operation as FSL does. */
export function calibrate(values: Float32Array, { calibration }: Pick<Image, "calibration">): Float32Array {
  if (!calibration) return values;
  const { slope, intercept } = calibration;
  for (let i = 0; i < values.length; i++) values[i] = Math.fround(values[i] * slope) + intercept;
  return values;
}

/** Yields up to `count` calibrated full volumes, starting at index `first`. */
export async function* readVolumes(
  image: Image,
  first: number,
  count: number,
  workers?: Workers,
): AsyncGenerator<Float32Array> {
  let t = 0;
  for await (const stored of image.stream(workers)) {
    if (t++ >= first) yield calibrate(new Float32Array(stored), image);
    // After the last volume, read to the end of the stream so that the file's checksum is verified.
    if (t === first + count && t < image.volumes) return;
  }
}

/**
 * Reads `voxels` from every volume from index `first` on, except the volume indices in `skipped`. Other voxels are
 * never stored. `workers` decompress the file or prefault the run's memory.
 */
export async function readRun(
  image: Image,
  voxels: Int32Array,
  { first = 0, skipped = [], workers }: { first?: number; skipped?: readonly number[]; workers?: Workers } = {},
): Promise<Run> {
  // The rows of the omitted volumes are allocated too, for `extendSeries`. Pages that are never touched cost no memory.
  const series = sliceSeries(createSeries(image.volumes, voxels.length), 0, image.volumes - first - skipped.length);
  const skippedIndices = new Set(skipped);
  let t = 0, row = 0;
  const rows = range(image.volumes).map((t) =>
    t < first || skippedIndices.has(t) ? undefined : getSeriesRow(series, row++)
  );
  // For gzipped files the workers are needed for decompression.
  if (workers && !getImagePaths(image).some((path) => /\.gz$/i.test(path))) prefaultPages(workers, series);
  if (image.stream.fill) await image.stream.fill(voxels, rows);
  else {
    for await (const stored of image.stream(workers)) {
      const values = rows[t++];
      if (!values) continue;
      gather(stored, voxels, values);
      calibrate(values, image);
    }
  }
  return { grid: image.grid, voxels, series };
}
