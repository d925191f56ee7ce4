import * as v from "valibot";
import { BoldrankError, throwUsageError } from "../errors.ts";
import { checkKeys, integerInRange, listOf, numberInRange } from "../options.ts";
import { countVoxels, createDefaultGrid } from "./grid.ts";
import { createMaskVolume, type Image } from "./image.ts";

/** A run that is already in memory. */
export interface RunArrays {
  /** The values in NIfTI's order: the first axis varies fastest, and time slowest. */
  data: ArrayLike<number>;
  /** The voxel count along each axis, then the volume count. */
  shape: readonly [number, number, number, number];
  /** One value per voxel, positive inside the brain. Computed from the run if omitted. */
  mask?: ArrayLike<number>;
  /** In millimetres. Required for smoothing. */
  voxelSize?: readonly [number, number, number];
  /** In seconds. Required for temporal filters. */
  repetitionTime?: number;
}

const NUMBER_ARRAY_SCHEMA = v.custom(
  (value) => Array.isArray(value) || ArrayBuffer.isView(value),
  "an array of numbers",
);

const RUN_ARRAYS_SCHEMA: Record<keyof RunArrays, v.GenericSchema> = {
  data: NUMBER_ARRAY_SCHEMA,
  shape: listOf(integerInRange(1), 4),
  mask: v.optional(NUMBER_ARRAY_SCHEMA),
  voxelSize: v.optional(listOf(numberInRange(1e-6), 3)),
  repetitionTime: v.optional(numberInRange(0.01, 100)),
};

export function createImageFromArrays(run: RunArrays): Image {
  checkKeys(run, RUN_ARRAYS_SCHEMA);
  const { data, shape, mask, voxelSize, repetitionTime } = run, [x, y, z, volumes] = shape, size = x * y * z;
  if (data.length !== size * volumes) {
    throwUsageError(`data has ${data.length} values, which do not fill the 4-D shape ${shape.join("×")}.`);
  }
  if (mask && mask.length !== size) {
    throw new BoldrankError("MASK_MISMATCH", `mask has ${mask.length} values, but each volume has ${size}.`);
  }
  const values = data instanceof Float32Array ? data : undefined;
  return {
    grid: { ...createDefaultGrid([x, y, z], voxelSize ? [...voxelSize] : [1, 1, 1]), sizeUnknown: !voxelSize },
    volumes,
    repetitionTime,
    *stream(): Iterable<ArrayLike<number>> {
      const copy = new Float64Array(values ? 0 : size);
      for (let start = 0; start < data.length; start += size) {
        for (let i = 0; i < copy.length; i++) copy[i] = data[start + i];
        yield values?.subarray(start, start + size) ?? copy;
      }
    },
  };
}

/** An in-memory run that boldrank created. */
export interface MadeRun extends RunArrays {
  /** The values in NIfTI's order. */
  data: Float32Array;
  /** 1 inside the brain, and 0 outside. */
  mask: Uint8Array;
}

/** Materialises an image whose stream is synchronous, such as a simulation. `mask` lists the in-brain voxel indices. */
export function convertImageToArrays({ grid, volumes, repetitionTime, stream }: Image, mask: Int32Array): MadeRun {
  const size = countVoxels(grid.shape), data = new Float32Array(size * volumes);
  let t = 0;
  for (const volume of stream() as Iterable<Float32Array>) data.set(volume, size * t++);
  const voxelSize = grid.sizeUnknown ? undefined : grid.voxelSize;
  return { data, shape: [...grid.shape, volumes], mask: createMaskVolume(grid, mask), voxelSize, repetitionTime };
}
