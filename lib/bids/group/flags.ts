// The reasons to inspect a run of a study. docs/reference/bids.md lists them.
import { quantile } from "../../compute/linalg/statistics.ts";
import { filterSeriousWarnings } from "../../stages/dimest/metrics.ts";
import { MAX_REGISTRATION_OFFSET } from "../../stages/gica/registration.ts";
import type { RunResult } from "./run_result.ts";

const MIN_RUNS_FOR_OUTLIERS = 5;

/** Above this correlation, head motion still explains over a quarter of the variance of the cleaned run's DVARS. */
export const MAX_MOTION_CORRELATION = 0.5;

interface Measure {
  getValue(result: RunResult): number | undefined;
  /** The smallest distance from a quartile that matters in practice. */
  readonly minDistance?: number;
  /** Whether only high values are flagged. */
  readonly isOneSided?: boolean;
}

// The keys follow "high" or "low" in a flag.
const MEASURES: Record<string, Measure> = {
  "order": { getValue: ({ order }) => order, minDistance: 1 },
  "fwhm": { getValue: ({ fwhm }) => fwhm },
  "motion": { getValue: ({ meanDisplacement }) => meanDisplacement, isOneSided: true },
  "share removed": { getValue: ({ cleaning, order }) => cleaning && cleaning.removedCount / order, minDistance: 0.1 },
  "cost": {
    getValue: ({ cleaning, volumeCount }) => cleaning && cleaning.lostDegreesOfFreedom / volumeCount,
    minDistance: 0.02,
    isOneSided: true,
  },
  "motion left": { getValue: ({ cleaning }) => cleaning?.motionAfter, minDistance: 0.1, isOneSided: true },
};

/** Uses Tukey's fences, at least a tenth of the median away from the quartiles, so that tied values flag nothing. */
function createOutlierTest(
  results: readonly RunResult[],
  name: string,
  { getValue, minDistance = 0, isOneSided }: Measure,
): (result: RunResult) => string[] {
  const values = results.flatMap((result) => getValue(result) ?? []);
  if (values.length < MIN_RUNS_FOR_OUTLIERS) return () => [];
  const [lower, middle, upper] = [0.25, 0.5, 0.75].map((fraction) => quantile(values, fraction));
  const distance = Math.max(1.5 * (upper - lower), middle / 10, minDistance);
  return (result) => {
    const value = getValue(result) ?? middle;
    return value > upper + distance ? [`high ${name}`] : value < lower - distance && !isOneSided ? [`low ${name}`] : [];
  };
}

/** Groups the cleaned runs by their settings, with the largest group first. */
export function groupByCleaningSettings(results: readonly RunResult[]): RunResult[][] {
  const groups = Map.groupBy(results.filter(({ cleaning }) => cleaning), ({ cleaning }) => cleaning!.settings);
  return [...groups.values()].sort((a, b) => b.length - a.length);
}

/** Returns each run's flags. `results` must be of one stratum. */
export function listRunFlags(results: readonly RunResult[]): string[][] {
  const tests = Object.entries(MEASURES).map(([name, measure]) => createOutlierTest(results, name, measure));
  const minority = new Set(groupByCleaningSettings(results).slice(1).flat());
  return results.map((result) => [
    ...tests.flatMap((test) => test(result)),
    ...(result.cleaning?.motionAfter ?? 0) > MAX_MOTION_CORRELATION ? ["motion not removed"] : [],
    ...result.isCleaningStale ? ["stale cleaning"] : [],
    ...minority.has(result) ? ["other cleaning settings"] : [],
    ...filterSeriousWarnings(result),
  ]);
}

const FLAG_DESCRIPTIONS: Record<string, string> = {
  "order": "The order is an outlier among these runs.",
  "fwhm": "The smoothness is an outlier among these runs.",
  "motion": "The mean framewise displacement is an outlier among these runs.",
  "share removed": "The fraction of the components that cleaning removed is an outlier among these runs.",
  "cost": "The degrees of freedom lost are an outlier among these runs.",
  "motion left": "The motion that remains after cleaning is an outlier among these runs.",
  "motion not removed": `After cleaning, DVARS still correlates with head motion at r > ${MAX_MOTION_CORRELATION}.`,
  "stale cleaning":
    "The input, the decomposition or the labels changed after the cleaning. Run participant --clean again.",
  "other cleaning settings": "Most runs were preprocessed or cleaned with other options.",
  "misregistered": `The mean image is displaced from the other runs' by over ${MAX_REGISTRATION_OFFSET} mm.`,
  "poor fit": "The group's maps explain unusually little of this run.",
  "loud": "The signal fluctuates far more than in the median run.",
  "small mask": "The mask lacks voxels that most runs have, so the group's maps lack them too.",
};

export function describeFlag(flag: string): string {
  return FLAG_DESCRIPTIONS[flag.replace(/^(high|low) /, "")] ?? "A warning, which the run's own pages explain.";
}
