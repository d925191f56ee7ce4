import { defineReportOutput, defineSidecarOutput, SIDECAR_FLAG, type Stage } from "../../workflow/stage.ts";
import type { RunSource } from "../preprocess/resolve.ts";
import { listJobRunFiles, resolveJobInput } from "../preprocess/stage.ts";
import { getSweepParameters, SWEEP_OPTIONS, type SweepOptions } from "./options.ts";
import type { SweepSidecar } from "./sidecar.ts";
import { runSweep } from "./sweep.ts";

export const SWEEP_STAGE: Stage<RunSource, SweepOptions, { sidecar: SweepSidecar }> = {
  name: "sweep",
  options: SWEEP_OPTIONS,
  outputs: {
    output: defineSidecarOutput({ flag: SIDECAR_FLAG }),
    report: defineReportOutput(
      "write a report, with the curves",
      async ({ sidecar }) => (await import("./report.ts")).renderSweepReport(sidecar),
    ),
  },
  getParameters: getSweepParameters,
  listSourceFiles: listJobRunFiles,
  run: async (context) => ({
    sidecar: await runSweep(await context.memoize(resolveJobInput), context.options, context.onProgress),
  }),
};
