// Householder tridiagonalisation of a symmetric matrix in float32 or float64 (Golub and Van Loan, Matrix Computations,
// 8.3.1). The matrix is stored as its packed lower triangle. Row i is overwritten with the vector v of the reflector I
// − v·vᵀ that reduced it.
import { axpyAs, dotAs, set, sumLanes } from "./vector";

function getEntryAddress<T>(x: usize, i: i32): usize {
  return x + usize(i) * sizeof<T>();
}

function loadEntry<T>(x: usize, i: i32): T {
  return load<T>(getEntryAddress<T>(x, i));
}

export function getPackedRow<T>(packed: usize, i: i32): usize {
  return packed + (usize(i) * usize(i + 1) >> 1) * sizeof<T>();
}

/** Overwrites `x` with v such that (I − v·vᵀ)x is zero except for its last entry. Returns that entry. */
function computeReflector<T>(x: usize, n: i32): f64 {
  const last = f64(loadEntry<T>(x, n - 1)), squaredNorm = dotAs<T>(x, x, n - 1);
  // The threshold is far below the rounding error, and far above the magnitude at which squares underflow.
  if (squaredNorm < (sizeof<T>() == 4 ? 1e-24 : 1e-200)) {
    memory.fill(x, 0, usize(n) * sizeof<T>());
    return last;
  }
  const reflected = -copysign(sqrt(squaredNorm + last * last), last), factor = 1 / sqrt(reflected * (reflected - last));
  for (let i = 0; i < n - 1; i++) store<T>(getEntryAddress<T>(x, i), <T> (factor * f64(loadEntry<T>(x, i))));
  store<T>(getEntryAddress<T>(x, n - 1), <T> (factor * (last - reflected)));
  return reflected;
}

/**
 * Applies the pending update −(u·wᵀ + w·uᵀ) to row `j` from column `first` on, and adds the row's contribution to A·v
 * to `p`. `sum` is the partial dot product of the row with `v` over the earlier columns.
 */
function finishRow<T extends number>(
  row: usize,
  j: i32,
  first: i32,
  sum: f64,
  u: usize,
  w: usize,
  v: usize,
  p: usize,
): void {
  const uj = loadEntry<T>(u, j), wj = loadEntry<T>(w, j), vj = loadEntry<T>(v, j);
  for (let k = first; k <= j; k++) {
    const a = loadEntry<T>(row, k) - uj * loadEntry<T>(w, k) - wj * loadEntry<T>(u, k);
    store<T>(getEntryAddress<T>(row, k), a);
    sum += f64(a * loadEntry<T>(v, k));
    store<T>(getEntryAddress<T>(p, k), loadEntry<T>(p, k) + a * vj);
  }
  store<T>(getEntryAddress<T>(p, j), <T> sum);
}

/**
 * Vectorised `finishRow` for all columns of rows j and j + 1. The loop is load-bound, and two rows share most loads.
 */
function updateTwoRows<T extends number>(upper: usize, j: i32, u: usize, w: usize, v: usize, p: usize): void {
  const lower = getEntryAddress<T>(upper, j + 1), vectorisedCount = j & -(16 / sizeof<T>());
  const u0 = v128.splat<T>(-loadEntry<T>(u, j)),
    w0 = v128.splat<T>(-loadEntry<T>(w, j)),
    v0 = v128.splat<T>(loadEntry<T>(v, j));
  const u1 = v128.splat<T>(-loadEntry<T>(u, j + 1)), w1 = v128.splat<T>(-loadEntry<T>(w, j + 1));
  const v1 = v128.splat<T>(loadEntry<T>(v, j + 1));
  let sum0 = f64x2.splat(0), sum1 = sum0;
  for (let k: usize = 0, end = usize(vectorisedCount) * sizeof<T>(); k < end; k += 16) {
    const uk = v128.load(u + k), wk = v128.load(w + k);
    const a0 = v128.relaxed_madd<T>(u0, wk, v128.relaxed_madd<T>(w0, uk, v128.load(upper + k)));
    const a1 = v128.relaxed_madd<T>(u1, wk, v128.relaxed_madd<T>(w1, uk, v128.load(lower + k)));
    const vk = v128.load(v + k), pk = v128.load(p + k);
    v128.store(upper + k, a0);
    v128.store(lower + k, a1);
    v128.store(p + k, v128.relaxed_madd<T>(a1, v1, v128.relaxed_madd<T>(a0, v0, pk)));
    sum0 = v128.relaxed_madd<T>(a0, vk, sum0);
    sum1 = v128.relaxed_madd<T>(a1, vk, sum1);
  }
  finishRow<T>(upper, j, vectorisedCount, sumLanes<T>(sum0), u, w, v, p);
  finishRow<T>(lower, j + 1, vectorisedCount, sumLanes<T>(sum1), u, w, v, p);
}

function reduceRowAs<T extends number>(
  packed: usize,
  n: i32,
  i: i32,
  diagonal: usize,
  offDiagonal: usize,
  work: usize,
): void {
  // The previous step's reflector u and its product w are still pending. w and p alternate between the halves of
  // `work`.
  const w = getEntryAddress<T>(work, i & 1 ? n : 0), p = getEntryAddress<T>(work, i & 1 ? 0 : n);
  const v = getPackedRow<T>(packed, i), u = i == n - 1 ? w : getPackedRow<T>(packed, i + 1);
  axpyAs<T>(-f64(loadEntry<T>(u, i)), w, v, i + 1);
  axpyAs<T>(-f64(loadEntry<T>(w, i)), u, v, i + 1);
  set(diagonal, i, f64(loadEntry<T>(v, i)));
  if (i == 0) return;
  set(offDiagonal, i, computeReflector<T>(v, i));
  if (i & 1) finishRow<T>(packed, 0, 0, 0, u, w, v, p);
  for (let j = i & 1; j < i; j += 2) updateTwoRows<T>(getPackedRow<T>(packed, j), j, u, w, v, p);
  axpyAs<T>(-0.5 * dotAs<T>(p, v, i), v, p, i);
}

/**
 * Performs the reduction step for row `i`. Call it for i = n − 1 down to 0: the loop is in the caller because V8 only
 * switches to optimised code between calls.
 * @param diagonal Receives the float64 diagonal.
 * @param offDiagonal Receives the float64 off-diagonal, where entry i couples rows i − 1 and i.
 * @param work 2n values, zeroed before the first call.
 */
export function reduceRow(
  packed: usize,
  n: i32,
  i: i32,
  diagonal: usize,
  offDiagonal: usize,
  work: usize,
  isFloat32: bool,
): void {
  if (isFloat32) reduceRowAs<f32>(packed, n, i, diagonal, offDiagonal, work);
  else reduceRowAs<f64>(packed, n, i, diagonal, offDiagonal, work);
}
