// The held-out test, which separates sources from spatially smooth noise. Noise is stationary in space and a source is
// not. Data that were not used to estimate a source's map therefore have more variance along that map than along a
// translated copy of it.
import { createLists, type Lists } from "../../image/geometry.ts";
import { addScaled, createVector, dot, getRow, type Matrix, tabulate } from "../../compute/linalg/matrix.ts";
import { multiply } from "../../compute/linalg/multiply.ts";
import { mean, sum } from "../../compute/linalg/statistics.ts";
import { computeColumnEnergy } from "../../compute/threads/passes.ts";
import { type Series, sliceSeries } from "../../compute/threads/series.ts";
import type { Workers } from "../../compute/threads/workers.ts";
import { computeDisplacedProducts, type DisplacedProducts } from "./displace.ts";

function computeRowEnergy(a: Matrix, k: number): number {
  return dot(getRow(a, k), getRow(a, k));
}

/**
 * Returns the data's sum of squares along each displaced map at unit norm, pooled over the displacements. Maps 0 to k
 * are first projected out of displaced map k. Otherwise a stronger source, or a broad map's overlap with its own copy,
 * would be counted as noise.
 *
 * @param projections Products of the orthonormal, undisplaced maps (rows) with the data (columns).
 * @param whiteNoiseEnergy Sum of squares along a random unit map. The result tends to it as the residual norm tends to
 *   0.
 */
export function computeDisplacedVariances(
  projections: Matrix,
  displaced: readonly DisplacedProducts[],
  whiteNoiseEnergy: number,
): Float64Array {
  const K = projections.rows;
  const variances = createVector(K, () => 1e-3 * whiteNoiseEnergy), squaredNorms = createVector(K, () => 1e-3);
  for (const { overlaps, products, squares } of displaced) {
    const residuals = addScaled(products, -1, multiply(overlaps, projections));
    for (let k = 0; k < K; k++) {
      variances[k] += computeRowEnergy(residuals, k);
      squaredNorms[k] += Math.max(0, squares[k] - computeRowEnergy(overlaps, k));
    }
  }
  return variances.map((variance, k) => variance / squaredNorms[k]);
}

/** Returns, for each displaced map k, the fraction of its squared norm in the span of undisplaced maps 0 to k. */
export function computeOverlapFractions(displaced: readonly DisplacedProducts[]): Float64Array {
  return displaced[0].squares.map((_, k) => {
    const overlapEnergies = displaced.map(({ overlaps }) => computeRowEnergy(overlaps, k));
    return sum(overlapEnergies) / sum(displaced.map(({ squares }) => squares[k])) || 0;
  });
}

// Number of consecutive ratios whose geometric mean marks the start of the noise.
const NOISE_WINDOW_LENGTH = 10;

/**
 * Truncates `ratios` after the first window whose geometric mean is below `threshold`. Very smooth noise exceeds the
 * threshold again at high ranks, where the preceding maps span all the smooth part of a displaced map.
 */
export function truncateAtNoise(ratios: Float64Array, threshold: number): Float64Array {
  const evidence = ratios.map((ratio) => Math.log(ratio / threshold));
  const start = evidence.findIndex((_, k) => sum(evidence.subarray(k, k + NOISE_WINDOW_LENGTH)) < 0);
  return start < 0 ? ratios : ratios.subarray(0, start + NOISE_WINDOW_LENGTH);
}

/**
 * Returns the number of leading maps that pass the test. The evidence for a count is the sum of log(ratio / threshold)
 * over that many maps, so one outlying ratio cannot end the count.
 *
 * @param ratios Each map's in-place variance divided by its displaced variance.
 * @param tieTolerance Counts whose evidence is within this of the maximum are tied, and their midpoint is returned.
 */
export function countPassing(ratios: ArrayLike<number>, threshold: number, tieTolerance: number = 0): number {
  const evidence = [0];
  for (let k = 0; k < ratios.length; k++) evidence.push(evidence[k] + Math.log(ratios[k] / threshold));
  const maximum = Math.max(...evidence.filter((value) => !Number.isNaN(value))),
    isTied = (value: number): boolean => value >= maximum - tieTolerance;
  return (evidence.findIndex(isTied) + evidence.findLastIndex(isTied)) >> 1;
}

/** Partner lists for the undisplaced maps, and for each displacement: the translation, then the in-place crop. */
export interface Placements {
  readonly inPlace: Lists;
  readonly displaced: readonly Lists[][];
}

/**
 * Returns the crop for a displacement, which zeroes the undisplaced map at the voxels that the displacement moves out of
 * the mask. Truncation adds a sharp edge, along which smooth noise has less variance, so both sides of the comparison
 * need it. Surfaces need no crop, since a vertex lacks partners only where its noise is white.
 */
export function createCrop({ items, starts }: Lists): Lists {
  const movedColumns = new Set(items);
  return createLists(starts.length - 1, (v) => movedColumns.has(v) ? [v] : []);
}

/** Pairs each displacement with its crop, unless `isSurface`. */
export function createPlacements(columns: number, displacements: readonly Lists[], isSurface: boolean): Placements {
  const displaced = displacements.map((partners) => isSurface ? [partners] : [partners, createCrop(partners)]);
  return { inPlace: createLists(columns, (v) => [v]), displaced };
}

/** As `computeDisplacedVariances`, for cropped maps. Map k is not projected out of its own cropped copy. */
export function computeCroppedVariances(
  projections: Matrix,
  cropped: readonly DisplacedProducts[],
  whiteNoiseEnergy: number,
): Float64Array {
  const withoutSelfOverlap = cropped.map(({ overlaps, ...products }) => ({
    ...products,
    overlaps: tabulate(overlaps.rows, overlaps.columns, (k, j) => j === k ? 0 : getRow(overlaps, k)[j]),
  }));
  return computeDisplacedVariances(projections, withoutSelfOverlap, whiteNoiseEnergy);
}

/**
 * Returns the held-out data's sums of squares along each map, in place and displaced, summed over the displacements.
 *
 * @param series Orthonormal maps in its first `mapCount` rows, followed by the held-out data.
 */
export async function computeHeldOutVariances(
  workers: Workers,
  series: Series,
  mapCount: number,
  { inPlace, displaced }: Placements,
): Promise<Record<"inPlaceVariances" | "displacedVariances", Float64Array>> {
  const inPlaceVariances = new Float64Array(mapCount), displacedVariances = new Float64Array(mapCount);
  const [undisplaced] = await computeDisplacedProducts(workers, series, mapCount, [inPlace]);
  const whiteNoiseEnergy = mean(
    await computeColumnEnergy(workers, { series: sliceSeries(series, mapCount, series.rows) }),
  );
  for (const placements of displaced) {
    const [moved, cropped = undisplaced] = await computeDisplacedProducts(workers, series, mapCount, placements);
    computeCroppedVariances(undisplaced.products, [cropped], whiteNoiseEnergy).forEach((variance, k) =>
      inPlaceVariances[k] += variance
    );
    computeDisplacedVariances(undisplaced.products, [moved], whiteNoiseEnergy).forEach((variance, k) =>
      displacedVariances[k] += variance
    );
  }
  return { inPlaceVariances, displacedVariances };
}
