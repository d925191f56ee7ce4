import type { Kernels } from "../kernels/compiled.ts";
import { type Arrays, type Layout, roundUp, withScratch } from "../kernels/scratch.ts";
import { type Matrix, scaleMatrix, transpose } from "../linalg/matrix.ts";
import type { View } from "./series.ts";
import type { Partition } from "./task.ts";

/**
 * Columns per tile: a multiple of the kernels' block widths 8 and 12, and not a power of two, to avoid cache conflicts.
 */
export const TILE_WIDTH = 504;

export interface Tile {
  /** The view's rows in kernel memory, each zero-padded to TILE_WIDTH. */
  readonly values: Float32Array;
  /** The index of the first column. */
  readonly start: number;
  readonly width: number;
}

export interface Workspace<L extends Layout> {
  /** The zeroed arrays of the caller's layout. */
  readonly arrays: Arrays<L>;
  readonly kernels: Kernels;
  /** The partition's tiles in order. Each overwrites the previous one. */
  readonly tiles: Iterable<Tile>;
}

type TileArray = `tile${"Loaded" | "Mixed" | "Weights" | "BackWeights" | "Offset" | "Scale" | "Rounded" | "Units"}`;
type TileArrays = Record<TileArray, Float32Array>;

export const TILE_ROW_BYTES = 4 * TILE_WIDTH;

export function countViewRows({ series, filters, residual }: View): number {
  return filters && !residual ? filters.rows : series.rows;
}

function createTileLayout(
  { series: { rows }, filters, residual, reducedPrecision }: View,
): Record<TileArray, [Float32ArrayConstructor, number]> {
  // The kernels process rows in threes and filters in eights, and the Gram pass appends a row of ones.
  const mixedRows = filters ? roundUp(filters.rows + 3, 8) : 0,
    quantisedWidth = reducedPrecision ? TILE_WIDTH + mixedRows : 0;
  return {
    tileLoaded: [Float32Array, (rows + 3) * TILE_WIDTH],
    tileMixed: [Float32Array, mixedRows * TILE_WIDTH],
    tileWeights: [Float32Array, mixedRows * rows],
    tileBackWeights: [Float32Array, residual ? mixedRows * (rows + 3) : 0],
    tileOffset: [Float32Array, TILE_WIDTH],
    tileScale: [Float32Array, TILE_WIDTH],
    tileRounded: [Float32Array, quantisedWidth * Math.ceil(rows / 2)],
    tileUnits: [Float32Array, quantisedWidth],
  };
}

/** Applies the view's filters to the loaded tile, and returns the resulting rows. */
type Mixer = () => Float32Array;

function createFloatMixer(
  filters: Matrix,
  { residual }: View,
  arrays: TileArrays,
  { mixRows, zeroBelow }: Kernels,
): Mixer {
  const { tileLoaded: loaded, tileMixed: mixed, tileWeights: weights, tileBackWeights: backWeights } = arrays;
  const { rows: count, columns: rows } = filters;
  weights.set(filters.data);
  if (residual) backWeights.set(scaleMatrix(transpose(filters), -1).data);
  return () => {
    mixRows(weights.byteOffset, roundUp(count, 3), loaded.byteOffset, rows, TILE_WIDTH, mixed.fill(0).byteOffset);
    if (!residual) return mixed;
    for (let i = 0; residual.thresholds && i < count; i++) {
      zeroBelow(mixed.byteOffset + i * TILE_ROW_BYTES, TILE_WIDTH, residual.thresholds[i]);
    }
    mixRows(backWeights.byteOffset, roundUp(rows, 3), mixed.byteOffset, count, TILE_WIDTH, loaded.byteOffset);
    return loaded;
  };
}

function createQuantisedMixer(
  { rows: count, columns: rows, data }: Matrix,
  arrays: TileArrays,
  kernels: Kernels,
): Mixer {
  const { tileLoaded: loaded, tileMixed: mixed, tileWeights: columns, tileRounded, tileUnits } = arrays;
  // `tileRounded` and `tileUnits` each hold the tile's data, followed by that of the weights.
  const [tile, units] = [tileRounded.byteOffset, tileUnits.byteOffset], width = roundUp(count, 8);
  const weights = tile + TILE_ROW_BYTES * Math.ceil(rows / 2), weightUnits = units + TILE_ROW_BYTES;
  for (let i = 0; i < count; i++) for (let t = 0; t < rows; t++) columns[t * width + i] = data[i * rows + t];
  kernels.quantiseColumns(columns.byteOffset, rows, width, weights, weightUnits);
  return () => {
    kernels.quantiseColumns(loaded.byteOffset, rows, TILE_WIDTH, tile, units);
    kernels.mixQuantised(
      weights,
      weightUnits,
      rows,
      roundUp(count, 4),
      tile,
      units,
      rows,
      TILE_WIDTH,
      mixed.byteOffset,
    );
    return mixed;
  };
}

function createMixer(view: View, arrays: TileArrays, kernels: Kernels): Mixer {
  const { filters, reducedPrecision, residual } = view;
  if (!filters) return () => arrays.tileLoaded;
  return reducedPrecision && !residual
    ? createQuantisedMixer(filters, arrays, kernels)
    : createFloatMixer(filters, view, arrays, kernels);
}

function* iterateTiles(view: View, part: Partition, arrays: TileArrays, kernels: Kernels): Generator<Tile> {
  const { series, scaling } = view, { rows, columns } = series, mix = createMixer(view, arrays, kernels);
  const { tileLoaded: loaded, tileOffset: offset, tileScale: scale } = arrays;
  for (let start = part.index * TILE_WIDTH; start < columns; start += part.count * TILE_WIDTH) {
    const width = Math.min(TILE_WIDTH, columns - start);
    if (scaling) {
      offset.set(scaling.offset.subarray(start, start + width));
      scale.fill(0).set(scaling.scale.subarray(start, start + width));
    }
    if (width < TILE_WIDTH) loaded.fill(0);
    for (let row = 0, index = start; row < rows; row++, index += columns) {
      loaded.set(series.values.subarray(index, index + width), row * TILE_WIDTH);
    }
    if (scaling) kernels.standardise(loaded.byteOffset, rows, TILE_WIDTH, offset.byteOffset, scale.byteOffset);
    yield { values: mix(), start, width };
  }
}

/** Calls `callback` with the tiles of one partition of `view`, and the arrays of `layout` in the same kernel memory. */
export function withTiles<const L extends Layout, T>(
  view: View,
  part: Partition,
  layout: L,
  callback: (workspace: Workspace<L>) => T,
): T {
  return withScratch({ ...createTileLayout(view), ...layout }, (arrays, kernels) => {
    const tiles = iterateTiles(view, part, arrays as TileArrays, kernels);
    return callback({ arrays: arrays as Arrays<L>, kernels, tiles });
  });
}
