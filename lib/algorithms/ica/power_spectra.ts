import { createVector, getRows, type Matrix, tabulate, zeros } from "../../compute/linalg/matrix.ts";
import { dotRows } from "../../compute/linalg/multiply.ts";

// Frequencies per block, which avoids a T × T table of sinusoids for a long run.
const FREQUENCY_BLOCK_SIZE = 128;

/**
 * Returns each row's squared Fourier magnitudes, from the lowest nonzero frequency to Nyquist. As in MELODIC, a row of
 * odd length is padded with one zero. Lengths are rarely powers of two, so the transform is evaluated directly.
 */
export function computePowerSpectra(timeCourses: Matrix): Matrix {
  const { rows, columns: T } = timeCourses, frequencies = Math.ceil(T / 2), period = 2 * frequencies;
  const cycles = [Math.cos, Math.sin].map((wave) => createVector(period, (t) => wave(2 * Math.PI * t / period)));
  const power = zeros(rows, frequencies);
  for (let first = 0; first < frequencies; first += FREQUENCY_BLOCK_SIZE) {
    for (const cycle of cycles) {
      const waves = tabulate(
        Math.min(FREQUENCY_BLOCK_SIZE, frequencies - first),
        T,
        (f, t) => cycle[(first + f + 1) * t % period],
      );
      getRows(dotRows(timeCourses, waves)).forEach((sums, k) => {
        sums.forEach((sum, f) => power.data[k * frequencies + first + f] += sum * sum);
      });
    }
  }
  return power;
}
