import { withScratch } from "../kernels/scratch.ts";
import {
  addScaled,
  getRow,
  type Matrix,
  mirrorLower,
  scaleMatrix,
  sliceRows,
  stack,
  transpose,
  zeros,
} from "./matrix.ts";
import { dotRows, dotRowsSymmetric, multiply } from "./multiply.ts";

/**
 * Returns an orthonormal basis of the row space. A row is skipped if its component orthogonal to the earlier rows is
 * below `tolerance` times its norm.
 */
export function orthonormaliseRows(a: Matrix, tolerance: number = 1e-8): Matrix {
  const n = a.columns;
  return withScratch({ basis: [Float64Array, (Math.min(a.rows, n) + 1) * n] }, ({ basis }, { dot, axpy }) => {
    const getRowPointer = (i: number): number => basis.byteOffset + 8 * i * n;
    let rank = 0;
    for (let i = 0; i < a.rows && rank < n; i++) {
      const x = getRowPointer(rank);
      basis.set(getRow(a, i), rank * n);
      const norm = Math.sqrt(dot(x, x, n));
      // A second Gram–Schmidt pass removes the rounding error of the first.
      for (let pass = 0; pass < 2; pass++) {
        for (let j = 0; j < rank; j++) axpy(-dot(getRowPointer(j), x, n), getRowPointer(j), x, n);
      }
      const residualNorm = Math.sqrt(dot(x, x, n));
      if (!(residualNorm > tolerance * norm)) continue;
      for (let j = rank * n; j < (rank + 1) * n; j++) basis[j] /= residualNorm;
      rank++;
    }
    return { rows: rank, columns: n, data: basis.slice(0, rank * n) };
  });
}

/** I − QᵀQ, for orthonormal rows Q. */
export function createResidualProjector(basis: Matrix): Matrix {
  const projector = dotRowsSymmetric(transpose(basis)), result = scaleMatrix(projector, -1, projector);
  for (let i = 0; i < result.rows; i++) result.data[i * (result.rows + 1)] += 1;
  return result;
}

/** Returns the rows of `a` minus their projections onto the orthonormal rows of `basis`. */
export function residualiseRows(a: Matrix, basis: Matrix): Matrix {
  return addScaled(a, -1, multiply(dotRows(a, basis), basis));
}

// Rows updated at a time, which bounds the size of the temporary matrices.
const BLOCK_ROW_COUNT = 240;

/** Returns R·s·R for a symmetric `s`, where R = I − basisᵀ·basis, in O(n²·rank). `result` may alias `s`. */
export function projectOut(s: Matrix, basis: Matrix, result: Matrix = zeros(s.rows, s.rows)): Matrix {
  if (basis.rows === 0) return s;
  const projected = dotRows(basis, s);
  const half = addScaled(projected, -0.5, multiply(dotRows(projected, basis), basis));
  const [left, right] = [stack(basis, half), stack(half, basis)].map(transpose);
  for (let start = 0; start < s.rows; start += BLOCK_ROW_COUNT) {
    const [block, removed, out] = [s, left, result].map((a) =>
      sliceRows(a, start, Math.min(start + BLOCK_ROW_COUNT, s.rows))
    );
    addScaled(block, -1, dotRows(removed, right), out);
  }
  return mirrorLower(result);
}
