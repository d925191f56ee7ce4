// The dot products of one matrix's rows with another's.
import { get, getAddress, set, sumF32, sumF64 } from "./vector";

// Number of rows of `a` that fit in the L1 cache while `b` is streamed.
const PANEL_ROWS = 24;

function addProduct<T>(a: v128, b: v128, sum: v128): v128 {
  if (isInteger<T>()) return i32x4.add(sum, i32x4.dot_i16x8_s(a, b));
  return sizeof<T>() == 4 ? f32x4.relaxed_madd(a, b, sum) : f64x2.relaxed_madd(a, b, sum);
}

/**
 * Partial horizontal sum of two int32 vectors: lanes 0 and 2 sum to the total of `a`, and lanes 1 and 3 to that of `b`.
 */
function addHalves(a: v128, b: v128): v128 {
  return i32x4.add(v128.shuffle<i32>(a, b, 0, 4, 1, 5), v128.shuffle<i32>(a, b, 2, 6, 3, 7));
}

/**
 * Adds the horizontal sums of three vectors to `to`. Integer sums are scaled by the row's `unit` and the columns'
 * `units`.
 */
function addSums<T>(to: usize, first: v128, second: v128, third: v128, unit: usize, units: usize): void {
  if (isInteger<T>()) {
    const pair = addHalves(first, second), last = addHalves(third, third), factor = v128.load64_splat(unit);
    const low = i32x4.add(pair, v128.shuffle<i32>(pair, pair, 2, 3, 2, 3));
    const high = i32x4.add(last, v128.shuffle<i32>(last, last, 2, 3, 2, 3));
    const lowUnits = f64x2.mul(factor, v128.load(units)), highUnit = f64x2.mul(factor, v128.load64_zero(units, 16));
    v128.store(to, f64x2.relaxed_madd(f64x2.convert_low_i32x4_s(low), lowUnits, v128.load(to)));
    const total = f64x2.relaxed_madd(f64x2.convert_low_i32x4_s(high), highUnit, v128.load64_zero(to, 16));
    v128.store64_lane(to, total, 0, 16);
  } else {
    set(to, 0, get(to, 0) + (sizeof<T>() == 4 ? sumF32(first) : sumF64(first)));
    set(to, 1, get(to, 1) + (sizeof<T>() == 4 ? sumF32(second) : sumF64(second)));
    set(to, 2, get(to, 2) + (sizeof<T>() == 4 ? sumF32(third) : sumF64(third)));
  }
}

// A 3×3 block: nine accumulators and four operands fit in the SIMD registers that V8 uses on x86-64.
function dotBlock<T>(
  a: usize,
  b: usize,
  rowBytes: usize,
  c: usize,
  outBytes: usize,
  aUnits: usize,
  bUnits: usize,
): void {
  let c00 = f32x4.splat(0), c01 = c00, c02 = c00, c10 = c00, c11 = c00, c12 = c00, c20 = c00, c21 = c00, c22 = c00;
  const twoRows = 2 * rowBytes;
  for (const end = a + rowBytes; a < end; a += 16, b += 16) {
    const a0 = v128.load(a), a1 = v128.load(a + rowBytes), a2 = v128.load(a + twoRows);
    let x = v128.load(b);
    c00 = addProduct<T>(a0, x, c00);
    c10 = addProduct<T>(a1, x, c10);
    c20 = addProduct<T>(a2, x, c20);
    x = v128.load(b + rowBytes);
    c01 = addProduct<T>(a0, x, c01);
    c11 = addProduct<T>(a1, x, c11);
    c21 = addProduct<T>(a2, x, c21);
    x = v128.load(b + twoRows);
    c02 = addProduct<T>(a0, x, c02);
    c12 = addProduct<T>(a1, x, c12);
    c22 = addProduct<T>(a2, x, c22);
  }
  addSums<T>(c, c00, c01, c02, aUnits, bUnits);
  addSums<T>(c + outBytes, c10, c11, c12, aUnits + 8, bUnits);
  addSums<T>(c + 2 * outBytes, c20, c21, c22, aUnits + 16, bUnits);
}

function dotRows<T>(
  a: usize,
  m: i32,
  b: usize,
  n: i32,
  length: i32,
  c: usize,
  lower: bool,
  aUnits: usize = 0,
  bUnits: usize = 0,
): void {
  const rowBytes = usize(length) * sizeof<T>(), outBytes = usize(n) << 3;
  for (let panel = 0; panel < m; panel += PANEL_ROWS) {
    const end = min(panel + PANEL_ROWS, m), columns = lower ? end : n;
    for (let j = 0; j < columns; j += 3) {
      for (let i = lower ? max(panel, j) : panel; i < end; i += 3) {
        const to = getAddress(c + i * outBytes, j);
        dotBlock<T>(
          a + i * rowBytes,
          b + j * rowBytes,
          rowBytes,
          to,
          outBytes,
          getAddress(aUnits, i),
          getAddress(bUnits, j),
        );
      }
    }
  }
}

/** c += a·bᵀ with float64 `c`, or only its lower triangle. `m` and `n` are multiples of 3, and `length` of 4. */
export function dotRowsF32(a: usize, m: i32, b: usize, n: i32, length: i32, c: usize, lower: bool): void {
  dotRows<f32>(a, m, b, n, length, c, lower);
}

/** As `dotRowsF32`, on float64 rows. */
export function dotRowsF64(a: usize, m: i32, b: usize, n: i32, length: i32, c: usize, lower: bool): void {
  dotRows<f64>(a, m, b, n, length, c, lower);
}

/** As `dotRowsF32`, on rows from `quantiseRows`. */
export function dotRowsQuantised(
  a: usize,
  aUnits: usize,
  m: i32,
  b: usize,
  bUnits: usize,
  n: i32,
  length: i32,
  c: usize,
  lower: bool,
): void {
  dotRows<i16>(a, m, b, n, length, c, lower, aUnits, bUnits);
}
