// The decompositions that a sweep runs, and the summary of their results.
import { RECOVERY_THRESHOLD, type Trial } from "../../algorithms/ica/sweep.ts";
import { countAbove, mean, range } from "../../compute/linalg/statistics.ts";
import { roundToFloat32Digits } from "../../workflow/provenance.ts";
import type { SweepPoint } from "./sidecar.ts";

export type SweepConfiguration = Pick<SweepPoint, "Decomposition" | "ComponentCount">;

const ORDER_MULTIPLES = [0.25, 0.5, 0.75, 1.25, 1.5, 2];
// A smaller improvement in match does not justify more components.
const MATCH_TOLERANCE = 0.02;

export function listOrdersAround(defaultOrder: number, maximum: number): number[] {
  return ORDER_MULTIPLES.map((multiple) => Math.ceil(multiple * defaultOrder)).filter((order) => order <= maximum);
}

/** Lists both kinds of decomposition at each of `orders`, and the square kind also at MELODIC's order. */
export function listConfigurations(orders: readonly number[], melodicOrder?: number): SweepConfiguration[] {
  const createConfigurations = (
    Decomposition: SweepConfiguration["Decomposition"],
    counts: readonly number[],
  ): SweepConfiguration[] =>
    [...new Set(counts)].sort((a, b) => a - b).map((ComponentCount) => ({ Decomposition, ComponentCount }));
  return [
    ...createConfigurations("wide", orders),
    ...createConfigurations("square", melodicOrder ? [...orders, melodicOrder] : orders),
  ];
}

/** Averages `trials`, one per set of planted networks. `volumes` is the run's number of valid volumes. */
export function summariseTrials(
  configuration: SweepConfiguration,
  trials: readonly Trial[],
  volumes: number,
): SweepPoint {
  const average = (getValue: (trial: Trial) => number): number => roundToFloat32Digits(mean(trials.map(getValue)));
  const trialMatches = trials.map(({ matches }) => roundToFloat32Digits(mean(matches)));
  return {
    ...configuration,
    Match: average(({ matches }) => mean(matches)),
    MatchRange: [Math.min(...trialMatches), Math.max(...trialMatches)],
    RecoveredCount: average(({ matches }) => countAbove(matches, RECOVERY_THRESHOLD)),
    StableComponentCount: average(({ stable }) => stable),
    DegreesOfFreedomSpent: average(({ others }) => others / volumes),
    Matches: range(trials[0].matches.length).map((k) => average(({ matches }) => matches[k])),
  };
}

export function suggestOrder(points: readonly SweepPoint[]): number {
  const widePoints = points.filter(({ Decomposition }) => Decomposition === "wide");
  const best = Math.max(...widePoints.map(({ Match }) => Match));
  return widePoints.find(({ Match }) => Match >= best - MATCH_TOLERANCE)!.ComponentCount;
}
