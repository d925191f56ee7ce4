// The mixture likelihood depends only on a map's values, so it is evaluated on a fine histogram of them.

/** The non-empty bins. */
export interface Histogram {
  /** The mean of each bin's values. */
  readonly values: Float64Array;
  readonly counts: Float64Array;
  readonly total: number;
}

// Bins are uniform in √|x|: narrow where the gamma densities curve, and wide in the tails. At 1 SD their width is 0.04
// SD, which lowers the variance by a fraction of about 1e-4.
const BINS_WITHIN_ONE_SD = 50;

/** Returns the fractional bin coordinate of the standardised value `x`. Bin edges are at the integers. */
export function getBinPosition(x: number): number {
  return Math.sign(x) * BINS_WITHIN_ONE_SD * Math.sqrt(Math.abs(x));
}

/** Inverse of `getBinPosition`. */
export function getBinValue(position: number): number {
  return position * Math.abs(position) / BINS_WITHIN_ONE_SD ** 2;
}

/** Returns the number of bins on each side of 0. No standardised value exceeds √count in magnitude. */
export function getBinRadius(count: number): number {
  return Math.ceil(getBinPosition(Math.sqrt(count))) + 1;
}

/** Returns the histogram of the standardised values (z − centre)/spread. */
export function computeHistogram(z: Float32Array, centre: number, spread: number): Histogram {
  const binRadius = getBinRadius(z.length), factor = 1 / spread;
  const counts = new Float64Array(2 * binRadius), sums = new Float64Array(2 * binRadius);
  for (let v = 0; v < z.length; v++) {
    const x = (z[v] - centre) * factor, bin = (binRadius + getBinPosition(x)) | 0;
    counts[bin]++;
    sums[bin] += x;
  }
  const isFilled = (_: number, bin: number): boolean => counts[bin] > 0;
  const means = sums.map((sum, bin) => sum / counts[bin]);
  return { values: means.filter(isFilled), counts: counts.filter(isFilled), total: z.length };
}
