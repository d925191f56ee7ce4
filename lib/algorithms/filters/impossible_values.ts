// Finds voxels that jump from brain intensity to a value that cannot be a measurement. See
// docs/methods/preprocessing.md.
import { filterIndices } from "../../indices.ts";
import type { Moments } from "../../compute/threads/passes.ts";
import type { Series } from "../../compute/threads/series.ts";

export interface ImpossibleValues {
  /** Columns that are zero in some volumes, as when motion takes a slice out of the field of view. */
  readonly zeroed: Int32Array;
  /** Columns that are negative in some volumes, as when a bright value overflows a signed integer. */
  readonly wrapped: Int32Array;
}

// As a fraction of the baseline. A voxel with any nonzero magnitude below this may be at the brain's edge, where zero
// is a plausible value.
const BRIGHT_FRACTION = 0.25;

/**
 * Finds the columns among `brain` whose values are either bright or impossible, and never in between.
 * @param baseline The typical brain intensity, or 0 for demeaned data, in which any value is possible.
 */
export function findImpossibleValues(
  { rows, columns, values }: Series,
  { minimum, centredSquares }: Moments,
  brain: Int32Array,
  baseline: number,
): ImpossibleValues {
  const threshold = BRIGHT_FRACTION * baseline;
  const candidates = filterIndices(brain, (v) => baseline > 0 && minimum[v] <= 0 && centredSquares[v] > 0);
  const hasBrightValue = new Uint8Array(columns), hasDimValue = new Uint8Array(columns);
  for (let t = 0; t < rows; t++) {
    for (let i = 0; i < candidates.length; i++) {
      const v = candidates[i], value = values[t * columns + v];
      if (value > threshold) hasBrightValue[v] = 1;
      else if (value !== 0 && value > -threshold) hasDimValue[v] = 1;
    }
  }
  const discontinuous = filterIndices(candidates, (v) => hasBrightValue[v] > hasDimValue[v]);
  return {
    zeroed: filterIndices(discontinuous, (v) => minimum[v] === 0),
    wrapped: filterIndices(discontinuous, (v) => minimum[v] < 0),
  };
}
