// The second and third moments of the noise's spatial spectrum, measured from independent maps of it.
//
// For maps a, b and c with spatial covariance C, the product of a and b has covariance C∘C. So summing
// a·b over a cell, and again over the cell's neighbourhood, estimates Σ Cᵢⱼ² over nearby pairs. The cycle a·b,
// b·c, c·a likewise estimates Σ CᵢⱼCⱼₖCₖᵢ. Neither assumes that the noise is alike across the brain.
import type { Cells, Lists } from "../../image/geometry.ts";
import { roundUp, withScratch } from "../../compute/kernels/scratch.ts";
import { sumPartitions } from "../../compute/threads/passes.ts";
import { allocateShared, type Series } from "../../compute/threads/series.ts";
import { defineTask, type Partition } from "../../compute/threads/task.ts";
import type { Workers } from "../../compute/threads/workers.ts";

export interface Redundancy {
  /** tr C²/N, with C scaled to a mean variance of 1: the number of voxels per independent sample. */
  readonly r: number;
  /** The dimension of the Gaussian field that has the same tr C³ for this r: 3 for volume smoothing, 0 for none. */
  readonly d: number;
}

// Each partition copies the products of its cells and their neighbours. Fewer partitions need more memory, and more
// copy more.
const SUM_PARTITION_COUNT = 8;
// The kernels process rows in threes and values in fours.
export const MAP_COUNT_MULTIPLE = 12;

/**
 * Returns the partition's [start, end) range of cells. It is contiguous, because successive cells share cache lines.
 */
function getCellRange({ index, count }: Partition, starts: Int32Array): number[] {
  return [index, index + 1].map((i) => Math.floor((starts.length - 1) * i / count));
}

/** Copies the maps' values in one cell into `byMap` (one row per map) and `byVoxel` (one row of `n` per voxel). */
function gatherCell(maps: Series, members: Int32Array, byMap: Float32Array, byVoxel: Float32Array, n: number): void {
  const { rows, columns, values } = maps, { length } = members;
  for (let map = 0; map < rows; map++) {
    for (let i = 0; i < length; i++) {
      byMap[map * length + i] = byVoxel[i * n + map] = values[map * columns + members[i]];
    }
  }
}

/** Computes each cell's n×n Gram matrix of the maps. */
const CELL_PRODUCTS = defineTask(
  "cellProducts",
  (input: { maps: Series; members: Lists; grams: Float32Array }, part) => {
    const { maps, members: { items, starts }, grams } = input, n = roundUp(maps.rows, MAP_COUNT_MULTIPLE);
    const maxCellSize = starts.subarray(1).reduce((maximum, end, cell) => Math.max(maximum, end - starts[cell]), 0);
    const block = [Float32Array, n * maxCellSize] as const;
    withScratch({ byMap: block, byVoxel: block, gram: [Float32Array, n * n] }, ({ byMap, byVoxel, gram }, kernels) => {
      for (let [cell, end] = getCellRange(part, starts); cell < end; cell++) {
        const members = items.subarray(starts[cell], starts[cell + 1]), { length } = members;
        gatherCell(maps, members, byMap.fill(0, maps.rows * length), byVoxel, n);
        kernels.mixRows(byMap.byteOffset, n, byVoxel.byteOffset, length, n, gram.fill(0).byteOffset);
        grams.set(gram, cell * n * n);
      }
    });
  },
);

/** Writes the partition's sums of squares, of pair products and of three-cycles. */
const CELL_SUMS = defineTask(
  "cellSums",
  (input: { n: number; neighbours: Lists; grams: Float32Array; sums: Float64Array }, part) => {
    const { n, neighbours: { items, starts }, sums } = input, size = n * n;
    const [from, end] = getCellRange(part, starts);
    const slots = new Map(
      [...new Set(items.subarray(starts[from], starts[end]))].map((cell, slot) => [cell, slot * size]),
    );
    const layout = {
      grams: [Float32Array, slots.size * size],
      around: [Float32Array, size],
      cycles: [Float32Array, size],
    } as const;
    withScratch(layout, ({ grams, around, cycles }, kernels) => {
      let first = 0, second = 0, third = 0;
      for (const [cell, slot] of slots) {
        grams.set(input.grams.subarray(cell * size, (cell + 1) * size), slot);
        // Zero the diagonal: only products of different maps have the required expectation.
        for (let index = slot; index < slot + size; index += n + 1) {
          if (cell >= from && cell < end) first += grams[index];
          grams[index] = 0;
        }
      }
      for (let cell = from; cell < end; cell++) {
        const ownSlot = slots.get(cell)!;
        around.fill(0);
        for (let i = starts[cell]; i < starts[cell + 1]; i++) {
          kernels.addSingles(grams.byteOffset + 4 * slots.get(items[i])!, around.byteOffset, size);
        }
        kernels.mixRows(around.byteOffset, n, around.byteOffset, n, n, cycles.fill(0).byteOffset);
        second += kernels.dotSingles(grams.byteOffset + 4 * ownSlot, around.byteOffset, size);
        third += kernels.dotSingles(grams.byteOffset + 4 * ownSlot, cycles.byteOffset, size);
      }
      sums.set([first, second, third], 3 * part.index);
    });
  },
);

/** Returns the dimension of the Gaussian field for which tr C³/N = skew·r². */
function estimateDimension(skew: number): number {
  return skew > 1 && skew < Infinity ? 2 * Math.log(skew) / Math.log(4 / 3) : 0;
}

export async function measureRedundancy(workers: Workers, maps: Series, cells: Cells): Promise<Redundancy> {
  const M = maps.rows,
    n = roundUp(M, MAP_COUNT_MULTIPLE),
    { members, neighbours } = cells,
    voxelCount = members.items.length;
  const length = cells.count * n * n, sums = allocateShared(Float64Array, 3 * SUM_PARTITION_COUNT);
  await workers.pool.acquire(Float32Array, length, async (grams) => {
    await workers.run(CELL_PRODUCTS, { maps, members, grams });
    await workers.run(CELL_SUMS, { n, neighbours, grams, sums }, SUM_PARTITION_COUNT);
  });
  const [first, second, third] = sumPartitions(sums, SUM_PARTITION_COUNT), variance = first / (voxelCount * M);
  const r = Math.max(1, second / (voxelCount * M * (M - 1) * variance ** 2) || 1);
  const skew = third / (voxelCount * M * (M - 1) * (M - 2) * variance ** 3 * r ** 2);
  return { r, d: estimateDimension(skew) };
}
