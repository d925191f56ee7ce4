// Preprocesses each run separately, and then joins them.
import { withErrorPath } from "../../errors.ts";
import { measureRun, type Run } from "../../image/run.ts";
import { joinSeries } from "../../algorithms/join/series.ts";
import type { Workers } from "../../compute/threads/workers.ts";
import { prefixWarnings } from "../../warnings.ts";
import type { Input } from "./input.ts";
import type { JoinedRun, PreparedRun, Step } from "./prepared.ts";
import type { Plan } from "./run_plan.ts";

type Prepare = (workers: Workers, input: Input, rawRun: Run, plan: Plan) => Promise<PreparedRun>;

/**
 * Preprocesses each constituent run with `prepare`, and concatenates the results.
 *
 * @param rawRun All volumes after each run's dummy scans. Its buffer is reused for the result.
 */
export async function prepareJoined(
  workers: Workers,
  input: Input,
  rawRun: Run,
  plan: Plan,
  prepare: Prepare,
): Promise<PreparedRun> {
  const { columns, values } = rawRun.series, parts: PreparedRun[] = [], runs: JoinedRun[] = [];
  const warnings = [...plan.mask.warnings], dropped = [...plan.dropped!], outliers: number[] = [];
  const deviations = new Float64Array(plan.volumes + dropped.length).fill(NaN);
  let rowsRead = 0, rowsKept = 0;
  for (const [i, { label, start, plan: runPlan }] of plan.runs!.entries()) {
    const rows = runPlan.volumes,
      series = { rows, columns, values: values.subarray(rowsRead * columns, (rowsRead + rows) * columns) };
    const preparedRun = await withErrorPath(
      label,
      () => prepare(workers, input.runs![i], { ...rawRun, series }, runPlan),
    );
    parts.push(preparedRun);
    const Rows: JoinedRun["Rows"] = [rowsKept + 1, rowsKept + preparedRun.plan.volumes];
    runs.push({ Source: label, Rows, SpoiledVolumes: preparedRun.outliers, Preprocessing: preparedRun.steps });
    warnings.push(...prefixWarnings(label, preparedRun.warnings));
    dropped.push(...preparedRun.plan.dropped?.map((t) => start + t) ?? []);
    outliers.push(...preparedRun.outliers.map((number) => start + number));
    deviations.set(preparedRun.deviations, start + runPlan.first);
    [rowsRead, rowsKept] = [rowsRead + rows, Rows[1]];
  }
  const fullRun = await joinSeries(workers, parts, values), steps: Step[] = [{ Step: "Join", Count: runs.length }];
  const run = await measureRun(workers, fullRun);
  return {
    input,
    run,
    fullRun,
    plan: { ...plan, volumes: rowsKept, dropped },
    outliers,
    deviations,
    steps,
    warnings,
    runs,
  };
}
