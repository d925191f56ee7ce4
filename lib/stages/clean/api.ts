import { convertImageToArrays, type MadeRun } from "../../image/arrays.ts";
import { createImageFromRows } from "../../image/image.ts";
import { runStage } from "../../workflow/runner.ts";
import type { RunSource } from "../preprocess/resolve.ts";
import { checkCleanOptions, type CleanOptions } from "./options.ts";
import { renderReport } from "./outputs.ts";
import type { CleanSidecar } from "./sidecar.ts";
import { CLEAN_STAGE } from "./stage.ts";

/** The result of {@linkcode clean}. */
export interface CleanResult {
  /** The removed components, and the degrees of freedom lost. */
  sidecar: CleanSidecar;
  /** The cleaned runs, in the order of the sidecar's `Runs`. Each is 0 outside its mask. */
  runs(): MadeRun[];
  /** The degrees of freedom lost in each voxel, with a value for every voxel of the grid. */
  degreesOfFreedom(): Float32Array;
  /** The report, as a page of HTML that loads nothing: `--report`. */
  report(): Promise<string>;
}

/**
 * Removes a decomposition's noise components from a run that has the same volumes, on any grid or surface. It writes the
 * cleaned run if `output` names one, and otherwise nothing.
 *
 * @example
 * ```ts
 * import { clean, ica, simulate } from "@boldrank/boldrank";
 * import assert from "node:assert/strict";
 *
 * const { run } = simulate({ grid: [20, 20, 16], volumes: 60, sources: 3, peak: [4, 6] });
 * const directory = await Deno.makeTempDir();
 * await ica(run, { dim: 3, output: directory });
 * const { sidecar, runs } = await clean(run, { ica: directory, labels: [1, 3], strategy: "regfilt" });
 * assert.equal(sidecar.DegreesOfFreedomSpent, 2);
 * assert.deepEqual(runs()[0].shape, run.shape);
 * await Deno.remove(directory, { recursive: true });
 * ```
 */
export async function clean(source: RunSource, options: CleanOptions): Promise<CleanResult> {
  checkCleanOptions(options);
  const cleaned = await runStage(CLEAN_STAGE, source, options),
    { sidecar, voxelSet, lostDegreesOfFreedom } = cleaned;
  const toRunArrays = (rows: Float32Array[]): MadeRun =>
    convertImageToArrays(createImageFromRows(voxelSet, rows, sidecar.RepetitionTime), voxelSet.voxels);
  return {
    sidecar,
    runs: () => cleaned.runs.map(toRunArrays),
    degreesOfFreedom: () => toRunArrays([lostDegreesOfFreedom]).data,
    report: () => renderReport(cleaned),
  };
}
