import { runStage } from "../../workflow/runner.ts";
import type { RunSource } from "../preprocess/resolve.ts";
import type { DimestOptions } from "./options.ts";
import type { DimestSidecar } from "./sidecar.ts";
import { DIMEST_STAGE } from "./stage.ts";

/** The sidecar's keys can be read directly, or under `sidecar` as in the result of every other function. */
export interface DimestAnswer extends DimestSidecar {
  /** What `boldrank dimest --json` prints. */
  readonly sidecar: DimestSidecar;
}

/**
 * Estimates how many components a run has, from a NIfTI, CIFTI or GIFTI file or from arrays. A list of runs is joined.
 * It writes nothing, and keeps none of the run in memory.
 *
 * @example
 * ```ts
 * import { dimest, simulate } from "@boldrank/boldrank";
 * import assert from "node:assert/strict";
 *
 * const { run } = simulate({ grid: [24, 24, 20], volumes: 100, sources: 4, peak: [3, 5] });
 * const { sidecar } = await dimest(run);
 * assert.equal(sidecar.ModelOrder, 4);
 * ```
 */
export async function dimest(source: RunSource, options: DimestOptions = {}): Promise<DimestAnswer> {
  const { sidecar } = await runStage(DIMEST_STAGE, source, options);
  // Not enumerable, so that the answer as JSON is the sidecar.
  return Object.defineProperty({ ...sidecar }, "sidecar", { value: sidecar }) as DimestAnswer;
}
