import { formatCount } from "./text.ts";

/** Every warning that a sidecar can hold. The codes are stable; docs/reference/sidecars.md says what to do about each. */
export type WarningCode =
  | "MASK_COMPUTED"
  | "VOXELS_DROPPED"
  | "VOLUMES_DROPPED"
  | "FOREIGN_CONFOUNDS"
  | "SPOILED_VOLUMES"
  | "IMPOSSIBLE_VALUES"
  | "ABSOLUTE_CUTOFF"
  | "FEW_EFFECTIVE_SAMPLES"
  | "NO_COMPONENTS"
  | "NO_GAP"
  | "POOR_NOISE_FIT"
  | "SMALL_RUN"
  | "FILTER_ARTEFACTS"
  | "DIMENSION_CAPPED"
  | "PUT_ASIDE"
  | "NOT_CONVERGED"
  | "POOR_FIT"
  | "LOUD_RUN"
  | "MISREGISTERED"
  | "MIXED_CLEANING"
  | "STEPS_NOT_APPLIED"
  | "MASK_SHRUNK"
  | "REPEATED_RUN"
  | "RUNS_LEFT_OUT"
  | "OUTDATED_ICA"
  | "NO_CSF"
  | "NOT_AS_TRAINED"
  | "MOSTLY_EDGE"
  | "FILTER_UNKNOWN"
  | "LABELS_UNUSED"
  | "COMPONENTS_NOT_ESTIMABLE"
  | "COMPONENTS_PRUNED"
  | "RESIDUALS_NOT_WHITE";

/** Something to know before trusting a result. */
export interface Warning {
  /** A stable name for the kind of warning. */
  Code: WarningCode;
  /** One or two sentences for a person. */
  Message: string;
}

/** Returns a list with one warning if `condition` is true, and otherwise an empty list. */
export function warnIf(condition: boolean, Code: WarningCode, Message: string): Warning[] {
  return condition ? [{ Code, Message }] : [];
}

/** Drops `NO_GAP`, which applies to nearly every real run and is reported in the summary instead. */
export function filterActionableWarnings(warnings: readonly Warning[]): Warning[] {
  return warnings.filter(({ Code }) => Code !== "NO_GAP");
}

/** Prefixes each message with `subject`, such as the name of a run or session. */
export function prefixWarnings(subject: string, warnings: readonly Warning[]): Warning[] {
  return warnings.map(({ Code, Message }) => ({ Code, Message: `${subject}: ${Message}` }));
}

/**
 * Keeps the first of many runs' warnings for each code, and adds a count of the rest. Every `PUT_ASIDE` is kept, because
 * no sidecar records the path that it names.
 */
export function mergeRunWarnings(warnings: readonly Warning[]): Warning[] {
  const byCode = Map.groupBy(warnings, (warning) => warning.Code === "PUT_ASIDE" ? warning : warning.Code);
  return Array.from(byCode.values(), ([{ Code, Message }, ...others]) => {
    const count = `${formatCount(others.length, "other run")} ${
      others.length === 1 ? "has" : "have"
    } this warning too.`;
    return { Code, Message: others.length > 0 ? `${Message} ${count}` : Message };
  });
}
