// Searches for the K most skewed directions in D dimensions, from several random starts.
import { type Matrix, tabulate } from "../../compute/linalg/matrix.ts";
import { createRandomStream } from "../../random.ts";
import { defineTask } from "../../compute/threads/task.ts";
import type { Workers } from "../../compute/threads/workers.ts";
import {
  type ConvergenceCriteria,
  iterateFastIca,
  orthonormaliseSymmetric,
  selectBestDirections,
  type Solution,
} from "./fast_ica.ts";
import { computeSkewnessStep, type Skewness } from "./contrast.ts";

export interface Search {
  /** K, the number of directions. `dimensions` is D. */
  readonly components: number;
  readonly dimensions: number;
  readonly starts: number;
  readonly seed: number;
}

// A converged direction never leaves its local maximum for a higher, unoccupied one. Each start therefore begins with
// this fraction of extra directions, and prunes the least skewed in stages.
const EXTRA_DIRECTION_FRACTION = 0.5;
const PRUNING_STAGE_COUNT = 5;
const INITIAL_CRITERIA: ConvergenceCriteria = { maxIterations: 15, tolerance: 1e-3 };
const PRUNING_CRITERIA: ConvergenceCriteria = { maxIterations: 6, tolerance: 1e-3 };
// Sufficient to rank and compare the starts. Only the best start is iterated to full convergence.
const FINAL_CRITERIA: ConvergenceCriteria = { maxIterations: 60, tolerance: 5e-4 };

function runStart(skewness: Skewness, { components: K, dimensions: D, seed }: Search, startIndex: number): Solution {
  const updateWeights = (w: Matrix): Matrix => computeSkewnessStep(skewness, w),
    { normal } = createRandomStream(seed, startIndex);
  const extraCount = Math.min(D - K, Math.ceil(EXTRA_DIRECTION_FRACTION * K));
  let w = orthonormaliseSymmetric(tabulate(K + extraCount, D, (_, i) => i < K + extraCount ? normal() : 0));
  for (let stage = 1; stage <= PRUNING_STAGE_COUNT; stage++) {
    const solution = iterateFastIca(updateWeights, w, stage === 1 ? INITIAL_CRITERIA : PRUNING_CRITERIA);
    w = selectBestDirections(solution, K + Math.round(extraCount * (1 - stage / PRUNING_STAGE_COUNT)));
  }
  return iterateFastIca(updateWeights, w, FINAL_CRITERIA);
}

const STARTS_TASK = defineTask(
  "starts",
  ({ skewness, search }: { skewness: Skewness; search: Search }, { index }) => runStart(skewness, search, index),
);

/** Returns the solution of each start. Each start runs on one thread. */
export function runStarts(workers: Workers, skewness: Skewness, search: Search): Promise<Solution[]> {
  return workers.run(STARTS_TASK, { skewness, search }, search.starts);
}
