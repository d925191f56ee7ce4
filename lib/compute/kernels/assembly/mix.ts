// Weighted sums of a matrix's rows.
import { getPanelBytes, PAIR_BYTES } from "./quantise";

function mixBlock(weights: usize, rows: i32, x: usize, rowBytes: usize, out: usize): void {
  let c00 = f32x4.splat(0), c01 = c00, c02 = c00, c10 = c00, c11 = c00, c12 = c00, c20 = c00, c21 = c00, c22 = c00;
  const weightBytes = usize(rows) << 2, twoRows = 2 * weightBytes;
  for (const end = weights + weightBytes; weights < end; weights += 4, x += rowBytes) {
    const x0 = v128.load(x), x1 = v128.load(x, 16), x2 = v128.load(x, 32);
    let w = v128.load32_splat(weights);
    c00 = f32x4.relaxed_madd(w, x0, c00);
    c01 = f32x4.relaxed_madd(w, x1, c01);
    c02 = f32x4.relaxed_madd(w, x2, c02);
    w = v128.load32_splat(weights + weightBytes);
    c10 = f32x4.relaxed_madd(w, x0, c10);
    c11 = f32x4.relaxed_madd(w, x1, c11);
    c12 = f32x4.relaxed_madd(w, x2, c12);
    w = v128.load32_splat(weights + twoRows);
    c20 = f32x4.relaxed_madd(w, x0, c20);
    c21 = f32x4.relaxed_madd(w, x1, c21);
    c22 = f32x4.relaxed_madd(w, x2, c22);
  }
  addVectors(out, c00, c01, c02);
  addVectors(out + rowBytes, c10, c11, c12);
  addVectors(out + 2 * rowBytes, c20, c21, c22);
}

function addVectors(to: usize, first: v128, second: v128, third: v128): void {
  v128.store(to, f32x4.add(v128.load(to), first));
  v128.store(to, f32x4.add(v128.load(to, 16), second), 16);
  v128.store(to, f32x4.add(v128.load(to, 32), third), 32);
}

/** out += weights·x in float32. `weights` has `count` rows, a multiple of 3, and `width` is a multiple of 12. */
export function mixRows(weights: usize, count: i32, x: usize, rows: i32, width: i32, out: usize): void {
  const rowBytes = usize(width) << 2;
  for (let column: usize = 0; column < rowBytes; column += 48) {
    for (let i = 0; i < count; i += 3) {
      mixBlock(weights + (usize(i * rows) << 2), rows, x + column, rowBytes, out + i * rowBytes + column);
    }
  }
}

function storeScaled(to: usize, first: v128, second: v128, unit: usize, units: usize): void {
  const factor = v128.load32_splat(unit);
  v128.store(to, f32x4.mul(f32x4.mul(f32x4.convert_i32x4_s(first), factor), v128.load(units)));
  v128.store(to, f32x4.mul(f32x4.mul(f32x4.convert_i32x4_s(second), factor), v128.load(units, 16)), 16);
}

/** Multiplies four columns of `weights` (half a panel) by one panel of `x`. */
function mixPanel(
  weights: usize,
  weightUnits: usize,
  x: usize,
  units: usize,
  bytes: usize,
  out: usize,
  rowBytes: usize,
): void {
  let c00 = i32x4.splat(0), c01 = c00, c10 = c00, c11 = c00, c20 = c00, c21 = c00, c30 = c00, c31 = c00;
  for (const end = x + bytes; x < end; weights += PAIR_BYTES, x += PAIR_BYTES) {
    const x0 = v128.load(x), x1 = v128.load(x, 16);
    let w = v128.load32_splat(weights);
    c00 = i32x4.add(c00, i32x4.dot_i16x8_s(w, x0));
    c01 = i32x4.add(c01, i32x4.dot_i16x8_s(w, x1));
    w = v128.load32_splat(weights, 4);
    c10 = i32x4.add(c10, i32x4.dot_i16x8_s(w, x0));
    c11 = i32x4.add(c11, i32x4.dot_i16x8_s(w, x1));
    w = v128.load32_splat(weights, 8);
    c20 = i32x4.add(c20, i32x4.dot_i16x8_s(w, x0));
    c21 = i32x4.add(c21, i32x4.dot_i16x8_s(w, x1));
    w = v128.load32_splat(weights, 12);
    c30 = i32x4.add(c30, i32x4.dot_i16x8_s(w, x0));
    c31 = i32x4.add(c31, i32x4.dot_i16x8_s(w, x1));
  }
  storeScaled(out, c00, c01, weightUnits, units);
  storeScaled(out + rowBytes, c10, c11, weightUnits + 4, units);
  storeScaled(out + 2 * rowBytes, c20, c21, weightUnits + 8, units);
  storeScaled(out + 3 * rowBytes, c30, c31, weightUnits + 12, units);
}

/**
 * out = weightsᵀ·x in float32, where both operands come from `quantiseColumns`. `weights` has `count` columns (a
 * multiple of 4) and `weightRows` rows, which may be fewer than the `rows` of `x`.
 */
export function mixQuantised(
  weights: usize,
  weightUnits: usize,
  weightRows: i32,
  count: i32,
  x: usize,
  units: usize,
  rows: i32,
  width: i32,
  out: usize,
): void {
  const rowBytes = usize(width) << 2, bytes = getPanelBytes(weightRows);
  for (let column: usize = 0; column < rowBytes; column += PAIR_BYTES, x += getPanelBytes(rows)) {
    for (let i: usize = 0; i < usize(count); i += 4) {
      const halfPanel = weights + (i >> 3) * bytes + 4 * (i & 4);
      mixPanel(halfPanel, weightUnits + 4 * i, x, units + column, bytes, out + i * rowBytes + column, rowBytes);
    }
  }
}
