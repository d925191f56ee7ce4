// Concatenates preprocessed runs in place, with the normalisation of multi-run FIX.
import { BoldrankError } from "../../errors.ts";
import { createColumnLookup } from "../../image/grid_geometry.ts";
import type { MeasuredRun, Run } from "../../image/run.ts";
import { findIndices, intersectIndices } from "../../indices.ts";
import { createVector } from "../../compute/linalg/matrix.ts";
import { computeSpans, mean, sum } from "../../compute/linalg/statistics.ts";
import { storeView } from "../../compute/threads/passes.ts";
import { createScaling, gather, getSeriesRow, sliceSeries } from "../../compute/threads/series.ts";
import type { Workers } from "../../compute/threads/workers.ts";
import { computeNoiseScales } from "./noise_scale.ts";
import { regulariseScales } from "./regularised_scales.ts";

/** A preprocessed run: `fullRun` has all its volumes, and `run` only the valid ones. */
interface Joinable {
  readonly fullRun: Run;
  readonly run: MeasuredRun;
}

/** One run's statistics for each joined column. */
interface RunStatistics {
  readonly run: Run;
  readonly validCount: number;
  /** The run's own index of each joined column. */
  readonly indices: Int32Array;
  readonly means: Float64Array;
  readonly sds: Float64Array;
}

function computeRunStatistics({ fullRun, run: { series, moments } }: Joinable, voxels: Int32Array): RunStatistics {
  const lookup = createColumnLookup(fullRun), indices = voxels.map((voxel) => lookup[voxel]);
  const means = createVector(voxels.length, (v) => moments.mean[indices[v]]);
  const sds = createVector(voxels.length, (v) => Math.sqrt(moments.centredSquares[indices[v]] / (series.rows - 1)));
  return { run: fullRun, validCount: series.rows, indices, means, sds };
}

/**
 * Compacts the runs in place, with all outlier rows last. Rows only move towards the start, so none is overwritten
 * before it is read.
 */
function packRuns(
  parts: readonly RunStatistics[],
  columns: number,
  memory: Float32Array,
): Pick<Run, "series" | "outliers"> {
  const rows = sum(parts.map(({ run }) => run.series.rows));
  const series = { rows, columns, values: memory.subarray(0, rows * columns) };
  const outliers: number[] = [], outlierRows: Float32Array[] = [];
  let writtenCount = 0;
  for (const { run, validCount, indices } of parts) {
    outliers.push(...Array.from(run.outliers ?? [], (t) => writtenCount + outlierRows.length + t));
    for (let t = 0; t < run.series.rows; t++) {
      if (t >= validCount) outlierRows.push(new Float32Array(columns));
      const from = getSeriesRow(run.series, t),
        to = t < validCount ? getSeriesRow(series, writtenCount++) : outlierRows.at(-1)!;
      if (from.length > columns || from.byteOffset !== to.byteOffset || t >= validCount) gather(from, indices, to);
    }
  }
  for (const values of outlierRows) getSeriesRow(series, writtenCount++).set(values);
  return { series, outliers: Int32Array.from(outliers) };
}

/**
 * Demeans each run, and rescales it from its own noise SD to the average across runs. Voxels that do not vary in every
 * run become 0.
 * @param memory The buffer that holds the runs, in order. It is reused for the result.
 * @throws {BoldrankError} `TOO_LITTLE_DATA` if no voxel varies in every run.
 */
export async function joinSeries(workers: Workers, runs: readonly Joinable[], memory: Float32Array): Promise<Run> {
  const voxels = intersectIndices(runs.map(({ fullRun }) => fullRun.voxels)),
    parts = runs.map((run) => computeRunStatistics(run, voxels));
  const varies = createVector(voxels.length, (v) => Number(parts.every(({ sds }) => sds[v] > 0)));
  const varying = findIndices(voxels.length, (v) => varies[v] > 0);
  if (varying.length === 0) throw new BoldrankError("TOO_LITTLE_DATA", "no voxel varies in every run.");
  const averageOverRuns = (value: (part: RunStatistics, i: number, v: number) => number): Float64Array =>
    varies.map((isVarying, v) => isVarying && mean(parts.map((part, i) => value(part, i, v))));
  const runLengths = parts.map(({ validCount }) => validCount),
    baseline = averageOverRuns(({ means }, _, v) => means[v]);
  const joined = {
    grid: runs[0].fullRun.grid,
    voxels,
    runLengths,
    baseline,
    ...packRuns(parts, voxels.length, memory),
  };
  const spans = computeSpans([...runLengths, ...parts.map(({ run, validCount }) => run.series.rows - validCount)]);
  async function rescaleRun(i: number, offsets: Float64Array, gains: Float64Array): Promise<void> {
    const scaling = createScaling(offsets, (v) => gains[v]);
    // The run's valid rows, then its outlier rows.
    for (const span of [spans[i], spans[parts.length + i]].filter(([start, end]) => end > start)) {
      const series = sliceSeries(joined.series, ...span);
      await storeView(workers, { series, scaling }, series);
    }
  }
  for (const [i, { means, sds }] of parts.entries()) {
    const gains = sds.map((sd, v) => varies[v] && 1 / sd);
    await rescaleRun(i, means, gains);
  }
  const noise = await computeNoiseScales(
    workers,
    joined.series,
    runLengths,
    averageOverRuns(({ sds }, _, v) => sds[v] ** 2),
  );
  const measured = parts.map(({ sds }, i) => sds.map((sd, v) => sd * noise[i][v]));
  const scales = regulariseScales(joined, varying, measured, runLengths);
  const meanScales = averageOverRuns((_, i, v) => scales[i][v]), zeroOffsets = new Float64Array(voxels.length);
  for (const [i, { sds }] of parts.entries()) {
    await rescaleRun(i, zeroOffsets, meanScales.map((meanScale, v) => meanScale && meanScale * sds[v] / scales[i][v]));
  }
  const units = parts.map(({ means }, i) => ({
    mean: means,
    scale: meanScales.map((meanScale, v) => meanScale && scales[i][v] / meanScale),
  }));
  return { ...joined, units };
}
