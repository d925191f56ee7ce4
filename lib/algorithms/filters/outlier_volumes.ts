// Finds outlier volumes: those that are empty, or deviate grossly from the rest. See docs/methods/preprocessing.md.
import { filterIndices, findIndices } from "../../indices.ts";
import { createVector } from "../../compute/linalg/matrix.ts";
import { countAbove, quantile, quantileInPlace } from "../../compute/linalg/statistics.ts";
import { getSeriesRow, type Series } from "../../compute/threads/series.ts";

export interface VolumeScreen {
  /** Row indices, ascending. */
  readonly outliers: Int32Array;
  /** For each row, the median voxel's deviation from its temporal median, in noise SDs. NaN for rows without data. */
  readonly deviations: Float64Array;
  /** The median voxel's temporal median, or 0 for demeaned data. */
  readonly baseline: number;
}

/** One voxel's time course, with its median and noise SD. */
interface Trace {
  readonly median: number;
  readonly noiseSd: number;
  readonly values: Float32Array;
}

// Enough voxels to estimate a quartile to within 0.05 SD.
const SAMPLE_VOXEL_COUNT = 800;
// A voxel whose median is this many noise SDs from zero cannot be zero by chance.
const MIN_BRIGHT_SNR = 10;
// An outlier deviates this many times as much as the upper-quartile volume. Drift gives a ratio of 1.3, Gaussian noise
// 3 and heavy motion 5.
const OUTLIER_RATIO = 8;
// In noise SDs, for three quarters of the voxels in the same direction. Motion shifts voxels in both directions.
const MIN_SHIFT = 2;
// Bounds on the fraction of missing voxels that makes a volume an outlier. Below the minimum, dropping the voxels loses
// less data than dropping the volume.
const MISSING_FRACTION = { minimum: 0.02, maximum: 0.25 };
// The tolerated fraction of volumes that duplicate their predecessor. A few are harmless.
const MAX_REPEATED_FRACTION = 0.25;
// For Gaussian noise: the SD divided by the median absolute successive difference, and the median magnitude divided by
// the SD.
const SD_PER_STEP = 1.048;
const MEDIAN_PER_SD = 0.6745;

/**
 * Returns the indices of the rows that are not padding (constant or repeated volumes). The other tests compare each
 * volume with the median, so they would miss padding that makes up most of a run.
 */
function findMeasuredRows(series: Series, brain: Int32Array): Int32Array {
  const isBlank = (values: Float32Array): boolean => {
    const level = values[brain.find((v) => Number.isFinite(values[v])) ?? 0];
    return brain.every((v) => values[v] === level || !Number.isFinite(values[v]));
  };
  const isRepeat = (values: Float32Array, last: Float32Array): boolean =>
    brain.every((v) => Object.is(values[v], last[v]));
  const nonBlank = findIndices(series.rows, (t) => !isBlank(getSeriesRow(series, t)));
  const nonRepeated = filterIndices(
    nonBlank,
    (t) => t === 0 || !isRepeat(getSeriesRow(series, t), getSeriesRow(series, t - 1)),
  );
  // If nothing varies, keep all rows so that the later error about constant voxels names the real cause.
  if (nonRepeated.length <= 1) return findIndices(series.rows, () => true);
  return nonRepeated.length < (1 - MAX_REPEATED_FRACTION) * nonBlank.length ? nonRepeated : nonBlank;
}

/** Samples columns by a hash of their values, so that the sample does not depend on the storage order. */
function sampleColumns({ columns, values }: Series, rows: Int32Array, candidates: Int32Array): Int32Array {
  const rowOffsets = [0.2, 0.4, 0.6, 0.8].map((fraction) => rows[Math.floor(fraction * rows.length)] * columns);
  const bits = new Int32Array(values.buffer, values.byteOffset, values.length),
    samplingRate = SAMPLE_VOXEL_COUNT / candidates.length;
  return findIndices(candidates.length, (i) => {
    let hash = 0;
    for (let j = 0; j < rowOffsets.length; j++) {
      hash = Math.imul(hash ^ hash >>> 15 ^ bits[rowOffsets[j] + candidates[i]], 0x2c1b3c6d);
    }
    return (hash >>> 0) / 2 ** 32 < samplingRate;
  }).subarray(0, 2 * SAMPLE_VOXEL_COUNT).map((i) => candidates[i]);
}

/** Moves the finite values to the front in place, and returns a view of them. */
function compactFinite(values: Float64Array): Float64Array {
  let length = 0;
  for (let i = 0; i < values.length; i++) if (values[i] < Infinity) values[length++] = values[i];
  return values.subarray(0, length);
}

/** Reads one column at the rows `times`. `buffer` must have the same length as `times`. */
function readTrace({ columns, values: all }: Series, times: Int32Array, column: number, buffer: Float64Array): Trace {
  const rows = times.length, values = new Float32Array(rows), steps = buffer.subarray(1);
  for (let t = 0; t < rows; t++) values[t] = all[times[t] * columns + column];
  for (let t = 1; t < rows; t++) steps[t - 1] = Math.abs(values[t] - values[t - 1]);
  const noiseSd = SD_PER_STEP * quantileInPlace(compactFinite(steps), 0.5);
  buffer.set(values);
  const finite = compactFinite(buffer);
  return { median: finite.length > rows / 2 ? quantileInPlace(finite, 0.5) : NaN, noiseSd, values };
}

/** Measures how volume `t` deviates from the voxels' medians. `scores` is a buffer with one entry per trace. */
function measureVolume(
  traces: readonly Trace[],
  t: number,
  scores: Float64Array,
): Record<"missingFraction" | "shift" | "centre" | "size", number> {
  let missingCount = 0;
  for (let i = 0; i < traces.length; i++) {
    const { median, noiseSd, values } = traces[i], value = values[t];
    if (!Number.isFinite(value) || value === 0 && Math.abs(median) > MIN_BRIGHT_SNR * noiseSd) missingCount++;
    scores[i] = (value - median) / noiseSd;
  }
  const finite = compactFinite(scores),
    [lower, centre, upper] = [0.25, 0.5, 0.75].map((q) => quantileInPlace(finite, q));
  // For a symmetric distribution, this approximates the median absolute score.
  const size = Math.max(Math.abs(centre), (upper - lower) / 2);
  return {
    missingFraction: missingCount / traces.length,
    shift: Math.max(lower, -upper),
    centre: Math.abs(centre),
    size,
  };
}

/** Detects the outlier volumes of `series`, using the in-mask columns `brain`. */
export function screenVolumes(series: Series, brain: Int32Array): VolumeScreen {
  const times = findMeasuredRows(series, brain), T = times.length, buffer = new Float64Array(T);
  const traces = Array.from(sampleColumns(series, times, brain), (column) => readTrace(series, times, column, buffer))
    .filter(({ median, noiseSd }) => Number.isFinite(median) && noiseSd > 0);
  const scores = new Float64Array(traces.length),
    volumes = Array.from({ length: T }, (_, t) => measureVolume(traces, t, scores));
  const getThreshold = (key: "centre" | "size"): number =>
    OUTLIER_RATIO * quantile(volumes.map((volume) => volume[key] || 0), 0.75);
  const [maxCentre, maxSize] = [getThreshold("centre"), getThreshold("size")];
  // If many volumes have missing voxels, as when motion empties an edge slice, drop the voxels and keep the volumes.
  const affectedFraction = countAbove(volumes.map(({ missingFraction }) => missingFraction), 0) / T;
  const maxMissingFraction = Math.min(Math.max(affectedFraction, MISSING_FRACTION.minimum), MISSING_FRACTION.maximum);
  const byRow = new Map(volumes.map((volume, i) => [times[i], volume]));
  const outliers = findIndices(series.rows, (t) => {
    if (!byRow.has(t)) return true;
    const { missingFraction, shift, centre, size } = byRow.get(t)!;
    return missingFraction > maxMissingFraction || shift > MIN_SHIFT && centre > maxCentre || size > maxSize;
  });
  const bright = traces.filter(({ median, noiseSd }) => median > MIN_BRIGHT_SNR * noiseSd);
  const baseline = bright.length > traces.length / 2 ? quantile(bright.map(({ median }) => median), 0.5) : 0;
  return {
    outliers,
    deviations: createVector(series.rows, (t) => (byRow.get(t)?.size ?? NaN) / MEDIAN_PER_SD),
    baseline,
  };
}
