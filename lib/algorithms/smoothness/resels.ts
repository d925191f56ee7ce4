// MELODIC's smoothness estimate, including its float32 rounding. See docs/methods/order.md.
import { createTriple, getStrides, type Triple } from "../../image/grid.ts";
import { createColumnLookup } from "../../image/grid_geometry.ts";
import type { MeasuredGridRun } from "../../image/run.ts";
import { filterIndices, findIndices } from "../../indices.ts";
import { computeRunProducts } from "../../compute/threads/run_products.ts";
import { createScaling } from "../../compute/threads/series.ts";
import type { Workers } from "../../compute/threads/workers.ts";

export interface Smoothness {
  /** In voxels, for each axis longer than one voxel. 0 if the mask has no neighbouring voxels along it. */
  readonly fwhm: number[];
  /** The product of the FWHMs. */
  readonly resels: number;
}

const toFloat32 = Math.fround;

/** The factor by which one axis multiplies the sum of squared autocorrelations, per voxel of Gaussian FWHM. */
const REDUNDANCY_PER_FWHM = Math.sqrt(Math.PI / (4 * Math.LN2));

/** Returns the number of voxels per independent sample of a Gaussian field. */
export function computeGaussianRedundancy({ fwhm }: Smoothness): number {
  return fwhm.reduce((product, width) => product * Math.max(1, REDUNDANCY_PER_FWHM * width), 1);
}

/** The variance as MELODIC computes it, from raw sums of squares. It loses precision when the mean is large. */
function computeMelodicVariance({ moments, series: { rows: T } }: MeasuredGridRun, v: number): number {
  return toFloat32((moments.rawSquares[v] - T * moments.mean[v] ** 2) / (T - 1));
}

/**
 * For each axis, returns the (site, neighbour, length) triples of adjacent voxels, and the sum of `weight` over both.
 */
function pairSites(
  run: MeasuredGridRun,
  usable: Int32Array,
  axes: number[],
  weight: Float64Array,
): { runs: Int32Array; total: number }[] {
  const { shape, neurological } = run.grid, [nx, ny] = shape, lookup = createColumnLookup(run, usable);
  const neighbourOffsets: Triple = createTriple((axis) =>
    getStrides(shape)[axis] * (axis === 0 && neurological ? 1 : -1)
  );
  const firstX = nx === 1 ? -1 : neurological ? nx - 1 : 0, firstY = ny === 1 ? -1 : 0;
  const sites = filterIndices(usable, (column) => {
    const voxel = run.voxels[column];
    if (voxel % nx === firstX || (voxel / nx | 0) % ny === firstY) return false;
    for (const axis of axes) if (!(lookup[voxel + neighbourOffsets[axis]] >= 0)) return false;
    return true;
  });
  return axes.map((axis) => {
    const runs: number[] = [];
    let total = 0;
    for (let i = 0, previous = -1; i < sites.length; i++) {
      const site = sites[i], neighbour = lookup[run.voxels[site] + neighbourOffsets[axis]];
      total += weight[site] + weight[neighbour];
      if (site === sites[i - 1] + 1 && neighbour === previous + 1) runs[runs.length - 1]++;
      else runs.push(site, neighbour, 1);
      previous = neighbour;
    }
    return { runs: Int32Array.from(runs), total };
  });
}

/** Estimates the spatial FWHM. `exact` reproduces MELODIC's variance, whose rounding depends on the data's units. */
export async function measureSmoothness(workers: Workers, run: MeasuredGridRun, exact: boolean): Promise<Smoothness> {
  const { mean, centredSquares } = run.moments, { rows: T, columns } = run.series;
  const scaling = createScaling(mean, (v) => {
    const variance = exact ? computeMelodicVariance(run, v) : centredSquares[v] / (T - 1);
    return variance > 0 && centredSquares[v] > 0 ? 1 / toFloat32(Math.sqrt(variance)) : 0;
  });
  const { offset, scale } = scaling;
  const usable = findIndices(columns, (v) => scale[v] > 0);
  const squares = centredSquares.map((centred, v) => (centred + T * (offset[v] - mean[v]) ** 2) * scale[v] ** 2);
  const pairs = pairSites(run, usable, [0, 1, 2].filter((axis) => run.grid.shape[axis] > 1), squares);
  const products = await computeRunProducts(workers, run.series, scaling, pairs.map(({ runs }) => runs));
  const fwhm = pairs.map(({ total }, i) => {
    const Q = total / 2, P = Math.abs(products[i]) >= 0.99999999 * Q ? 0.99999 * Q : products[i];
    return Q > 0 ? Math.sqrt(-2 * Math.LN2 / Math.log(Math.abs(P / Q))) : 0;
  });
  return { fwhm, resels: toFloat32(fwhm.reduce((product, width) => product * width, 1)) };
}
