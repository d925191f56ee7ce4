import { roundUp, withScratch } from "../kernels/scratch.ts";
import { type Matrix, mirrorLower, zeros } from "./matrix.ts";

// Bytes of each row processed per kernel call, so that its panels stay in cache.
const SPAN_BYTES = 2048;

/** A float32 or float64 matrix. */
export interface Rows extends Omit<Matrix, "data"> {
  readonly data: Float32Array | Float64Array;
}

/** `transposeRight` gives a·b in place of a·bᵀ. `isFloat32` selects single precision. */
interface ProductOptions {
  readonly symmetric?: boolean;
  readonly isFloat32?: boolean;
  readonly transposeRight?: boolean;
}

function computeProduct(
  a: Rows,
  b: Rows,
  { symmetric = false, isFloat32, transposeRight }: ProductOptions = {},
): Matrix {
  const width = transposeRight ? b.columns : b.rows;
  const m = roundUp(a.rows, 3), n = roundUp(width, 3), ArrayType = isFloat32 ? Float32Array : Float64Array;
  const span = roundUp(a.columns / Math.ceil(a.columns * ArrayType.BYTES_PER_ELEMENT / SPAN_BYTES) || 0, 4);
  const layout = { left: [ArrayType, m * span], right: [ArrayType, n * span], sums: [Float64Array, m * n] } as const;
  const result = zeros(a.rows, width);
  if (result.data.length === 0) return result;
  withScratch(layout, ({ left, right, sums }, { dotRowsF32, dotRowsF64 }) => {
    const addProducts = isFloat32 ? dotRowsF32 : dotRowsF64;
    for (let start = 0; start < a.columns; start += span) {
      packRows(a, start, span, left);
      (transposeRight ? packColumns : packRows)(b, start, span, right);
      addProducts(left.byteOffset, m, right.byteOffset, n, span, sums.byteOffset, symmetric);
    }
    for (let i = 0; i < a.rows; i++) result.data.set(sums.subarray(i * n, i * n + width), i * width);
  });
  return symmetric ? mirrorLower(result) : result;
}

function packRows(
  { rows, columns, data }: Rows,
  start: number,
  span: number,
  target: Float32Array | Float64Array,
): void {
  const end = Math.min(start + span, columns);
  if (end - start < span) target.fill(0);
  for (let i = 0; i < rows; i++) target.set(data.subarray(i * columns + start, i * columns + end), i * span);
}

/** Like `packRows`, for the transpose. Blocks of eight rows fill a cache line of `target`. */
function packColumns(
  { rows, columns, data }: Rows,
  start: number,
  span: number,
  target: Float32Array | Float64Array,
): void {
  const count = Math.min(span, rows - start);
  if (count < span) target.fill(0);
  for (let first = 0; first < count; first += 8) {
    const end = Math.min(first + 8, count);
    for (let j = 0; j < columns; j++) {
      for (let i = first; i < end; i++) target[j * span + i] = data[(start + i) * columns + j];
    }
  }
}

/** a·bᵀ: the dot products of a's rows with b's. */
export function dotRows(a: Rows, b: Rows): Matrix {
  return computeProduct(a, b);
}

/** a·bᵀ in single precision, which is twice as fast. */
export function dotRowsSingle(a: Rows, b: Rows): Matrix {
  return computeProduct(a, b, { isFloat32: true });
}

/** a·bᵀ for a result that is known to be symmetric. Only the lower triangle is computed. */
export function dotRowsSymmetric(a: Rows, b: Rows = a): Matrix {
  return computeProduct(a, b, { symmetric: true });
}

/** a·b */
export function multiply(a: Matrix, b: Matrix): Matrix {
  return computeProduct(a, b, { transposeRight: true });
}

/** w·s·wᵀ for a symmetric `s`: the covariance `s` projected onto the rows of `w`. */
export function applyCongruence(w: Matrix, s: Matrix): Matrix {
  return dotRowsSymmetric(dotRows(w, s), w);
}
