// Divides a study's results into strata of comparable runs, which `group.tsv` calls pools.
import { quantile } from "../../compute/linalg/statistics.ts";
import { compareText } from "../../text.ts";
import { listRunFlags } from "./flags.ts";
import type { RunResult } from "./run_result.ts";

// The largest ratio of the 90th to the 10th percentile of the runs' `-d` at which one value can serve them all.
const MAX_ORDER_RATIO = 2;

export interface GroupRun extends RunResult {
  readonly flags: readonly string[];
}

export interface Stratum {
  readonly label: string;
  readonly runs: readonly GroupRun[];
  /** One `-d` for every run's own ICA. Undefined if the runs differ too much. */
  readonly suggestedDim?: number;
}

/** The upper quartile, because a lost source costs more than a spare component. Every run must be long enough for it. */
function suggestCommonDim(results: readonly RunResult[]): number | undefined {
  const dims = results.map(({ melodicDim }) => melodicDim);
  const [low, upper, high] = [0.1, 0.75, 0.9].map((fraction) => quantile(dims, fraction));
  const common = results.reduce((maximum, { volumeCount }) => Math.min(maximum, volumeCount - 2), Math.round(upper));
  return high > MAX_ORDER_RATIO * Math.min(low, common) ? undefined : common;
}

/** @param gicaFlags The flags from group ICA. */
export function groupIntoStrata(
  results: readonly RunResult[],
  gicaFlags?: ReadonlyMap<RunResult, readonly string[]>,
): Stratum[] {
  const groups = Map.groupBy(
    results,
    ({ stratumLabel, version, parameters }) =>
      JSON.stringify([stratumLabel, version, Object.entries(parameters).sort()]),
  );
  const sorted = [...groups.keys()].sort(compareText).map((key) => groups.get(key)!);
  return sorted.map((members) => {
    const { stratumLabel, version } = members[0],
      sameLabel = sorted.filter(([other]) => other.stratumLabel === stratumLabel);
    const sameVersion = sameLabel.filter(([other]) => other.version === version), flags = listRunFlags(members);
    return {
      label: [
        stratumLabel,
        ...sameVersion.length < sameLabel.length ? [`version ${version}`] : [],
        ...sameVersion.length > 1 ? [`settings ${sameVersion.indexOf(members) + 1}`] : [],
      ].join(", "),
      runs: members.map((result, i) => ({ ...result, flags: [...flags[i], ...gicaFlags?.get(result) ?? []] })),
      suggestedDim: suggestCommonDim(members),
    };
  });
}
