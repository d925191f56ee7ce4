// Symmetric Toeplitz matrices, stored as their first row and applied by FFT.
import FFT from "fft.js";
import { createVector, getRow, type Matrix, tabulate, type Vector, zeros } from "./matrix.ts";

export function createToeplitz(lags: Vector): Matrix {
  return tabulate(lags.length, lags.length, (i, j) => lags[Math.abs(i - j)]);
}

/** Convolves rows of a fixed length. Two real rows are packed into one complex signal. */
export class Convolver {
  readonly #length: number;
  readonly #fft: FFT;
  readonly #signal: Float64Array;
  readonly #product: Float64Array;

  constructor(length: number) {
    this.#length = length;
    this.#fft = new FFT(2 ** Math.ceil(Math.log2(2 * length)));
    this.#signal = new Float64Array(2 * this.#fft.size);
    this.#product = this.#signal.slice();
  }

  #transform(real: Vector, imaginary?: Vector, mirrored: boolean = false): Float64Array {
    const signal = this.#signal.fill(0), spectrum = new Float64Array(signal.length);
    for (let i = 0; i < real.length; i++) signal[2 * i] = real[i];
    for (let i = 0; imaginary && i < real.length; i++) signal[2 * i + 1] = imaginary[i];
    for (let i = 1; mirrored && i < real.length; i++) signal[signal.length - 2 * i] = real[i];
    this.#fft.transform(spectrum, signal);
    return spectrum;
  }

  /** Returns the spectrum of the symmetric or lower triangular Toeplitz matrix whose first column is `values`. */
  kernel(values: Vector, shape: "symmetric" | "lower"): Float64Array {
    return this.#transform(values, undefined, shape === "symmetric");
  }

  /** Returns a function that multiplies each of the rows by a kernel's matrix, or by its transpose. */
  prepare(rows: Matrix): (kernel: Float64Array, transposed?: boolean) => Matrix {
    const spectra: Float64Array[] = [], signal = this.#signal, product = this.#product, n = this.#length;
    for (let i = 0; i < rows.rows; i += 2) {
      spectra.push(this.#transform(getRow(rows, i), i + 1 < rows.rows ? getRow(rows, i + 1) : undefined));
    }
    return (kernel, transposed = false) => {
      const result = zeros(rows.rows, n), { data } = result, sign = transposed ? -1 : 1, size = this.#fft.size;
      spectra.forEach((spectrum, pair) => {
        // The inverse transform is the forward one with the real and imaginary parts exchanged.
        for (let i = 0; i < product.length; i += 2) {
          const re = kernel[i] / size, im = sign * kernel[i + 1] / size;
          product[i + 1] = spectrum[i] * re - spectrum[i + 1] * im;
          product[i] = spectrum[i] * im + spectrum[i + 1] * re;
        }
        this.#fft.transform(signal, product);
        for (let i = 0; i < n; i++) data[2 * pair * n + i] = signal[2 * i + 1];
        for (let i = 0; 2 * pair + 1 < rows.rows && i < n; i++) data[(2 * pair + 1) * n + i] = signal[2 * i];
      });
      return result;
    };
  }
}

/** V⁻¹ = (L(x)·L(x)ᵀ − L(y)·L(y)ᵀ)/x₀, where L is lower triangular Toeplitz (Gohberg and Semencul). */
export interface ToeplitzInverse {
  /** The first column of V⁻¹. */
  readonly x: Float64Array;
  readonly y: Float64Array;
  readonly logDeterminant: number;
}

/** Returns (0, x[n − 1], …, x[1]). This maps `ToeplitzInverse.x` to `y`. */
export function reverseAndShift(x: Float64Array): Float64Array {
  return createVector(x.length, (i) => i === 0 ? 0 : x[x.length - i]);
}

// Minimum innovation variance, as a fraction of lags[0]. Below it the matrix is too ill-conditioned for the recursion.
const MIN_INNOVATION = 1e-8;

/** Inverts a Toeplitz matrix by Levinson–Durbin recursion. Returns undefined unless it is positive definite. */
export function invertToeplitz(lags: Float64Array): ToeplitzInverse | undefined {
  const a = new Float64Array(lags.length);
  let innovation = lags[0], logDeterminant = Math.log(innovation);
  a[0] = 1;
  for (let k = 1; k < lags.length && innovation > MIN_INNOVATION * lags[0]; k++) {
    let predictionError = 0;
    for (let j = 0; j < k; j++) predictionError += a[j] * lags[k - j];
    const reflection = -predictionError / innovation;
    for (let i = 0, j = k; i <= j; i++, j--) {
      const low = a[i], high = a[j];
      a[i] = low + reflection * high;
      a[j] = high + reflection * low;
    }
    innovation *= 1 - reflection * reflection;
    logDeterminant += Math.log(innovation);
  }
  if (!(innovation > MIN_INNOVATION * Math.abs(lags[0]))) return undefined;
  const x = a.map((value) => value / innovation);
  return { x, y: reverseAndShift(x), logDeterminant };
}
