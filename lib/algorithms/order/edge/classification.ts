// Fits the noise law to a whitened run, and classifies each component above the threshold.
import { type Matrix, pickRows, scaleAxes, sliceRows, stack } from "../../../compute/linalg/matrix.ts";
import { range } from "../../../compute/linalg/statistics.ts";
import { computeGaussianJumps } from "../noise_law.ts";
import { classifyByTimeCourse, isCountedRule, type Rule } from "./candidates.ts";
import type { HeldOut } from "./held_out_volumes.ts";
import { drawNoiseDirections, measureNoise } from "./noise_maps.ts";
import { createSurrogates, findSparserThanSurrogates } from "./sparsity.ts";
import { fitCountingThreshold, type Spectrum, type Threshold } from "./threshold.ts";
import type { WhitenedRun } from "./whitening.ts";

export interface Classifications {
  readonly spectrum: Spectrum;
  /** Measured number of dimensions in which the noise is smooth. */
  readonly d: number;
  readonly fit: Threshold;
  /** The rule that classified each component above the threshold. */
  readonly rules: readonly Rule[];
  /** For each of those components, the temporal filter that yields its map at unit variance. */
  readonly filters: Matrix;
}

/** Measures the spatial noise outside the first `minSourceCount` components, fits the threshold, and classifies. */
export async function classifyComponents(
  run: WhitenedRun,
  { minSourceCount: excludedCount, maxSourceCount }: HeldOut,
): Promise<Classifications> {
  const { getFilters, nullDirections, values, voxels, vectors: eigenvectors } = run,
    leading = eigenvectors(0, excludedCount);
  const noiseFilters = getFilters(drawNoiseDirections(run, stack(nullDirections, leading)));
  const { r, d } = await measureNoise(run, noiseFilters);
  const spectrum = { values, voxels, excludedCount, r, jumps: computeGaussianJumps(d) },
    fit = fitCountingThreshold(spectrum);

  const vectors = fit.count <= excludedCount ? sliceRows(leading, 0, fit.count) : eigenvectors(0, fit.count);
  const filters = getFilters(scaleAxes(vectors, { left: values.map((value) => 1 / Math.sqrt(value)) }));
  const relativeEigenvalues = values.subarray(0, fit.count).map((value) => value / fit.threshold);
  // A brief event fails the held-out test too. Noise never reaches twice the threshold, so such components are exempt.
  const rules = classifyByTimeCourse(vectors, relativeEigenvalues, run)
    .map((rule, i): Rule =>
      i >= maxSourceCount && relativeEigenvalues[i] < 2 && isCountedRule(rule) ? "not-held-out" : rule
    );
  const rejectedIndices = range(fit.count).filter((i) => !isCountedRule(rules[i]));
  const excludedDirections = stack(
    nullDirections,
    pickRows(vectors, range(fit.count).filter((i) => isCountedRule(rules[i]))),
  );
  const surrogates = getFilters(createSurrogates(pickRows(vectors, rejectedIndices), excludedDirections));
  for (const i of await findSparserThanSurrogates(run, pickRows(filters, rejectedIndices), surrogates, r)) {
    rules[rejectedIndices[i]] = "sparse-map";
  }
  return { spectrum, d, fit, rules, filters };
}
