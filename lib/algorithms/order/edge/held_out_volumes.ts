// The held-out test for one run, by four-fold cross-validation over blocks of whitened volumes.
import type { Lists } from "../../../image/geometry.ts";
import {
  dot,
  getRow,
  type Matrix,
  pickMatrixColumns,
  scaleAxes,
  scaleMatrix,
  stack,
  tabulate,
  transpose,
} from "../../../compute/linalg/matrix.ts";
import { dotRowsSingle, dotRowsSymmetric } from "../../../compute/linalg/multiply.ts";
import { range, sum } from "../../../compute/linalg/statistics.ts";
import { residualiseRows } from "../../../compute/linalg/subspace.ts";
import { storeView } from "../../../compute/threads/passes.ts";
import { solveCovarianceEigensystems } from "../../../compute/threads/eigens.ts";
import { computeDisplacedProducts } from "../displace.ts";
import {
  computeCroppedVariances,
  computeDisplacedVariances,
  computeOverlapFractions,
  countPassing,
  createCrop,
  truncateAtNoise,
} from "../held_out.ts";
import { createImpulses } from "../transients.ts";
import { getNoiseMapCount } from "./noise_maps.ts";
import type { WhitenedRun } from "./whitening.ts";

export interface HeldOut {
  /** Lower bound on the number of leading components that are sources. */
  readonly minSourceCount: number;
  /** Upper bound on that number. It is `Infinity` if nearly all tested components pass. */
  readonly maxSourceCount: number;
}

// Thresholds on the ratio of in-place to displaced variance. Noise gives 1 to 1.5, and up to 2 if very smooth.
const RATIO_THRESHOLD = { minSourceCount: 2, maxSourceCount: 1.5 };
// In real runs the ratios cross the threshold slowly, so the exact maximum of the evidence is unstable.
const TIE_TOLERANCE = 0.5;
/** The training volumes resolve fewer components than the full run, so only this fraction of ranks is informative. */
export const INFORMATIVE_RANK_FRACTION = 0.75;

// Fraction of the voxels with no displacement partner. Whole brains have 1% to 3%, and there the crop would double the
// cost and hardly change a ratio.
const MIN_TRUNCATED_FRACTION = 0.05;

function isTruncating({ starts }: Lists, voxelCount: number): boolean {
  const movedCount = starts.reduce((count, start, v) => count + Number(starts[v + 1] > start), 0);
  return movedCount < (1 - MIN_TRUNCATED_FRACTION) * voxelCount;
}

/** One cross-validation split. */
interface Fold {
  readonly heldOutVolumes: number[];
  readonly trainingVolumes: number[];
  /** Temporal filters that yield the training volumes' leading principal maps at unit norm. */
  readonly filters: Matrix;
  /** Products of those maps with the held-out volumes. */
  readonly projections: Matrix;
}

async function createFolds(
  { workers, runLengths, voxels, A, nullDirections, values }: WhitenedRun,
  K: number,
): Promise<Fold[]> {
  // Each block includes a quarter of every joined run, so that a source in only one run is in both sets.
  const blockIndices = runLengths.flatMap((length) => range(length).map((t) => Math.floor(4 * (t + 0.5) / length)));
  // Two folds give enough precision in a long run.
  const splits = (A.rows < 800 ? [1, 3, 0, 2] : [1, 3]).map((block) =>
    [true, false].map((inside) => range(A.rows).filter((t) => blockIndices[t] === block === inside))
  );
  // A removed direction correlates the blocks. Assigning it the median eigenvalue removes that correlation.
  const removed = dotRowsSymmetric(transpose(nullDirections)).data, medianEigenvalue = values[values.length >> 1];
  const getCovarianceBlock = (rows: number[], columns: number[]): Matrix =>
    tabulate(rows.length, columns.length, (i, j) => {
      const index = rows[i] * A.columns + columns[j];
      return A.data[index] + medianEigenvalue * removed[index];
    });
  const systems = await solveCovarianceEigensystems(
    workers,
    splits.map(([, trainingVolumes]) => getCovarianceBlock(trainingVolumes, trainingVolumes)),
    voxels,
    K,
  );
  return splits.map(([heldOutVolumes, trainingVolumes], block) => {
    const { values, vectors } = systems[block];
    const filters = scaleAxes(vectors(0, K), { left: values.map((value) => 1 / Math.sqrt(value)) });
    return {
      heldOutVolumes,
      trainingVolumes,
      filters,
      projections: dotRowsSingle(filters, getCovarianceBlock(heldOutVolumes, trainingVolumes)),
    };
  });
}

/**
 * Bounds the number of sources among the leading `K` components. In-place variances come from the covariance, so all
 * folds are used. Displaced variances need a pass over the voxels, so only the first fold is used.
 */
export async function testHeldOut(run: WhitenedRun, displacements: Lists[], K: number): Promise<HeldOut> {
  const { workers, view, voxels, nullDirections, values } = run, folds = await createFolds(run, K), T = run.A.rows;
  const heldOutCount = sum(folds.map(({ heldOutVolumes }) => heldOutVolumes.length));
  const inPlaceVariances = range(K).map((k) =>
    sum(folds.map(({ projections }) => dot(getRow(projections, k), getRow(projections, k)))) / heldOutCount
  );
  const { heldOutVolumes, trainingVolumes, filters, projections } = folds[0],
    count = Math.min(heldOutVolumes.length, getNoiseMapCount(run));
  const sampledIndices = range(count).map((i) => Math.floor((i + 0.5) * heldOutVolumes.length / count));
  const trainingFilters = tabulate(K, T, () => 0);
  trainingVolumes.forEach((t, i) =>
    range(K).forEach((k) => trainingFilters.data[k * T + t] = filters.data[k * trainingVolumes.length + i])
  );
  const rows = run.getFilters(
    residualiseRows(
      stack(trainingFilters, createImpulses(sampledIndices.map((i) => heldOutVolumes[i]), T)),
      nullDirections,
    ),
  );
  const needsCrop = !run.isSurface && displacements.every((partners) => isTruncating(partners, voxels));
  const crops = needsCrop ? displacements.map(createCrop) : [];
  const products = await workers.withPooledSeries(rows.rows, view.series.columns, async (maps) => {
    await storeView(workers, { ...view, filters: scaleMatrix(rows, 1 / Math.sqrt(voxels), rows) }, maps);
    return computeDisplacedProducts(workers, maps, K, [...displacements, ...crops]);
  });
  const displaced = products.slice(0, displacements.length), cropped = products.slice(displacements.length);
  const sampled = pickMatrixColumns(projections, sampledIndices), whiteNoiseEnergy = count * sum(values) / (T * voxels);
  const displacedVariances = computeDisplacedVariances(sampled, displaced, whiteNoiseEnergy);
  const croppedVariances = computeCroppedVariances(sampled, cropped, whiteNoiseEnergy);
  const ratios = inPlaceVariances.map((variance, k) => {
    const cropFactor = needsCrop ? croppedVariances[k] / dot(getRow(sampled, k), getRow(sampled, k)) : 1;
    return Math.min(cropFactor, 1) * variance * count / displacedVariances[k];
  });
  const overlapFractions = computeOverlapFractions(displaced);
  // Projecting out the preceding maps removes the smoothest part of a displaced map, which inflates the ratio.
  const correctedRatios = Float64Array.from(ratios, (ratio, k) => ratio * (1 - overlapFractions[k]));
  const minSourceCount = countPassing(
    truncateAtNoise(correctedRatios, RATIO_THRESHOLD.minSourceCount),
    RATIO_THRESHOLD.minSourceCount,
    TIE_TOLERANCE,
  );
  const maxSourceCount = Math.max(minSourceCount, countPassing(ratios, RATIO_THRESHOLD.maxSourceCount));
  return { minSourceCount, maxSourceCount: maxSourceCount < INFORMATIVE_RANK_FRACTION * K ? maxSourceCount : Infinity };
}
