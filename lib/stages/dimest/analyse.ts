import { basename } from "node:path";
import { convertImageToArrays, type MadeRun } from "../../image/arrays.ts";
import { createImageFromRun, createMaskVolume } from "../../image/image.ts";
import { runStage } from "../../workflow/runner.ts";
import type { RunSource } from "../preprocess/resolve.ts";
import type { DimestOptions } from "./options.ts";
import type { DimestSidecar } from "./sidecar.ts";
import { DIMEST_STAGE } from "./stage.ts";

/** The outputs of `boldrank dimest`, in memory. */
export interface DimestResult {
  /** With `Comparison`, every method's estimate. */
  sidecar: DimestSidecar;
  /** The analysis mask, with a value for each voxel: `--write-mask`. */
  mask(): Uint8Array;
  /** The prepared run, with that mask: `--write-prepared`. */
  prepared(): MadeRun;
  /** The report, as a page of HTML that loads nothing: `--report`. */
  report(): Promise<string>;
}

/**
 * As {@linkcode dimest}, with every method's estimate, the analysis mask, the prepared run and the report.
 * It writes nothing.
 *
 * @example
 * ```ts
 * import { analyse, simulate } from "@boldrank/boldrank";
 * import assert from "node:assert/strict";
 *
 * const { run } = simulate({ grid: [20, 20, 16], volumes: 60, sources: 3, peak: [4, 6] });
 * const { sidecar, prepared, report } = await analyse(run, { dummyScans: 2 });
 * assert.ok(sidecar.Comparison!.melodic! > 3);
 * assert.deepEqual(prepared().shape, [20, 20, 16, 58]);
 * assert.match(await report(), /^<!doctype html>/);
 * ```
 */
export async function analyse(source: RunSource, options: DimestOptions = {}): Promise<DimestResult> {
  const estimate = await runStage(DIMEST_STAGE, source, options, { compare: true });
  const { sidecar, analysisMask, prepared: { input: { image }, fullRun: run } } = estimate;
  return {
    sidecar,
    mask: () => createMaskVolume(run.grid, analysisMask),
    prepared: () => convertImageToArrays(createImageFromRun(run, sidecar.RepetitionTime), analysisMask),
    async report(): Promise<string> {
      const [{ renderRunReport }, { formatMelodicCommand }] = await Promise.all([
        import("./report/run_report.ts"),
        import("./report/melodic_command.ts"),
      ]);
      // The module writes nothing, so the command names the files that `prepared` and `mask` would make.
      const command = formatMelodicCommand(sidecar, { run: "PREPARED.nii.gz", mask: "MASK.nii.gz", stem: "run" });
      return renderRunReport(estimate, { title: basename(image.path ?? "A run in memory"), command });
    },
  };
}
