// The default estimator: whitens the run in time, fits the eigenvalue law of smooth noise, and counts the components
// above its upper edge. See docs/methods/order.md.
import type { MeasuredRun } from "../../../image/run.ts";
import { dot, type Matrix, pickRows, stack } from "../../../compute/linalg/matrix.ts";
import { dotRows } from "../../../compute/linalg/multiply.ts";
import { clamp, range, sum } from "../../../compute/linalg/statistics.ts";
import type { Smoothness } from "../../smoothness/resels.ts";
import type { Workers } from "../../../compute/threads/workers.ts";
import { chooseRunOrder, type Order } from "../order.ts";
import { createImpulses } from "../transients.ts";
import { isCountedRule } from "./candidates.ts";
import { type Rounds, runRounds } from "./rounds.ts";
import { countNearEdge, countRange, MAX_REDUNDANCY_RATIO } from "./threshold.ts";

export interface EdgeCount extends Pick<Rounds, "spectrum" | "d" | "fit" | "rules" | "transients"> {
  readonly count: number;
  /** The counts under a stricter and a more lenient noise model. */
  readonly range: [number, number];
  readonly order: Order;
  readonly varianceExplained: number;
  /** Eigenvalues of the run before whitening. */
  readonly eigenvalues: Float64Array;
  /** Noise power in each cosine, up to a constant factor. */
  readonly power: Float64Array;
}

/**
 * Counts a run's components, and chooses its ICA order.
 *
 * @throws {BoldrankError} `TOO_LITTLE_DATA` if the run spans too few temporal dimensions to fit the noise.
 */
export async function countAboveEdge(
  workers: Workers,
  measured: MeasuredRun,
  smoothness: Smoothness,
): Promise<EdgeCount> {
  const { run, filters, ...findings } = await runRounds(workers, measured, smoothness), unwhitened = run.unwhitened!;
  const { spectrum, fit, rules, transients } = findings,
    countedIndices = range(fit.count).filter((i) => isCountedRule(rules[i]));
  const sources = dotRows(pickRows(filters, countedIndices), run.S);
  const timeCourses: Matrix = stack(createImpulses(transients, run.S.rows), sources), count = timeCourses.rows;
  const [low, high] = countRange(spectrum, fit).map((above) => above - fit.count + count),
    minCount = clamp(low, 0, count);
  const nearEdgeCount = Math.min(countNearEdge(spectrum, fit), countedIndices.length);
  const gaplessFraction = (fit.r / spectrum.r - 1) / (MAX_REDUNDANCY_RATIO - 1);
  const dimensions = Math.min(spectrum.values.length + transients.length, spectrum.voxels - 1);
  return {
    ...findings,
    count,
    range: [minCount, Math.max(count, high)],
    order: chooseRunOrder({
      timeCourses,
      minCount,
      nearEdgeCount,
      gaplessFraction,
      highVarianceVolumeCount: run.highVarianceVolumeCount,
      unwhitened,
      dimensions,
    }),
    varianceExplained: dot(sources.data, sources.data) / sum(unwhitened.values),
    eigenvalues: unwhitened.values,
    power: run.power.map((value, k) => value * run.retainedCosineFractions[k]),
  };
}
