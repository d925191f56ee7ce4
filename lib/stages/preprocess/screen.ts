// Detects outlier volumes and invalid voxels in the raw run, before any scaling, smoothing or filtering. See
// docs/methods/preprocessing.md.
import { findImpossibleValues } from "../../algorithms/filters/impossible_values.ts";
import { screenVolumes } from "../../algorithms/filters/outlier_volumes.ts";
import { computeColumnMoments, type Moments } from "../../compute/threads/passes.ts";
import { getSeriesRow, type Series } from "../../compute/threads/series.ts";
import type { Workers } from "../../compute/threads/workers.ts";
import { BoldrankError } from "../../errors.ts";
import { createColumnLookup } from "../../image/grid_geometry.ts";
import { getValidSeries, type Run } from "../../image/run.ts";
import { warnIf, type Warning } from "../../warnings.ts";
import { MIN_VOLUMES } from "../../workflow/resources.ts";
import type { Plan } from "./run_plan.ts";

export interface Screened {
  /** The run with its outlier volumes and invalid voxels marked. It shares the input's buffer. */
  readonly run: Run;
  /** The moments of the valid volumes. */
  readonly moments: Moments;
  readonly deviations: Float64Array;
  readonly warnings: Warning[];
}

/** Moves the rows at the ascending indices `rows` to the end of `series`, in place. The partition is stable. */
export function moveToEnd(series: Series, rows: Int32Array): void {
  const { columns, values } = series, moved = Array.from(rows, (t) => getSeriesRow(series, t).slice());
  rows.forEach((t, i) =>
    values.copyWithin((t - i) * columns, (t + 1) * columns, (rows[i + 1] ?? series.rows) * columns)
  );
  moved.forEach((row, i) => values.set(row, (series.rows - rows.length + i) * columns));
}

/** Replaces non-finite values from row `from` on. Smoothing would spread them, and MELODIC cannot read them. */
function fillMissing({ columns, values }: Series, from: number, mean: Float64Array): void {
  for (let i = from * columns; i < values.length; i++) if (!Number.isFinite(values[i])) values[i] = mean[i % columns];
}

/** Formats ascending volume `numbers` as ranges, such as "volumes 1 to 3, 9 and 20". */
export function describeVolumes(numbers: readonly number[]): string {
  const starts = numbers.filter((n) => !numbers.includes(n - 1)),
    ends = numbers.filter((n) => !numbers.includes(n + 1));
  const spans = starts.map((start, i) => start === ends[i] ? String(start) : `${start} to ${ends[i]}`);
  const last = spans.pop();
  return `volume${numbers.length > 1 ? "s" : ""} ${spans.join(", ")}${spans.length > 0 ? " and " : ""}${last}`;
}

/** Converts row indices relative to `first` to the 1-based volume numbers of sidecars and messages. */
export function toVolumeNumbers(rows: ArrayLike<number>, first: number): number[] {
  return Array.from(rows, (t) => first + t + 1);
}

function listScreeningWarnings(outliers: number[], dropped: boolean, zeroed: number, wrapped: number): Warning[] {
  const advice = dropped
    ? ""
    : " boldrank replaces them with the mean volume in the prepared run, so give MELODIC the prepared run.";
  const kinds = [
    zeroed > 0 && `${zeroed} that fall to zero, as when motion takes them out of the field of view`,
    wrapped > 0 && `${wrapped} that turn negative, as when integers wrap around`,
  ].filter(Boolean);
  return [
    ...warnIf(
      outliers.length > 0,
      "SPOILED_VOLUMES",
      `Outliers: ${describeVolumes(outliers)}, counted from 1.${advice}`,
    ),
    ...warnIf(kinds.length > 0, "IMPOSSIBLE_VALUES", `Voxels with impossible values: ${kinds.join("; ")}.`),
  ];
}

export async function screenRun(workers: Workers, rawRun: Run, { mask, first, settings }: Plan): Promise<Screened> {
  const { series, voxels } = rawRun,
    lookup = createColumnLookup(rawRun),
    brain = mask.voxels.map((voxel) => lookup[voxel]);
  const { outliers, deviations, baseline } = screenVolumes(series, brain), numbers = toVolumeNumbers(outliers, first);
  if (series.rows - outliers.length < MIN_VOLUMES) {
    const cause = `has fewer than ${MIN_VOLUMES} valid volumes. Outliers: ${describeVolumes(numbers)}.`;
    throw new BoldrankError("TOO_LITTLE_DATA", cause);
  }
  moveToEnd(series, outliers);
  const valid = getValidSeries({ series, outliers }), moments = await computeColumnMoments(workers, valid);
  fillMissing(series, valid.rows, moments.mean);
  const { zeroed, wrapped } = findImpossibleValues(valid, moments, brain, baseline);
  const impossible = new Set([...zeroed, ...wrapped].map((column) => voxels[column]));
  const warnings = listScreeningWarnings(numbers, settings.dropSpoiled, zeroed.length, wrapped.length);
  return { run: { ...rawRun, outliers, impossible }, moments, deviations, warnings };
}
