// The tables of a cleaned run. They contain only volume indicators, because regressing fMRIPrep's confounds from the
// cleaned run would reintroduce the removed noise. Confounds belong in the cleaning's own fit.
import { range } from "../../compute/linalg/statistics.ts";
import { countNonSteadyVolumes } from "../../formats/confounds.ts";
import { formatTable, type Table } from "../../formats/table.ts";
import { readText } from "../../io/files.ts";
import type { CleanedRun } from "./sidecar.ts";

const FALLBACK_COLUMN = "first_volume";
const DUMMY_PREFIX = "non_steady_state_outlier";

/** One column for each of `volumeIndices`. A table needs a column, so with none it marks the first volume. */
function formatIndicators(prefix: string, volumeIndices: readonly number[], volumeCount: number): string {
  const names = volumeIndices.map((_, i) => `${prefix}${String(i).padStart(2, "0")}`),
    marked = names.length > 0 ? volumeIndices : [0];
  return formatTable(
    names.length > 0 ? names : [FALLBACK_COLUMN],
    range(volumeCount).map((t) => marked.map((index) => Number(index === t))),
  );
}

/** Marks the volumes that a cleaning interpolated. */
export function formatInterpolationTable({ UncleanedVolumes, VolumeCount }: CleanedRun): string {
  return formatIndicators("interpolated_volume", UncleanedVolumes.map((number) => number - 1), VolumeCount);
}

/**
 * nilearn takes one table for an acquisition in all its spaces, and regresses every column. So this one depends on no
 * cleaning, and marks the volumes that fMRIPrep found not to be steady.
 */
export function formatSharedConfounds(volumeCount: number, fmriprepTable?: Table): string {
  return formatIndicators(DUMMY_PREFIX, range(fmriprepTable ? countNonSteadyVolumes(fmriprepTable) : 0), volumeCount);
}

/** Whether `formatSharedConfounds` wrote the file. A user may have copied fMRIPrep's table to the same name. */
export function isSharedConfoundTable(path: string): boolean {
  return readText(path).split("\n", 1)[0].split("\t").every((name) =>
    name === FALLBACK_COLUMN || name.startsWith(DUMMY_PREFIX)
  );
}
