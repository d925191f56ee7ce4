// Fits the temporal noise model: one power per cosine, then one variance per volume.
import { computeCosinePower, createCosineFilter, filterRows } from "../../../compute/linalg/cosine_filter.ts";
import { fromCosines, toCosines } from "../../../compute/linalg/cosine_transform.ts";
import type { Eigensystem } from "../../../compute/linalg/eigen.ts";
import {
  createBlockDiagonal,
  getDiagonal,
  getSubmatrix,
  type Matrix,
  scaleAxes,
  stack,
} from "../../../compute/linalg/matrix.ts";
import { dotRows, dotRowsSingle, multiply } from "../../../compute/linalg/multiply.ts";
import { computeSpans, quantile, sum } from "../../../compute/linalg/statistics.ts";
import { orthonormaliseRows, projectOut } from "../../../compute/linalg/subspace.ts";
import { solveCovarianceEigensystems } from "../../../compute/threads/eigens.ts";
import { filterCovariance } from "../../../compute/threads/filter_covariance.ts";
import { type Sample, weightByResidual, type WeightedSample } from "./sample.ts";

/** Results of the previous rounds for one run, or for one batch of joined runs. */
export interface RoundFindings extends Pick<Sample, "runLengths" | "cosines"> {
  /** Temporal directions that preprocessing removed, as orthonormal rows. */
  readonly removed: Matrix;
  /** Time courses that are regressed out when the voxel scales are estimated. */
  readonly timeCourses: Matrix;
  /** Temporal filters of the components that are excluded from the whitening fit. */
  readonly ignored: Matrix;
}

/** A temporally whitened sample, with the eigensystem of its covariance `A`. */
export interface WhitenedRun extends WeightedSample, Eigensystem {
  /** Eigensystem of `S`. Present in the final round only. */
  readonly unwhitened?: Eigensystem;
  /** Returns directions·W for the whitening matrix W: the filters that yield those directions' maps from the data. */
  getFilters(directions: Matrix): Matrix;
  /** W·S·Wᵀ, with `nullDirections` projected out. */
  readonly A: Matrix;
  /** The removed directions after whitening, as orthonormal rows. */
  readonly nullDirections: Matrix;
  /** Fraction of each cosine that preprocessing retained. */
  readonly retainedCosineFractions: Float64Array;
  /** Noise power in each cosine, up to a constant factor. */
  readonly power: Float64Array;
  /** Number of volumes whose variance exceeds `HIGH_VARIANCE_RATIO`. */
  readonly highVarianceVolumeCount: number;
}

// One iteration is exact for an empty design. If the design spans half of the dimensions, each halves the error.
const GAIN_ITERATION_COUNT = 4;
// Regularises the gain of an axis that lies within the design's span. Its effect on other axes is negligible.
const RIDGE = 0.01;
// Volume variance relative to the lower quartile. Realignment produces less than this, and heavy motion 10 to 100.
const HIGH_VARIANCE_RATIO = 4;

/** Returns Σᵢ aᵢⱼ·bᵢⱼ for each column j. */
function computeColumnProducts({ rows, columns, data }: Matrix, b: Matrix): Float64Array {
  const sums = new Float64Array(columns), other = b.data;
  for (let i = 0, index = 0; i < rows; i++) {
    for (let j = 0; j < columns; j++, index++) sums[j] += data[index] * other[index];
  }
  return sums;
}

/** Returns the fraction of each coordinate axis that is orthogonal to the orthonormal rows of `Q`. */
export function computeFractionsOutside(Q: Matrix): Float64Array {
  return computeColumnProducts(Q, Q).map((inside) => Math.max(0, 1 - inside));
}

/**
 * Returns the gains g that equalise the residual variances of all axes, by solving the ReML equations for V =
 * diag(g⁻²).
 *
 * @param diagonal Diagonal of the covariance.
 * @param multiplyByCovariance Multiplies rows by the covariance.
 * @param design Fixed effects, as rows.
 */
function fitEqualisingGains(
  diagonal: Float64Array,
  multiplyByCovariance: (rows: Matrix) => Matrix,
  design: Matrix,
): Float64Array {
  let g: Float64Array = diagonal.map(() => 1);
  for (let iteration = 0; iteration < GAIN_ITERATION_COUNT; iteration++) {
    const Q = orthonormaliseRows(scaleAxes(design, { right: g })), expected = computeFractionsOutside(Q);
    const image = scaleAxes(multiplyByCovariance(scaleAxes(Q, { right: g })), { right: g });
    const linearTerms = computeColumnProducts(Q, image),
      quadraticTerms = computeColumnProducts(Q, multiply(dotRows(image, Q), Q));
    const observed = g.map((gain, i) =>
      Math.max(0, gain * diagonal[i] * gain - 2 * linearTerms[i] + quadraticTerms[i])
    );
    const meanVariance = sum(observed) / sum(expected) || 1;
    g = g.map((gain, i) => gain * Math.sqrt((expected[i] + RIDGE) / (observed[i] + RIDGE * meanVariance)));
  }
  return g;
}

type Whitening = Omit<WhitenedRun, keyof WeightedSample | keyof Eigensystem | "unwhitened">;

/** Returns one batch's gain for each cosine, and the design that was excluded from the fit. */
function fitSpectrum(
  S: Matrix,
  { removed, ignored, runLengths, cosines }: RoundFindings,
): { gains: Float64Array; design: Matrix } {
  const design = stack(removed, dotRowsSingle(ignored, S));
  const multiplyByCovariance = (rows: Matrix): Matrix =>
    toCosines(cosines, dotRowsSingle(fromCosines(cosines, rows), S));
  return {
    gains: fitEqualisingGains(computeCosinePower(S, runLengths), multiplyByCovariance, toCosines(cosines, design)),
    design,
  };
}

/** Fits the whitening separately for each batch, since their noise models differ. */
async function fitWhitening(
  data: WeightedSample,
  batches: readonly RoundFindings[],
  limitGains: boolean,
): Promise<Whitening> {
  const { workers, S, runLengths, cosines } = data, spans = computeSpans(batches.map((batch) => sum(batch.runLengths)));
  const spectra = batches.map((batch, i) => fitSpectrum(getSubmatrix(S, spans[i]), batch));
  const cosineGains = Float64Array.from(spectra.flatMap(({ gains }) => [...gains]));
  const F = createCosineFilter(cosineGains, runLengths), stationary = await filterCovariance(workers, F, S);
  const gains = new Float64Array(S.rows),
    designs = filterRows(F, createBlockDiagonal(spectra.map(({ design }) => design)));
  let highVarianceVolumeCount = 0;
  computeSpans(spectra.map(({ design }) => design.rows)).forEach((rows, i) => {
    const block = getSubmatrix(stationary, spans[i]), design = getSubmatrix(designs, rows, spans[i]);
    const fittedGains = fitEqualisingGains(
      getDiagonal(block),
      (timeCourses) => dotRowsSingle(timeCourses, block),
      design,
    );
    const minGain = quantile(fittedGains, 0.75) / Math.sqrt(HIGH_VARIANCE_RATIO);
    gains.set(limitGains ? fittedGains.map((gain) => Math.max(gain, minGain)) : fittedGains, spans[i][0]);
    highVarianceVolumeCount += fittedGains.filter((gain) => gain < minGain).length;
  });
  const removed = createBlockDiagonal(batches.map((batch) => batch.removed));
  const nullDirections = orthonormaliseRows(scaleAxes(filterRows(F, removed), { right: gains }));
  return {
    getFilters: (directions) => filterRows(F, scaleAxes(directions, { right: gains })),
    A: projectOut(scaleAxes(stationary, { left: gains, right: gains }, stationary), nullDirections, stationary),
    nullDirections,
    retainedCosineFractions: computeFractionsOutside(toCosines(cosines, removed)),
    power: cosineGains.map((gain) => gain ** -2),
    highVarianceVolumeCount,
  };
}

/**
 * Rescales the voxels, whitens the sample in time, and solves its covariance.
 *
 * @param isFinalRound If false, the gains of high-variance volumes are limited, so that motion remains visible as
 *   components. If true, `S` is also solved, concurrently.
 */
export async function whiten(
  sample: Sample,
  batches: readonly RoundFindings[],
  isFinalRound: boolean,
): Promise<WhitenedRun> {
  const data = await weightByResidual(sample, batches.map(({ timeCourses }) => timeCourses));
  const fit = await fitWhitening(data, batches, !isFinalRound), { A, nullDirections } = fit;
  const [{ values, vectors }, unwhitened] = await solveCovarianceEigensystems(
    data.workers,
    isFinalRound ? [A, data.S] : [A],
    data.voxels,
  );
  return { ...data, ...fit, values: values.subarray(0, A.rows - nullDirections.rows), vectors, unwhitened };
}
