// Split-half reproducibility of group maps, and the model order chosen from it.
import { createVector, getRow, type Matrix, sliceRows, tabulate } from "../../compute/linalg/matrix.ts";
import { multiply } from "../../compute/linalg/multiply.ts";
import { countAbove, mean, range } from "../../compute/linalg/statistics.ts";
import { defineTask } from "../../compute/threads/task.ts";
import type { Workers } from "../../compute/threads/workers.ts";
import { createRandomStream } from "../../random.ts";
import { computeSkewnessStep, createSkewnessContrast, type Skewness } from "../ica/contrast.ts";
import { type ConvergenceCriteria, iterateFastIca, orthonormaliseSymmetric } from "../ica/fast_ica.ts";
import { computeMaps, correlateMaps, type Group, type Space } from "./spaces.ts";

/** The three splits of four folds into two halves. Each half is followed by its complement. */
export const HALVES = [[0, 2], [1, 3], [0, 1], [2, 3], [0, 3], [1, 2]];

/** A map is reproducible if its versions in two halves correlate above this, and so share half of their variance. */
export const REPRODUCIBLE_CORRELATION = 0.7;

/** Reproducibility at one order, averaged over the three splits. */
export interface Agreement {
  readonly order: number;
  /** The mean correlation of matched maps. */
  readonly match: number;
  readonly reproducibleCount: number;
  /** The weights of each half's maps. */
  readonly halves: readonly Matrix[];
}

// Maps that have not converged by then are noise, and would not match after more iterations either.
const CRITERIA: ConvergenceCriteria = { maxIterations: 40, tolerance: 5e-4 };

const UNMIX_HALF = defineTask(
  "unmixHalf",
  ({ skewness, orders, half }: { skewness: Skewness; orders: number[]; half: number }, { index }) => {
    const K = orders[index], start = orthonormaliseSymmetric(tabulate(K, K, createRandomStream(0, half).normal));
    return iterateFastIca((w) => computeSkewnessStep(skewness, w), start, CRITERIA).directions;
  },
);

/**
 * Builds the skewness contrast of the principal maps `weights`. It uses the group's scratch buffer while it is alive.
 */
export async function createGroupSkewness(workers: Workers, group: Group, weights: Matrix): Promise<Skewness> {
  const scores = await computeMaps(workers, group, weights);
  return await createSkewnessContrast(workers, { scores, means: new Float64Array(scores.rows) });
}

/** Assigns each row of a square correlation matrix a distinct column, in order of decreasing magnitude. */
export function matchGreedily({ rows: K, data }: Matrix): Int32Array {
  const partners = new Int32Array(K).fill(-1), isAssigned = new Uint8Array(K);
  for (const index of range(K * K).sort((a, b) => Math.abs(data[b]) - Math.abs(data[a]))) {
    const i = Math.floor(index / K), j = index % K;
    if (partners[i] < 0 && !isAssigned[j]) [partners[i], isAssigned[j]] = [j, 1];
  }
  return partners;
}

function mapSplits<T>(halves: readonly Matrix[], measure: (a: Matrix, b: Matrix) => T): T[] {
  return range(halves.length / 2).map((i) => measure(halves[2 * i], halves[2 * i + 1]));
}

/**
 * Runs ICA on each half at each order, and compares complementary halves.
 * @param spaces The principal space of each entry of `HALVES`.
 * @param orders In descending order.
 * @param onHalf Called with the index of each half before it is decomposed.
 */
export async function measureAgreement(
  workers: Workers,
  group: Group,
  spaces: readonly Space[],
  orders: number[],
  onHalf?: (halfIndex: number) => void,
): Promise<Agreement[]> {
  const unmixed: Matrix[][] = [];
  for (const [half, { weights }] of spaces.entries()) {
    onHalf?.(half);
    const skewness = await createGroupSkewness(workers, group, sliceRows(weights, 0, orders[0]));
    const directions = await workers.run(UNMIX_HALF, { skewness, orders, half }, orders.length);
    unmixed.push(directions.map((w) => multiply(w, sliceRows(weights, 0, w.rows))));
  }
  return orders.map((order, i) => {
    const halves = unmixed.map((byOrder) => byOrder[i]);
    const matches = mapSplits(halves, (a, b) => {
      const r = correlateMaps(group, a, b);
      return Array.from(matchGreedily(r), (j, k) => Math.abs(getRow(r, k)[j]));
    });
    const reproducibleCount = mean(matches.map((match) => countAbove(match, REPRODUCIBLE_CORRELATION)));
    return { order, match: mean(matches.flat()), reproducibleCount, halves };
  });
}

/**
 * For each of the full group's `maps`, returns the correlation between its matches in two halves, averaged over the
 * splits.
 */
export function measureMapAgreement(group: Group, maps: Matrix, { halves }: Agreement): Float64Array {
  const matches = mapSplits(halves, (a, b) => {
    const [inA, inB] = [a, b].map((half) => matchGreedily(correlateMaps(group, maps, half))),
      r = correlateMaps(group, a, b);
    return createVector(maps.rows, (k) => Math.abs(getRow(r, inA[k])[inB[k]]));
  });
  return createVector(maps.rows, (k) => mean(matches.map((match) => match[k])));
}

// The reproducible count changes slowly with the order, so a coarse geometric grid finds its maximum.
const ORDER_RATIO = 1.3;

/** Returns the orders to evaluate, descending from `count`. */
export function listCandidateOrders(count: number): number[] {
  const orders = [count];
  for (let order = count / ORDER_RATIO; order >= 3; order /= ORDER_RATIO) orders.push(Math.round(order));
  return [...new Set(orders)];
}

// The full study has twice as many subjects as a half, and so resolves more maps.
export const FULL_STUDY_FACTOR = 1.25;

/**
 * Returns the largest reproducible count at any order times `FULL_STUDY_FACTOR`, capped at `count`. The reproducible
 * count plateaus as the order rises, so its maximum is stable across samples of subjects while the argmax is not.
 */
export function chooseOrder(count: number, agreements: readonly Pick<Agreement, "reproducibleCount">[]): number {
  const maximum = Math.max(...agreements.map(({ reproducibleCount }) => reproducibleCount));
  return Math.min(count, Math.ceil(FULL_STUDY_FACTOR * maximum));
}
