// Vector operations on pointers. Elements are float64 unless a type is named.

export function get(x: usize, i: i32): f64 {
  return load<f64>(x + (usize(i) << 3));
}

export function set(x: usize, i: i32, value: f64): void {
  store<f64>(x + (usize(i) << 3), value);
}

export function getAddress(x: usize, i: i32): usize {
  return x + (usize(i) << 3);
}

export function sumF64(v: v128): f64 {
  return f64x2.extract_lane(v, 0) + f64x2.extract_lane(v, 1);
}

export function sumF32(v: v128): f64 {
  return sumF64(f64x2.add(promoteLow(v), promoteHigh(v)));
}

export function promoteLow(v: v128): v128 {
  return f64x2.promote_low_f32x4(v);
}

export function promoteHigh(v: v128): v128 {
  return f64x2.promote_low_f32x4(v128.shuffle<f32>(v, v, 2, 3, 2, 3));
}

export function sumLanes<T>(v: v128): f64 {
  return sizeof<T>() == 4 ? sumF32(v) : sumF64(v);
}

export function dotAs<T>(x: usize, y: usize, n: i32): f64 {
  const step = i32(64 / sizeof<T>());
  let a = f64x2.splat(0), b = a, c = a, d = a;
  for (; n >= step; n -= step, x += 64, y += 64) {
    a = v128.relaxed_madd<T>(v128.load(x), v128.load(y), a);
    b = v128.relaxed_madd<T>(v128.load(x, 16), v128.load(y, 16), b);
    c = v128.relaxed_madd<T>(v128.load(x, 32), v128.load(y, 32), c);
    d = v128.relaxed_madd<T>(v128.load(x, 48), v128.load(y, 48), d);
  }
  let sum = sumLanes<T>(v128.add<T>(v128.add<T>(a, b), v128.add<T>(c, d)));
  for (; n > 0; n--, x += sizeof<T>(), y += sizeof<T>()) sum += f64(load<T>(x)) * f64(load<T>(y));
  return sum;
}

export function dot(x: usize, y: usize, n: i32): f64 {
  return dotAs<f64>(x, y, n);
}

export function axpyAs<T>(factor: f64, x: usize, y: usize, n: i32): void {
  const a = v128.splat<T>(<T> factor), step = i32(32 / sizeof<T>());
  for (; n >= step; n -= step, x += 32, y += 32) {
    v128.store(y, v128.relaxed_madd<T>(a, v128.load(x), v128.load(y)));
    v128.store(y, v128.relaxed_madd<T>(a, v128.load(x, 16), v128.load(y, 16)), 16);
  }
  for (; n > 0; n--, x += sizeof<T>(), y += sizeof<T>()) store<T>(y, <T> (f64(load<T>(y)) + factor * f64(load<T>(x))));
}

/** y += factor·x */
export function axpy(factor: f64, x: usize, y: usize, n: i32): void {
  axpyAs<f64>(factor, x, y, n);
}

export function scale(factor: f64, x: usize, n: i32): void {
  for (let i = 0; i < n; i++) set(x, i, factor * get(x, i));
}

export function dotSingles(x: usize, y: usize, n: i32): f64 {
  return dotAs<f32>(x, y, n);
}

/** y += x, in float32. */
export function addSingles(x: usize, y: usize, n: i32): void {
  axpyAs<f32>(1, x, y, n);
}
