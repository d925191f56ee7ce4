// Text summaries of a sweep, shared by the terminal output and the report.
import type { SweepPoint, SweepSidecar } from "./sidecar.ts";

export const ICA_NAMES = { wide: "boldrank", square: "MELODIC" } as const;

/** Returns the points of boldrank's ICA at its default order, and of MELODIC's at its own order if that is known. */
export function selectReferencePoints({ Points, IcaOrder, MelodicOrder }: SweepSidecar): SweepPoint[] {
  const orders = { wide: IcaOrder, square: MelodicOrder };
  return Points.filter((point) => point.ComponentCount === orders[point.Decomposition]);
}

/** Returns the header row, followed by one row per point. */
export function buildSweepTable(sidecar: SweepSidecar): string[][] {
  const referencePoints = selectReferencePoints(sidecar);
  const rows = sidecar.Points.map((point) => [
    ICA_NAMES[point.Decomposition],
    String(point.ComponentCount),
    point.Match.toFixed(3),
    point.MatchRange!.map((match) => match.toFixed(2)).join(" to "),
    `${point.RecoveredCount.toFixed(1)} of ${point.Matches.length}`,
    point.StableComponentCount.toFixed(0),
    `${Math.round(100 * point.DegreesOfFreedomSpent)}%`,
    referencePoints.includes(point) ? "its own order" : "",
  ]);
  return [["ICA", "Order", "Match", "Spread", "Recovered", "Stable", "Spent", ""], ...rows];
}

export function formatSweepAdvice({ SuggestedOrder, IcaOrder }: SweepSidecar): string {
  const defaultNote = SuggestedOrder === IcaOrder ? "That is the default order." : `The default order is ${IcaOrder}.`;
  return `Take ${SuggestedOrder} components: the fewest that recover about as much as any order tried. ${defaultNote}`;
}
