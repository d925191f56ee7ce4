// The confounds that a cleaning regresses out, filtered as the run was. Unfiltered, they would restore its drifts.
import { createTemporalFilter, type TemporalFilter } from "../../algorithms/filters/temporal.ts";
import {
  createBlockDiagonal,
  getRow,
  getRows,
  type Matrix,
  sliceRows,
  stack,
  zeros,
} from "../../compute/linalg/matrix.ts";
import { median } from "../../compute/linalg/statistics.ts";
import { computeColumnEnergy, computeColumnMoments } from "../../compute/threads/passes.ts";
import { createScaling, sliceSeries } from "../../compute/threads/series.ts";
import type { Workers } from "../../compute/threads/workers.ts";
import { extractRegressors, matchColumns } from "../../formats/confounds.ts";
import type { RecordedRun } from "../../formats/fsl/recorded_runs.ts";
import type { Table } from "../../formats/table.ts";
import type { MeasuredRun } from "../../image/run.ts";
import { warnIf, type Warning } from "../../warnings.ts";
import { countSourceVolumes, mapRowsToVolumes, mergeRecordedRuns } from "../classify/motion.ts";
import { requireRepetitionTime } from "../preprocess/input.ts";
import type { Step } from "../preprocess/prepared.ts";

/** One run's confounds. */
export interface RunConfounds {
  readonly names: string[];
  /** The filter of `steps` over the run's valid volumes. With `withConfounds`, the confounds follow in its basis. */
  createFilter(steps: readonly Step[], withConfounds?: boolean): TemporalFilter;
}

/** The confound regressors of the fit. */
export interface ConfoundModel {
  readonly names: string[];
  /** The temporal steps that were applied to the confounds. */
  readonly filter: Step[];
  /** An orthonormal basis of the filtered confounds, over the valid volumes of all runs. */
  readonly rows: Matrix;
}

/** @param tableRows The table's row for each of the run's rows in the mixing matrix. */
function selectRunConfounds(
  run: RecordedRun,
  table: Table,
  tableRows: number[],
  patterns: readonly string[],
  tr?: number,
): RunConfounds {
  const names = matchColumns(table, patterns),
    validVolumes = Int32Array.from(run.volumes.filter((t) => !run.outliers.includes(t)));

  /** One row per column, indexed by the volumes of the run's source file. */
  function readColumns(columns: readonly string[]): Matrix {
    const regressors = extractRegressors(table, columns, tableRows[0]),
      result = zeros(regressors.rows, countSourceVolumes(run));
    getRows(regressors).forEach((values, i) =>
      run.volumes.forEach((t, row) => getRow(result, i)[t] = values[tableRows[row] - tableRows[0]])
    );
    return result;
  }

  const confounds = readColumns(names);

  function createFilter(steps: readonly Step[], withConfounds: boolean = false): TemporalFilter {
    const highPass = steps.findLast((step) => step.Step === "HighPass");
    const regressedNames = steps.flatMap((step) => step.Step === "Regress" ? step.Columns : []);
    const regressed = readColumns(regressedNames.filter((name) => table.names?.includes(name) ?? true));
    return createTemporalFilter(validVolumes, {
      highPass: highPass &&
        { kind: highPass.Kind, cutoff: highPass.Cutoff / requireRepetitionTime(tr, "filtering the confounds") },
      detrend: steps.find((step) => step.Step === "Detrend")?.Degree ?? 0,
      regressors: withConfounds ? stack(regressed, confounds) : regressed,
    });
  }

  return { names, createFilter };
}

/** @param tables One for each run, or one for all their rows. */
export function selectConfounds(
  runs: readonly RecordedRun[],
  tables: readonly Table[],
  patterns: readonly string[],
  tr?: number,
): RunConfounds[] {
  return runs.map((run, i) => {
    const table = tables[i] ?? tables[0], description = `has ${table.rows} rows`;
    const tableRows = tables.length === runs.length
      ? mapRowsToVolumes(table.rows, run, description, table.path)
      : mapRowsToVolumes(table.rows, mergeRecordedRuns(runs), description, table.path).slice(
        run.start,
        run.start + run.volumes.length,
      );
    return selectRunConfounds(run, table, tableRows, patterns, tr);
  });
}

/** Each run's confounds act on that run alone. */
export function createConfoundModel(confounds: readonly RunConfounds[], filter: Step[]): ConfoundModel {
  const blocks = confounds.map(({ createFilter }) =>
    sliceRows(createFilter(filter, true).basis, createFilter(filter).basis.rows)
  );
  return { names: [...new Set(confounds.flatMap(({ names }) => names))], filter, rows: createBlockDiagonal(blocks) };
}

// The median voxel's variance along a filtered direction, over its mean along all directions. White noise gives 0.45, a real
// run's drift far more, and a filtered run nearly 0.
const MIN_UNFILTERED_VARIANCE = 0.15;

/** Whether the first run has no variance along the first direction that the filter removes. */
async function isFilteredBy(workers: Workers, run: MeasuredRun, { basis }: TemporalFilter): Promise<boolean> {
  const T = basis.columns,
    series = sliceSeries(run.series, 0, T),
    { mean, centredSquares } = await computeColumnMoments(workers, series);
  const scaling = createScaling(mean, (v) => centredSquares[v] > 0 ? Math.sqrt((T - 1) / centredSquares[v]) : 0);
  const variances = await computeColumnEnergy(workers, { series, scaling, filters: sliceRows(basis, 0, 1) });
  return median(Array.from(run.varying, (v) => variances[v])) < MIN_UNFILTERED_VARIANCE;
}

const LINEAR_TREND: Step = { Step: "Detrend", Degree: 1 };

/**
 * Finds the temporal filter that a run has had. The run may be the one that was decomposed or an unfiltered version of it,
 * so its own data decide.
 *
 * @param recordedSteps The temporal steps of the run that was decomposed.
 */
export async function detectFilter(
  workers: Workers,
  run: MeasuredRun,
  confounds: RunConfounds,
  recordedSteps: Step[],
): Promise<{ filter: Step[]; warnings: Warning[] }> {
  // A running line has no basis, but it removes a linear trend.
  const recorded = confounds.createFilter(recordedSteps);
  const probe = recorded.trend || recorded.basis.rows === 0 ? confounds.createFilter([LINEAR_TREND]) : recorded;
  const isFiltered = await isFilteredBy(workers, run, probe);
  const message =
    "The run has been high-pass filtered, but the directory does not say how, so the confounds kept their drifts. Give --high-pass.";
  return {
    filter: isFiltered ? recordedSteps : [],
    warnings: warnIf(isFiltered && recordedSteps.length === 0, "FILTER_UNKNOWN", message),
  };
}
