// The skewness of a direction w is the cubic form M(w, w, w), where Mᵢⱼₗ is the mean of bᵢbⱼbₗ over the voxels'
// whitened scores b. M is computed once, and reused by every iteration of every start.
//
// M is stored as one slab per index i: the symmetric matrix Cᵢ over j, l ≤ i, with M(w, w, w) = 3·Σᵢ wᵢ·wᵀCᵢw. That
// needs a third of the full tensor, and the first d slabs are the tensor of the first d dimensions.
import { roundUp, withScratch } from "../../compute/kernels/scratch.ts";
import { type Matrix, tabulate } from "../../compute/linalg/matrix.ts";
import { computeSpans, range, sum } from "../../compute/linalg/statistics.ts";
import { allocateShared, type Series } from "../../compute/threads/series.ts";
import { defineTask } from "../../compute/threads/task.ts";
import { TILE_ROW_BYTES, TILE_WIDTH, withTiles } from "../../compute/threads/tiles.ts";
import type { Workers } from "../../compute/threads/workers.ts";

/** Returns the total number of entries in the first `count` slabs. */
export function countSlabEntries(count: number): number {
  return count * (count + 1) * (2 * count + 1) / 6;
}

/** The kernels need accumulators padded to a multiple of 3, and stored slabs padded to a multiple of 8. */
const getAccumulatorWidth = (slab: number): number => roundUp(slab + 1, 3);
const getStoredWidth = (slab: number): number => roundUp(slab + 1, 8);

/** Returns each slab's range in 32-bit words: its column scale factors, then the output of `quantiseColumns`. */
function getSlabSpans(count: number): [number, number][] {
  return computeSpans(range(count).map((i) => getStoredWidth(i) * (1 + Math.ceil((i + 1) / 2))));
}

/** Quantises slab `i` from the lower triangle of `sums`. An entry that repeats i represents fewer tensor entries. */
function storeSlab(output: Int32Array, i: number, sums: Float64Array, voxels: number): void {
  const slabWidth = getStoredWidth(i), stride = getAccumulatorWidth(i);
  withScratch(
    { slab: [Float32Array, (i + 1) * slabWidth], stored: [Int32Array, output.length] },
    ({ slab, stored }, kernels) => {
      for (let j = 0; j <= i; j++) {
        for (let l = 0; l <= j; l++) {
          const repeats = 1 + Number(j === i) + Number(l === i);
          slab[j * slabWidth + l] = slab[l * slabWidth + j] = sums[j * stride + l] / (repeats * voxels);
        }
      }
      kernels.quantiseColumns(slab.byteOffset, i + 1, slabWidth, stored.byteOffset + 4 * slabWidth, stored.byteOffset);
      output.set(stored);
    },
  );
}

/** Partitions by slab and not by voxel, so that no thread needs its own copy of the tensor. */
const THIRD_MOMENTS_TASK = defineTask(
  "thirdMoments",
  ({ scores, slabs }: { scores: Series; slabs: Int32Array }, part) => {
    const slabIndices = range(scores.rows).filter((i) => i % part.count === part.index);
    const sizes = slabIndices.map((i) => getAccumulatorWidth(i) ** 2),
      starts = computeSpans(sizes).map(([start]) => start);
    const rows = roundUp(scores.rows, 3), tileLength = rows * TILE_WIDTH;
    const layout = {
      quantised: [Int32Array, tileLength / 2],
      pairs: [Float32Array, tileLength],
      units: [Float64Array, rows],
      pairUnits: [Float64Array, rows],
      sums: [Float64Array, sum(sizes)],
    } as const;
    withTiles({ series: scores }, { index: 0, count: 1 }, layout, ({ arrays, kernels, tiles }) => {
      const [quantised, units] = [arrays.quantised.byteOffset, arrays.units.byteOffset], { sums } = arrays;
      const [pairs, pairUnits] = [arrays.pairs.byteOffset, arrays.pairUnits.byteOffset];
      for (const { values: { byteOffset: tile } } of tiles) {
        kernels.quantiseRows(tile, rows, TILE_WIDTH, quantised, units);
        slabIndices.forEach((i, n) => {
          const slabWidth = getAccumulatorWidth(i), output = sums.byteOffset + 8 * starts[n];
          kernels.multiplyRows(tile, slabWidth, TILE_WIDTH, tile + i * TILE_ROW_BYTES, pairs);
          kernels.quantiseRows(pairs, slabWidth, TILE_WIDTH, pairs, pairUnits);
          kernels.dotRowsQuantised(pairs, pairUnits, slabWidth, quantised, units, slabWidth, TILE_WIDTH, output, true);
        });
      }
      const spans = getSlabSpans(scores.rows);
      slabIndices.forEach((i, n) =>
        storeSlab(slabs.subarray(...spans[i]), i, sums.subarray(starts[n]), scores.columns)
      );
    });
  },
);

// Every partition reads all scores, so it needs enough slabs to amortise that cost.
const SLABS_PER_PARTITION = 24;

/** Returns the third-moment tensor of `scores`, as quantised slabs in shared memory. */
export async function computeThirdMoments(workers: Workers, scores: Series): Promise<Int32Array> {
  const slabs = allocateShared(Int32Array, getSlabSpans(scores.rows).at(-1)![1]);
  await workers.run(THIRD_MOMENTS_TASK, { scores, slabs }, 2 * Math.ceil(scores.rows / (2 * SLABS_PER_PARTITION)));
  return slabs;
}

/** Returns M(w, w, ·) for each row of `w`, restricted to the first `w.columns` dimensions. */
export function contractMoments(slabs: Int32Array, w: Matrix): Matrix {
  const { rows: K, columns: D } = w, width = roundUp(K, 8), spans = getSlabSpans(D);
  const matrix = [Float32Array, roundUp(D, 4) * width] as const;
  const layout = {
    slab: [Int32Array, spans[D - 1][1] - spans[D - 1][0]],
    columns: matrix,
    quantised: matrix,
    units: [Float32Array, width],
    products: matrix,
    gradient: matrix,
  } as const;
  return withScratch(layout, (arrays, { addSlabGradient, mixQuantised, quantiseColumns }) => {
    const { slab, columns, gradient } = arrays;
    const [quantised, units, products] = [arrays.quantised, arrays.units, arrays.products].map((array) =>
      array.byteOffset
    );
    for (let k = 0; k < K; k++) for (let i = 0; i < D; i++) columns[i * width + k] = w.data[k * D + i];
    quantiseColumns(columns.byteOffset, D, width, quantised, units);
    spans.forEach((span, i) => {
      slab.set(slabs.subarray(...span));
      const weights = slab.byteOffset + 4 * getStoredWidth(i);
      mixQuantised(weights, slab.byteOffset, i + 1, roundUp(i + 1, 4), quantised, units, D, width, products);
      addSlabGradient(columns.byteOffset, products, i, width, gradient.byteOffset);
    });
    return tabulate(K, D, (k, i) => gradient[i * width + k]);
  });
}
