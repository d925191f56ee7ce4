// Weighted means over the windows of two adjacent voxels, for a block of volumes at once. Each voxel's values are
// contiguous. The pair shares most of its neighbours, which halves the reads from the L2 cache.

const TAP_BYTES = 12;

/**
 * Computes the window weights of voxel `centre` and the next voxel.
 * @param taps `count` triples: an int32 offset in voxels from `centre`, and a float32 weight for each of the two
 *   voxels.
 * @param table Each weight is multiplied by table[min(⌊|difference in `guide`|⌋, `lastIndex`)].
 * @param window Receives `count` triples: the neighbour's byte offset (`stride` bytes per voxel) and its two weights.
 * @param totals Receives the two sums of weights.
 */
export function computeWindowWeights(
  guide: usize,
  centre: i32,
  taps: usize,
  count: i32,
  table: usize,
  lastIndex: f64,
  stride: i32,
  window: usize,
  totals: usize,
): void {
  const centreValues = v128.load(guide + (centre << 3)), maximum = f64x2.splat(lastIndex);
  let first: f32 = 0, second: f32 = 0;
  for (const end = taps + count * TAP_BYTES; taps < end; taps += TAP_BYTES, window += TAP_BYTES) {
    const voxel = centre + load<i32>(taps);
    const differences = f64x2.pmin(
      maximum,
      f64x2.abs(f64x2.sub(v128.load64_splat(guide + (voxel << 3)), centreValues)),
    );
    const levels = i32x4.relaxed_trunc_f64x2_s_zero(differences);
    const a = load<f32>(taps, 4) * load<f32>(table + (i32x4.extract_lane(levels, 0) << 2));
    const b = load<f32>(taps, 8) * load<f32>(table + (i32x4.extract_lane(levels, 1) << 2));
    store<i32>(window, voxel * stride);
    store<f32>(window, a, 4);
    store<f32>(window, b, 8);
    first += a;
    second += b;
  }
  store<f32>(totals, first);
  store<f32>(totals, second, 4);
}

/** Writes the weighted means of both voxels, `stride` bytes apart, for `groups` × 16 volumes (one cache line each). */
export function computeWindowMeans(
  values: usize,
  window: usize,
  count: i32,
  totals: usize,
  groups: i32,
  stride: i32,
  out: usize,
): void {
  const end = window + count * TAP_BYTES;
  for (; groups > 0; groups--, values += 64, out += 64) {
    let a0 = f32x4.splat(0), a1 = a0, a2 = a0, a3 = a0, b0 = a0, b1 = a0, b2 = a0, b3 = a0;
    for (let tap = window; tap < end; tap += TAP_BYTES) {
      const p = values + load<u32>(tap), a = v128.load32_splat(tap, 4), b = v128.load32_splat(tap, 8);
      let x = v128.load(p);
      a0 = f32x4.relaxed_madd(a, x, a0);
      b0 = f32x4.relaxed_madd(b, x, b0);
      x = v128.load(p, 16);
      a1 = f32x4.relaxed_madd(a, x, a1);
      b1 = f32x4.relaxed_madd(b, x, b1);
      x = v128.load(p, 32);
      a2 = f32x4.relaxed_madd(a, x, a2);
      b2 = f32x4.relaxed_madd(b, x, b2);
      x = v128.load(p, 48);
      a3 = f32x4.relaxed_madd(a, x, a3);
      b3 = f32x4.relaxed_madd(b, x, b3);
    }
    storeMeans(out, v128.load32_splat(totals), a0, a1, a2, a3);
    storeMeans(out + stride, v128.load32_splat(totals, 4), b0, b1, b2, b3);
  }
}

function storeMeans(out: usize, divisor: v128, a: v128, b: v128, c: v128, d: v128): void {
  v128.store(out, f32x4.div(a, divisor));
  v128.store(out, f32x4.div(b, divisor), 16);
  v128.store(out, f32x4.div(c, divisor), 32);
  v128.store(out, f32x4.div(d, divisor), 48);
}
