// Spatial smoothing as configured by FEAT and fMRIPost-AROMA. See docs/methods/preprocessing.md.
import { BoldrankError } from "../../errors.ts";
import { countVoxels, type Grid } from "../../image/grid.ts";
import { createColumnLookup } from "../../image/grid_geometry.ts";
import { dilate } from "../../image/mask.ts";
import { getValidSeries, type Run } from "../../image/run.ts";
import { filterIndices, findIndices } from "../../indices.ts";
import type { Moments } from "../../compute/threads/passes.ts";
import type { Series } from "../../compute/threads/series.ts";
import type { Workers } from "../../compute/threads/workers.ts";
import { computePercentiles } from "./percentiles.ts";
import { getWindowRadius, SIGMA_PER_FWHM, smoothGaussian, smoothSusan } from "./smooth.ts";

export interface SpatialSteps {
  /** In millimetres; 0 for no smoothing. */
  readonly fwhm: number;
  readonly kind: "susan" | "gaussian";
  /** Whether to use FEAT's mask, brightness threshold and scaling. */
  readonly feat: boolean;
}

/** The brightness threshold and scale factor that were used, for the sidecar. */
export interface SpatialMeasurements {
  readonly beta?: number;
  readonly factor?: number;
}

// FEAT rounds √(8 ln 2) to 2.355.
const FEAT_SIGMA_PER_FWHM = 1 / 2.355;
const FEAT_MEDIAN = 10000;

/** Returns the voxels that must be read: `mask`, dilated by the smoothing radius. */
export function findRequiredVoxels(grid: Grid, mask: Int32Array, { fwhm, kind, feat }: SpatialSteps): Int32Array {
  const sigma = fwhm * SIGMA_PER_FWHM;
  if (feat) {
    return dilate(
      grid.shape,
      mask,
      kind === "susan" ? [1, 1, 1] : getWindowRadius(grid, kind, sigma).map((r) => r + 1) as Grid["shape"],
    );
  }
  return fwhm > 0 ? dilate(grid.shape, mask, getWindowRadius(grid, kind, sigma)) : mask;
}

function createColumnMask(length: number, columns: Int32Array): Uint8Array {
  const result = new Uint8Array(length);
  for (const column of columns) result[column] = 1;
  return result;
}

function requireBrightness(intensity: number): number {
  if (intensity > 0) return intensity;
  const cause = "SUSAN and FEAT's mask need the run's own brightness, but its mean seems to have been removed.";
  throw new BoldrankError("IMAGE_UNSUPPORTED", `${cause} Use --smooth with --smooth-kind gaussian, and no preset.`);
}

/**
 * Computes FEAT's dilated mask, brightness threshold and scale factor, with `brain` in place of its brain extraction.
 */
async function computeFeatMask(
  workers: Workers,
  run: Run,
  brain: Int32Array,
  minimum: Float64Array,
): Promise<{ columns: Int32Array; beta: number; factor: number }> {
  const { grid, voxels } = run, series = getValidSeries(run), lookup = createColumnLookup(run);
  const [I2, I98] = await computePercentiles(
    workers,
    series,
    brain,
    [2, 98],
    (countVoxels(grid.shape) - brain.length) * series.rows,
  );
  const thresholded = filterIndices(brain, (v) => minimum[v] >= I2 + 0.1 * (I98 - I2) && minimum[v] > 0);
  requireBrightness(thresholded.length);
  const [I50] = await computePercentiles(workers, series, thresholded, [50]);
  const columns = dilate(grid.shape, thresholded.map((column) => voxels[column]), [1, 1, 1]).map((voxel) =>
    lookup[voxel]
  );
  return { columns, beta: 0.75 * requireBrightness(I50 - I2), factor: FEAT_MEDIAN / I50 };
}

/** Compacts the run to the columns `kept` and multiplies it by `factor`, in place and in one pass. */
function keepColumns(run: Run, kept: Int32Array, factor: number = 1): Run {
  const { rows, columns, values } = run.series;
  for (let t = 0, target = 0; t < rows; t++) {
    for (let i = 0, start = t * columns; i < kept.length; i++) values[target++] = factor * values[start + kept[i]];
  }
  const series = { rows, columns: kept.length, values: values.subarray(0, rows * kept.length) };
  return { ...run, voxels: kept.map((column) => run.voxels[column]), series };
}

function zeroOutside({ rows, columns, values }: Series, inside: Uint8Array): void {
  const outside = findIndices(columns, (column) => !inside[column]);
  for (let t = 0; t < rows; t++) for (let i = 0; i < outside.length; i++) values[t * columns + outside[i]] = 0;
}

/**
 * Masks, smooths and scales `run` in place, which must hold the voxels of `findRequiredVoxels`. Outlier volumes are
 * smoothed too, but the moments, and so the mask and the weights, come from the valid volumes only.
 */
export async function applySpatialSteps(
  workers: Workers,
  run: Run,
  { mean, minimum }: Moments,
  mask: Int32Array,
  { fwhm, kind, feat }: SpatialSteps,
): Promise<{ run: Run; facts: SpatialMeasurements }> {
  if (!feat && fwhm === 0) return { run, facts: {} };
  const { series } = run, lookup = createColumnLookup(run);
  const masked = mask.map((voxel) => lookup[voxel]), brain = masked.filter((column) => Number.isFinite(mean[column]));
  const featResult = feat ? await computeFeatMask(workers, run, brain, minimum) : undefined,
    columns = featResult?.columns ?? masked;
  const requested = createColumnMask(series.columns, columns),
    sigma = fwhm * (feat ? FEAT_SIGMA_PER_FWHM : SIGMA_PER_FWHM);
  if (feat) zeroOutside(series, requested);
  let beta: number | undefined;
  if (fwhm > 0 && kind === "gaussian") await smoothGaussian(workers, run, mean, sigma);
  if (fwhm > 0 && kind === "susan") {
    beta = featResult?.beta ??
      requireBrightness((await computePercentiles(workers, getValidSeries(run), brain, [50]))[0]);
    // Multiplying keeps the NaN of a voxel that is not finite.
    await smoothSusan(workers, run, requested, {
      guide: mean.map((value, column) => value * requested[column]),
      beta,
      sigma,
    });
  }
  const factor = featResult?.factor;
  return { run: keepColumns(run, columns, factor), facts: { beta, factor } };
}
