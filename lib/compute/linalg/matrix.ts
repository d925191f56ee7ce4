/** A dense row-major matrix. A set of vectors is stored as one vector per row. */
export interface Matrix {
  /** The number of rows. */
  readonly rows: number;
  /** The number of columns. */
  readonly columns: number;
  /** Entry (i, j) is at `i * columns + j`. */
  readonly data: Float64Array;
}

export type Vector = ArrayLike<number>;

export function zeros(rows: number, columns: number): Matrix {
  return { rows, columns, data: new Float64Array(rows * columns) };
}

export function tabulate(rows: number, columns: number, entry: (i: number, j: number) => number): Matrix {
  const result = zeros(rows, columns);
  for (let i = 0; i < rows; i++) {
    for (let j = 0; j < columns; j++) result.data[i * columns + j] = entry(i, j);
  }
  return result;
}

export function createVector(length: number, entry: (i: number) => number): Float64Array {
  const result = new Float64Array(length);
  for (let i = 0; i < length; i++) result[i] = entry(i);
  return result;
}

export function identity(size: number): Matrix {
  const result = zeros(size, size);
  for (let i = 0; i < size; i++) result.data[i * (size + 1)] = 1;
  return result;
}

export function fromRows(rows: readonly Vector[], columns: number = rows[0].length): Matrix {
  const result = zeros(rows.length, columns);
  rows.forEach((values, i) => result.data.set(values, i * columns));
  return result;
}

/** Returns a view of row `i`. */
export function getRow({ columns, data }: Matrix, i: number): Float64Array {
  return data.subarray(i * columns, (i + 1) * columns);
}

/** Returns a view of each row. */
export function getRows(a: Matrix): Float64Array[] {
  return Array.from({ length: a.rows }, (_, i) => getRow(a, i));
}

/** Returns a view of the rows in [start, end). */
export function sliceRows({ rows, columns, data }: Matrix, start: number, end: number = rows): Matrix {
  return { rows: end - start, columns, data: data.subarray(start * columns, end * columns) };
}

export function pickRows(a: Matrix, indices: readonly number[]): Matrix {
  return fromRows(indices.map((i) => getRow(a, i)), a.columns);
}

export function pickMatrixColumns({ rows, columns, data }: Matrix, indices: ArrayLike<number>): Matrix {
  return tabulate(rows, indices.length, (i, j) => data[i * columns + indices[j]]);
}

export function stack(...parts: Matrix[]): Matrix {
  return fromRows(parts.flatMap(getRows), parts[0].columns);
}

/** Returns the block-diagonal matrix of `blocks`. A single block is returned without copying. */
export function createBlockDiagonal(blocks: readonly Matrix[]): Matrix {
  if (blocks.length === 1) return blocks[0];
  const total = (side: "rows" | "columns"): number => blocks.reduce((size, block) => size + block[side], 0);
  const result = zeros(total("rows"), total("columns"));
  let top = 0, left = 0;
  for (const block of blocks) {
    for (const values of getRows(block)) result.data.set(values, top++ * result.columns + left);
    left += block.columns;
  }
  return result;
}

type Span = readonly [start: number, end: number];

/** Copies the given row and column ranges. Returns `a` itself if they cover all of it. */
export function getSubmatrix(a: Matrix, rows: Span, [left, right]: Span = rows): Matrix {
  if (rows[1] - rows[0] === a.rows && right - left === a.columns) return a;
  return fromRows(getRows(sliceRows(a, ...rows)).map((values) => values.subarray(left, right)), right - left);
}

export function toArrays(a: Matrix): number[][] {
  return getRows(a).map((values) => Array.from(values));
}

export function copy(a: Matrix): Matrix {
  return { ...a, data: a.data.slice() };
}

export function transpose({ rows, columns, data }: Matrix): Matrix {
  const result = zeros(columns, rows), out = result.data;
  for (let start = 0; start < rows; start += 8) {
    const end = Math.min(start + 8, rows);
    for (let j = 0; j < columns; j++) {
      for (let i = start; i < end; i++) out[j * rows + i] = data[i * columns + j];
    }
  }
  return result;
}

export function getDiagonal(a: Matrix): Float64Array {
  return createVector(a.rows, (i) => a.data[i * (a.columns + 1)]);
}

/** Returns a + factor·b. `result` may alias `a` or `b`, which avoids a large allocation. */
export function addScaled(a: Matrix, factor: number, b: Matrix, result: Matrix = zeros(a.rows, a.columns)): Matrix {
  const out = result.data, first = a.data, second = b.data;
  for (let i = 0; i < out.length; i++) out[i] = first[i] + factor * second[i];
  return result;
}

export function scaleMatrix(a: Matrix, factor: number, result: Matrix = zeros(a.rows, a.columns)): Matrix {
  for (let i = 0, out = result.data, { data } = a; i < out.length; i++) out[i] = factor * data[i];
  return result;
}

/** Returns diag(left)·a·diag(right). An omitted side is the identity. `result` may alias `a`. */
export function scaleAxes(
  a: Matrix,
  { left, right }: { left?: Float64Array; right?: Float64Array },
  result: Matrix = zeros(a.rows, a.columns),
): Matrix {
  const { rows, columns, data } = a, out = result.data;
  const factors = right ?? new Float64Array(columns).fill(1);
  for (let i = 0; i < rows; i++) {
    const factor = left ? left[i] : 1;
    for (let j = 0, index = i * columns; j < columns; j++, index++) out[index] = factor * data[index] * factors[j];
  }
  return result;
}

/** Copies the lower triangle over the upper one, in place. */
export function mirrorLower(a: Matrix): Matrix {
  const { rows: n, data } = a;
  for (let start = 0; start < n; start += 32) {
    const end = Math.min(start + 32, n);
    for (let j = 0; j < end; j++) {
      for (let i = Math.max(start, j + 1); i < end; i++) data[j * n + i] = data[i * n + j];
    }
  }
  return a;
}

export function dot(x: Vector, y: Vector): number {
  let total = 0;
  for (let i = 0; i < x.length; i++) total += x[i] * y[i];
  return total;
}

/** a·x */
export function apply(a: Matrix, x: Vector): Float64Array {
  return createVector(a.rows, (i) => dot(getRow(a, i), x));
}
