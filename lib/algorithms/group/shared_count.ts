// Counts the maps that subjects share, with the held-out test: maps from each half of the subjects are tested on the
// other.
import { createLists, type Lists } from "../../image/geometry.ts";
import type { Grid } from "../../image/grid.ts";
import { createGridGeometry, type VoxelSet } from "../../image/grid_geometry.ts";
import { computeVoxelStatistics } from "../../image/run.ts";
import { createVector, scaleMatrix, sliceRows } from "../../compute/linalg/matrix.ts";
import { computeHeldOutVariances, countPassing, createPlacements, truncateAtNoise } from "../order/held_out.ts";
import { learnGeometry } from "../smoothness/learned_geometry.ts";
import { type Series, sliceSeries } from "../../compute/threads/series.ts";
import type { Workers } from "../../compute/threads/workers.ts";
import { HALVES } from "./agreement.ts";
import { MAX_TESTED_MAP_COUNT, readFolds, type Study } from "./folds.ts";
import { DEFAULT_MAP_COUNT } from "./reduce.ts";
import { computeMaps, type Group, type Space } from "./spaces.ts";

// Displacement in voxels, and in vertices: beyond the range of smoothing. Learned surface rings are irregular, and
// larger ones less so.
const GRID_DISTANCE = 6;
const SURFACE_DISTANCE = 10;

/**
 * Returns the held-out variance ratio above which a map counts as shared. On a grid, noise gives 1 to 1.5 (rising with
 * smoothness) and weak networks 2.5. On a surface, whose learned neighbours include errors, noise reaches 1.7 and
 * networks exceed 4.
 */
export function getRatioThreshold({ surface }: Grid): number {
  return surface ? 2.3 : 1.7;
}

/**
 * A grid is displaced along each axis separately. A surface has no axes, and is displaced in all directions at once.
 */
async function createDisplacements(workers: Workers, voxelSet: VoxelSet, sample: Series): Promise<Lists[]> {
  const { grid, voxels } = voxelSet, columns = voxels.map((_, v) => v), geometry = createGridGeometry(voxelSet);
  if (grid.surface) {
    const learned = await learnGeometry(workers, await computeVoxelStatistics(workers, sample, geometry));
    return learned.geometry.findDistantNeighbours(columns, SURFACE_DISTANCE);
  }
  return geometry.findDistantNeighbours(columns, GRID_DISTANCE).map(({ items, starts }) =>
    createLists(
      columns.length,
      (v) => items.subarray(starts[v], starts[v + 1]).filter((other) => voxels[other] > voxels[v]),
    )
  );
}

/**
 * Returns the row count of the test's buffer: the maps plus several runs, since each evaluation displaces the maps
 * again.
 */
export function getTestRowCount(longestRun: number): number {
  return MAX_TESTED_MAP_COUNT + Math.max(longestRun, 6 * DEFAULT_MAP_COUNT);
}

/**
 * Returns the number of shared maps, and each map's ratio of held-out variance to that of its displaced copy.
 * @param halves The principal spaces of the first two entries of `HALVES`.
 */
export async function countShared(
  workers: Workers,
  group: Group,
  study: Study,
  halves: readonly Space[],
  voxelSet: VoxelSet,
): Promise<{ count: number; ratios: Float64Array }> {
  const K = Math.min(MAX_TESTED_MAP_COUNT, ...halves.map(({ weights }) => weights.rows)), { columns } = group.stack;
  const placements = createPlacements(
      columns,
      await createDisplacements(workers, voxelSet, group.stack),
      !!voxelSet.grid.surface,
    ),
    [originalVariances, displacedVariances] = [0, 1].map(() => new Float64Array(K));
  await workers.withPooledSeries(
    getTestRowCount(Math.max(...study.flat().map(({ rows }) => rows))),
    columns,
    async (series) => {
      // Use the runs themselves: the stack holds only leading maps, which understate the variance along a displaced
      // map.
      async function onBufferFull({ rows }: Series): Promise<number> {
        const variances = await computeHeldOutVariances(workers, sliceSeries(series, 0, K + rows), K, placements);
        for (let k = 0; k < K; k++) {
          originalVariances[k] += variances.inPlaceVariances[k];
          displacedVariances[k] += variances.displacedVariances[k];
        }
        return 0;
      }
      for (const [i, { weights }] of halves.entries()) {
        await computeMaps(workers, group, scaleMatrix(sliceRows(weights, 0, K), columns ** -0.5), series);
        await onBufferFull(
          await readFolds(study, HALVES[1 - i], { outputBuffer: sliceSeries(series, K, series.rows), onBufferFull }),
        );
      }
    },
  );
  const ratios = createVector(K, (k) => originalVariances[k] / displacedVariances[k]),
    threshold = getRatioThreshold(voxelSet.grid);
  return { count: countPassing(truncateAtNoise(ratios, threshold), threshold), ratios };
}
