// Estimates time courses in a whitened space from the best of several starts, and their stability across starts.
import { createVector, dot, getRow, getRows, type Matrix, scaleAxes } from "../../compute/linalg/matrix.ts";
import { dotRows } from "../../compute/linalg/multiply.ts";
import { findExtreme, mean, sum } from "../../compute/linalg/statistics.ts";
import type { Workers } from "../../compute/threads/workers.ts";
import { type ConvergenceCriteria, iterateFastIca } from "./fast_ica.ts";
import { computeSkewnessStep, type Skewness } from "./contrast.ts";
import { runStarts, type Search } from "./starts.ts";
import { rotateSymmetricMaps } from "./symmetric_maps.ts";
import { computeTimeCourses, type WhitenedSpace } from "./whitened_space.ts";

export interface Unmixing {
  /** One row per component. */
  readonly timeCourses: Matrix;
  /** Number of leading components with skewed maps. The others were separated by kurtosis, or are transients. */
  readonly skewedCount: number;
  /** Each time course's correlation with its best match in another start, averaged over the other starts. */
  readonly stability: Float64Array;
  /** Number of components that had not converged at the last iteration. */
  readonly unconvergedCount: number;
}

/** A component is stable if its stability exceeds this. */
export const STABILITY_THRESHOLD = 0.9;

// MELODIC's default convergence criteria.
const MELODIC_CRITERIA: ConvergenceCriteria = { maxIterations: 500, tolerance: 5e-5 };

/** Returns each row of `a`'s maximum absolute correlation with a row of `b`. All rows must have mean 0. */
export function findBestCorrelations(a: Matrix, b: Matrix): Float64Array {
  const computeInverseNorms = (x: Matrix): Float64Array =>
    createVector(x.rows, (k) => dot(getRow(x, k), getRow(x, k)) ** -0.5);
  const correlations = scaleAxes(dotRows(a, b), { left: computeInverseNorms(a), right: computeInverseNorms(b) });
  return Float64Array.from(getRows(correlations), (values) => Math.abs(findExtreme(values)));
}

/** Runs standard ICA in the leading `components` dimensions. With `asMelodic`, the kurtosis rotation is skipped. */
export async function unmix(
  workers: Workers,
  space: WhitenedSpace,
  skewness: Skewness,
  { asMelodic, ...search }: Omit<Search, "dimensions"> & { readonly asMelodic?: boolean },
): Promise<Unmixing> {
  const starts = await runStarts(workers, skewness, { ...search, dimensions: search.components });
  const [best, ...otherStarts] = starts.sort((a, b) => sum(b.contrasts) - sum(a.contrasts));
  const converged = iterateFastIca((w) => computeSkewnessStep(skewness, w), best.directions, MELODIC_CRITERIA);
  const solutions = [converged, ...otherStarts];
  const rotations = asMelodic
    ? solutions.map(({ directions }) => ({ directions, skewedCount: search.components }))
    : await rotateSymmetricMaps(workers, space.scores, solutions);
  const [timeCourses, ...repeats] = rotations.map(({ directions }) => computeTimeCourses(space, directions)),
    { skewedCount } = rotations[0];
  const matches = repeats.map((repeat) => findBestCorrelations(timeCourses, repeat));
  const stability = createVector(timeCourses.rows, (k) => mean(matches.map((match) => match[k])));
  return { timeCourses, skewedCount, stability, unconvergedCount: converged.unconvergedCount };
}
