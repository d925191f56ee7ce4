import { runStage } from "../../workflow/runner.ts";
import type { Classification } from "./classify.ts";
import { getLabelNames } from "./label_outputs.ts";
import type { ClassifyOptions } from "./options.ts";
import type { ClassifySidecar } from "./sidecar.ts";
import { CLASSIFY_STAGE } from "./stage.ts";

/** A decomposition's labels. */
export interface ClassifyResult {
  /** The noise components, and each one's features. */
  sidecar: ClassifySidecar;
  /** For each component: `Signal`, `Movement` or `Unclassified noise`. */
  labels: string[];
  /** The page on which a person can check and change them: `--report`. */
  report(): Promise<string>;
}

/**
 * Labels the components of a MELODIC directory, boldrank's or FSL's, by ICA-AROMA's rule. It writes a label file if `output`
 * names one, and otherwise nothing.
 *
 * @example
 * ```ts
 * import { classify, ica, simulate } from "@boldrank/boldrank";
 * import assert from "node:assert/strict";
 *
 * const { run } = simulate({ grid: [20, 20, 16], volumes: 60, sources: 3, peak: [4, 6] });
 * const directory = await Deno.makeTempDir(), motionPath = `${directory}/motion.par`;
 * await ica(run, { dim: 3, output: `${directory}/run.ica` });
 * await Deno.writeTextFile(motionPath, "0 0 0 0 0 0\n".repeat(60));
 * const { sidecar } = await classify(`${directory}/run.ica`, { motion: [motionPath], tr: 2 });
 * assert.deepEqual(sidecar.Features.MotionCorrelation, [0, 0, 0]);
 * await Deno.remove(directory, { recursive: true });
 * ```
 */
export async function classify(path: string, options: ClassifyOptions = {}): Promise<ClassifyResult> {
  const outcome = await runStage(CLASSIFY_STAGE, [], options, { ica: path });
  return {
    sidecar: outcome.sidecar,
    labels: getLabelNames(outcome.sidecar),
    report: async () =>
      (await import("./report/ica_report.ts")).renderDirectoryReport(outcome.directory, outcome as Classification),
  };
}
