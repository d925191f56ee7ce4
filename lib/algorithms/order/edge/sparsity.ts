// Tests whether a component's map is too sparse to be noise.
import {
  createVector,
  dot,
  getRow,
  getRows,
  type Matrix,
  pickMatrixColumns,
  stack,
} from "../../../compute/linalg/matrix.ts";
import { median, range } from "../../../compute/linalg/statistics.ts";
import { residualiseRows } from "../../../compute/linalg/subspace.ts";
import { computeRowKurtoses, storeView } from "../../../compute/threads/passes.ts";
import { getSeriesRow } from "../../../compute/threads/series.ts";
import { SPARSE_KURTOSIS } from "../transients.ts";
import type { Sample } from "./sample.ts";

// A Gaussian map has kurtosis 3. Noise whose variance differs across the brain has slightly more.
const MAX_NOISE_KURTOSIS = 4;

/** Returns the indices of the kurtoses that exceed `threshold` by `standardErrors`, given `sampleCount` samples. */
function findSignificantKurtoses(
  kurtoses: Float64Array,
  threshold: number,
  sampleCount: number,
  standardErrors: number = 2,
): number[] {
  return range(kurtoses.length).filter((i) => kurtoses[i] > threshold + standardErrors * Math.sqrt(24 / sampleCount));
}

/**
 * Returns the indices of the `filters` whose maps are sparse.
 *
 * @param basisRowCount Number of leading filters, which must be orthonormal. Each voxel is scaled by its residual SD
 *   after regression on them.
 */
export async function findSparseMaps(sample: Sample, filters: Matrix, basisRowCount: number): Promise<number[]> {
  const { workers, view, voxels, independentSampleCount } = sample;
  return findSignificantKurtoses(
    await computeRowKurtoses(workers, { ...view, filters }, voxels, basisRowCount),
    SPARSE_KURTOSIS,
    independentSampleCount,
  );
}

/** Returns the indices of the filters whose maps' kurtosis exceeds the median by 3 standard errors. */
export async function findSparserThanMedian(
  { workers, view, voxels, independentSampleCount }: Sample,
  filters: Matrix,
): Promise<number[]> {
  const kurtoses = await computeRowKurtoses(workers, { ...view, filters }, voxels);
  return findSignificantKurtoses(kurtoses, median(kurtoses), independentSampleCount, 3);
}

/**
 * Returns a surrogate with the same power spectrum for each unit-norm time course: a circular shift by a third of the
 * run, orthogonalised against the original and the orthonormal rows of `excludedDirections`.
 */
export function createSurrogates(timeCourses: Matrix, excludedDirections: Matrix): Matrix {
  const T = timeCourses.columns, shift = Math.floor(T / 3);
  const shifted = pickMatrixColumns(timeCourses, range(T).map((t) => (t + shift) % T));
  getRows(shifted).forEach((surrogate, i) => {
    const original = getRow(timeCourses, i), projection = dot(surrogate, original);
    for (let t = 0; t < T; t++) surrogate[t] -= projection * original[t];
  });
  return residualiseRows(shifted, excludedDirections);
}

/**
 * Returns the indices of the `filters` whose maps are sparse relative to their surrogates' maps. If one region has
 * slower noise than the rest, every slow time course has high variance there and appears sparse. A source has high
 * variance only along its own time course, so each kurtosis is divided by the cross fourth moment with the surrogate.
 *
 * @param redundancy Voxels per independent sample.
 */
export async function findSparserThanSurrogates(
  { workers, view, voxels }: Sample,
  filters: Matrix,
  surrogates: Matrix,
  redundancy: number,
): Promise<number[]> {
  const count = filters.rows;
  if (count === 0) return [];
  return await workers.withPooledSeries(2 * count, view.series.columns, async (maps) => {
    await storeView(workers, { ...view, filters: stack(filters, surrogates) }, maps);
    const squares = range(2 * count).map((i) => getSeriesRow(maps, i));
    for (const map of squares) {
      const inverseMeanSquare = voxels / dot(map, map);
      for (let v = 0; v < map.length; v++) map[v] *= inverseMeanSquare * map[v];
    }
    const computeCrossMoment = (i: number): number => Math.max(dot(squares[i], squares[count + i]), voxels);
    return findSignificantKurtoses(
      createVector(count, (i) => dot(squares[i], squares[i]) / computeCrossMoment(i)),
      MAX_NOISE_KURTOSIS,
      voxels / redundancy,
    );
  });
}
