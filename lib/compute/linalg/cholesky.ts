import { withScratch } from "../kernels/scratch.ts";
import { getDiagonal, type Matrix, type Vector } from "./matrix.ts";
import { sum } from "./statistics.ts";

/** Returns L such that a + ridge·I = L·Lᵀ, or undefined if that sum is not numerically positive definite. */
export function factoriseCholesky({ rows: n, data }: Matrix, ridge: number = 0): Matrix | undefined {
  return withScratch({ lower: [Float64Array, n * n] }, ({ lower }, { factorCholesky }) => {
    for (let i = 0; i < n; i++) {
      lower.set(data.subarray(i * n, i * n + i + 1), i * n);
      lower[i * (n + 1)] += ridge;
    }
    return factorCholesky(lower.byteOffset, n) ? { rows: n, columns: n, data: lower.slice() } : undefined;
  });
}

/** Returns log|L·Lᵀ| for the Cholesky factor L. */
export function computeLogDeterminant(factor: Matrix): number {
  return 2 * sum(getDiagonal(factor).map(Math.log));
}

/** Returns the inverse of a lower triangular matrix. */
export function invertLower({ rows: n, data }: Matrix): Matrix {
  return withScratch({ lower: [Float64Array, n * n], work: [Float64Array, n] }, ({ lower, work }, kernels) => {
    lower.set(data);
    kernels.invertLower(lower.byteOffset, n, work.byteOffset);
    return { rows: n, columns: n, data: lower.slice() };
  });
}

/** Solves L·Lᵀ·x = b for x, given the Cholesky factor L. */
export function solveCholesky({ rows: n, data }: Matrix, b: Vector): Float64Array {
  const x = Float64Array.from(b);
  for (let i = 0; i < n; i++) {
    for (let j = 0; j < i; j++) x[i] -= data[i * n + j] * x[j];
    x[i] /= data[i * n + i];
  }
  for (let i = n - 1; i >= 0; i--) {
    x[i] /= data[i * n + i];
    for (let j = 0; j < i; j++) x[j] -= data[i * n + j] * x[i];
  }
  return x;
}
