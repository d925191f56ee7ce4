// The orthonormal DCT-II of time courses of any length, in single precision. Joined runs are transformed separately.
//
// This is Bluestein's algorithm: k·(2t + 1) = (k² + k) + t² − (k − t)², so the transform is a convolution between two
// chirp multiplications.
import { type Convolution, convolveEach, prepareConvolution, SAMPLE_STRIDE, SIGNAL_COUNT } from "./convolution.ts";
import { createVector, getRow, type Matrix, zeros } from "./matrix.ts";
import { computeSpans } from "./statistics.ts";

type Chirp = readonly [real: Float64Array, imaginary: Float64Array];

/** The precomputed transform of each joined run. */
export type Cosines = readonly {
  readonly start: number;
  readonly timeChirp: Chirp;
  readonly frequencyChirp: Chirp;
  readonly convolution: Convolution;
}[];

function createChirp(length: number, angle: (i: number) => number, magnitude: (i: number) => number = () => 1): Chirp {
  return [
    createVector(length, (i) => magnitude(i) * Math.cos(angle(i))),
    createVector(length, (i) => magnitude(i) * Math.sin(angle(i))),
  ];
}

export function createCosines(runLengths: readonly number[]): Cosines {
  return computeSpans(runLengths).map(([start, end]) => {
    const T = end - start, unit = Math.PI / (2 * T);
    return {
      start,
      timeChirp: createChirp(T, (t) => unit * t * t),
      frequencyChirp: createChirp(T, (k) => unit * (k * k + k), (k) => Math.sqrt((k ? 2 : 1) / T)),
      convolution: prepareConvolution(1 - T, ...createChirp(2 * T - 1, (i) => -unit * (i + 1 - T) ** 2)),
    };
  });
}

function loadSignal(signal: Float32Array, values: Float64Array, [real, imaginary]: Chirp): void {
  for (let i = 0; i < real.length; i++) {
    signal[SAMPLE_STRIDE * i] = values[i] * real[i];
    signal[SAMPLE_STRIDE * i + SIGNAL_COUNT] = values[i] * imaginary[i];
  }
}

function unloadSignal(signal: Float32Array, values: Float64Array, [real, imaginary]: Chirp): void {
  for (let i = 0; i < real.length; i++) {
    values[i] = signal[SAMPLE_STRIDE * i] * real[i] - signal[SAMPLE_STRIDE * i + SIGNAL_COUNT] * imaginary[i];
  }
}

function transformRows(cosines: Cosines, a: Matrix, isInverse: boolean): Matrix {
  const result = zeros(a.rows, a.columns);
  for (const { start, timeChirp, frequencyChirp, convolution } of cosines) {
    const bindGroup =
      (copy: typeof loadSignal, rows: Matrix, factors: Chirp) => (signals: Float32Array, group: number) => {
        for (let i = SIGNAL_COUNT * group; i < Math.min(SIGNAL_COUNT * (group + 1), a.rows); i++) {
          copy(signals.subarray(i % SIGNAL_COUNT), getRow(rows, i).subarray(start), factors);
        }
      };
    const [before, after] = isInverse ? [frequencyChirp, timeChirp] : [timeChirp, frequencyChirp];
    convolveEach(
      convolution,
      a.rows / SIGNAL_COUNT,
      bindGroup(loadSignal, a, before),
      bindGroup(unloadSignal, result, after),
    );
  }
  return result;
}

/** Returns the DCT coefficients of each row. */
export function toCosines(cosines: Cosines, timeCourses: Matrix): Matrix {
  return transformRows(cosines, timeCourses, false);
}

export function fromCosines(cosines: Cosines, coefficients: Matrix): Matrix {
  return transformRows(cosines, coefficients, true);
}
