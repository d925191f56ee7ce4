// Circular convolution of four complex float32 signals at once. Each entry stores 4 real parts, then 4 imaginary parts.
// n is a power of two, and `twiddles` holds the cosine and sine of −2πk/n for each k < n/2.

const ENTRY_BYTES: usize = 32;

function multiplyReal(a: v128, ai: v128, b: v128, bi: v128): v128 {
  return f32x4.relaxed_nmadd(ai, bi, f32x4.mul(a, b));
}

function multiplyImaginary(a: v128, ai: v128, b: v128, bi: v128): v128 {
  return f32x4.relaxed_madd(ai, b, f32x4.mul(a, bi));
}

/** In-place FFT by decimation in frequency. The output is in bit-reversed order. */
export function transform(x: usize, n: i32, twiddles: usize): void {
  const end = x + usize(n) * ENTRY_BYTES;
  for (let half = usize(n) * ENTRY_BYTES >> 1, step: usize = 8; half >= ENTRY_BYTES; half >>= 1, step <<= 1) {
    for (let block = x; block < end; block += 2 * half) {
      for (let a = block, twiddle = twiddles; a < block + half; a += ENTRY_BYTES, twiddle += step) {
        const p = v128.load(a), pi = v128.load(a, 16), q = v128.load(a + half), qi = v128.load(a + half, 16);
        const c = v128.load32_splat(twiddle),
          s = v128.load32_splat(twiddle, 4),
          d = f32x4.sub(p, q),
          di = f32x4.sub(pi, qi);
        v128.store(a, f32x4.add(p, q));
        v128.store(a, f32x4.add(pi, qi), 16);
        v128.store(a + half, multiplyReal(d, di, c, s));
        v128.store(a + half, multiplyImaginary(d, di, c, s), 16);
      }
    }
  }
}

/** The inverse of `transform`, scaled by n. */
function invertTransform(x: usize, n: i32, twiddles: usize): void {
  const end = x + usize(n) * ENTRY_BYTES;
  for (let half = ENTRY_BYTES, step = usize(n) << 2; half < usize(n) * ENTRY_BYTES; half <<= 1, step >>= 1) {
    for (let block = x; block < end; block += 2 * half) {
      for (let a = block, twiddle = twiddles; a < block + half; a += ENTRY_BYTES, twiddle += step) {
        const p = v128.load(a), pi = v128.load(a, 16), q = v128.load(a + half), qi = v128.load(a + half, 16);
        const c = v128.load32_splat(twiddle), s = f32x4.neg(v128.load32_splat(twiddle, 4));
        const d = multiplyReal(q, qi, c, s), di = multiplyImaginary(q, qi, c, s);
        v128.store(a, f32x4.add(p, d));
        v128.store(a, f32x4.add(pi, di), 16);
        v128.store(a + half, f32x4.sub(p, d));
        v128.store(a + half, f32x4.sub(pi, di), 16);
      }
    }
  }
}

/** Convolves `x` in place with the signals whose `transform` is `spectrum`. The result is scaled by n. */
export function convolve(x: usize, spectrum: usize, n: i32, twiddles: usize): void {
  transform(x, n, twiddles);
  for (let k: usize = 0; k < usize(n) * ENTRY_BYTES; k += ENTRY_BYTES) {
    const a = v128.load(x + k),
      ai = v128.load(x + k, 16),
      b = v128.load(spectrum + k),
      bi = v128.load(spectrum + k, 16);
    v128.store(x + k, multiplyReal(a, ai, b, bi));
    v128.store(x + k, multiplyImaginary(a, ai, b, bi), 16);
  }
  invertTransform(x, n, twiddles);
}
