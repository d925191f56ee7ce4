// The eigenspectrum of a run after MELODIC's variance normalisation. See docs/methods/order.md.
import { BoldrankError } from "../../../errors.ts";
import type { MeasuredRun } from "../../../image/run.ts";
import { filterIndices, findIndices } from "../../../indices.ts";
import { type Eigensystem, solveEigensystem } from "../../../compute/linalg/eigen.ts";
import { createVector, type Matrix, tabulate } from "../../../compute/linalg/matrix.ts";
import { mean, standardDeviation } from "../../../compute/linalg/statistics.ts";
import { projectOut } from "../../../compute/linalg/subspace.ts";
import { computeColumnEnergy, computeGram } from "../../../compute/threads/passes.ts";
import { solveCovarianceEigensystems } from "../../../compute/threads/eigens.ts";
import { createScaling, type Scaling, type View } from "../../../compute/threads/series.ts";
import type { Workers } from "../../../compute/threads/workers.ts";

export interface MelodicSpectrum {
  readonly eigenvalues: Float64Array;
  /** Indices of the columns that MELODIC retains. */
  readonly kept: Int32Array;
  /** Number of non-constant voxels whose residual SD is below MELODIC's absolute cut-off. */
  readonly belowCutoff: number;
}

/** The spectrum, and the inputs of a decomposition. */
export interface Normalisation extends MelodicSpectrum {
  /** Per-voxel offset and scale that produce the normalised run. */
  readonly scaling: Scaling;
  /** Temporal covariance over the voxels, centred on each volume's spatial mean. */
  readonly covariance: Matrix;
  readonly spatialMeans: Float64Array;
  /** Eigenvectors of `covariance`. */
  readonly vectors: Eigensystem["vectors"];
}

/** Options that select how exactly MELODIC is reproduced. */
export interface Fidelity {
  /** Applies MELODIC's absolute cut-off, and includes constant voxels in the statistics as MELODIC does. */
  readonly exact?: boolean;
  /** Computes products in int16. A few scores then cross the threshold, which changes the spectrum's fourth digit. */
  readonly reducedPrecision?: boolean;
}

const toFloat32 = Math.fround;
const LEADING_COMPONENT_COUNT = 30;
const SCORE_THRESHOLD = toFloat32(2.3);
const ABSOLUTE_CUTOFF = 0.01;
// Unit-free replacement for `ABSOLUTE_CUTOFF`, as a fraction of the voxel's SD.
const RELATIVE_CUTOFF = 1e-3;

async function computeSpatialMoments(
  workers: Workers,
  view: View,
  count: number,
): Promise<Pick<Normalisation, "covariance" | "spatialMeans">> {
  const { products, sums } = await computeGram(workers, view), T = view.series.rows;
  const centred = tabulate(T, T, (i, j) => (products.data[i * T + j] - sums[i] * sums[j] / count) / count);
  // The offsets are rounded to float32, which leaves a residual temporal mean.
  const covariance = projectOut(centred, tabulate(1, T, () => 1 / Math.sqrt(T)), centred);
  return { covariance, spatialMeans: sums.map((total) => total / count) };
}

/** Solves in float64 only if `exact`, since that doubles the time for a long run. */
async function solveCovariance(workers: Workers, covariance: Matrix, exact?: boolean): Promise<Eigensystem> {
  return exact ? solveEigensystem(covariance) : (await solveCovarianceEigensystems(workers, [covariance], Infinity))[0];
}

/** Returns each voxel's SD after its supra-threshold scores on the leading components are removed. */
async function computeResidualDeviations(
  workers: Workers,
  run: MeasuredRun,
  count: number,
  { exact, reducedPrecision }: Fidelity,
): Promise<Float64Array> {
  const { series, moments: { mean: means, centredSquares } } = run, T = series.rows;
  // Scaling by a power of two is exact, and prevents overflow in the float32 products.
  const largest = run.varying.reduce((maximum, v) => Math.max(maximum, centredSquares[v]), 0);
  const unit = 2 ** Math.round(Math.log2(largest) / 2);
  const scaling = createScaling(means, (v) => centredSquares[v] > 0 ? 1 / unit : 0);
  const { covariance } = await computeSpatialMoments(workers, { series, scaling, reducedPrecision }, count);
  const { values, vectors } = await solveCovariance(workers, covariance, exact);
  const filters = vectors(0, Math.min(LEADING_COMPONENT_COUNT, T - 1));
  const thresholds = values.map((delta) => SCORE_THRESHOLD * Math.sqrt(Math.abs(delta)));
  const residualEnergy = await computeColumnEnergy(workers, { series, scaling, filters, residual: { thresholds } });
  return createVector(residualEnergy.length, (v) => unit * Math.sqrt(residualEnergy[v] / (T - 1)));
}

/**
 * Normalises each voxel's variance as MELODIC does, and solves the temporal covariance.
 *
 * @throws {BoldrankError} `TOO_LITTLE_DATA` if fewer than 2 voxels pass the cut-offs.
 */
export async function computeMelodicSpectrum(
  workers: Workers,
  run: MeasuredRun,
  fidelity: Fidelity = {},
): Promise<Normalisation> {
  const { exact, reducedPrecision } = fidelity;
  const { mean: means, centredSquares } = run.moments, { rows: T, columns } = run.series;
  const counted = exact ? findIndices(columns, (v) => Number.isFinite(centredSquares[v])) : run.varying;
  const sigma = await computeResidualDeviations(workers, run, counted.length, fidelity);
  const a = createVector(columns, (v) => {
    const deviation = Math.sqrt(centredSquares[v] / (T - 1));
    return deviation > 0 && sigma[v] >= (exact ? ABSOLUTE_CUTOFF : RELATIVE_CUTOFF * deviation)
      ? deviation / sigma[v]
      : 0;
  });
  const ratios = createVector(counted.length, (i) => a[counted[i]]), average = mean(ratios);
  const minimum = toFloat32(Math.max(toFloat32(average) - 3 * standardDeviation(ratios), toFloat32(0.01) * average));
  const isKept = (v: number): boolean => a[v] > 0 && toFloat32(a[v]) >= minimum;
  const kept = filterIndices(counted, isKept);
  if (kept.length < 2) {
    const cause =
      `MELODIC drops voxels whose residual SD is under ${ABSOLUTE_CUTOFF}, which leaves ${kept.length} here.`;
    throw new BoldrankError("TOO_LITTLE_DATA", `${cause} Rescale the run, or use --method edge.`);
  }
  const scaling = createScaling(means, (v) => isKept(v) ? 1 / sigma[v] : 0);
  const moments = await computeSpatialMoments(workers, { series: run.series, scaling, reducedPrecision }, kept.length);
  const { values: eigenvalues, vectors } = await solveCovariance(workers, moments.covariance, exact);
  const belowCutoff = exact ? filterIndices(run.varying, (v) => a[v] === 0).length : 0;
  return { ...moments, eigenvalues, vectors, scaling, kept, belowCutoff };
}
