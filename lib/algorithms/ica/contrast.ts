// The skewness contrast that FastICA maximises, and its fixed-point update.
import { roundUp } from "../../compute/kernels/scratch.ts";
import { addScaled, apply, type Matrix, scaleAxes, tabulate } from "../../compute/linalg/matrix.ts";
import type { Series } from "../../compute/threads/series.ts";
import { TILE_ROW_BYTES, TILE_WIDTH, withTiles } from "../../compute/threads/tiles.ts";
import type { Workers } from "../../compute/threads/workers.ts";
import { computeThirdMoments, contractMoments, countSlabEntries } from "./third_moments.ts";
import type { WhitenedSpace } from "./whitened_space.ts";

/** Data for evaluating the skewness of any direction in a whitened space. It can be sent to a worker. */
export interface Skewness extends Pick<WhitenedSpace, "scores" | "means"> {
  /** Third-moment tensor. Present if an update costs less from it than from `scores`. */
  readonly slabs?: Int32Array;
}

// 128 MiB at 2 bytes per entry, which corresponds to 585 dimensions.
export const MAX_MOMENT_TENSOR_LENGTH = 2 ** 26;

/**
 * Precomputes the third moments if that is cheaper. An update costs K·D³/3 products from the moments, and 2·K·D·V from
 * the scores. Computing the moments costs as much as D/12 updates from the scores, and the starts need hundreds.
 */
export async function createSkewnessContrast(
  workers: Workers,
  { scores, means }: Pick<WhitenedSpace, "scores" | "means">,
): Promise<Skewness> {
  const entries = countSlabEntries(scores.rows), isCheaper = entries < scores.rows * scores.columns;
  const slabs = isCheaper && entries <= MAX_MOMENT_TENSOR_LENGTH
    ? await computeThirdMoments(workers, scores)
    : undefined;
  return { scores, means, slabs };
}

/** Returns the mean over voxels of (w·b)^power·b for each row of `w`, where b is a voxel's leading scores. */
export function averageOverVoxels(scores: Series, w: Matrix, power: number): Matrix {
  const { rows: K, columns: D } = w, rows = roundUp(K, 3), columns = roundUp(D, 3);
  const layout = {
    weights: [Float32Array, rows * D],
    maps: [Float32Array, rows * TILE_WIDTH],
    powers: [Float32Array, rows * TILE_WIDTH],
    sums: [Float64Array, rows * columns],
  } as const;
  return withTiles({ series: { ...scores, rows: D } }, { index: 0, count: 1 }, layout, ({ arrays, kernels, tiles }) => {
    const { weights, maps, powers, sums } = arrays;
    weights.set(w.data);
    for (const { values } of tiles) {
      kernels.mixRows(weights.byteOffset, rows, values.byteOffset, D, TILE_WIDTH, maps.fill(0).byteOffset);
      powers.set(maps);
      for (let k = 0; k < K; k++) {
        const map = maps.byteOffset + k * TILE_ROW_BYTES, product = powers.byteOffset + k * TILE_ROW_BYTES;
        for (let p = 1; p < power; p++) kernels.multiplyRows(product, 1, TILE_WIDTH, map, product);
      }
      kernels.dotRowsF32(powers.byteOffset, rows, values.byteOffset, columns, TILE_WIDTH, sums.byteOffset, false);
    }
    return tabulate(K, D, (k, i) => sums[k * columns + i] / scores.columns);
  });
}

/**
 * Returns 1/3 of MELODIC's update for each row of `w`. For centred scores, its product with that row is the skewness.
 */
export function computeSkewnessStep({ scores, means, slabs }: Skewness, w: Matrix): Matrix {
  const moments = slabs ? contractMoments(slabs, w) : averageOverVoxels(scores, w, 2);
  return addScaled(moments, -1 / 3, scaleAxes(w, { left: apply(w, means) }), moments);
}
