import { runStage } from "../../workflow/runner.ts";
import type { RunSource } from "../preprocess/resolve.ts";
import type { SweepOptions } from "./options.ts";
import type { SweepSidecar } from "./sidecar.ts";
import { SWEEP_STAGE } from "./stage.ts";

/** All that `boldrank sweep` can write. */
export interface SweepResult {
  /** What each order gave. */
  sidecar: SweepSidecar;
  /** The report, as a page of HTML that loads nothing: `--report`. */
  report(): Promise<string>;
}

/**
 * Plants known networks in a run, and measures what ICA recovers at each of several orders. It writes nothing.
 *
 * @example
 * ```ts
 * import { simulate, sweep } from "@boldrank/boldrank";
 * import assert from "node:assert/strict";
 *
 * const { run } = simulate({ grid: [20, 20, 16], volumes: 60, sources: 0 });
 * const { Points } = (await sweep(run, { networks: 4, orders: [1, 8] })).sidecar;
 * assert.ok(Points[0].Match < Points.at(-1)!.Match);
 * ```
 */
export async function sweep(source: RunSource, options: SweepOptions = {}): Promise<SweepResult> {
  const { sidecar } = await runStage(SWEEP_STAGE, source, options);
  return { sidecar, report: async () => (await import("./report.ts")).renderSweepReport(sidecar) };
}
