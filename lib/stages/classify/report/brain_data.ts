// Packs the mask, the anatomy and the maps for the labelling page.
import { Buffer } from "node:buffer";
import { deflateSync } from "node:zlib";
import { countVoxels, createTriple, getCoordinates, type Triple } from "../../../image/grid.ts";
import { createColumnLookup, type VoxelSet } from "../../../image/grid_geometry.ts";
import { createSampler, type VolumeImage } from "../../../image/resample.ts";
import { RLE_OPTIONS } from "../../../io/bytes.ts";
import { clamp, quantile, range } from "../../../compute/linalg/statistics.ts";
import { findScreenAxes } from "../../../report/slices.ts";
import { type BrainData, type MapData, MAX_Z, MIN_Z, type Packed, Z_STEP } from "./page/data.ts";

// The margin around the mask.
const BORDER_VOXEL_COUNT = 2;
// The T1 is upsampled by a factor of at most 3, and to no smaller a voxel size than this.
const MIN_VOXEL_SIZE_MM = 1;
const MAX_UPSAMPLED_VOXEL_COUNT = 6e6;
const GRAY_LEVEL_COUNT = 64;

function packBytes(bytes: Uint8Array | Int8Array): Packed {
  return deflateSync(Buffer.from(bytes.buffer), RLE_OPTIONS).toString("base64");
}

/** The mask's bounding box, along the screen's axes. Indices i in it map to origin + Σ i·step on the grid. */
interface Box {
  readonly shape: Triple;
  readonly voxelSize: Triple;
  readonly origin: Triple;
  readonly steps: Triple[];
}

function computeBoundingBox({ grid, voxels }: VoxelSet): Box {
  const minimum = createTriple(() => Infinity), maximum = createTriple(() => 0), axes = findScreenAxes(grid);
  for (const voxel of voxels) {
    getCoordinates(grid.shape, voxel).forEach((index, axis) => {
      minimum[axis] = Math.min(minimum[axis], Math.max(index - BORDER_VOXEL_COUNT, 0));
      maximum[axis] = Math.max(maximum[axis], Math.min(index + BORDER_VOXEL_COUNT, grid.shape[axis] - 1));
    });
  }
  return {
    shape: createTriple((i) => maximum[axes[i].axis] - minimum[axes[i].axis] + 1),
    voxelSize: createTriple((i) => axes[i].size),
    origin: createTriple((axis) => (axes.find((each) => each.axis === axis)!.forward ? minimum : maximum)[axis]),
    steps: axes.map(({ axis, forward }) => createTriple((other) => other !== axis ? 0 : forward ? 1 : -1)),
  };
}

/** Takes `upsamplingFactor` samples for each voxel along each axis of `box`. `sampleValue` takes grid coordinates. */
function sampleBox(box: Box, upsamplingFactor: number, sampleValue: (...position: Triple) => number): Float32Array {
  const { shape, origin, steps: [a, b, c] } = box,
    values = new Float32Array(countVoxels(shape) * upsamplingFactor ** 3);
  const [xs, ys, zs] = shape.map((length) =>
    range(length * upsamplingFactor).map((i) => (i + 0.5) / upsamplingFactor - 0.5)
  );
  let index = 0;
  for (const z of zs) {
    for (const y of ys) {
      const [i, j, k] = createTriple((axis) => origin[axis] + y * b[axis] + z * c[axis]);
      for (const x of xs) values[index++] = sampleValue(i + x * a[0], j + x * a[1], k + x * a[2]);
    }
  }
  return values;
}

/** `brainSamples` is a subsample of the values inside the mask, which sets the white level. */
function packGrayLevels(values: Float32Array, brainSamples: ArrayLike<number>): Packed {
  const white = 1.1 * quantile(brainSamples, 0.98) || 1, grayLevels = new Uint8ClampedArray(values.length);
  for (let i = 0; i < values.length; i++) {
    grayLevels[i] = Math.round(GRAY_LEVEL_COUNT * values[i] / white) * 256 / GRAY_LEVEL_COUNT;
  }
  return packBytes(new Uint8Array(grayLevels.buffer));
}

export interface PackedBrain {
  readonly brain: BrainData;
  /** Takes a value for each of the mask's voxels. */
  packMap(map: Float32Array): MapData;
}

/** `mean` has a value for every voxel of the grid. */
export function packBrain(voxelSet: VoxelSet, mean: Float32Array, t1?: VolumeImage): PackedBrain {
  const { grid, voxels } = voxelSet, box = computeBoundingBox(voxelSet), { shape, voxelSize, origin, steps } = box;
  const lookup = createColumnLookup(voxelSet), [nx, ny] = grid.shape;
  const boxColumns = sampleBox(box, 1, (i, j, k) => lookup[i + nx * (j + ny * k)]);
  const columns = new Int32Array(boxColumns.filter((column) => column >= 0));
  const sampleVoxels = Array.from(voxels.filter((_, i) => i % Math.ceil(voxels.length / 5000) === 0));
  const packBackground = (
    name: string,
    volumeImage: VolumeImage,
    upsamplingFactor: number,
  ): BrainData["backgrounds"][number] => {
    const sampleValue = createSampler(volumeImage, grid),
      brainSamples = sampleVoxels.map((voxel) => sampleValue(...getCoordinates(grid.shape, voxel)));
    return {
      name,
      upsamplingFactor,
      grayLevels: packGrayLevels(sampleBox(box, upsamplingFactor, sampleValue), brainSamples),
    };
  };
  const isFactorAllowed = (n: number): boolean =>
    Math.min(...voxelSize) / n >= 0.99 * MIN_VOXEL_SIZE_MM && boxColumns.length * n ** 3 <= MAX_UPSAMPLED_VOXEL_COUNT;
  const dotProduct = (row: number[], step: Triple): number => row[0] * step[0] + row[1] * step[1] + row[2] * step[2];

  function packMap(map: Float32Array): MapData {
    const bytes = new Int8Array(columns.length);
    let peakColumn = columns[0];
    for (let i = 0; i < bytes.length; i++) {
      const z = map[columns[i]];
      // Truncation preserves which voxels pass any threshold that is a multiple of Z_STEP.
      if (Math.abs(z) >= MIN_Z) bytes[i] = Math.trunc(clamp(z, -MAX_Z, MAX_Z) / Z_STEP);
      if (Math.abs(z) > Math.abs(map[peakColumn])) peakColumn = columns[i];
    }
    const position = [...getCoordinates(shape, boxColumns.indexOf(peakColumn))];
    return { values: packBytes(bytes), peak: { position, z: Number(map[peakColumn].toFixed(1)) } };
  }

  const brain = {
    shape,
    voxelSize,
    affine: grid.affine.map((row) => [...steps.map((step) => dotProduct(row, step)), dotProduct(row, origin) + row[3]]),
    mask: packBytes(new Uint8Array(boxColumns.map((column) => Number(column >= 0)))),
    backgrounds: [
      ...t1 ? [packBackground("T1", t1, [3, 2].find(isFactorAllowed) ?? 1)] : [],
      packBackground("Mean image", { grid, values: mean }, 1),
    ],
  };
  return { brain, packMap };
}
