// The power of a covariance in each DCT basis function, and filters that apply a gain to each. Joined runs each have
// their own basis.
//
// The product of entries i and j of basis function k is (cos(πk·(i − j)/T) + cos(πk·(i + j + 1)/T))/T, halved for k =
// 0. Both operations therefore depend only on the lags i − j and i + j + 1, and neither costs O(T³).
import { type Convolution, convolveEach, prepareConvolution, SAMPLE_STRIDE } from "./convolution.ts";
import { createVector, type Matrix } from "./matrix.ts";
import { computeSpans } from "./statistics.ts";

/** Returns Σ values[i]·cos(π·i·j/T)/T for j = 0…T. */
function computeCosineSums(values: Float64Array, T: number): Float64Array {
  const wave = createVector(2 * T, (i) => Math.cos(Math.PI * i / T));
  return createVector(T + 1, (j) => {
    let total = 0;
    for (let i = 0, phase = 0; i < values.length; i++, phase += j) {
      if (phase >= 2 * T) phase -= 2 * T;
      total += values[i] * wave[phase];
    }
    return total / T;
  });
}

/** Returns the diagonal of C·S·Cᵀ, for a covariance S and the block-diagonal DCT basis C. */
export function computeCosinePower({ rows, data }: Matrix, runLengths: readonly number[]): Float64Array {
  const power = new Float64Array(rows);
  for (const [start, end] of computeSpans(runLengths)) {
    const T = end - start, byLag = new Float64Array(2 * T + 1);
    for (let i = 0; i < T; i++) {
      for (let j = 0, index = (start + i) * rows + start; j <= i; j++, index++) {
        const value = j < i ? 2 * data[index] : data[index];
        byLag[i - j] += value;
        byLag[i + j + 1] += value;
      }
    }
    const folded = createVector(T + 1, (lag) => lag < T ? byLag[lag] + byLag[2 * T - lag] : byLag[T]);
    power.set(computeCosineSums(folded, T).subarray(0, T), start);
    power[start] /= 2;
  }
  return power;
}

/** The symmetric filter F = Cᵀ·diag(gains)·C, with one entry per joined run. It is applied in single precision. */
export type CosineFilter = readonly { readonly start: number; readonly T: number; readonly convolution: Convolution }[];

export function createCosineFilter(gains: Float64Array, runLengths: readonly number[]): CosineFilter {
  return computeSpans(runLengths).map(([start, end]) => {
    const T = end - start,
      sums = computeCosineSums(gains.subarray(start, end).with(0, gains[start] / 2), T),
      firstLag = 1 - T;
    const response = createVector(3 * T - 1, (i) => sums[Math.min(Math.abs(firstLag + i), 2 * T - firstLag - i)]);
    return { start, T, convolution: prepareConvolution(firstLag, response) };
  });
}

/** The memory layout of `count` time courses of length `T`, of which the first starts at index `first`. */
type TimeCourseLayout = Record<"first" | "count" | "stride" | "timeStride" | "T", number>;

/** The filter is real, so the imaginary parts carry time courses too. Each is preceded by its mirror image. */
function loadTimeCourses(
  signals: Float32Array,
  data: Float32Array,
  { first, count, stride, timeStride, T }: TimeCourseLayout,
): void {
  for (let t = 0; t < T; t++) {
    const offset = SAMPLE_STRIDE * t, mirrored = signals.length - SAMPLE_STRIDE - offset, from = first + t * timeStride;
    for (let i = 0; i < count; i++) signals[offset + i] = signals[mirrored + i] = data[from + i * stride];
  }
}

function unloadTimeCourses(
  signals: Float32Array,
  data: Float32Array,
  { first, count, stride, timeStride, T }: TimeCourseLayout,
): void {
  for (let t = 0; t < T; t++) {
    for (let i = 0, to = first + t * timeStride; i < count; i++) data[to + i * stride] = signals[SAMPLE_STRIDE * t + i];
  }
}

/**
 * Filters `timeCourseCount` time courses in place.
 * @param stride The distance in `data` between the starts of consecutive time courses.
 * @param timeStride The distance in `data` between consecutive volumes of one time course.
 */
export function filterInPlace(
  filter: CosineFilter,
  data: Float32Array,
  timeCourseCount: number,
  stride: number,
  timeStride: number,
): void {
  for (const { start, T, convolution } of filter) {
    const bindGroup = (copy: typeof loadTimeCourses) => (signals: Float32Array, group: number) => {
      const first = SAMPLE_STRIDE * group * stride + start * timeStride;
      copy(signals, data, {
        first,
        count: Math.min(SAMPLE_STRIDE, timeCourseCount - SAMPLE_STRIDE * group),
        stride,
        timeStride,
        T,
      });
    };
    convolveEach(
      convolution,
      timeCourseCount / SAMPLE_STRIDE,
      bindGroup(loadTimeCourses),
      bindGroup(unloadTimeCourses),
    );
  }
}

/** Returns timeCourses·F, for a matrix with one time course per row. */
export function filterRows(filter: CosineFilter, { rows, columns, data }: Matrix): Matrix {
  const singles = new Float32Array(data);
  filterInPlace(filter, singles, rows, columns, 1);
  return { rows, columns, data: new Float64Array(singles) };
}
