// Translates spatial maps within the mask, and computes their inner products with the other rows of a series.
import type { Lists } from "../../image/geometry.ts";
import { roundUp } from "../../compute/kernels/scratch.ts";
import { type Matrix, tabulate } from "../../compute/linalg/matrix.ts";
import { sumPartitions } from "../../compute/threads/passes.ts";
import type { Series } from "../../compute/threads/series.ts";
import { defineTask } from "../../compute/threads/task.ts";
import { type Tile, TILE_ROW_BYTES, TILE_WIDTH, withTiles } from "../../compute/threads/tiles.ts";
import { MAX_PARTITIONS, type Workers } from "../../compute/threads/workers.ts";

/** Inner products of the displaced maps. Each matrix has one row per displaced map. */
export interface DisplacedProducts {
  /** Entry (k, j) is the product of displaced map k with undisplaced map j, for j ≤ k. It is 0 for j > k. */
  readonly overlaps: Matrix;
  /** Products with the data rows, which follow the maps in the series. */
  readonly products: Matrix;
  /** Squared norm of each displaced map. */
  readonly squares: Float64Array;
}

/** Writes one tile of the displaced maps to `output`. Each column's partner list is read once for all maps. */
function displaceTile(
  { columns, values }: Series,
  { items, starts }: Lists,
  { start, width }: Tile,
  output: Float32Array,
): void {
  output.fill(0);
  for (let v = 0; v < width; v++) {
    for (let i = starts[start + v]; i < starts[start + v + 1]; i++) {
      for (let offset = v, from = items[i]; offset < output.length; offset += TILE_WIDTH, from += columns) {
        output[offset] += values[from];
      }
    }
  }
}

/** Returns the map count K and data row count n, padded for the kernels, and the sum count per displacement. */
function getPaddedSizes({ rows }: Series, mapCount: number): Record<"K" | "n" | "length", number> {
  const K = roundUp(mapCount, 3), n = roundUp(rows - mapCount, 3);
  return { K, n, length: K * (K + n + 1) };
}

const DISPLACED_PRODUCTS_TASK = defineTask(
  "computeDisplacedProducts",
  (
    { series, mapCount, displacements, partials }: {
      series: Series;
      mapCount: number;
      displacements: Lists[];
      partials: Float64Array;
    },
    part,
  ) => {
    const { K, n, length } = getPaddedSizes(series, mapCount);
    const layout = {
      moved: [Float32Array, K * TILE_WIDTH],
      movedUnits: [Float64Array, K],
      units: [Float64Array, series.rows + 3],
      sums: [Float64Array, displacements.length * length],
    } as const;
    withTiles(
      { series },
      part,
      layout,
      ({ arrays, kernels: { dotRowsQuantised, dotSingles, quantiseRows }, tiles }) => {
        const [moved, movedUnits, units] = [arrays.moved, arrays.movedUnits, arrays.units].map((offset) =>
          offset.byteOffset
        );
        const { sums } = arrays;
        for (const tile of tiles) {
          const rows = tile.values.byteOffset, dataRows = rows + mapCount * TILE_ROW_BYTES / 2;
          quantiseRows(rows, series.rows, TILE_WIDTH, rows, units);
          displacements.forEach((partners, displacementIndex) => {
            const partialSums = sums.subarray(displacementIndex * length), output = partialSums.byteOffset;
            displaceTile(series, partners, tile, arrays.moved.subarray(0, mapCount * TILE_WIDTH));
            for (let k = 0, map = moved; k < mapCount; k++, map += TILE_ROW_BYTES) {
              partialSums[K * (K + n) + k] += dotSingles(map, map, TILE_WIDTH);
            }
            quantiseRows(moved, mapCount, TILE_WIDTH, moved, movedUnits);
            dotRowsQuantised(moved, movedUnits, K, rows, units, K, TILE_WIDTH, output, true);
            dotRowsQuantised(
              moved,
              movedUnits,
              K,
              dataRows,
              units + 8 * mapCount,
              n,
              TILE_WIDTH,
              output + 8 * K * K,
              false,
            );
          });
        }
        partials.set(sums, part.index * sums.length);
      },
    );
  },
);

/**
 * Displaces maps, and returns their inner products for each displacement.
 *
 * @param series The maps in its first `mapCount` rows, followed by the data rows.
 * @param displacements Partner lists. The displaced value of a column is the sum of its partners' values.
 */
export function computeDisplacedProducts(
  workers: Workers,
  series: Series,
  mapCount: number,
  displacements: Lists[],
): Promise<DisplacedProducts[]> {
  const { K, n, length } = getPaddedSizes(series, mapCount), partitionCount = MAX_PARTITIONS / 2;
  return workers.pool.acquire(Float64Array, partitionCount * displacements.length * length, async (partials) => {
    await workers.run(DISPLACED_PRODUCTS_TASK, { series, mapCount, displacements, partials }, partitionCount);
    const sums = sumPartitions(partials, partitionCount);
    return displacements.map((_, displacementIndex) => {
      const partialSums = sums.subarray(displacementIndex * length);
      return {
        overlaps: tabulate(mapCount, mapCount, (k, j) => j <= k ? partialSums[k * K + j] : 0),
        products: tabulate(mapCount, series.rows - mapCount, (k, t) => partialSums[K * K + k * n + t]),
        squares: partialSums.slice(K * (K + n), K * (K + n) + mapCount),
      };
    });
  });
}
