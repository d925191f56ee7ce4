import { withScratch } from "../kernels/scratch.ts";

/** Number of complex signals convolved at once. Each sample stores their real parts, then their imaginary parts. */
export const SIGNAL_COUNT = 4;
export const SAMPLE_STRIDE = 2 * SIGNAL_COUNT;

/** A filter's spectrum for circular convolution of length `n`, which is long enough that its lags do not alias. */
export interface Convolution {
  readonly n: number;
  readonly spectrum: Float32Array;
  readonly twiddles: Float32Array;
}

/** Transforms an impulse response whose first entry is at lag `firstLag`. */
export function prepareConvolution(firstLag: number, real: Float64Array, imaginary?: Float64Array): Convolution {
  const n = 2 ** Math.ceil(Math.log2(real.length + 1));
  return withScratch(
    { spectrum: [Float32Array, SAMPLE_STRIDE * n], twiddles: [Float32Array, n] },
    ({ spectrum, twiddles: twiddles }, kernels) => {
      for (let k = 0; k < n; k += 2) {
        twiddles[k] = Math.cos(Math.PI * k / n);
        twiddles[k + 1] = -Math.sin(Math.PI * k / n);
      }
      real.forEach((value, i) => {
        const offset = SAMPLE_STRIDE * ((firstLag + i + n) % n);
        spectrum.fill(value / n, offset, offset + SIGNAL_COUNT).fill(
          (imaginary?.[i] ?? 0) / n,
          offset + SIGNAL_COUNT,
          offset + SAMPLE_STRIDE,
        );
      });
      kernels.transform(spectrum.byteOffset, n, twiddles.byteOffset);
      return { n, spectrum: spectrum.slice(), twiddles: twiddles.slice() };
    },
  );
}

/**
 * Convolves `groupCount` groups of `SIGNAL_COUNT` float32 signals, one group at a time.
 * @param load Writes a group's input into the zeroed `signals`.
 * @param unload Reads the group's result from `signals`.
 */
export function convolveEach(
  prepared: Convolution,
  groupCount: number,
  load: (signals: Float32Array, group: number) => void,
  unload: (signals: Float32Array, group: number) => void,
): void {
  const { n } = prepared, signalLayout = [Float32Array, SAMPLE_STRIDE * n] as const;
  withScratch(
    { signals: signalLayout, spectrum: signalLayout, twiddles: [Float32Array, n] },
    ({ signals, spectrum, twiddles: twiddles }, kernels) => {
      spectrum.set(prepared.spectrum);
      twiddles.set(prepared.twiddles);
      for (let group = 0; group < groupCount; group++) {
        load(signals.fill(0), group);
        kernels.convolve(signals.byteOffset, spectrum.byteOffset, n, twiddles.byteOffset);
        unload(signals, group);
      }
    },
  );
}
