// Finds each column's nearest neighbours by noise correlation, with locality-sensitive hashing.
//
// Correlated columns tend to be closest to the same one of a set of random directions. Each round buckets the columns
// by that direction, and compares only those in the same bucket. The result does not depend on the column order.
import { roundUp, withScratch } from "../../compute/kernels/scratch.ts";
import { clamp, range } from "../../compute/linalg/statistics.ts";
import { createRandomStream } from "../../random.ts";
import { defineTask } from "../../compute/threads/task.ts";
import type { Workers } from "../../compute/threads/workers.ts";

/** One unit-norm feature vector per column, as rows in shared memory. `length` is a multiple of 4. */
export interface Traces {
  readonly count: number;
  readonly length: number;
  readonly values: Float32Array;
}

/**
 * For each trace, the indices and correlations of its `MAX_LINKS` most correlated traces, strongest first, padded with
 * −1.
 */
export interface Links {
  readonly others: Int32Array;
  readonly strengths: Float32Array;
}

// A mesh vertex and a voxel each have 6 neighbours.
export const MAX_LINKS = 8;
const TARGET_BUCKET_SIZE = 300;
// Duplicate columns all hash to one bucket. A bucket larger than this is compared in pieces.
const MAX_BUCKET_SIZE = 900;
const MAX_DIRECTIONS = 192;
// A round finds about a fifth of the pairs with correlation 0.7. Runs with fewer traces can afford more rounds.
const ROUNDS = { traces: 2.5e5, minimum: 8, maximum: 16 };

function insertLink({ others, strengths }: Links, from: number, to: number, strength: number): void {
  const first = from * MAX_LINKS;
  let index = first + MAX_LINKS - 1;
  if (strength <= strengths[index]) return;
  for (let i = first; i <= index; i++) if (others[i] === to) return;
  for (; index > first && strengths[index - 1] < strength; index--) {
    strengths[index] = strengths[index - 1];
    others[index] = others[index - 1];
  }
  strengths[index] = strength;
  others[index] = to;
}

/** Inserts the links of one bucket. `products` is the lower triangle of its correlations, with row stride `width`. */
function linkBucket(links: Links, members: number[], products: Float64Array, width: number, minimum: number): void {
  for (let i = 0; i < members.length; i++) {
    for (let j = 0, index = i * width; j < i; j++, index++) {
      if (products[index] <= minimum) continue;
      insertLink(links, members[i], members[j], products[index]);
      insertLink(links, members[j], members[i], products[index]);
    }
  }
}

/** Returns the bucket index. Each direction gives two buckets, one per sign. */
function findNearestDirection(products: Float64Array, start: number, count: number): number {
  let best = start, maximum = 0;
  for (let index = start; index < start + count; index++) {
    if (Math.abs(products[index]) > maximum) maximum = Math.abs(products[best = index]);
  }
  return 2 * (best - start) + Number(products[best] < 0);
}

function createEmptyLinks(count: number): Links {
  return { others: new Int32Array(count * MAX_LINKS).fill(-1), strengths: new Float32Array(count * MAX_LINKS) };
}

/** Buckets the traces by their nearest direction. The number of directions must be a multiple of 3. */
function hashIntoBuckets({ count, length, values }: Traces, randomDirections: Float32Array): number[][] {
  const directionCount = randomDirections.length / length, buckets = range(2 * directionCount).map((): number[] => []);
  const layout = {
    block: [Float32Array, MAX_BUCKET_SIZE * length],
    directions: [Float32Array, randomDirections.length],
    products: [Float64Array, MAX_BUCKET_SIZE * directionCount],
  } as const;
  withScratch(layout, ({ block, directions, products }, { dotRowsF32 }) => {
    directions.set(randomDirections);
    for (let start = 0; start < count; start += MAX_BUCKET_SIZE) {
      const size = Math.min(MAX_BUCKET_SIZE, count - start), sums = products.fill(0).byteOffset;
      block.set(values.subarray(start * length, (start + size) * length));
      dotRowsF32(block.byteOffset, roundUp(size, 3), directions.byteOffset, directionCount, length, sums, false);
      for (let i = 0; i < size; i++) {
        buckets[findNearestDirection(products, i * directionCount, directionCount)].push(start + i);
      }
    }
  });
  return buckets;
}

const LINK_ROUND = defineTask(
  "linkRound",
  (
    { traces, directions, minimum }: { traces: Traces; directions: Float32Array[]; minimum: number },
    { index: round },
  ) => {
    const { count, length, values } = traces,
      links = createEmptyLinks(count),
      buckets = hashIntoBuckets(traces, directions[round]);
    const layout = {
      block: [Float32Array, MAX_BUCKET_SIZE * length],
      products: [Float64Array, MAX_BUCKET_SIZE ** 2],
    } as const;
    withScratch(layout, ({ block, products }, { dotRowsF32 }) => {
      for (const bucket of buckets) {
        if (bucket.length > MAX_BUCKET_SIZE) {
          bucket.sort((a, b) => values[a * length + round % length] - values[b * length + round % length]);
        }
        while (bucket.length > 0) {
          const members = bucket.splice(0, MAX_BUCKET_SIZE), rows = roundUp(members.length, 3);
          members.forEach((member, i) =>
            block.set(values.subarray(member * length, (member + 1) * length), i * length)
          );
          products.fill(0, 0, rows * rows);
          dotRowsF32(block.byteOffset, rows, block.byteOffset, rows, length, products.byteOffset, true);
          linkBucket(links, members, products, rows, minimum);
        }
      }
    });
    return links;
  },
);

/** Finds each trace's most correlated traces, among those with a correlation above `minimum`. */
export async function findLinks(workers: Workers, traces: Traces, minimum: number): Promise<Links> {
  const { count, length } = traces, links = createEmptyLinks(count), { normal } = createRandomStream(0);
  const directionCount = Math.min(roundUp(count / (2 * TARGET_BUCKET_SIZE), 3), MAX_DIRECTIONS);
  const rounds = Math.ceil(clamp(ROUNDS.traces / count, ROUNDS.minimum, ROUNDS.maximum));
  const directions = range(rounds).map(() => Float32Array.from({ length: directionCount * length }, () => normal()));
  for (const { others, strengths } of await workers.run(LINK_ROUND, { traces, directions, minimum }, rounds)) {
    others.forEach((other, index) => insertLink(links, Math.floor(index / MAX_LINKS), other, strengths[index]));
  }
  return links;
}
