import { createSeries } from "../../compute/threads/series.ts";
import { convertImageToArrays, type MadeRun } from "../../image/arrays.ts";
import { createImageFromRun } from "../../image/image.ts";
import { runStage } from "../../workflow/runner.ts";
import type { DualregOptions } from "../dualreg/dualreg.ts";
import type { MapsSource } from "../dualreg/maps.ts";
import type { DualregSidecar } from "../dualreg/sidecar.ts";
import { DUALREG_STAGE } from "../dualreg/stage.ts";
import type { StudySource } from "../study/list.ts";
import type { GicaOptions } from "./options.ts";
import type { GicaSidecar } from "./sidecar.ts";
import { GICA_STAGE } from "./stage.ts";

/** A group's decomposition. */
export interface GicaResult {
  /** The directory's `boldrank.json`. */
  sidecar: GicaSidecar;
  /** `melodic_IC`, with a volume for each component, and the mask that the runs share. */
  maps(): MadeRun;
  /** The report, as a self-contained HTML page: `--report`. */
  report(): Promise<string>;
}

/**
 * Finds the maps that many subjects share, and their number. It writes MELODIC's directory if `output` names one.
 * Each run's reduction is a temporary file, so Deno must grant `--allow-write` in either case.
 *
 * @example
 * ```ts
 * import { gica, simulate } from "@boldrank/boldrank";
 * import assert from "node:assert/strict";
 *
 * const recipe = { grid: [22, 22, 18], volumes: 50, sources: 3, peak: [2, 3] };
 * const runs = [1, 2, 3, 4, 5, 6].map((subject) => simulate({ ...recipe, subject }).run);
 * const { sidecar, maps } = await gica(runs);
 * assert.equal(sidecar.ComponentCount, 3);
 * assert.deepEqual(maps().shape, [22, 22, 18, 3]);
 * ```
 */
export async function gica(runs: StudySource, options: GicaOptions = {}): Promise<GicaResult> {
  const analysis = await runStage(GICA_STAGE, runs, options),
    { sidecar, voxelSet, decomposition: { components } } = analysis;
  return {
    sidecar,
    maps(): MadeRun {
      const series = createSeries(components.length, voxelSet.voxels.length);
      components.forEach(({ map }, k) => series.values.set(map, k * series.columns));
      return convertImageToArrays(createImageFromRun({ ...voxelSet, series }), voxelSet.voxels);
    },
    report: async () => (await import("./report.ts")).renderGicaReport(analysis),
  };
}

/** A dual regression. Its maps and time courses are in the directory, since a study's would not fit in memory. */
export interface DualregResult {
  /** The directory's `boldrank.json`. */
  sidecar: DualregSidecar;
}

/**
 * Finds each run's own time courses and maps for a group's maps, and writes them to `output` under FSL's names.
 *
 * @example
 * ```ts
 * import { dualreg, gica, simulate } from "@boldrank/boldrank";
 * import assert from "node:assert/strict";
 *
 * const runs = [1, 2].map((subject) => simulate({ grid: [16, 16, 12], volumes: 40, sources: 3, subject }).run);
 * const { maps } = await gica(runs, { dim: 3 }), output = Deno.makeTempDirSync();
 * await dualreg(maps(), runs, { output });
 * assert.equal(Deno.readTextFileSync(`${output}/dr_stage1_subject00001.txt`).trim().split("\n").length, 40);
 * Deno.removeSync(output, { recursive: true });
 * ```
 */
export async function dualreg(maps: MapsSource, runs: StudySource, options: DualregOptions): Promise<DualregResult> {
  const { sidecar } = await runStage(DUALREG_STAGE, { maps, runs }, options);
  return { sidecar };
}
