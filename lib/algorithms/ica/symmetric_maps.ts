// Separates artefacts with symmetric map distributions, such as motion rims or stripes, by kurtosis.
import { findIndices } from "../../indices.ts";
import { addScaled, identity, type Matrix, pickRows, stack } from "../../compute/linalg/matrix.ts";
import { multiply } from "../../compute/linalg/multiply.ts";
import { countAbove, range } from "../../compute/linalg/statistics.ts";
import { storeView } from "../../compute/threads/passes.ts";
import { pickColumns, type Series } from "../../compute/threads/series.ts";
import { defineTask } from "../../compute/threads/task.ts";
import { withWorkers, type Workers } from "../../compute/threads/workers.ts";
import { type ConvergenceCriteria, iterateFastIca, type Solution } from "./fast_ica.ts";
import { averageOverVoxels } from "./contrast.ts";

// Networks in real runs have higher skewness than this.
const MIN_SKEWNESS = 0.4;
const ROTATION_CRITERIA: ConvergenceCriteria = { maxIterations: 30, tolerance: 1e-3 };
// An iteration costs voxels × maps², which is significant only at orders where most maps are noise. The voxels are then
// subsampled, which suffices because kurtosis only separates strongly non-Gaussian maps.
const VOXEL_LIMIT = { timesSquaredMapCount: 5e8, minPerMap: 100 };
// The fractional parts of its multiples are equidistributed and aperiodic, so the subsample cannot alias a stripe.
const GOLDEN_RATIO = (1 + Math.sqrt(5)) / 2;

export interface Rotation {
  readonly directions: Matrix;
  /** Number of leading directions that are skewed, and were not rotated. */
  readonly skewedCount: number;
}

const ROTATION_TASK = defineTask(
  "rotation",
  async ({ scores, solutions }: { scores: Series; solutions: Solution[] }, { index }) => {
    const { directions, contrasts } = solutions[index], all = range(directions.rows);
    const [skewed, symmetric] = [true, false].map((isSkewed) =>
      pickRows(directions, all.filter((k) => contrasts[k] >= MIN_SKEWNESS === isSkewed))
    );
    if (symmetric.rows < 2) return { directions: stack(skewed, symmetric), skewedCount: skewed.rows };
    const { rows } = symmetric, symmetricMaps = { ...scores, rows, values: new Float32Array(rows * scores.columns) };
    await withWorkers(
      1,
      (singleWorker) =>
        storeView(singleWorker, { series: { ...scores, rows: symmetric.columns }, filters: symmetric }, symmetricMaps),
    );
    // The update subtracts w and not FastICA's 3w, with which a mixture of negative kurtosis is also a fixed point.
    const rotation =
      iterateFastIca((w) => addScaled(averageOverVoxels(symmetricMaps, w, 3), -1, w), identity(rows), ROTATION_CRITERIA)
        .directions;
    return { directions: stack(skewed, multiply(rotation, symmetric)), skewedCount: skewed.rows };
  },
);

/** Rotates each solution's directions with skewness below `MIN_SKEWNESS`, within their span, to maximise kurtosis. */
export function rotateSymmetricMaps(workers: Workers, all: Series, solutions: Solution[]): Promise<Rotation[]> {
  const { contrasts } = solutions[0], symmetricCount = contrasts.length - countAbove(contrasts, MIN_SKEWNESS);
  const fraction =
    Math.max(VOXEL_LIMIT.timesSquaredMapCount / symmetricCount ** 2, VOXEL_LIMIT.minPerMap * symmetricCount) /
    all.columns;
  const scores = fraction < 1
    ? pickColumns(all, findIndices(all.columns, (v) => v * GOLDEN_RATIO % 1 < fraction))
    : all;
  return workers.run(ROTATION_TASK, { scores, solutions }, solutions.length);
}
