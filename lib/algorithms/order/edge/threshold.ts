// Fits the noise law to the bulk of a whitened eigenspectrum, and counts the eigenvalues above its edge.
import { createVector, dot } from "../../../compute/linalg/matrix.ts";
import { clamp, countAbove, mean } from "../../../compute/linalg/statistics.ts";
import { computeNoiseLaw, type Jumps, type NoiseLaw } from "../noise_law.ts";

export interface Spectrum {
  /** The p whitened eigenvalues, descending. */
  readonly values: Float64Array;
  readonly voxels: number;
  /** Number of leading components that were excluded from the spatial noise measurement. */
  readonly excludedCount: number;
  /** Measured redundancy, in voxels per independent sample. `jumps` corresponds to the measured dimension d. */
  readonly r: number;
  readonly jumps: Jumps;
}

export interface Threshold {
  /** The number of eigenvalues above the threshold. */
  readonly count: number;
  readonly threshold: number;
  readonly law: NoiseLaw;
  readonly gamma: number;
  /** Fitted redundancy, from which `gamma` follows. */
  readonly r: number;
  /** Mean of the bulk, in the units of the eigenvalues, as is `edge`. */
  readonly scale: number;
  readonly edge: number;
  /** Tracy–Widom scale of the largest noise eigenvalue. */
  readonly edgeFluctuation: number;
  /** RMS residual of the fit to the square roots of the eigenvalues, relative to their mean. */
  readonly misfit: number;
}

// Distance from the edge to the threshold, in Tracy–Widom units. Noise exceeds 2.0 in 1% of runs if the edge is known.
// The remainder allows for the error of the estimated edge.
const THRESHOLD_MARGIN = 3.5;
// Relative to the bulk's upper half-width. Above 500 volumes, the edge's estimation error exceeds the Tracy–Widom
// scale.
const MIN_EDGE_FLUCTUATION = 0.01;
// If the voxel count is near the volume count, r and d do not determine the edge, and lightly smoothed noise exceeds it
// by up to 1/6. `MIN_EDGE_FLUCTUATION` is therefore scaled by 1 + growth × volumes / voxels, up to `maximum`.
const FEW_VOXELS = { growth: 5, maximum: 8 };
// Fitted rank range, as fractions of the bulk. Weak sources raise the top, and transition bands lower the bottom.
const FITTED_RANKS = { from: 0.3, to: 0.8 };
// Adjacent eigenvalues are highly correlated, so more points do not improve the fit.
const MAX_FITTED_POINTS = 100;
/**
 * Maximum ratio of fitted to measured redundancy. Pure noise needs up to 1.5. In a real run, weak components widen the
 * bulk, and an unconstrained fit would absorb them, including networks that ICA can recover.
 */
export const MAX_REDUNDANCY_RATIO = 2.3;

/** Minimum and maximum redundancy of a fit. */
type Bounds = readonly [number, number];

/** Returns the number of ranks that constrain the law. Beyond twice the sample count, eigenvalues are near 0. */
function countInformativeRanks({ values, voxels, excludedCount, r }: Spectrum): number {
  return Math.min(values.length, voxels, Math.max(excludedCount + 8, Math.floor(2 * voxels / r)));
}

/** Fits the scale and γ by least squares on the square roots of the eigenvalues, excluding the first `k`. */
function fitBulk(
  spectrum: Spectrum,
  k: number,
  startR: number,
  bounds: Bounds,
): Omit<Threshold, "count" | "threshold"> {
  // Each excluded component also removes a spatial dimension, which matters if voxels are as few as volumes.
  const m = spectrum.values.length - k,
    usable = countInformativeRanks(spectrum) - k,
    gammaPerRedundancy = m / (spectrum.voxels - k);
  const first = Math.floor(FITTED_RANKS.from * usable), span = Math.ceil(FITTED_RANKS.to * usable) - first;
  const pointCount = Math.min(span, MAX_FITTED_POINTS);
  const ranks = createVector(pointCount, (i) => first + Math.floor(i * span / pointCount));
  const y = ranks.map((i) => Math.sqrt(Math.max(spectrum.values[k + i], 0)));
  const fitAtRedundancy = (r: number): { law: NoiseLaw; rootScale: number; residuals: Float64Array } => {
    const law = computeNoiseLaw(r * gammaPerRedundancy, spectrum.jumps),
      q = ranks.map((i) => Math.sqrt(law.getUpperQuantile((i + 0.5) / m)));
    const rootScale = dot(q, y) / dot(q, q);
    return { law, rootScale, residuals: q.map((value, i) => rootScale * value - y[i]) };
  };
  // Gauss–Newton in √r, to which the bulk's width is nearly proportional.
  let r = clamp(startR, ...bounds), fit = fitAtRedundancy(r);
  for (let iteration = 0; iteration < 6 && bounds[0] < bounds[1]; iteration++) {
    const slope = fitAtRedundancy(r * 1.01 ** 2).residuals.map((value, i) => (value - fit.residuals[i]) / 0.01);
    const change = clamp(-dot(slope, fit.residuals) / dot(slope, slope) || 0, -0.3, 1);
    const next = clamp(r * (1 + change) ** 2, ...bounds);
    if (Math.abs(next / r - 1) < 2e-3) break;
    fit = fitAtRedundancy(r = next);
  }
  const { law, rootScale, residuals } = fit, scale = rootScale * rootScale;
  const misfit = Math.sqrt(dot(residuals, residuals) / pointCount) / mean(y);
  const minimum = MIN_EDGE_FLUCTUATION * Math.min(1 + FEW_VOXELS.growth * gammaPerRedundancy, FEW_VOXELS.maximum);
  const edgeFluctuation = scale * Math.max(law.spread * m ** (-2 / 3), minimum * (law.edge - 1));
  return { law, r, gamma: r * gammaPerRedundancy, scale, edge: scale * law.edge, edgeFluctuation, misfit };
}

/**
 * Returns the largest count that is consistent with a fit to the remaining eigenvalues. The iteration starts with only
 * the trailing half as noise, and lowers the count. Starting from 0 would fit the law to the sources.
 */
function findThreshold(spectrum: Spectrum, bounds: Bounds, margin: number = THRESHOLD_MARGIN): Threshold {
  for (let k = Math.max(spectrum.excludedCount, Math.floor(countInformativeRanks(spectrum) / 2)), r = spectrum.r;;) {
    const fit = fitBulk(spectrum, k, r, bounds), threshold = fit.edge + margin * fit.edgeFluctuation;
    const count = countAbove(spectrum.values, threshold);
    if (count >= k) return { ...fit, count, threshold };
    [k, r] = [count, fit.r];
  }
}

/**
 * Fits the counting threshold. The measured r is a lower bound: added white noise narrows the bulk, but not its edge.
 */
export function fitCountingThreshold(spectrum: Spectrum): Threshold {
  return findThreshold(spectrum, [spectrum.r, MAX_REDUNDANCY_RATIO * spectrum.r]);
}

/** Returns whether the fitted redundancy reached `MAX_REDUNDANCY_RATIO`. */
export function isBounded(spectrum: Spectrum, fit: Threshold): boolean {
  return fit.r > 0.99 * MAX_REDUNDANCY_RATIO * spectrum.r;
}

/** Returns the counts at 3 times the fitted redundancy, and at 1/3 of the way from the measured to the fitted one. */
export function countRange(spectrum: Spectrum, fit: Threshold): [number, number] {
  const strict = 3 * fit.r, lenient = Math.min(fit.r, (fit.r + 2 * spectrum.r) / 3);
  return [findThreshold(spectrum, [strict, strict]).count, findThreshold(spectrum, [lenient, lenient], 0).count];
}

/** Returns the number of counted eigenvalues within 1.5 upper half-widths of the bulk above its edge. */
export function countNearEdge({ values }: Spectrum, { count, edge, scale }: Threshold): number {
  return Math.max(0, count - countAbove(values, edge + 1.5 * (edge - scale)));
}
