import { sumPartitions } from "../../compute/threads/passes.ts";
import { allocateShared, type Series } from "../../compute/threads/series.ts";
import { defineTask } from "../../compute/threads/task.ts";
import type { Workers } from "../../compute/threads/workers.ts";

const BIN_COUNT = 2 ** 16;
// Each partition has its own histogram, and summing more of them would cost more than it saves.
const PARTITION_COUNT = 4;

/** Maps float32 bits to an unsigned key with the same order as the numbers. */
function toSortKey(bits: number): number {
  return bits ^ (bits >> 31 | 0x80000000);
}

interface HistogramRequest {
  readonly series: Series;
  readonly columns: Int32Array;
  /**
   * If undefined, keys are counted by their high 16 bits. Otherwise, keys with these high bits are counted by their low
   * 16 bits.
   */
  readonly highBits?: number;
}

const HISTOGRAM = defineTask(
  "histogram",
  ({ series, columns, highBits, partials }: HistogramRequest & { partials: Float64Array }, part) => {
    const { buffer, byteOffset, length } = series.values, bits = new Int32Array(buffer, byteOffset, length);
    const counts = partials.subarray(part.index * BIN_COUNT);
    for (let t = part.index; t < series.rows; t += part.count) {
      const row = bits.subarray(t * series.columns);
      for (let i = 0; i < columns.length; i++) {
        const key = toSortKey(row[columns[i]]);
        if (highBits === undefined) counts[key >>> 16]++;
        else if (key >>> 16 === highBits) counts[key & 0xffff]++;
      }
    }
  },
);

async function computeHistogram(workers: Workers, request: HistogramRequest, zeroCount: number): Promise<Float64Array> {
  const partials = allocateShared(Float64Array, PARTITION_COUNT * BIN_COUNT), { highBits } = request;
  await workers.run(HISTOGRAM, { ...request, partials }, PARTITION_COUNT);
  const counts = sumPartitions(partials, PARTITION_COUNT);
  if (highBits === undefined) counts[toSortKey(0) >>> 16] += zeroCount;
  else if (highBits === toSortKey(0) >>> 16) counts[0] += zeroCount;
  return counts;
}

/** Returns the bin that holds the value of rank `position`, and the rank within that bin. */
function findBin(counts: Float64Array, position: number): [number, number] {
  let bin = 0;
  while (bin < BIN_COUNT - 1 && position >= counts[bin]) position -= counts[bin++];
  return [bin, position];
}

/**
 * Computes percentiles as FSL defines them: the value of rank ⌊M·P/100⌋ among M values. Uses two histogram passes in
 * place of a sort.
 * @param zeroCount Number of zeros to include in addition to the values of `columns`.
 */
export async function computePercentiles(
  workers: Workers,
  series: Series,
  columns: Int32Array,
  percents: readonly number[],
  zeroCount: number = 0,
): Promise<number[]> {
  const coarse = await computeHistogram(workers, { series, columns }, zeroCount),
    total = series.rows * columns.length + zeroCount;
  return Promise.all(percents.map(async (percent) => {
    const [highBits, rankInBin] = findBin(coarse, Math.floor(total * percent / 100));
    if (highBits === toSortKey(0) >>> 16 && rankInBin < zeroCount) return 0;
    const key = highBits << 16 |
      findBin(await computeHistogram(workers, { series, columns, highBits }, zeroCount), rankInBin)[0];
    return new Float32Array(Int32Array.of(key < 0 ? key & 0x7fffffff : ~key).buffer)[0];
  }));
}
