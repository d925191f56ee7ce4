// Tests whether a run holds a decomposition's time courses, in any space and under any smoothing or high-pass filter.
import { createVector, dot, fromRows, getRows, type Matrix, tabulate } from "../../compute/linalg/matrix.ts";
import { dotRowsSingle } from "../../compute/linalg/multiply.ts";
import { mean, range, sum } from "../../compute/linalg/statistics.ts";
import type { Series } from "../../compute/threads/series.ts";

// These bound the cost of the test.
const MAX_VOXEL_COUNT = 1500;
const MAX_COMPONENT_COUNT = 40;
const MAX_SHIFT_COUNT = 19;
// Chance gives a mean rank of 0.5, and shared signal, as from a film, up to about 0.8. A run's own time courses give over 0.9.
const MIN_MEAN_RANK = 0.8;

/** First differences at unit length, which hold no drift. Undefined if they are constant or not finite. */
function toUnitDifferences(values: ArrayLike<number>): Float64Array | undefined {
  const differences = createVector(values.length - 1, (t) => values[t + 1] - values[t]),
    norm = Math.sqrt(dot(differences, differences));
  return norm > 0 && norm < Infinity ? differences.map((value) => value / norm) : undefined;
}

export interface Presence {
  /** The mean over the components of the fraction of circular shifts that fit the run worse. Chance gives 0.5. */
  readonly meanRank: number;
  readonly isPresent: boolean;
}

/**
 * @param volumeIndices The rows of `series` that the time courses cover.
 * @param timeCourses One row per component, with the strongest first.
 */
export function measurePresence(series: Series, volumeIndices: readonly number[], timeCourses: Matrix): Presence {
  const { columns, values } = series,
    sampleSize = Math.min(columns, MAX_VOXEL_COUNT),
    length = volumeIndices.length - 1;
  const sample = range(sampleSize).map((i) => Math.floor(i * columns / sampleSize))
    .map((v) => toUnitDifferences(volumeIndices.map((t) => values[t * columns + v]))).filter((row) =>
      row !== undefined
    );
  const voxels = fromRows(sample, length), shiftCount = Math.min(MAX_SHIFT_COUNT, length - 1);
  const shifts = range(shiftCount + 1).map((i) => Math.round(i * length / (shiftCount + 1)));
  const components = getRows(timeCourses).slice(0, MAX_COMPONENT_COUNT).map(toUnitDifferences).filter((row) =>
    row !== undefined
  );
  const ranks = components.map((timeCourse) => {
    const shifted = tabulate(shifts.length, length, (i, t) => timeCourse[(t + shifts[i]) % length]);
    // A component's map is sparse, and fourth powers weight the few voxels that follow it closely.
    const [fit, ...surrogateFits] = getRows(dotRowsSingle(shifted, voxels)).map((r) =>
      sum(r.map((value) => value ** 4))
    );
    return surrogateFits.filter((other) => other < fit).length / shiftCount;
  });
  const meanRank = mean(ranks);
  return { meanRank, isPresent: meanRank >= MIN_MEAN_RANK };
}
