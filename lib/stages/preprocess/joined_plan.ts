// The preprocessing plan of joined runs. Volume indices refer to the concatenation of their files.
import { findRequiredVoxels } from "../../algorithms/filters/spatial.ts";
import type { TemporalFilter } from "../../algorithms/filters/temporal.ts";
import { createCosineBasis } from "../../compute/linalg/cosines.ts";
import { createBlockDiagonal, stack, tabulate } from "../../compute/linalg/matrix.ts";
import { range, sum } from "../../compute/linalg/statistics.ts";
import { BoldrankError } from "../../errors.ts";
import type { Grid } from "../../image/grid.ts";
import { intersectIndices } from "../../indices.ts";
import { prefixWarnings } from "../../warnings.ts";
import { warnOfMaskLoss } from "./mask.ts";
import type { JoinedPlan, Plan } from "./run_plan.ts";

/** Creates a block-diagonal filter that applies each run's temporal filter and removes each run's mean. */
function createJoinedFilter(runs: readonly JoinedPlan[], times: Int32Array): TemporalFilter {
  let endIndex = 0;
  const filters = runs.map(({ start, plan: { first, volumes, temporal } }) => {
    const runTimes = times.map((t) => t - start - first).filter((t) => t >= 0 && t < volumes), offset = endIndex;
    const { trend, basis } = temporal(runTimes),
      { rows, columns, data } = stack(createCosineBasis(runTimes.length, 1), basis);
    endIndex += columns;
    const getEntry = (i: number, t: number): number => t >= offset && t < endIndex ? data[i * columns + t - offset] : 0;
    return { trend, basis: tabulate(rows, times.length, getEntry) };
  });
  const trend = filters[0].trend && createBlockDiagonal(filters.map(({ trend }) => trend!));
  return { trend, basis: stack(...filters.map(({ basis }) => basis)) };
}

/**
 * Combines per-run plans into one that reads the intersection of their masks.
 *
 * @throws TOO_LITTLE_DATA if the intersection is empty.
 */
export function joinPlans(grid: Grid, runPlans: readonly JoinedPlan[]): Plan {
  const plans = runPlans.map(({ plan }) => plan), { settings, spatial, regressed } = plans[0];
  const shared = intersectIndices(plans.map(({ mask }) => mask.voxels));
  if (shared.length === 0) throw new BoldrankError("TOO_LITTLE_DATA", "the runs' masks have no voxel in common.");
  const voxels = findRequiredVoxels(grid, shared, spatial), { origin, path } = plans[0].mask;
  const mask = { voxels: shared, origin, path: plans.every(({ mask }) => mask.path === path) ? path : undefined };
  const runs = runPlans.map((run) => ({ ...run, plan: { ...run.plan, voxels, mask: { ...mask, warnings: [] } } }));
  return {
    settings,
    first: 0,
    volumes: sum(plans.map(({ volumes }) => volumes)),
    dropped: runPlans.flatMap(({ start, plan }) => range(plan.first).map((t) => start + t)),
    mask: {
      ...mask,
      warnings: [
        ...runPlans.flatMap(({ label, plan }) => prefixWarnings(label, plan.mask.warnings)),
        ...warnOfMaskLoss(
          Math.max(...plans.map((plan) => plan.mask.voxels.length)) - mask.voxels.length,
          mask.voxels.length,
          "runs",
        ),
      ],
    },
    voxels,
    regressed,
    spatial,
    temporal: (times) => createJoinedFilter(runs, times),
    sources: [...new Set(plans.flatMap(({ sources }) => sources))],
    runs,
  };
}
