import { createVector, type Matrix, zeros } from "./matrix.ts";

/** The first `count` rows of the orthonormal DCT-II basis. Row k makes k half cycles, and row 0 is the mean. */
export function createCosineBasis(length: number, count: number = length): Matrix {
  const period = 4 * length, result = zeros(count, length);
  const wave = createVector(period, (i) => Math.sqrt(2 / length) * Math.cos(2 * Math.PI * i / period));
  for (let k = 0; k < count; k++) {
    for (let t = 0, phase = k; t < length; t++, phase += 2 * k) {
      if (phase >= period) phase -= period;
      result.data[k * length + t] = wave[phase];
    }
  }
  result.data.fill(Math.sqrt(1 / length), 0, length);
  return result;
}
