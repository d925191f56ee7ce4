// Quantises float32 vectors to int16, whose products are 1.5 times as fast. Each vector has its own quantisation step,
// called its unit.
import { columnSquares } from "./columns";
import { dotAs, set } from "./vector";

// Euclidean norm of a quantised vector: no entry overflows int16, and no dot product overflows int32. With 500 entries,
// the quantisation noise is 4·10⁻⁸ of the variance.
const QUANTISED_NORM: f32 = 32760;

/** Size of one pair of int16 rows in a panel of eight columns. */
export const PAIR_BYTES: usize = 32;

export function getPanelBytes(rows: i32): usize {
  return usize(rows + 1 >> 1) * PAIR_BYTES;
}

function scaleAndRound(x: v128, factors: v128): v128 {
  return i32x4.relaxed_trunc_f32x4_s(f32x4.nearest(f32x4.mul(x, factors)));
}

/** Quantises each row into `to`, which may alias `x`, and writes its float64 unit. `length` is a multiple of 8. */
export function quantiseRows(x: usize, rows: i32, length: i32, to: usize, units: usize): void {
  for (let i = 0; i < rows; i++) {
    const unit = sqrt(dotAs<f32>(x, x, length)) / QUANTISED_NORM, factor = f32x4.splat(unit > 0 ? f32(1 / unit) : 0);
    set(units, i, unit);
    for (const end = x + (usize(length) << 2); x < end; x += 32, to += 16) {
      v128.store(
        to,
        i16x8.narrow_i32x4_s(scaleAndRound(v128.load(x), factor), scaleAndRound(v128.load(x, 16), factor)),
      );
    }
  }
}

/**
 * Quantises each column, and writes its float32 unit. `to` receives panels of eight columns, with pairs of rows
 * interleaved. An odd last row is paired with zeros.
 */
export function quantiseColumns(x: usize, rows: i32, width: i32, to: usize, units: usize): void {
  const rowBytes = usize(width) << 2;
  columnSquares(x, rows, width, units);
  for (let column: usize = 0; column < rowBytes; column += 16) {
    const unit = f32x4.div(f32x4.sqrt(v128.load(units + column)), f32x4.splat(QUANTISED_NORM));
    const factors = v128.and(f32x4.div(f32x4.splat(1), unit), f32x4.gt(unit, f32x4.splat(0)));
    v128.store(units + column, unit);
    let target = to + column / PAIR_BYTES * getPanelBytes(rows) + column % PAIR_BYTES;
    for (let i = 0, from = x + column; i < rows; i += 2, target += PAIR_BYTES, from += 2 * rowBytes) {
      const odd = i + 1 < rows ? scaleAndRound(v128.load(from + rowBytes), factors) : i32x4.splat(0);
      v128.store(target, v128.shuffle<i16>(scaleAndRound(v128.load(from), factors), odd, 0, 8, 2, 10, 4, 12, 6, 14));
    }
  }
}
