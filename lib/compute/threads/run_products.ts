import { roundUp, withScratch } from "../kernels/scratch.ts";
import { sum } from "../linalg/statistics.ts";
import { allocateShared, getSeriesRow, type Scaling, type Series } from "./series.ts";
import { defineTask } from "./task.ts";
import type { Workers } from "./workers.ts";

interface Input {
  series: Series;
  scaling: Scaling;
  runs: Int32Array[];
  output: Float64Array;
}

/** Partitioned by row and not by tile, because a range may pair columns that are far apart. */
const RUN_PRODUCTS = defineTask("runProducts", ({ series, scaling, runs, output }: Input, part) => {
  const width = roundUp(series.columns + 3, 4), lengths = runs.map((list) => list.length);
  const starts = runs.map((_, i) => sum(lengths.slice(0, i)));
  const layout = {
    row: [Float32Array, width],
    offset: [Float32Array, width],
    scale: [Float32Array, width],
    lists: [Int32Array, sum(lengths)],
  } as const;
  withScratch(layout, ({ row, offset, scale, lists }, { standardise, dotRuns }) => {
    offset.set(scaling.offset);
    scale.set(scaling.scale);
    runs.forEach((list, i) => lists.set(list, starts[i]));
    for (let t = part.index; t < series.rows; t += part.count) {
      row.set(getSeriesRow(series, t));
      standardise(row.byteOffset, 1, width, offset.byteOffset, scale.byteOffset);
      starts.forEach((start, i) => {
        output[i * series.rows + t] = dotRuns(row.byteOffset, lists.byteOffset + 4 * start, lengths[i] / 3);
      });
    }
  });
});

/**
 * For each list of (first, second, length) triples in `runs`, returns Σ z[first + i]·z[second + i] over its triples and
 * over all rows z of the scaled series.
 */
export async function computeRunProducts(
  workers: Workers,
  series: Series,
  scaling: Scaling,
  runs: Int32Array[],
): Promise<number[]> {
  const output = allocateShared(Float64Array, runs.length * series.rows);
  await workers.run(RUN_PRODUCTS, { series, scaling, runs, output });
  return runs.map((_, i) => sum(output.subarray(i * series.rows, (i + 1) * series.rows)));
}
