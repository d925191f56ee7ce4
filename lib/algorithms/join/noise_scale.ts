// Estimates each voxel's noise SD in each of the joined runs.
import { partitionRunLengths } from "../../image/run.ts";
import { findIndices } from "../../indices.ts";
import { createVector, type Matrix, pickRows, sliceRows } from "../../compute/linalg/matrix.ts";
import { countAbove, range, sum } from "../../compute/linalg/statistics.ts";
import { createResidualProjector } from "../../compute/linalg/subspace.ts";
import { computeLeadingComponents } from "../smoothness/components.ts";
import { computeColumnEnergy, computeRowKurtoses, gatherColumns } from "../../compute/threads/passes.ts";
import type { Series, View } from "../../compute/threads/series.ts";
import { getSubsampleSize, selectEvenly } from "../../compute/threads/subsample.ts";
import type { Workers } from "../../compute/threads/workers.ts";

// A Gaussian map has kurtosis 3, and noise whose autocorrelation varies across the brain adds up to 1.
const MIN_SOURCE_KURTOSIS = 4;
// Relative to the median eigenvalue. Noise with a lag-1 autocorrelation of 0.5 reaches 5.
const MIN_SOURCE_EIGENVALUE_RATIO = 6;
// Floor on a voxel's residual variance fraction, so that an almost fully explained voxel cannot dominate.
const MIN_NOISE_FRACTION = 0.01;

/**
 * Returns the time courses of the components that are sparse or far stronger than the rest. Removing the strongest
 * noise components too would make them stand out after scaling.
 */
async function findSources(workers: Workers, series: Series, voxelCount: number): Promise<Matrix> {
  const { system, rank, leading } = await computeLeadingComponents(workers, { series }),
    candidates = system.vectors(0, leading);
  const kurtoses = await computeRowKurtoses(
    workers,
    { series, filters: candidates, reducedPrecision: true },
    voxelCount,
  );
  const isSource = (i: number): boolean =>
    kurtoses[i] > MIN_SOURCE_KURTOSIS || system.values[i] > MIN_SOURCE_EIGENVALUE_RATIO * system.values[rank >> 1];
  return pickRows(candidates, range(leading).filter(isSource));
}

/**
 * Like `findSources`, on a voxel subsample. A source that the subsample misses is too weak to affect a voxel's scale.
 */
function findSourcesInSubsample(workers: Workers, series: Series, variances: Float64Array): Promise<Matrix> {
  const voxelCount = countAbove(variances, 0), fraction = getSubsampleSize(voxelCount, series.rows) / voxelCount;
  if (fraction === 1) return findSources(workers, series, voxelCount);
  const isSelected = selectEvenly(variances, fraction),
    columns = findIndices(series.columns, (v) => isSelected[v] === 1);
  return workers.withPooledSeries(series.rows, columns.length, async (subsample) => {
    await gatherColumns(workers, series, columns, subsample);
    return findSources(workers, subsample, columns.length);
  });
}

async function computeResidualSds(
  workers: Workers,
  series: Series,
  lengths: number[],
  sources: Matrix,
): Promise<Float64Array[]> {
  if (sources.rows === 0) return lengths.map(() => createVector(series.columns, () => 1));
  const projector = lengths.length > 1 ? createResidualProjector(sources) : undefined, noise: Float64Array[] = [];
  for (const [i, length] of lengths.entries()) {
    const start = sum(lengths.slice(0, i)),
      degreesOfFreedom = (length - 1) * (1 - sources.rows / (series.rows - lengths.length));
    const residualView: View = projector
      ? { series, filters: sliceRows(projector, start, start + length) }
      : { series, filters: sources, residual: {} };
    const energy = await computeColumnEnergy(workers, residualView);
    noise.push(
      createVector(series.columns, (v) => Math.sqrt(Math.max(energy[v] / degreesOfFreedom, MIN_NOISE_FRACTION))),
    );
  }
  return noise;
}

/**
 * Returns, for each run, each column's residual SD after the sources are removed. Within each run, every column must
 * have SD 1 or be all zero.
 * @param variances The column variances before that standardisation.
 */
export async function computeNoiseScales(
  workers: Workers,
  { columns, values }: Series,
  runLengths: readonly number[],
  variances: Float64Array,
): Promise<Float64Array[]> {
  const noise: Float64Array[] = [];
  let start = 0;
  for (const lengths of partitionRunLengths(runLengths)) {
    const rows = sum(lengths), series = { rows, columns, values: values.subarray(start, start += rows * columns) };
    noise.push(
      ...await computeResidualSds(workers, series, lengths, await findSourcesInSubsample(workers, series, variances)),
    );
  }
  return noise;
}
