// Quality metrics of cleaning: DVARS, and a carpet of voxels.
import { computeDepths } from "../../image/depth.ts";
import type { MeasuredGridRun } from "../../image/run.ts";
import { type Matrix, tabulate } from "../../compute/linalg/matrix.ts";
import { mean, range, sum } from "../../compute/linalg/statistics.ts";
import { allocateShared, getSeriesRow, type Series } from "../../compute/threads/series.ts";
import { defineTask } from "../../compute/threads/task.ts";
import type { Workers } from "../../compute/threads/workers.ts";

interface Differences {
  readonly series: Series;
  readonly columns: Int32Array;
  readonly output: Float64Array;
}

const DVARS = defineTask("dvars", ({ series, columns, output }: Differences, part) => {
  for (let t = 1 + part.index; t < series.rows; t += part.count) {
    const current = getSeriesRow(series, t), previous = getSeriesRow(series, t - 1);
    let squares = 0;
    for (let i = 0; i < columns.length; i++) squares += (current[columns[i]] - previous[columns[i]]) ** 2;
    output[t] = Math.sqrt(squares / columns.length);
  }
});

/** The root mean square of the change from the row before, over the voxels that vary. The first row has NaN. */
export async function computeDvars(workers: Workers, { series, varying }: MeasuredGridRun): Promise<Float64Array> {
  const output = allocateShared(Float64Array, series.rows).fill(NaN);
  await workers.run(DVARS, { series, columns: varying, output });
  return output.slice();
}

/** Over the indices where both are finite. Undefined where either is constant. */
export function computeCorrelation(x: Float64Array, y: Float64Array): number | undefined {
  const finiteIndices = range(x.length).filter((t) => Number.isFinite(x[t] + y[t]));
  const [a, b] = [x, y].map((values) => {
    const kept = finiteIndices.map((t) => values[t]), centre = mean(kept);
    return kept.map((value) => value - centre);
  });
  const r = sum(a.map((value, t) => value * b[t])) / Math.hypot(...a) / Math.hypot(...b);
  return Number.isFinite(r) ? r : undefined;
}

const CARPET_ROWS = 240;
// In millimetres. Deeper voxels are not sorted.
const MAX_DEPTH = 24;

/** Columns to show in a carpet, evenly spaced, from the mask's edge inwards. A surface keeps its file's order. */
export function selectCarpetColumns(run: MeasuredGridRun): number[] {
  const { varying } = run, count = Math.min(CARPET_ROWS, varying.length);
  const columns = range(count).map((i) => varying[Math.floor((i + 0.5) * varying.length / count)]);
  if (run.grid.surface) return columns;
  const depth = computeDepths(run, MAX_DEPTH).map((value) => Math.min(value, MAX_DEPTH));
  return columns.sort((a, b) => depth[a] - depth[b]);
}

/** A row for each of the columns, in the SDs that the run had when its moments were computed. */
export function computeCarpet({ series, moments }: MeasuredGridRun, columns: readonly number[]): Matrix {
  return tabulate(columns.length, series.rows, (i, t) => {
    const v = columns[i], deviation = Math.sqrt(moments.centredSquares[v] / (series.rows - 1));
    return (series.values[t * series.columns + v] - moments.mean[v]) / deviation;
  });
}
