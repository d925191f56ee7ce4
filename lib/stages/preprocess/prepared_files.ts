// Writes a prepared run, and the rows of its confounds for the retained volumes.
import { stripImageExtension } from "../../formats/image_names.ts";
import { writeRun } from "../../formats/images.ts";
import { tryStat } from "../../io/files.ts";
import { writeFileAtomic } from "../../io/write.ts";
import type { PreparedRun } from "./prepared.ts";
import { getRetainedVolumeIndices } from "./run_plan.ts";

/** Returns the confounds path for the run at `prepared`, or undefined if that has no image extension, as a pipe. */
export function getPreparedConfoundsPath(prepared: string): string | undefined {
  const stem = stripImageExtension(prepared);
  if (stem === prepared) return undefined;
  return /_desc-[^_/]+_bold$/.test(stem) ? stem.replace(/bold$/, "timeseries.tsv") : `${stem}_confounds.tsv`;
}

/** Writes the run, and its confounds if runs were joined, volumes were dropped or a stale table exists. */
export async function writePreparedRun(path: string, { input, fullRun: run, plan }: PreparedRun): Promise<void> {
  const tablePath = getPreparedConfoundsPath(path), kept = getRetainedVolumeIndices(plan);
  const requested = tablePath && (run.runLengths || kept.length < input.image.volumes || tryStat(tablePath));
  const table = requested ? input.confounds() : undefined;
  await writeRun(path, run, input.tr);
  if (table) await writeFileAtomic(tablePath!, table.formatExcerpt(kept));
}
