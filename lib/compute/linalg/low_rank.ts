// Symmetric matrices whose rank is far below their size, such as the covariance of a few voxels over many volumes.
import { createRandomStream } from "../../random.ts";
import { type Eigensystem, solveEigensystem } from "./eigen.ts";
import { type Matrix, tabulate } from "./matrix.ts";
import { applyCongruence, dotRows, multiply } from "./multiply.ts";
import { orthonormaliseRows } from "./subspace.ts";

/** Whether `rank` is low enough that solving in the matrix's range is faster than solving it directly. */
export function isLowRank({ rows }: Matrix, rank: number): boolean {
  return rank < rows / 4;
}

/** Factorises a = basisᵀ·core·basis, where the orthonormal rows of `basis` span the range. `rank` is an upper bound. */
function projectOntoRange(a: Matrix, rank: number): { basis: Matrix; core: Matrix } {
  const basis = orthonormaliseRows(dotRows(tabulate(rank, a.rows, createRandomStream(0).normal), a), 1e-12);
  return { basis, core: applyCongruence(basis, a) };
}

/** Solves a positive semidefinite matrix in O(n²·rank). Requesting eigenvectors outside its range costs O(n³). */
export function solveLowRankEigensystem(a: Matrix, rank: number): Eigensystem {
  const { basis, core } = projectOntoRange(a, rank),
    inRange = solveEigensystem(core),
    values = new Float64Array(a.rows);
  values.set(inRange.values.map((value) => Math.max(value, 0)));
  return {
    values,
    vectors: (start = 0, end = a.rows) =>
      start === end || end <= basis.rows
        ? multiply(inRange.vectors(Math.min(start, basis.rows), Math.min(end, basis.rows)), basis)
        : solveEigensystem(a).vectors(start, end),
  };
}
