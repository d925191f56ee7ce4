// Surface pipelines fill holes in the data with copies of the nearest vertex. Such a patch is perfectly correlated, and
// would be counted as a source.
import type { MeasuredRun } from "../../image/run.ts";
import { filterIndices } from "../../indices.ts";

/** Keeps one column of each set of duplicates, which are identified by an identical mean, variance and first value. */
export function removeDuplicateColumns<Run extends MeasuredRun>(run: Run): Run {
  const { mean } = run.moments, centredSquares = run.moments.centredSquares.slice(), seen = new Set<string>();
  const varying = filterIndices(run.varying, (v) => {
    const seenCount = seen.size;
    if (seen.add(`${mean[v]} ${centredSquares[v]} ${run.series.values[v]}`).size === seenCount) centredSquares[v] = 0;
    return centredSquares[v] > 0;
  });
  return { ...run, varying, moments: { ...run.moments, centredSquares } };
}
