// Back-transforms eigenvectors of the tridiagonal matrix to those of the original, with the reflectors from
// ./householder.
import { getPackedRow } from "./householder";
import { dotAs, get, set, sumLanes } from "./vector";

/** Applies three reflectors, consecutive rows of `v`, to the vectors `x` and `y`. All are zero-padded to `bytes`. */
function reflectVectorPair<T extends number>(
  v: usize,
  rowBytes: usize,
  bytes: usize,
  products: usize,
  x: usize,
  y: usize,
): void {
  const v1 = v + rowBytes, v2 = v1 + rowBytes;
  let x0 = f64x2.splat(0), x1 = x0, x2 = x0, y0 = x0, y1 = x0, y2 = x0;
  for (let k: usize = 0; k < bytes; k += 16) {
    const xk = v128.load(x + k),
      yk = v128.load(y + k),
      a = v128.load(v + k),
      b = v128.load(v1 + k),
      c = v128.load(v2 + k);
    x0 = v128.relaxed_madd<T>(a, xk, x0);
    y0 = v128.relaxed_madd<T>(a, yk, y0);
    x1 = v128.relaxed_madd<T>(b, xk, x1);
    y1 = v128.relaxed_madd<T>(b, yk, y1);
    x2 = v128.relaxed_madd<T>(c, xk, x2);
    y2 = v128.relaxed_madd<T>(c, yk, y2);
  }
  // Correct each coefficient for the reflectors applied before it, with their pairwise dot products.
  const ab = get(products, 0), ac = get(products, 1), bc = get(products, 2);
  const xa = -sumLanes<T>(x0), xb = -sumLanes<T>(x1) - ab * xa, xc = -sumLanes<T>(x2) - ac * xa - bc * xb;
  const ya = -sumLanes<T>(y0), yb = -sumLanes<T>(y1) - ab * ya, yc = -sumLanes<T>(y2) - ac * ya - bc * yb;
  x0 = v128.splat<T>(<T> xa), x1 = v128.splat<T>(<T> xb), x2 = v128.splat<T>(<T> xc);
  y0 = v128.splat<T>(<T> ya), y1 = v128.splat<T>(<T> yb), y2 = v128.splat<T>(<T> yc);
  for (let k: usize = 0; k < bytes; k += 16) {
    const a = v128.load(v + k), b = v128.load(v1 + k), c = v128.load(v2 + k);
    const xk = v128.relaxed_madd<T>(b, x1, v128.relaxed_madd<T>(a, x0, v128.load(x + k)));
    const yk = v128.relaxed_madd<T>(b, y1, v128.relaxed_madd<T>(a, y0, v128.load(y + k)));
    v128.store(x + k, v128.relaxed_madd<T>(c, x2, xk));
    v128.store(y + k, v128.relaxed_madd<T>(c, y2, yk));
  }
}

function applyReflectorsAs<T extends number>(
  packed: usize,
  n: i32,
  vectors: usize,
  count: i32,
  stride: i32,
  work: usize,
): void {
  const rowBytes = usize(stride) * sizeof<T>(), v = work + 32, v1 = v + rowBytes, v2 = v1 + rowBytes;
  memory.fill(v, 0, 3 * rowBytes);
  // The last group of three must end at row n − 1, so the first group may start with zero rows.
  for (let i = n % 3 - 3; i < n; i += 3) {
    for (let j = max(0, -i); j < 3; j++) {
      memory.copy(v + j * rowBytes, getPackedRow<T>(packed, i + j), usize(i + j) * sizeof<T>());
    }
    const length = max(0, i + 2), bytes = usize(length) * sizeof<T>();
    set(work, 0, dotAs<T>(v, v1, length));
    set(work, 1, dotAs<T>(v, v2, length));
    set(work, 2, dotAs<T>(v1, v2, length));
    for (let x = vectors, end = x + count * rowBytes; x < end; x += 2 * rowBytes) {
      reflectVectorPair<T>(v, rowBytes, bytes, work, x, x + rowBytes);
    }
  }
}

/**
 * Applies the reflectors in `packed` to `vectors` in place.
 * @param vectors `count` rows (an even number) in the precision of `packed`, `stride` entries apart (a multiple of 4).
 * @param work A buffer of three such rows plus 32 bytes.
 */
export function applyReflectors(
  packed: usize,
  n: i32,
  vectors: usize,
  count: i32,
  stride: i32,
  work: usize,
  isFloat32: bool,
): void {
  if (isFloat32) applyReflectorsAs<f32>(packed, n, vectors, count, stride, work);
  else applyReflectorsAs<f64>(packed, n, vectors, count, stride, work);
}
