// Parallel eigendecomposition of T×T covariance matrices.
import {
  type Eigensystem,
  type Reduction,
  solveEigensystem,
  solveReduction,
  startReduction,
  tridiagonalise,
} from "../linalg/eigen.ts";
import { isLowRank, solveLowRankEigensystem } from "../linalg/low_rank.ts";
import { copy, type Matrix, sliceRows } from "../linalg/matrix.ts";
import { allocateShared } from "./series.ts";
import { defineTask } from "./task.ts";
import type { Workers } from "./workers.ts";

// Below this size, solving on one thread is faster than copying the matrices to the workers.
const MIN_PARALLEL_ROW_COUNT = 400;

const REDUCE = defineTask(
  "reduce",
  ({ reductions, leadingCount }: { reductions: Reduction[]; leadingCount: number }, { index }) => {
    tridiagonalise(reductions[index]);
    return solveReduction(reductions[index]).vectors(0, leadingCount);
  },
);

/** Wraps an eigensystem so that it returns the precomputed `leading` eigenvectors without recomputing them. */
function withCachedVectors({ values, vectors }: Eigensystem, leading: Matrix): Eigensystem {
  return {
    values,
    vectors: (start = 0, end = values.length) =>
      end <= leading.rows ? copy(sliceRows(leading, start, end)) : vectors(start, end),
  };
}

/**
 * Solves each covariance on its own thread. Large matrices are solved in single precision, which is the precision that
 * they were accumulated in.
 * @param matrices Ordered with the largest first.
 * @param rank An upper bound on their rank.
 * @param leadingCount Number of leading eigenvectors that each thread also computes.
 */
export async function solveCovarianceEigensystems(
  workers: Workers,
  matrices: Matrix[],
  rank: number,
  leadingCount: number = 0,
): Promise<Eigensystem[]> {
  if (matrices[0].rows < MIN_PARALLEL_ROW_COUNT) return matrices.map(solveEigensystem);
  if (isLowRank(matrices[0], rank)) return matrices.map((a) => solveLowRankEigensystem(a, rank));
  const reductions = matrices.map((a) =>
    startReduction(a, Float32Array, allocateShared as Parameters<typeof startReduction>[2])
  );
  const leadingVectors = await workers.run(REDUCE, { reductions, leadingCount }, reductions.length);
  return reductions.map((reduction, i) => withCachedVectors(solveReduction(reduction), leadingVectors[i]));
}
