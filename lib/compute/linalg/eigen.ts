import { roundUp, withScratch } from "../kernels/scratch.ts";
import { type Matrix, scaleAxes, transpose, zeros } from "./matrix.ts";
import { dotRowsSymmetric } from "./multiply.ts";

export interface Eigensystem {
  /** In descending order. */
  readonly values: Float64Array;
  /** Computes the orthonormal eigenvectors with indices in [start, end), as rows. */
  vectors(start?: number, end?: number): Matrix;
}

/** The state of a symmetric matrix's reduction to tridiagonal form. Its arrays may be shared with another thread. */
export interface Reduction {
  /** The packed lower triangle, later overwritten with the reflectors. Its type sets the precision. */
  readonly packed: Float32Array | Float64Array;
  /** The tridiagonal matrix and its descending eigenvalues, all divided by `unit[0]`. */
  readonly diagonal: Float64Array;
  readonly offDiagonal: Float64Array;
  readonly values: Float64Array;
  readonly unit: Float64Array;
}

type Precision = Float32ArrayConstructor | Float64ArrayConstructor;
type Allocate = <ArrayType extends Precision>(ArrayType: ArrayType, length: number) => InstanceType<ArrayType>;

const getPrecision = ({ packed }: Reduction): Precision => packed instanceof Float32Array ? Float32Array : Float64Array;

/** Returns NaN if any value is not finite. */
function findMaxMagnitude(values: Float64Array): number {
  let largest = 0, total = 0;
  for (let i = 0; i < values.length; i++) {
    const magnitude = Math.abs(values[i]);
    if (magnitude > largest) largest = magnitude;
    total += 0 * magnitude;
  }
  return largest + total;
}

/**
 * Packs the lower triangle, divided by its largest magnitude so that no square overflows.
 * @throws {RangeError} If an entry is not finite.
 */
export function startReduction({ rows: n, data }: Matrix, ArrayType: Precision, allocate: Allocate): Reduction {
  const packed = allocate(ArrayType, n * (n + 1) / 2),
    [diagonal, offDiagonal, values] = [0, 1, 2].map(() => allocate(Float64Array, n));
  let largest = Number.MIN_VALUE;
  for (let i = 0; i < n; i++) largest = Math.max(largest, findMaxMagnitude(data.subarray(i * n, i * n + i + 1)));
  if (!Number.isFinite(largest)) {
    throw new RangeError("Cannot compute the eigenvalues of a matrix with entries that are not finite");
  }
  for (let i = 0, index = 0; i < n; i++) for (let j = 0; j <= i; j++) packed[index++] = data[i * n + j] / largest;
  return { packed, diagonal, offDiagonal, values, unit: allocate(Float64Array, 1).fill(largest) };
}

/** Reduces the matrix to tridiagonal form and computes its eigenvalues, in place. This is the O(n³) step. */
export function tridiagonalise(reduction: Reduction): void {
  const n = reduction.values.length, ArrayType = getPrecision(reduction);
  const layout = {
    packed: [ArrayType, reduction.packed.length],
    diagonal: [Float64Array, n],
    offDiagonal: [Float64Array, n],
    work: [ArrayType, 2 * n],
  } as const;
  withScratch(layout, ({ packed, diagonal, offDiagonal, work }, kernels) => {
    packed.set(reduction.packed);
    const isFloat32 = ArrayType === Float32Array;
    for (let i = n - 1; i >= 0; i--) {
      kernels.reduceRow(
        packed.byteOffset,
        n,
        i,
        diagonal.byteOffset,
        offDiagonal.byteOffset,
        work.byteOffset,
        isFloat32,
      );
    }
    const norm = diagonal.reduce((maximum, d, i) => Math.max(maximum, Math.abs(d), Math.abs(offDiagonal[i])), 0) || 1;
    for (let i = 0; i < n; i++) {
      reduction.diagonal[i] = diagonal[i] /= norm;
      reduction.offDiagonal[i] = offDiagonal[i] /= norm;
    }
    reduction.packed.set(packed);
    reduction.unit[0] *= norm;
    kernels.computeTridiagonalEigenvalues(diagonal.byteOffset, offDiagonal.byteOffset, n);
    reduction.values.set(diagonal.sort().reverse());
  });
}

// Number of eigenvectors that fit in cache while the reflectors are streamed.
const VECTOR_BLOCK_SIZE = 32;

function computeEigenvectors(reduction: Reduction, start: number, end: number): Matrix {
  const n = reduction.values.length,
    count = end - start,
    ArrayType = getPrecision(reduction),
    isFloat32 = ArrayType === Float32Array;
  const stride = roundUp(n, 4), result = zeros(count, n);
  if (count === 0) return result;
  const layout = {
    packed: [ArrayType, reduction.packed.length],
    diagonal: [Float64Array, n],
    offDiagonal: [Float64Array, n],
    values: [Float64Array, count],
    work: [Float64Array, 3 * stride + 4],
    vectors: [Float64Array, count * n],
    block: [ArrayType, VECTOR_BLOCK_SIZE * stride],
  } as const;
  return withScratch(layout, (arrays, kernels) => {
    for (const name of ["packed", "diagonal", "offDiagonal"] as const) arrays[name].set(reduction[name]);
    arrays.values.set(reduction.values.subarray(start, end));
    const [d, e, values, out] = [arrays.diagonal, arrays.offDiagonal, arrays.values, arrays.vectors].map((array) =>
      array.byteOffset
    );
    kernels.computeTridiagonalEigenvectors(d, e, n, values, count, out, arrays.work.byteOffset);
    const [packed, block, work] = [arrays.packed, arrays.block, arrays.work].map((array) => array.byteOffset);
    for (let first = 0; first < count; first += VECTOR_BLOCK_SIZE) {
      const blockCount = Math.min(VECTOR_BLOCK_SIZE, count - first);
      for (let k = 0; k < blockCount; k++) {
        arrays.block.set(arrays.vectors.subarray((first + k) * n, (first + k + 1) * n), k * stride);
      }
      kernels.applyReflectors(packed, n, block, roundUp(blockCount, 2), stride, work, isFloat32);
      for (let k = 0; k < blockCount; k++) {
        result.data.set(arrays.block.subarray(k * stride, k * stride + n), (first + k) * n);
      }
    }
    return result;
  });
}

/** Returns the eigensystem of a matrix that `tridiagonalise` has processed. */
export function solveReduction(reduction: Reduction): Eigensystem {
  const { values, unit: [unit] } = reduction;
  return {
    values: values.map((value) => value * unit),
    vectors: (start = 0, end = values.length) => computeEigenvectors(reduction, start, end),
  };
}

/** Solves the eigenproblem of a symmetric matrix, from its lower triangle. */
export function solveEigensystem(a: Matrix): Eigensystem {
  const reduction = startReduction(
    a,
    Float64Array,
    (ArrayType, length) => new ArrayType(length) as InstanceType<typeof ArrayType>,
  );
  tridiagonalise(reduction);
  return solveReduction(reduction);
}

/** Returns f(A): the matrix with the same eigenvectors, and `f` applied to the eigenvalues. */
export function applyMatrixFunction(system: Eigensystem, f: (value: number) => number): Matrix {
  const columns = transpose(system.vectors());
  return dotRowsSymmetric(scaleAxes(columns, { right: system.values.map(f) }), columns);
}
