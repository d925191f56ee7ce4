import { fromRows, toArrays, transpose } from "../../compute/linalg/matrix.ts";
import { createSeries } from "../../compute/threads/series.ts";
import { convertImageToArrays, type MadeRun } from "../../image/arrays.ts";
import { createImageFromRun, createMaskVolume } from "../../image/image.ts";
import { runStage } from "../../workflow/runner.ts";
import type { RunSource } from "../preprocess/resolve.ts";
import type { IcaOptions } from "./options.ts";
import type { IcaSidecar } from "./sidecar.ts";
import { ICA_STAGE } from "./stage.ts";

/** A decomposition. */
export interface IcaResult {
  /** The directory's `boldrank.json`. */
  sidecar: IcaSidecar;
  /** `melodic_mix`: one row per volume, and one column per component. */
  mix: number[][];
  /** `melodic_IC`, with a volume for each component, and its mask. */
  maps(): MadeRun;
  /** The voxels that the maps cover, with a value for each voxel: `--write-mask`. */
  mask(): Uint8Array;
  /** The run as it was decomposed, with that mask: `--write-prepared`. */
  prepared(): MadeRun;
  /** The report, as a page of HTML that loads nothing: `--report`. */
  report(): Promise<string>;
}

/**
 * Estimates a run's order, and decomposes it. Writes a MELODIC directory only if `options.output` is set.
 *
 * @example
 * ```ts
 * import { ica, simulate } from "@boldrank/boldrank";
 * import assert from "node:assert/strict";
 *
 * const { run } = simulate({ grid: [20, 20, 16], volumes: 60, sources: 3, peak: [4, 6] });
 * const { sidecar, mix, maps } = await ica(run, { dim: 3 });
 * assert.equal(sidecar.StableComponentCount, 3);
 * assert.deepEqual([mix.length, mix[0].length], [60, 3]);
 * assert.deepEqual(maps().shape, [20, 20, 16, 3]);
 * ```
 */
export async function ica(source: RunSource, options: IcaOptions = {}): Promise<IcaResult> {
  const decomposed = await runStage(ICA_STAGE, source, options);
  const { sidecar, voxelSet, decomposition: { components } } = decomposed;
  return {
    sidecar,
    mix: toArrays(transpose(fromRows(components.map(({ timeCourse }) => timeCourse)))),
    maps(): MadeRun {
      const series = createSeries(components.length, voxelSet.voxels.length);
      components.forEach(({ map }, k) => series.values.set(map, k * series.columns));
      return convertImageToArrays(createImageFromRun({ ...voxelSet, series }), voxelSet.voxels);
    },
    mask: () => createMaskVolume(voxelSet.grid, voxelSet.voxels),
    prepared: () =>
      convertImageToArrays(createImageFromRun(decomposed.prepared.fullRun, sidecar.RepetitionTime), voxelSet.voxels),
    report: async () => (await import("../classify/report/ica_report.ts")).renderIcaReport(decomposed, options.output),
  };
}
