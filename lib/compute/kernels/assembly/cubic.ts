// Element-wise operations for third moments, on float32 rows whose `width` is a multiple of 4.

/** Multiplies each row of `x` element-wise by `factors` and writes it to `out`, which may alias `x`. */
export function multiplyRows(x: usize, rows: i32, width: i32, factors: usize, out: usize): void {
  const rowBytes = usize(width) << 2;
  for (const end = x + rows * rowBytes; x < end; x += rowBytes, out += rowBytes) {
    for (let column: usize = 0; column < rowBytes; column += 16) {
      v128.store(out + column, f32x4.mul(v128.load(x + column), v128.load(factors + column)));
    }
  }
}

/**
 * Adds the gradient of wᵢ·wᵀCw to each column of `g`, from the same column of `w` and of `u` = C·w. C has i + 1 rows.
 */
export function addSlabGradient(w: usize, u: usize, i: i32, width: i32, g: usize): void {
  const rowBytes = usize(width) << 2, last = usize(i) * rowBytes;
  for (let column: usize = 0; column < rowBytes; column += 16) {
    const twice = f32x4.mul(f32x4.splat(2), v128.load(w + last + column));
    let quadratic = f32x4.splat(0);
    for (let offset = column; offset <= last + column; offset += rowBytes) {
      const product = v128.load(u + offset);
      quadratic = f32x4.relaxed_madd(v128.load(w + offset), product, quadratic);
      v128.store(g + offset, f32x4.relaxed_madd(twice, product, v128.load(g + offset)));
    }
    v128.store(g + last + column, f32x4.add(v128.load(g + last + column), quadratic));
  }
}
