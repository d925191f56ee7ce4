// Parallel passes over a series. Partial results are summed in a fixed order, so the thread count does not change them.
import { roundUp } from "../kernels/scratch.ts";
import { createVector, type Matrix, mirrorLower, zeros } from "../linalg/matrix.ts";
import { clamp } from "../linalg/statistics.ts";
import { allocateShared, gather, getSeriesRow, type Series, type View } from "./series.ts";
import { defineTask } from "./task.ts";
import { countViewRows, TILE_ROW_BYTES, TILE_WIDTH, withTiles } from "./tiles.ts";
import { MAX_PARTITIONS, type Workers } from "./workers.ts";

export interface Moments {
  readonly mean: Float64Array;
  /** Σ(y − mean)²: 0 for a constant column, and NaN for one that is not finite. */
  readonly centredSquares: Float64Array;
  /** Σy², with each square rounded to float32. */
  readonly rawSquares: Float64Array;
  readonly minimum: Float64Array;
}

const MOMENTS = defineTask("moments", ({ series, outputs }: { series: Series; outputs: Float64Array[] }, part) => {
  withTiles({ series }, part, { sums: [Float64Array, 4 * TILE_WIDTH] }, ({ arrays: { sums }, kernels, tiles }) => {
    const [mean, centred, raw, minimum] = outputs.map((_, i) => sums.byteOffset + 8 * i * TILE_WIDTH);
    for (const { values, start, width } of tiles) {
      kernels.computeColumnMoments(values.byteOffset, series.rows, TILE_WIDTH, mean, centred, raw, minimum);
      outputs.forEach((output, i) => output.set(sums.subarray(i * TILE_WIDTH, i * TILE_WIDTH + width), start));
    }
  });
});

export async function computeColumnMoments(workers: Workers, series: Series): Promise<Moments> {
  const outputs = [0, 1, 2, 3].map(() => allocateShared(Float64Array, series.columns));
  await workers.run(MOMENTS, { series, outputs });
  return { mean: outputs[0], centredSquares: outputs[1], rawSquares: outputs[2], minimum: outputs[3] };
}

/**
 * Sums the `partitionCount` equal-length segments of `partials`, in order, into the first one. Returns a view of it.
 */
export function sumPartitions(partials: Float64Array, partitionCount: number): Float64Array {
  const length = partials.length / partitionCount, total = partials.subarray(0, length);
  for (let offset = length; offset < partials.length; offset += length) {
    for (let i = 0; i < length; i++) total[i] += partials[offset + i];
  }
  return total;
}

/** Writes the partition's packed lower triangle. An extra row of ones yields the row sums. */
const GRAM = defineTask("gram", ({ view, partials }: { view: View; partials: Float64Array }, part) => {
  const size = countViewRows(view) + 1, poffsets = roundUp(size, 3);
  const layout = { sums: [Float64Array, poffsets * poffsets], units: [Float64Array, poffsets] } as const;
  withTiles(view, part, layout, ({ arrays: { sums, units: { byteOffset: units } }, kernels, tiles }) => {
    for (const { values } of tiles) {
      const tile = values.fill(1, (size - 1) * TILE_WIDTH, size * TILE_WIDTH).byteOffset;
      if (view.reducedPrecision) {
        kernels.quantiseRows(tile, poffsets, TILE_WIDTH, tile, units);
        kernels.dotRowsQuantised(tile, units, poffsets, tile, units, poffsets, TILE_WIDTH, sums.byteOffset, true);
      } else kernels.dotRowsF32(tile, poffsets, tile, poffsets, TILE_WIDTH, sums.byteOffset, true);
    }
    const start = part.index * partials.length / part.count;
    for (let i = 0; i < size; i++) {
      partials.set(sums.subarray(i * poffsets, i * poffsets + i + 1), start + i * (i + 1) / 2);
    }
  });
});

/** Returns the Gram matrix Y·Yᵀ of the view's rows, and the sum of each row. */
export async function computeGram(workers: Workers, view: View): Promise<{ products: Matrix; sums: Float64Array }> {
  const n = countViewRows(view), length = (n + 1) * (n + 2) / 2;
  // Each partition needs its own triangle. Limit their total to 8 MiB or 1/30 of the series, whichever is larger.
  const maxBytes = Math.max(2 ** 23, view.series.values.byteLength / 30);
  const partitionCount = clamp(2 * Math.floor(maxBytes / (2 * 8 * length)), 2, MAX_PARTITIONS);
  return await workers.pool.acquire(Float64Array, partitionCount * length, async (partials) => {
    await workers.run(GRAM, { view, partials }, partitionCount);
    const total = sumPartitions(partials, partitionCount), products = zeros(n, n);
    for (let i = 0; i < n; i++) products.data.set(total.subarray(i * (i + 1) / 2, (i + 1) * (i + 2) / 2), i * n);
    return { products: mirrorLower(products), sums: total.slice(n * (n + 1) / 2, -1) };
  });
}

const ENERGY = defineTask("energy", ({ view, output }: { view: View; output: Float32Array }, part) => {
  withTiles(view, part, { sums: [Float32Array, TILE_WIDTH] }, ({ arrays: { sums }, kernels, tiles }) => {
    for (const { values, start, width } of tiles) {
      kernels.columnSquares(values.byteOffset, countViewRows(view), TILE_WIDTH, sums.byteOffset);
      output.set(sums.subarray(0, width), start);
    }
  });
});

/** Returns each column's sum of squares. */
export async function computeColumnEnergy(workers: Workers, view: View): Promise<Float32Array> {
  const output = allocateShared(Float32Array, view.series.columns);
  await workers.run(ENERGY, { view, output });
  return output;
}

// Below this fraction of a voxel's variance, a float32 residual is indistinguishable from rounding error.
const MIN_RESIDUAL_FRACTION = 1e-4;

/** Returns the unexplained fraction of a unit-variance column of `T` values, given the `explained` sum of squares. */
export function computeResidualFraction(explained: number, T: number): number {
  return Math.max(1 - explained / T, MIN_RESIDUAL_FRACTION);
}

const POWERS = defineTask("powers", (input: { view: View; basisSize: number; partials: Float64Array }, part) => {
  const { view, basisSize, partials } = input, rows = countViewRows(view), row = [Float32Array, TILE_WIDTH] as const;
  withTiles(view, part, { sums: [Float64Array, 2 * rows], zero: row, scale: row }, ({ arrays, kernels, tiles }) => {
    const { sums, zero, scale } = arrays;
    for (const { values: { byteOffset: tile } } of tiles) {
      kernels.columnSquares(tile, basisSize, TILE_WIDTH, scale.byteOffset);
      for (let v = 0; v < TILE_WIDTH; v++) {
        scale[v] = 1 / Math.sqrt(computeResidualFraction(scale[v], view.series.rows));
      }
      kernels.standardise(tile, rows, TILE_WIDTH, zero.byteOffset, scale.byteOffset);
      for (let i = 0; i < rows; i++) {
        kernels.addEvenPowers(tile + i * TILE_ROW_BYTES, TILE_WIDTH, sums.byteOffset + 16 * i);
      }
    }
    partials.set(sums, part.index * sums.length);
  });
});

/**
 * Returns the kurtosis of each row: its mean fourth power divided by its squared mean square.
 * @param columnCount Number of columns with a nonzero scale.
 * @param basisSize Number of leading filters that form an orthonormal basis. Each unit-variance column is first divided
 *   by the standard deviation of its residual from that basis.
 */
export async function computeRowKurtoses(
  workers: Workers,
  view: View,
  columnCount: number,
  basisSize: number = 0,
): Promise<Float64Array> {
  const rows = countViewRows(view), partials = allocateShared(Float64Array, MAX_PARTITIONS * 2 * rows);
  await workers.run(POWERS, { view, basisSize, partials });
  const sums = sumPartitions(partials, MAX_PARTITIONS);
  return createVector(rows, (i) => columnCount * sums[2 * i + 1] / sums[2 * i] ** 2);
}

const STORE = defineTask(
  "store",
  ({ view, output, offsets }: { view: View; output: Series; offsets?: Float32Array }, part) => {
    withTiles(view, part, {}, ({ tiles }) => {
      for (const { values, start, width } of tiles) {
        for (let row = 0, from = 0; row < output.rows; row++, from += TILE_WIDTH) {
          for (let i = 0; offsets && i < width; i++) values[from + i] += offsets[start + i];
          output.values.set(values.subarray(from, from + width), row * output.columns + start);
        }
      }
    });
  },
);

/** Evaluates `view` into `output`. */
export async function storeView(workers: Workers, view: View, output: Series): Promise<void> {
  await workers.run(STORE, { view, output });
}

/** Overwrites `view.series` with the view, which must have the same row count, and adds the view's offsets back. */
export async function overwriteSeries(workers: Workers, view: View): Promise<void> {
  await workers.run(STORE, { view, output: view.series, offsets: view.scaling?.offset });
}

const GATHER = defineTask(
  "gather",
  ({ from, indices, to }: { from: Series; indices: Int32Array; to: Series }, part) => {
    for (let t = part.index; t < to.rows; t += part.count) gather(getSeriesRow(from, t), indices, getSeriesRow(to, t));
  },
);

/** Copies the columns `indices` of `from` into `to`. */
export async function gatherColumns(workers: Workers, from: Series, indices: Int32Array, to: Series): Promise<void> {
  await workers.run(GATHER, { from, indices, to });
}
