// The eigenproblem of a symmetric tridiagonal matrix whose largest entries are near 1. offDiagonal[i] couples rows i −
// 1 and i.
import { axpy, dot, get, getAddress, scale, set } from "./vector";

const EPSILON = 2.220446049250313e-16;
// Inverse iteration gives vectors that are orthogonal to within EPSILON / gap. Eigenvectors whose eigenvalues are
// closer than this are orthogonalised explicitly.
const CLUSTER_GAP = 1e-4;

/** One implicit QR step with Wilkinson's shift (Golub and Van Loan, 8.3.2) on rows `low` to `high`. */
function applyQrStep(diagonal: usize, offDiagonal: usize, low: i32, high: i32): void {
  const half = (get(diagonal, high - 1) - get(diagonal, high)) / 2, corner = get(offDiagonal, high);
  const shift = get(diagonal, high) - corner * corner / (half + copysign(sqrt(half * half + corner * corner), half));
  let x = get(diagonal, low) - shift, bulge = get(offDiagonal, low + 1);
  let a = get(diagonal, low), b = bulge;
  for (let k = low; k < high; k++) {
    const radius = sqrt(x * x + bulge * bulge);
    const c = radius > 0 ? x / radius : 1, s = radius > 0 ? bulge / radius : 0;
    if (k > low) set(offDiagonal, k, radius);
    const next = get(diagonal, k + 1), rotated = (next - a) * s + 2 * c * b;
    set(diagonal, k, a + s * rotated);
    a = next - s * rotated;
    x = c * rotated - b;
    if (k + 1 < high) {
      bulge = s * get(offDiagonal, k + 2);
      b = c * get(offDiagonal, k + 2);
    }
  }
  set(diagonal, high, a);
  set(offDiagonal, high, x);
}

/** Overwrites `diagonal` with the eigenvalues, unsorted. */
export function computeTridiagonalEigenvalues(diagonal: usize, offDiagonal: usize, n: i32): void {
  for (let high = n - 1; high > 0;) {
    let low = high;
    while (low > 0 && abs(get(offDiagonal, low)) > getDeflationTolerance(diagonal, low)) low--;
    if (low == high) high--;
    else applyQrStep(diagonal, offDiagonal, low, high);
  }
}

function getDeflationTolerance(diagonal: usize, i: i32): f64 {
  return EPSILON * (abs(get(diagonal, i - 1)) + abs(get(diagonal, i)) + 1e-3);
}

/**
 * Overwrites `x` with (T − shift·I)⁻¹x, by Gaussian elimination with partial pivoting. `upper` is a buffer of 3n
 * values.
 */
function solveShifted(diagonal: usize, offDiagonal: usize, n: i32, shift: f64, x: usize, upper: usize): void {
  let p = get(diagonal, 0) - shift, q = n > 1 ? get(offDiagonal, 1) : 0;
  for (let i = 0; i < n; i++) {
    const below = i + 1 < n ? get(offDiagonal, i + 1) : 0, middle = i + 1 < n ? get(diagonal, i + 1) - shift : 0;
    const secondUpper = i + 2 < n ? get(offDiagonal, i + 2) : 0,
      current = get(x, i),
      next = i + 1 < n ? get(x, i + 1) : 0;
    if (abs(p) < EPSILON) p = copysign(EPSILON, p);
    const exchange = abs(below) > abs(p), factor = exchange ? p / below : below / p;
    set(upper, 3 * i, exchange ? below : p);
    set(upper, 3 * i + 1, exchange ? middle : q);
    set(upper, 3 * i + 2, exchange ? secondUpper : 0);
    set(x, i, exchange ? next : current);
    if (i + 1 < n) set(x, i + 1, exchange ? current - factor * next : next - factor * current);
    p = exchange ? q - factor * middle : middle - factor * q;
    q = exchange ? -factor * secondUpper : secondUpper;
  }
  let x1: f64 = 0, x2: f64 = 0;
  for (let i = n - 1; i >= 0; i--) {
    const value = (get(x, i) - get(upper, 3 * i + 1) * x1 - get(upper, 3 * i + 2) * x2) / get(upper, 3 * i);
    set(x, i, value);
    x2 = x1;
    x1 = value;
  }
}

/** Computes the eigenvectors of `count` descending eigenvalues by inverse iteration, as the rows of `vectors`. */
export function computeTridiagonalEigenvectors(
  diagonal: usize,
  offDiagonal: usize,
  n: i32,
  values: usize,
  count: i32,
  vectors: usize,
  work: usize,
): void {
  let state: u32 = 1, cluster = 0;
  for (let k = 0; k < count; k++) {
    const x = getAddress(vectors, k * n), value = get(values, k);
    while (get(values, cluster) - value > CLUSTER_GAP) cluster++;
    for (let i = 0; i < n; i++) {
      state = state * 1664525 + 1013904223;
      set(x, i, f64(state) / 2147483648 - 1);
    }
    for (let iteration = 0; iteration < 3; iteration++) {
      // Shift just above the eigenvalue, so that all eigenvectors of a repeated eigenvalue are amplified equally.
      solveShifted(diagonal, offDiagonal, n, value + 64 * EPSILON, x, work);
      for (let j = cluster; j < k; j++) axpy(-dot(getAddress(vectors, j * n), x, n), getAddress(vectors, j * n), x, n);
      scale(1 / sqrt(dot(x, x, n)), x, n);
    }
  }
}
