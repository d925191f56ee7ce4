// A group map is a weighted sum of the rows of the stack, and is stored as those weights. The principal maps of any
// half, and the correlation of any two maps, then need only the covariance of the rows.
import { findIndices } from "../../indices.ts";
import { solveEigensystem } from "../../compute/linalg/eigen.ts";
import { getRow, type Matrix, scaleMatrix, tabulate, zeros } from "../../compute/linalg/matrix.ts";
import { dotRows } from "../../compute/linalg/multiply.ts";
import { countAbove } from "../../compute/linalg/statistics.ts";
import { computeGram, storeView } from "../../compute/threads/passes.ts";
import { type Series, sliceSeries } from "../../compute/threads/series.ts";
import type { Workers } from "../../compute/threads/workers.ts";
import type { Folds } from "./folds.ts";

export interface Group extends Folds {
  /** The covariance of the stack's rows over voxels. */
  readonly covariance: Matrix;
}

/** The leading principal maps of a set of folds. */
export interface Space {
  /** One row per map, scaled so that the map has variance 1. */
  readonly weights: Matrix;
  /** All eigenvalues, descending. `rank` counts those above rounding error. */
  readonly eigenvalues: Float64Array;
  readonly rank: number;
}

// Eigenvalues below this fraction of the largest are float32 rounding error.
const MIN_RELATIVE_EIGENVALUE = 1e-6;

export async function createGroup(workers: Workers, folds: Folds): Promise<Group> {
  const { stack } = folds, { products } = await computeGram(workers, { series: stack });
  return { ...folds, covariance: scaleMatrix(products, 1 / stack.columns, products) };
}

/** Returns the leading principal maps of `folds`: `maxMapCount` of them, or the rank if that is lower. */
export function computePrincipalSpace(
  { covariance, foldIndices }: Group,
  folds: readonly number[],
  maxMapCount: number,
): Space {
  const rowIndices = findIndices(foldIndices.length, (i) => folds.includes(foldIndices[i]));
  const { values, vectors } = solveEigensystem(
    tabulate(rowIndices.length, rowIndices.length, (i, j) => getRow(covariance, rowIndices[i])[rowIndices[j]]),
  );
  const rank = countAbove(values, MIN_RELATIVE_EIGENVALUE * values[0]), axes = vectors(0, Math.min(maxMapCount, rank));
  const weights = zeros(axes.rows, foldIndices.length);
  for (let k = 0; k < axes.rows; k++) {
    getRow(axes, k).forEach((x, i) => getRow(weights, k)[rowIndices[i]] = x / Math.sqrt(values[k]));
  }
  return { weights, eigenvalues: values, rank };
}

/** Evaluates the maps with these `weights` into the first rows of `outputBuffer`. */
export async function computeMaps(
  workers: Workers,
  group: Group,
  weights: Matrix,
  outputBuffer = group.scratch,
): Promise<Series> {
  const maps = sliceSeries(outputBuffer, 0, weights.rows);
  await storeView(workers, { series: group.stack, filters: weights }, maps);
  return maps;
}

/** Returns the correlation of each map of `a` with each map of `b`. All maps must have variance 1. */
export function correlateMaps({ covariance }: Group, a: Matrix, b: Matrix): Matrix {
  return dotRows(dotRows(a, covariance), b);
}
