// Shrinks each noise map by its local signal-to-noise ratio, so that a voxel loses degrees of freedom only to the
// artefacts that are present in it. See docs/methods/ica.md.
import type { MeasuredGridRun } from "../../image/run.ts";
import { createVector, getRow, type Matrix } from "../../compute/linalg/matrix.ts";
import { smoothGaussian } from "../filters/smooth.ts";
import { learnGeometry } from "../smoothness/learned_geometry.ts";
import { computeColumnEnergy } from "../../compute/threads/passes.ts";
import { getSeriesRow, type Series, type View } from "../../compute/threads/series.ts";
import type { Workers } from "../../compute/threads/workers.ts";

// In voxels. A single voxel's squared coefficient is too noisy to detect an artefact.
const SIGMA = 1.5;

/** A surface has no grid, so each vertex takes the mean over the patches adjacent to its own. */
async function averageOverPatches(workers: Workers, run: MeasuredGridRun, powers: Series): Promise<void> {
  const { count, members, neighbours } = (await learnGeometry(workers, run)).geometry.createCells(run.varying, 1);
  const getItems = ({ items, starts }: typeof members, i: number): Int32Array =>
    items.subarray(starts[i], starts[i + 1]);
  const sumNeighbours = (totals: Float64Array, cell: number): number =>
    getItems(neighbours, cell).reduce((total, other) => total + totals[other], 0);
  const sizes = createVector(count, (cell) => getItems(members, cell).length);
  for (let k = 0; k < powers.rows; k++) {
    const power = getSeriesRow(powers, k);
    const totals = createVector(count, (cell) => getItems(members, cell).reduce((total, v) => total + power[v], 0));
    for (let cell = 0; cell < count; cell++) {
      const average = sumNeighbours(totals, cell) / sumNeighbours(sizes, cell);
      for (const v of getItems(members, cell)) power[v] = average;
    }
  }
}

export interface NoiseFit {
  /** The centred run. */
  readonly view: View;
  /** The noise components' coefficients, and the filters that produced them. */
  readonly maps: Series;
  readonly filters: Matrix;
  /** An orthonormal basis of all regressors. */
  readonly fitted: Matrix;
}

/**
 * Multiplies each coefficient in place by max(0, 1 − threshold/p), where p is the local mean of its squared t statistic.
 * @returns Each voxel's sum of those weights.
 */
export async function shrinkMaps(
  workers: Workers,
  run: MeasuredGridRun,
  fit: NoiseFit,
  threshold: number,
): Promise<Float32Array> {
  const { view, maps, filters, fitted } = fit,
    { rows, columns } = maps,
    weightSums = new Float32Array(columns);
  if (rows === 0) return weightSums;
  const residual = await computeColumnEnergy(workers, { ...view, filters: fitted, residual: {} });
  const precision = residual.map((squares) => squares && Math.max(fitted.columns - fitted.rows, 1) / squares);
  return await workers.withPooledSeries(rows + 1, columns, async (powers) => {
    for (let k = 0; k < rows; k++) {
      const map = getSeriesRow(maps, k),
        power = getSeriesRow(powers, k),
        filterEnergy = Math.hypot(...getRow(filters, k)) ** 2 || 1;
      for (let v = 0; v < columns; v++) power[v] = map[v] * precision[v] * map[v] / filterEnergy;
    }
    // Smoothing pads the mask with zeros. The last row measures that attenuation, which peaks at the brain's edge.
    const { grid, voxels } = run,
      coverage = getSeriesRow(powers, rows),
      excluded = createVector(columns, (v) => residual[v] > 0 ? 0 : NaN);
    coverage.fill(1);
    if (grid.surface) await averageOverPatches(workers, run, powers);
    else {
      await smoothGaussian(
        workers,
        { grid: { ...grid, voxelSize: [1, 1, 1] }, voxels, series: powers },
        excluded,
        SIGMA,
      );
    }
    for (let k = 0; k < rows; k++) {
      const map = getSeriesRow(maps, k), power = getSeriesRow(powers, k);
      for (let v = 0; v < columns; v++) {
        const weight = power[v] > threshold * coverage[v] ? 1 - threshold * coverage[v] / power[v] : 0;
        map[v] *= weight;
        weightSums[v] += weight;
      }
    }
    return weightSums;
  });
}
