import { axpy, dot, get, getAddress, scale, set } from "./vector";

/** Overwrites the lower triangle of an n×n matrix with L, where A = L·Lᵀ. False if A is not positive definite. */
export function factorCholesky(a: usize, n: i32): bool {
  for (let i = 0; i < n; i++) {
    const row = getAddress(a, i * n);
    for (let j = 0; j < i; j++) set(row, j, (get(row, j) - dot(row, getAddress(a, j * n), j)) / get(a, j * n + j));
    const pivot = get(row, i) - dot(row, row, i);
    if (!(pivot > 1e-14 * get(row, i))) return false;
    set(row, i, sqrt(pivot));
  }
  return true;
}

/** Overwrites the lower triangle of `l` with that of L⁻¹. `work` is a buffer of n values. */
export function invertLower(l: usize, n: i32, work: usize): void {
  for (let i = 0; i < n; i++) {
    const row = getAddress(l, i * n);
    memory.fill(work, 0, usize(i) << 3);
    set(work, i, 1);
    for (let j = 0; j < i; j++) axpy(-get(row, j), getAddress(l, j * n), work, j + 1);
    scale(1 / get(row, i), work, i + 1);
    memory.copy(row, work, usize(i + 1) << 3);
  }
}
