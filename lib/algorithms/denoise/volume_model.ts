// One run's temporal noise model, and the two linear maps that follow from it. See docs/methods/ica.md.
import { solveEigensystem } from "../../compute/linalg/eigen.ts";
import {
  createVector,
  getRow,
  getRows,
  type Matrix,
  pickMatrixColumns,
  pickRows,
  scaleAxes,
  stack,
  tabulate,
  zeros,
} from "../../compute/linalg/matrix.ts";
import { multiply } from "../../compute/linalg/multiply.ts";
import { findLowerBound, mean, median, quantileInPlace, range, sum } from "../../compute/linalg/statistics.ts";
import { orthonormaliseRows, projectOut } from "../../compute/linalg/subspace.ts";
import { computeGram } from "../../compute/threads/passes.ts";
import { allocateShared, createScaling, type Scaling, type Series } from "../../compute/threads/series.ts";
import { defineTask } from "../../compute/threads/task.ts";
import { TILE_WIDTH, withTiles } from "../../compute/threads/tiles.ts";
import type { Workers } from "../../compute/threads/workers.ts";
import { createResidualPrecision } from "../reml/stationary.ts";
import { computeConditionalCovariance, type VolumeVarianceFit } from "../reml/volume_variances.ts";
import { type LowRankUpdate, RANK_TOLERANCE } from "./model.ts";

/** Zero-based volume indices of one run, in ascending order. */
export interface VolumeLayout {
  readonly validIndices: readonly number[];
  /** Dummy scans and outliers. */
  readonly excludedIndices: readonly number[];
}

// SPM's high-pass cut-off, which most first-level models apply.
const DRIFT_PERIOD_SECONDS = 128;
// At a long repetition time, this limits the drifts to a twelfth of the degrees of freedom.
const MIN_DRIFT_PERIOD_VOLUMES = 24;

/**
 * The mean and the drift cosines, with one column per volume. They are orthonormal over the valid volumes, and their
 * phase does not advance in a gap, so that no drift is extrapolated.
 */
export function createDriftBasis({ validIndices, excludedIndices }: VolumeLayout, repetitionTime: number): Matrix {
  const validCount = validIndices.length, excluded = new Set(excludedIndices);
  const period = Math.max(DRIFT_PERIOD_SECONDS / repetitionTime, MIN_DRIFT_PERIOD_VOLUMES);
  const phases = createVector(
    validCount + excluded.size,
    (t) => Math.PI * (findLowerBound(validIndices, t) + (excluded.has(t) ? 0 : 0.5)) / validCount,
  );
  return tabulate(
    Math.floor(2 * validCount / period) + 1,
    phases.length,
    (k, t) => Math.sqrt((k === 0 ? 1 : 2) / validCount) * Math.cos(k * phases[t]),
  );
}

/** Spreads the columns of `rows` to `indices` of `columnCount` columns. The other columns are 0. */
export function scatterColumns(rows: Matrix, indices: readonly number[], columnCount: number): Matrix {
  const result = zeros(rows.rows, columnCount);
  getRows(rows).forEach((values, i) => indices.forEach((t, j) => result.data[i * columnCount + t] = values[j]));
  return result;
}

// Voxels are pooled in their own units, as in DVARS. One whose median absolute difference exceeds this multiple of the
// median voxel's is scaled down to it, so that a few vessels cannot dominate.
const MAX_NOISE_RATIO = 3;

const MEDIAN_DIFFERENCES = defineTask(
  "medianDifferences",
  ({ series, scaling, output }: { series: Series; scaling: Scaling; output: Float64Array }, part) => {
    const differences = new Float64Array(series.rows - 1);
    withTiles({ series, scaling }, part, {}, ({ tiles }) => {
      for (const { values, start, width } of tiles) {
        for (let v = 0; v < width; v++) {
          for (let t = 0, index = v; t < differences.length; t++, index += TILE_WIDTH) {
            differences[t] = Math.abs(values[index + TILE_WIDTH] - values[index]);
          }
          output[start + v] = quantileInPlace(differences, 0.5);
        }
      }
    });
  },
);

/**
 * The temporal covariance of one run and its design, as ReML takes them, with an indicator for each excluded volume.
 * @param view.series The run's valid volumes.
 * @param view.scaling Centres the columns, with a scale of 1 for each that is pooled and 0 for the others.
 * @param regressors With one column per valid volume.
 */
export async function poolCovariance(
  workers: Workers,
  { series, scaling }: { series: Series; scaling: Scaling },
  { validIndices, excludedIndices }: VolumeLayout,
  regressors: Matrix,
): Promise<{ covariance: Matrix; design: Matrix }> {
  const noiseLevels = allocateShared(Float64Array, series.columns);
  await workers.run(MEDIAN_DIFFERENCES, { series, scaling, output: noiseLevels });
  const positiveLevels = noiseLevels.filter((level) => level > 0);
  const maxLevel = positiveLevels.length > 0 ? MAX_NOISE_RATIO * median(positiveLevels) : 1;
  const normalised = createScaling(scaling.offset, (v) => scaling.scale[v] / Math.max(noiseLevels[v], maxLevel));
  const { products } = await computeGram(workers, { series, scaling: normalised });
  const volumeCount = validIndices.length + excludedIndices.length, covariance = zeros(volumeCount, volumeCount);
  validIndices.forEach((s, i) => {
    const values = getRow(products, i);
    validIndices.forEach((t, j) => covariance.data[s * volumeCount + t] = values[j] / series.columns);
  });
  const design = stack(
    tabulate(excludedIndices.length, volumeCount, (i, t) => Number(t === excludedIndices[i])),
    scatterColumns(orthonormaliseRows(regressors, RANK_TOLERANCE), validIndices, volumeCount),
  );
  return { covariance: projectOut(covariance, design, covariance), design };
}

/** The update that removes the excess variance, over the valid volumes. */
export interface Equaliser extends LowRankUpdate {
  readonly lostDegreesOfFreedom: number;
}

function createIdentityEqualiser(validCount: number): Equaliser {
  return { filters: zeros(0, validCount), timeCourses: zeros(0, validCount), lostDegreesOfFreedom: 0 };
}

/**
 * Maps a covariance of C + D to C, and preserves the mean. With D^½·P·D^½ = U·diag(w)·Uᵀ, it subtracts
 * D^½·U·diag((1 − (1 + w)^−½)/w)·Uᵀ·D^½·P·y, which needs only the rows of the disturbed volumes.
 */
export function createEqualiser(
  { indices, variances, precisionRows }: VolumeVarianceFit,
  { validIndices }: VolumeLayout,
): Equaliser {
  if (indices.length === 0) return createIdentityEqualiser(validIndices.length);
  const roots = variances.map(Math.sqrt);
  const system = solveEigensystem(scaleAxes(pickMatrixColumns(precisionRows, indices), { left: roots, right: roots }));
  const directions = scaleAxes(system.vectors(), { right: roots }), ratios = system.values.map((w) => Math.sqrt(1 + w));
  const gains = ratios.map((ratio) => 1 / (ratio * (1 + ratio)));
  const timeCourses = pickMatrixColumns(scatterColumns(directions, indices, precisionRows.columns), validIndices);
  for (const values of getRows(timeCourses)) {
    const average = mean(values);
    values.forEach((value, t) => values[t] = value - average);
  }
  return {
    filters: scaleAxes(multiply(directions, pickMatrixColumns(precisionRows, validIndices)), { left: gains }),
    timeCourses,
    lostDegreesOfFreedom: sum(ratios.map((ratio) => 1 - 1 / ratio)),
  };
}

/**
 * One row per excluded volume: the weights on the valid volumes that give its conditional mean under the stationary
 * covariance, with the drifts estimated by generalised least squares. Each row sums to 1.
 */
export function createInterpolator(lags: Float64Array, drifts: Matrix, layout: VolumeLayout): Matrix {
  const { validIndices, excludedIndices } = layout;
  if (excludedIndices.length === 0) return zeros(0, validIndices.length);
  const { matrix: precision } = createResidualPrecision(lags, orthonormaliseRows(drifts));
  const coupling = pickMatrixColumns(pickRows(precision, excludedIndices), validIndices);
  const weights = multiply(computeConditionalCovariance(precision, excludedIndices), coupling);
  // Each row's sum is −1, up to the ridge of the inverse.
  return scaleAxes(weights, { left: Float64Array.from(getRows(weights), (values) => 1 / sum(values)) });
}

export function createVolumeLayout(volumeCount: number, excludedIndices: readonly number[]): VolumeLayout {
  const excluded = new Set(excludedIndices);
  return { validIndices: range(volumeCount).filter((t) => !excluded.has(t)), excludedIndices };
}
