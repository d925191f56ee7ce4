// ICA of a preprocessed run, as a matrix of volumes by columns with no grid. See docs/methods/ica.md.
import { BoldrankError } from "../../errors.ts";
import type { MeasuredRun } from "../../image/run.ts";
import { findIndices } from "../../indices.ts";
import { getRow, type Matrix, tabulate } from "../../compute/linalg/matrix.ts";
import { computeMelodicSpectrum, type Normalisation } from "../order/criteria/spectrum.ts";
import type { Workers } from "../../compute/threads/workers.ts";
import { getSearchDimension } from "./anchor.ts";
import { createSearchSpace, unmixAnchored } from "./anchored_ica.ts";
import { MAX_MOMENT_TENSOR_LENGTH } from "./contrast.ts";
import { fitMaps, type FittedMap, standardiseRows } from "./regression.ts";
import { countSlabEntries } from "./third_moments.ts";
import { unmix, type Unmixing } from "./unmix.ts";
import { computeTemporalRank } from "./whitened_space.ts";

export interface Request {
  /** Number of time courses to estimate, or user-supplied time courses as rows with one entry per volume. */
  readonly components: number | Matrix;
  /** Selects MELODIC's standard PCA + ICA, with its absolute cut-off for voxels. */
  readonly asMelodic: boolean;
  /** Original indices of the volumes that were removed from the run. Estimated time courses are 0 there. */
  readonly outliers: readonly number[];
  readonly starts: number;
  readonly seed: number;
  readonly onProgress?: (stage: string) => void;
}

export interface Component extends Omit<FittedMap, "sign"> {
  /** One entry per volume, including outlier volumes. */
  readonly timeCourse: Float64Array;
  readonly chosenFor: "skewness" | "variance" | "given";
  /** Absent for a user-supplied time course. */
  readonly stability?: number;
}

export interface Decomposition {
  /** In descending order of `fraction`, or in input order if the time courses were supplied. */
  readonly components: readonly Component[];
  /** Indices of the columns that the maps cover. */
  readonly kept: Int32Array;
  /** Eigenvalues of the normalised run. */
  readonly eigenvalues: Float64Array;
  /** Fraction of the normalised run's variance that the components explain. */
  readonly explained: number;
  /** Search dimension D. Absent if the time courses were supplied. */
  readonly dimensions?: number;
  readonly unconvergedCount: number;
}

/** Returns the maximum order for a run. Z values need at least one residual degree of freedom. */
export function getMaxComponentCount(normalisation: Normalisation): number {
  return Math.min(computeTemporalRank(normalisation), normalisation.eigenvalues.length - 2);
}

/** @throws {BoldrankError} `TOO_LITTLE_DATA` if `components` exceeds `getMaxComponentCount`. */
export function checkOrder(normalisation: Normalisation, components: number): void {
  const maximum = getMaxComponentCount(normalisation);
  if (components <= maximum) return;
  const cause = `supports at most ${maximum} components, but ${components} were requested. Request fewer.`;
  throw new BoldrankError("TOO_LITTLE_DATA", cause);
}

/**
 * Returns the additional bytes that a decomposition needs: the scores, and the third moments with their accumulators.
 */
export function estimateDecompositionBytes(columns: number, volumes: number, components: number): number {
  const D = getSearchDimension(Math.min(components, volumes), volumes);
  return 4 * D * columns + 6 * Math.min(countSlabEntries(D), MAX_MOMENT_TENSOR_LENGTH);
}

async function findTimeCourses(
  workers: Workers,
  { series }: MeasuredRun,
  normalisation: Normalisation,
  { components, asMelodic, starts, seed, onProgress }: Request & { components: number },
): Promise<Unmixing & { dimensions: number; outputBuffer: Float32Array }> {
  const dimensions = asMelodic ? components : getSearchDimension(components, computeTemporalRank(normalisation));
  onProgress?.(`Whitening to ${dimensions} dimensions`);
  const space = await createSearchSpace(workers, series, normalisation, { dimensions, centred: !asMelodic });
  // Shared memory is released late, so later maps reuse the scores' buffer.
  const outputBuffer = new Float32Array(space.whitened.scores.values.buffer),
    search = { components, dimensions, starts, seed };
  onProgress?.(`Unmixing ${components} components from ${starts} starts`);
  const unmixing = asMelodic
    ? await unmix(workers, space.whitened, space.skewness, { ...search, asMelodic })
    : await unmixAnchored(workers, space, search, outputBuffer);
  return { ...unmixing, dimensions, outputBuffer };
}

/**
 * Estimates a run's independent components, or fits maps to user-supplied time courses.
 *
 * @param run Contains only the valid volumes.
 * @throws {BoldrankError} `TOO_LITTLE_DATA` if the order is too high for the run, or `BAD_MODEL` if the supplied time
 *   courses are linearly dependent.
 */
export async function decompose(workers: Workers, run: MeasuredRun, request: Request): Promise<Decomposition> {
  const { components: requested, asMelodic, outliers, onProgress } = request,
    volumes = run.series.rows + outliers.length;
  const validIndices = findIndices(volumes, (t) => !outliers.includes(t));
  onProgress?.("Normalising the variance");
  // Supplied time courses may be MELODIC's. To reproduce its output, constant voxels are included in the statistics.
  const { columns } = run.series, isFinite = (v: number): boolean => Number.isFinite(run.moments.centredSquares[v]);
  const varying = typeof requested === "number" ? run.varying : findIndices(columns, isFinite);
  const fidelity = { exact: asMelodic, reducedPrecision: !asMelodic && typeof requested === "number" };
  const normalisation = await computeMelodicSpectrum(workers, { ...run, varying }, fidelity);
  const { kept, eigenvalues } = normalisation;
  const K = typeof requested === "number" ? requested : requested.rows;
  checkOrder(normalisation, K);
  const fitTimeCourses = (
    timeCourses: Matrix,
    orient: boolean,
    outputBuffer?: Float32Array,
  ): ReturnType<typeof fitMaps> => {
    onProgress?.(`Fitting ${K} maps`);
    return fitMaps(workers, run, normalisation, { timeCourses, orient, outputBuffer });
  };

  if (typeof requested !== "number") {
    const timeCourses = standardiseRows(
      tabulate(K, validIndices.length, (k, i) => getRow(requested, k)[validIndices[i]]),
    );
    const { maps, explained } = await fitTimeCourses(timeCourses, false);
    const components = maps.map((map, k): Component => ({
      ...map,
      timeCourse: getRow(requested, k),
      chosenFor: "given",
    }));
    return { components, kept, eigenvalues, explained, unconvergedCount: 0 };
  }

  const unmixing = await findTimeCourses(workers, run, normalisation, { ...request, components: K });
  const timeCourses = standardiseRows(unmixing.timeCourses),
    { maps, explained } = await fitTimeCourses(timeCourses, true, unmixing.outputBuffer);
  const components = maps.map((map, k): Component => {
    const timeCourse = new Float64Array(volumes);
    getRow(timeCourses, k).forEach((value, i) => timeCourse[validIndices[i]] = map.sign * value);
    return {
      ...map,
      timeCourse,
      chosenFor: k < unmixing.skewedCount ? "skewness" : "variance",
      stability: unmixing.stability[k],
    };
  });
  components.sort((a, b) => b.fraction - a.fraction);
  return {
    components,
    kept,
    eigenvalues,
    explained,
    dimensions: unmixing.dimensions,
    unconvergedCount: unmixing.unconvergedCount,
  };
}
