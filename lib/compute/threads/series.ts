import { BoldrankError } from "../../errors.ts";
import type { Matrix } from "../linalg/matrix.ts";

/** A float32 matrix in shared memory, with one row per volume and one column per voxel. */
export interface Series {
  readonly rows: number;
  readonly columns: number;
  readonly values: Float32Array;
}

/** Each column is read as (value − offset)·scale. A scale of 0 excludes the column. */
export interface Scaling {
  readonly offset: Float32Array;
  readonly scale: Float32Array;
}

/** A lazy transform of a series: it is scaled, and then left-multiplied by `filters`. */
export interface View {
  readonly series: Series;
  readonly scaling?: Scaling;
  readonly filters?: Matrix;
  /** Computes products in int16, which gives 4 significant digits in place of 7. Ignored for a residual. */
  readonly reducedPrecision?: boolean;
  /**
   * Yields the residual after projecting out `filters`, which must be orthonormal. A projection whose magnitude is
   * below its filter's threshold is not removed.
   */
  readonly residual?: { readonly thresholds?: ArrayLike<number> };
}

type SharedArrayConstructor<T> = { new (buffer: SharedArrayBuffer): T; BYTES_PER_ELEMENT: number };

/**
 * Allocates a zeroed array in shared memory.
 * @throws {BoldrankError} `OUT_OF_MEMORY` if the allocation fails.
 */
export function allocateShared<T>(ArrayType: SharedArrayConstructor<T>, length: number): T {
  const bytes = length * ArrayType.BYTES_PER_ELEMENT;
  try {
    return new ArrayType(new SharedArrayBuffer(bytes));
  } catch {
    throw new BoldrankError("OUT_OF_MEMORY", `cannot allocate ${Math.ceil(bytes / 2 ** 20)} MiB. Ask for more memory.`);
  }
}

export function createSeries(rows: number, columns: number): Series {
  return { rows, columns, values: allocateShared(Float32Array, rows * columns) };
}

export function getSeriesRow({ columns, values }: Series, row: number): Float32Array {
  return values.subarray(row * columns, (row + 1) * columns);
}

/** Returns a view of the rows in [start, end). */
export function sliceSeries({ columns, values }: Series, start: number, end: number): Series {
  return { rows: end - start, columns, values: values.subarray(start * columns, end * columns) };
}

export function createScaling(offset: ArrayLike<number>, scale: (column: number) => number): Scaling {
  const scaling = {
    offset: allocateShared(Float32Array, offset.length),
    scale: allocateShared(Float32Array, offset.length),
  };
  scaling.offset.set(offset);
  for (let column = 0; column < offset.length; column++) scaling.scale[column] = scale(column);
  return scaling;
}

/** to[i] = from[indices[i]] */
export function gather(from: ArrayLike<number>, indices: Int32Array, to: Float32Array | Float64Array): void {
  for (let i = 0; i < indices.length; i++) to[i] = from[indices[i]];
}

/** Selects the ascending `columns`. Returns a copy, or with `inPlace` compacts them within the same memory. */
export function pickColumns(series: Series, columns: Int32Array, inPlace: boolean = false): Series {
  const { rows } = series, { length } = columns;
  const result = inPlace
    ? { rows, columns: length, values: series.values.subarray(0, rows * length) }
    : createSeries(rows, length);
  for (let row = 0; row < rows; row++) gather(getSeriesRow(series, row), columns, getSeriesRow(result, row));
  return result;
}

/** Returns the series with `rows` rows, of which the added ones lie in the same buffer, which must have room for them. */
export function extendSeries({ columns, values }: Series, rows: number): Series {
  return { rows, columns, values: new Float32Array(values.buffer, values.byteOffset, rows * columns) };
}
