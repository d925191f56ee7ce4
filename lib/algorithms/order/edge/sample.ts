// Selects the voxels that a round analyses, and their scale factors.
import { type Cells, type Lists, restrictLists } from "../../../image/geometry.ts";
import type { MeasuredRun } from "../../../image/run.ts";
import { findIndices } from "../../../indices.ts";
import { type Cosines, createCosines } from "../../../compute/linalg/cosine_transform.ts";
import { createVector, type Matrix, scaleMatrix } from "../../../compute/linalg/matrix.ts";
import { clamp, computeSpans, countAbove, findLowerBound, median } from "../../../compute/linalg/statistics.ts";
import { orthonormaliseRows } from "../../../compute/linalg/subspace.ts";
import { computeGaussianRedundancy, type Smoothness } from "../../smoothness/resels.ts";
import { getSubsampleSize, selectEvenly } from "../../../compute/threads/subsample.ts";
import {
  computeColumnEnergy,
  computeGram,
  computeResidualFraction,
  gatherColumns,
} from "../../../compute/threads/passes.ts";
import { createScaling, type Scaling, sliceSeries, type View } from "../../../compute/threads/series.ts";
import type { Workers } from "../../../compute/threads/workers.ts";

/** A set of voxels, each divided by an estimate of its SD. */
export interface Sample {
  readonly workers: Workers;
  readonly view: View & { readonly scaling: Scaling };
  readonly voxels: number;
  /** Approximate number of independent spatial samples. */
  readonly independentSampleCount: number;
  /** Number of axes with an FWHM above 1 voxel. */
  readonly smoothAxisCount: number;
  readonly isSurface: boolean;
  /** Compact groups of voxels, which are `cellWidth` neighbours across. */
  readonly cells: Cells;
  readonly cellWidth: number;
  /** Volume counts of the joined runs. `cosines` is their cosine basis. */
  readonly runLengths: readonly number[];
  readonly cosines: Cosines;
}

/** A sample with its temporal covariance `S`. */
export interface WeightedSample extends Sample {
  readonly S: Matrix;
}

// Displacement of the held-out test, in neighbours. It exceeds a source's width, but the noise is still similar there.
const DISPLACEMENT = 6;
// Total variance overestimates the noise in a source's voxels, so its excess over the median is raised to `power` and
// discounted. `maximum` limits the weight of a high-variance voxel.
const INITIAL_SCALING = { power: 0.75, maximum: 10 };

/** Returns the sample of all non-constant voxels, each scaled to unit variance. */
export function createFullSample(workers: Workers, run: MeasuredRun, smoothness: Smoothness): Sample {
  const { fwhm } = smoothness, redundancy = computeGaussianRedundancy(smoothness);
  // A cell and its neighbours must span the noise's correlation length. Widths below 4 only add computation.
  const cellWidth = Math.max(4, redundancy ** (1 / fwhm.length));
  const { series, varying, moments: { mean, centredSquares } } = run;
  const scaling = createScaling(mean, (v) => centredSquares[v] > 0 ? Math.sqrt(series.rows / centredSquares[v]) : 0);
  const { runLengths = [series.rows] } = run, cosines = createCosines(runLengths);
  const cells = run.geometry.createCells(varying, cellWidth), voxels = varying.length;
  const independentSampleCount = voxels / redundancy, smoothAxisCount = countAbove(fwhm, 1);
  return {
    workers,
    view: { series, scaling, reducedPrecision: true },
    voxels,
    independentSampleCount,
    smoothAxisCount,
    isSurface: run.geometry.isSurface,
    cells,
    cellWidth,
    runLengths,
    cosines,
  };
}

/** Selects about `fraction` of the voxels, in complete lattice classes so that each keeps its displacement partners. */
function selectSubsampleColumns({ geometry, varying, moments }: MeasuredRun, fraction: number): Int32Array {
  const { count, classIndices } = geometry.assignLatticeClasses(varying, DISPLACEMENT),
    totals = new Float64Array(count);
  varying.forEach((column, i) => totals[classIndices[i]] += moments.centredSquares[column]);
  const isSelected = selectEvenly(totals, fraction);
  return findIndices(varying.length, (i) => isSelected[classIndices[i]] === 1).map((i) => varying[i]);
}

/**
 * Calls `callback` with the voxels for rounds 1 and 2 and their displacement partners. For a large mask, the sample is
 * a temporary copy of a subset, which is valid only during the call.
 */
export function withSubsample<T>(
  run: MeasuredRun,
  fullSample: Sample,
  callback: (sample: Sample, displacements: Lists[]) => Promise<T>,
): Promise<T> {
  const { workers, view: { series: fullSeries, scaling: { offset, scale } } } = fullSample;
  const fraction = getSubsampleSize(fullSample.voxels, fullSeries.rows) / fullSample.voxels;
  if (fraction === 1) return callback(fullSample, run.geometry.findDistantNeighbours(run.varying, DISPLACEMENT));
  const columns = selectSubsampleColumns(run, fraction), voxels = columns.length;
  const displacements = run.geometry.findDistantNeighbours(columns, DISPLACEMENT).map((lists) =>
    restrictLists(lists, columns)
  );
  const cells = run.geometry.createCells(columns, fullSample.cellWidth);
  cells.members.items.forEach((column, i, items) => items[i] = findLowerBound(columns, column));
  const scaling = createScaling(createVector(voxels, (i) => offset[columns[i]]), (i) => scale[columns[i]]);
  return workers.withPooledSeries(fullSeries.rows, voxels, async (series) => {
    await gatherColumns(workers, fullSeries, columns, series);
    const independentSampleCount = Math.min(voxels, fullSample.independentSampleCount);
    return callback({
      ...fullSample,
      view: { series, scaling, reducedPrecision: true },
      voxels,
      independentSampleCount,
      cells,
    }, displacements);
  });
}

function rescaleSample(sample: Sample, fraction: (column: number) => number): Sample {
  const { series, scaling: { offset, scale } } = sample.view;
  const scaling = createScaling(offset, (v) => scale[v] && scale[v] / Math.sqrt(fraction(v)));
  return { ...sample, view: { series, scaling, reducedPrecision: true } };
}

async function addCovariance(sample: Sample): Promise<WeightedSample> {
  const { products } = await computeGram(sample.workers, sample.view);
  return { ...sample, S: scaleMatrix(products, 1 / sample.voxels, products) };
}

/** Scales the voxels before any source is known, treating most variance above the median voxel's as signal. */
export function weightByInitialEstimate(sample: Sample): Promise<WeightedSample> {
  const { scale } = sample.view.scaling, medianScale = median(scale.filter((factor) => factor > 0));
  return addCovariance(
    rescaleSample(
      sample,
      (v) => clamp((scale[v] / medianScale) ** (2 * INITIAL_SCALING.power), 1 / INITIAL_SCALING.maximum, 1),
    ),
  );
}

/**
 * Scales each voxel by its residual SD after regression on the given time courses, which exposes weak sources that
 * overlap strong ones.
 *
 * @param timeCourseBlocks One matrix of time courses for each consecutive range of volumes.
 */
export async function weightByResidual(sample: Sample, timeCourseBlocks: readonly Matrix[]): Promise<WeightedSample> {
  const { workers, view } = sample, explained = new Float32Array(view.series.columns);
  for (const [i, span] of computeSpans(timeCourseBlocks.map(({ columns }) => columns)).entries()) {
    if (timeCourseBlocks[i].rows === 0) continue;
    const series = sliceSeries(view.series, ...span), filters = orthonormaliseRows(timeCourseBlocks[i]);
    (await computeColumnEnergy(workers, { ...view, series, filters })).forEach((energy, v) => explained[v] += energy);
  }
  return addCovariance(rescaleSample(sample, (v) => computeResidualFraction(explained[v], view.series.rows)));
}
