// Column-wise operations on a float32 tile of `rows` × `width`, where `width` is a multiple of 4.
import { get, promoteHigh, promoteLow, set, sumF32 } from "./vector";

function storePair(to: usize, low: v128, high: v128): void {
  v128.store(to, low);
  v128.store(to, high, 16);
}

/**
 * Writes four float64 statistics per column: `mean`, `centred` (the sum of squares about the mean), `raw` (the sum of
 * squares, each rounded to float32) and `minimum`.
 */
export function computeColumnMoments(
  x: usize,
  rows: i32,
  width: i32,
  mean: usize,
  centred: usize,
  raw: usize,
  minimum: usize,
): void {
  const rowBytes = usize(width) << 2, count = f64x2.splat(rows), zero = f64x2.splat(0);
  for (let column: usize = 0; column < rowBytes; column += 16) {
    const start = x + column, end = start + rows * rowBytes;
    // Subtract the first value before summing, so that a large mean causes no cancellation.
    const firstLow = promoteLow(v128.load(start)), firstHigh = promoteHigh(v128.load(start));
    let sumLow = zero, sumHigh = zero, squaresLow = zero, squaresHigh = zero, rawLow = zero, rawHigh = zero;
    let lowest = v128.load(start);
    for (let p = start; p < end; p += rowBytes) {
      const y = v128.load(p), square = f32x4.mul(y, y);
      const low = f64x2.sub(promoteLow(y), firstLow), high = f64x2.sub(promoteHigh(y), firstHigh);
      lowest = f32x4.pmin(lowest, y);
      sumLow = f64x2.add(sumLow, low);
      sumHigh = f64x2.add(sumHigh, high);
      squaresLow = f64x2.relaxed_madd(low, low, squaresLow);
      squaresHigh = f64x2.relaxed_madd(high, high, squaresHigh);
      rawLow = f64x2.add(rawLow, promoteLow(square));
      rawHigh = f64x2.add(rawHigh, promoteHigh(square));
    }
    const shiftLow = f64x2.div(sumLow, count), shiftHigh = f64x2.div(sumHigh, count);
    storePair(mean + 2 * column, f64x2.add(firstLow, shiftLow), f64x2.add(firstHigh, shiftHigh));
    storePair(
      centred + 2 * column,
      f64x2.sub(squaresLow, f64x2.mul(sumLow, shiftLow)),
      f64x2.sub(squaresHigh, f64x2.mul(sumHigh, shiftHigh)),
    );
    storePair(raw + 2 * column, rawLow, rawHigh);
    storePair(minimum + 2 * column, promoteLow(lowest), promoteHigh(lowest));
  }
}

/** x = (x − offset)·scale, per column. A scale of 0 gives 0 even for NaN or infinite values. */
export function standardise(x: usize, rows: i32, width: i32, offset: usize, scale: usize): void {
  const rowBytes = usize(width) << 2, zero = f32x4.splat(0);
  for (const end = x + rows * rowBytes; x < end; x += rowBytes) {
    for (let column: usize = 0; column < rowBytes; column += 16) {
      const factor = v128.load(scale + column);
      const value = f32x4.mul(f32x4.sub(v128.load(x + column), v128.load(offset + column)), factor);
      v128.store(x + column, v128.and(value, f32x4.ne(factor, zero)));
    }
  }
}

/** Zeroes the entries of one row whose magnitude is below `threshold`. */
export function zeroBelow(x: usize, width: i32, threshold: f32): void {
  const minimum = f32x4.splat(threshold);
  for (const end = x + (usize(width) << 2); x < end; x += 16) {
    v128.store(x, v128.and(v128.load(x), f32x4.ge(f32x4.abs(v128.load(x)), minimum)));
  }
}

/** Writes each column's sum of squares, as float32. */
export function columnSquares(x: usize, rows: i32, width: i32, sums: usize): void {
  const rowBytes = usize(width) << 2;
  memory.fill(sums, 0, rowBytes);
  for (const end = x + rows * rowBytes; x < end; x += rowBytes) {
    for (let column: usize = 0; column < rowBytes; column += 16) {
      const value = v128.load(x + column);
      v128.store(sums + column, f32x4.relaxed_madd(value, value, v128.load(sums + column)));
    }
  }
}

/**
 * Returns Σ x[first + i]·x[second + i] over the `count` int32 triples (first, second, length) in `runs`. Reads up to 3
 * values past the end of each range.
 */
export function dotRuns(x: usize, runs: usize, count: i32): f64 {
  const lanes = i32x4(0, 1, 2, 3);
  let total: f64 = 0;
  for (const end = runs + usize(count) * 12; runs < end; runs += 12) {
    let a = x + (load<u32>(runs) << 2), b = x + (load<u32>(runs, 4) << 2);
    let sum = f32x4.splat(0);
    for (let remaining = load<i32>(runs, 8); remaining > 0; remaining -= 4, a += 16, b += 16) {
      const inside = i32x4.lt_s(lanes, i32x4.splat(remaining));
      sum = f32x4.add(sum, v128.and(f32x4.mul(v128.load(a), v128.load(b)), inside));
    }
    total += sumF32(sum);
  }
  return total;
}

/** Adds Σx² of one row to float64 sums[0], and Σx⁴ to sums[1]. */
export function addEvenPowers(x: usize, width: i32, sums: usize): void {
  let second = f32x4.splat(0), fourth = second;
  for (const end = x + (usize(width) << 2); x < end; x += 16) {
    const square = f32x4.mul(v128.load(x), v128.load(x));
    second = f32x4.add(second, square);
    fourth = f32x4.relaxed_madd(square, square, fourth);
  }
  set(sums, 0, get(sums, 0) + sumF32(second));
  set(sums, 1, get(sums, 1) + sumF32(fourth));
}
