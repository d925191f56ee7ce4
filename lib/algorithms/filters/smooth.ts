// SUSAN and Gaussian smoothing, implemented with the stencil. See docs/methods/preprocessing.md.
import { BoldrankError } from "../../errors.ts";
import { createTriple, type Grid, type Triple } from "../../image/grid.ts";
import type { Run } from "../../image/run.ts";
import { range } from "../../compute/linalg/statistics.ts";
import type { Workers } from "../../compute/threads/workers.ts";
import { applyStencil, type Stencil } from "./stencil.ts";

export const SIGMA_PER_FWHM = 1 / Math.sqrt(8 * Math.LN2);

// The window radius in standard deviations: SUSAN's default, and scipy's for a Gaussian.
const RADIUS_IN_SIGMAS = { susan: 2, gaussian: 4 };
const MAX_RADIUS_VOXELS = 20;
const GUIDE_LEVELS = 16384;
const MEDIAN_FALLBACK_WEIGHT = 1.5;

/**
 * Returns the window radius in voxels along each axis, for `sigma` in millimetres.
 * @throws {BoldrankError} `PAST_LIMIT` if it exceeds `MAX_RADIUS_VOXELS`.
 */
export function getWindowRadius(
  { shape, voxelSize }: Grid,
  kind: keyof typeof RADIUS_IN_SIGMAS,
  sigma: number,
): Triple {
  const radius = createTriple((axis) =>
    Math.min(Math.ceil(RADIUS_IN_SIGMAS[kind] * sigma / voxelSize[axis]), shape[axis] - 1)
  );
  if (Math.max(...radius) > MAX_RADIUS_VOXELS) {
    const cause = `smoothing would reach ${Math.max(...radius)} voxels of ${
      voxelSize.join("×")
    } mm, past the limit of ${MAX_RADIUS_VOXELS}.`;
    throw new BoldrankError("PAST_LIMIT", `${cause} Check the voxel size in the header, and --smooth.`);
  }
  return radius;
}

function createGaussianTaps({ voxelSize }: Grid, radius: Triple, sigma: number): Stencil["taps"] {
  const [xs, ys, zs] = radius.map((r) => range(2 * r + 1).map((i) => i - r));
  return zs.flatMap((z) => ys.flatMap((y) => xs.map((x) => [x, y, z]))).map((step) => {
    const distance = Math.hypot(...step.map((count, axis) => count * voxelSize[axis]));
    return { step, weight: Math.exp(-0.5 * (distance / sigma) ** 2) };
  });
}

export interface SusanParameters {
  /** The guide image, with one value per column. It is 0 in the rest of the grid. */
  readonly guide: Float64Array;
  /** The brightness threshold. */
  readonly beta: number;
  readonly sigma: number;
}

/** Smooths in place the columns that are 1 in `requested`. `run` must hold every nonzero voxel within their windows. */
export function smoothSusan(
  workers: Workers,
  run: Run,
  requested: Uint8Array,
  { guide, beta, sigma }: SusanParameters,
): Promise<void> {
  const { grid, voxels, series } = run, { shape } = grid, finite = guide.filter(Number.isFinite);
  const background = voxels.length < shape[0] * shape[1] * shape[2] ? 0 : finite[0];
  const guideRange = finite.reduce((a, b) => Math.max(a, b), background) -
    finite.reduce((a, b) => Math.min(a, b), background);
  const step = guideRange / GUIDE_LEVELS || 1;
  return applyStencil(workers, {
    series,
    shape,
    voxels,
    requested,
    taps: createGaussianTaps(grid, getWindowRadius(grid, "susan", sigma), sigma),
    guide: guide.map((value) => value / step),
    table: Float32Array.from({ length: GUIDE_LEVELS + 1 }, (_, level) => Math.exp(-((level * step / beta) ** 2))),
    minWeight: MEDIAN_FALLBACK_WEIGHT,
  });
}

/** Smooths every column in place with a separable kernel. Columns whose entry in `means` is NaN are skipped. */
export async function smoothGaussian(
  workers: Workers,
  { grid, voxels, series }: Run,
  means: Float64Array,
  sigma: number,
): Promise<void> {
  const radius = getWindowRadius(grid, "gaussian", sigma), requested = new Uint8Array(series.columns).fill(1);
  const uniformGuide = { guide: means.map((mean) => 0 * mean), table: Float32Array.of(1), minWeight: 0 };
  for (const filterAxis of [0, 1, 2]) {
    const taps = createGaussianTaps(grid, createTriple((axis) => axis === filterAxis ? radius[axis] : 0), sigma);
    await applyStencil(workers, { series, shape: grid.shape, voxels, requested, taps, ...uniformGuide });
  }
}
