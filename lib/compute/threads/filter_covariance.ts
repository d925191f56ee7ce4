import { roundUp } from "../kernels/scratch.ts";
import { SAMPLE_STRIDE } from "../linalg/convolution.ts";
import { type CosineFilter, filterInPlace } from "../linalg/cosine_filter.ts";
import { type Matrix, zeros } from "../linalg/matrix.ts";
import { defineTask } from "./task.ts";
import { MAX_PARTITIONS, type Workers } from "./workers.ts";

// Filtering fewer rows takes less time than copying the filter to another thread.
const ROWS_PER_PARTITION = 200;

interface Input {
  readonly filter: CosineFilter;
  readonly data: Float32Array;
  readonly n: number;
  readonly byColumn: boolean;
}

/** Filters one partition of the rows, or of the columns. */
const FILTER = defineTask("filter", ({ filter, data, n, byColumn }: Input, { index, count }) => {
  const partitionSize = roundUp(n / count, SAMPLE_STRIDE),
    first = index * partitionSize,
    [stride, timeStride] = byColumn ? [1, n] : [n, 1];
  filterInPlace(filter, data.subarray(first * stride), Math.min(partitionSize, n - first), stride, timeStride);
});

/** Returns F·S·F in single precision. */
export function filterCovariance(workers: Workers, filter: CosineFilter, S: Matrix): Promise<Matrix> {
  const n = S.rows, partitionCount = Math.min(Math.ceil(n / ROWS_PER_PARTITION), MAX_PARTITIONS);
  return workers.pool.acquire(Float32Array, n * n, async (data) => {
    data.set(S.data);
    for (const byColumn of [false, true]) await workers.run(FILTER, { filter, data, n, byColumn }, partitionCount);
    const result = zeros(n, n);
    result.data.set(data);
    return result;
  });
}
