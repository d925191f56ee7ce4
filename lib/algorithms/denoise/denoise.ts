// The entry point of cleaning: removes noise from a run in memory. See docs/methods/ica.md.
import {
  createBlockDiagonal,
  createVector,
  getSubmatrix,
  type Matrix,
  pickMatrixColumns,
  sliceRows,
  stack,
  zeros,
} from "../../compute/linalg/matrix.ts";
import { computeSpans, mean } from "../../compute/linalg/statistics.ts";
import { storeView } from "../../compute/threads/passes.ts";
import { createScaling, getSeriesRow, type Scaling, type Series, sliceSeries } from "../../compute/threads/series.ts";
import type { Workers } from "../../compute/threads/workers.ts";
import type { MeasuredGridRun, Run } from "../../image/run.ts";
import { fitVolumeVariances, type SelectionOptions, type VolumeVarianceFit } from "../reml/volume_variances.ts";
import { createCleaningModel, type Regressors } from "./model.ts";
import { removeNoise, subtractFit } from "./remove.ts";
import {
  createDriftBasis,
  createEqualiser,
  createInterpolator,
  createVolumeLayout,
  poolCovariance,
  type VolumeLayout,
} from "./volume_model.ts";

/** `adaptive` shrinks the noise maps and removes each volume's excess variance. `regfilt` is `fsl_regfilt`'s regression. */
export type DenoisingStrategy = "adaptive" | "regfilt";

export interface DenoisingOptions {
  /** One row per component, and one column per valid volume. */
  readonly timeCourses: Matrix;
  /** Zero-based rows of `timeCourses`. */
  readonly noiseIndices: readonly number[];
  /** One row per confound, and one column per valid volume. */
  readonly confounds?: Matrix;
  /** The volumes of each joined run, including its excluded ones. */
  readonly volumeCounts: readonly number[];
  /** In seconds. It separates the drifts from the faster fluctuations. By default, 2. */
  readonly repetitionTime?: number;
  readonly strategy: DenoisingStrategy;
  /** Also removes the variance that the noise components share with the others. */
  readonly aggressive?: boolean;
  /** Shrinks the noise maps of `regfilt`. Those of `adaptive` are always shrunk. */
  readonly shrink?: boolean;
}

export interface DenoisingResult {
  /** For each column: those of the components, the confounds and the disturbed volumes. 0 where it does not vary. */
  readonly lostDegreesOfFreedom: Float32Array;
  /** For each volume in time order: the stationary variance over its own. 1 if undisturbed, and 0 if excluded. */
  readonly volumeWeights: Float64Array;
  /** The expected fraction by which a weak response, unrelated to the noise, was reduced. */
  readonly responseReduction: number;
}

// The mean squared t statistic under which a noise map is left in. At 1, the shrinkage is James and Stein's. Above 2,
// the artefact's variance exceeds that of the error in its coefficient, which is subtracted with it.
export const SHRINK_THRESHOLDS = { regfilt: 1, adaptive: 2 };

/** One of the joined runs. */
interface RunPart extends VolumeLayout {
  /** Its valid volumes. */
  readonly view: { series: Series; scaling: Scaling };
  /** The mean and the drifts, with one column per volume. */
  readonly drifts: Matrix;
  /** With one column per valid volume. */
  readonly confounds: Matrix;
}

async function fitPart(workers: Workers, part: RunPart, options: SelectionOptions): Promise<VolumeVarianceFit> {
  const regressors = stack(pickMatrixColumns(part.drifts, part.validIndices), part.confounds);
  return fitVolumeVariances(await poolCovariance(workers, part.view, part, regressors), options);
}

/** For each volume, including the excluded ones: the lowest weight that any of the fits gives it. */
function computeVolumeWeights({ drifts, excludedIndices }: RunPart, fits: readonly VolumeVarianceFit[]): number[] {
  const weights = new Array<number>(drifts.columns).fill(1);
  for (const t of excludedIndices) weights[t] = 0;
  for (const { indices, variances, lags } of fits) {
    indices.forEach((t, i) => weights[t] = Math.min(weights[t], 1 / (1 + variances[i] / lags[0])));
  }
  return weights;
}

/** Multiplies each row's deviations from the columns' means by its entry of `factors`. */
function scaleVolumes(series: Series, { offset, scale }: Scaling, factors: Float64Array): void {
  factors.forEach((factor, t) => {
    const values = getSeriesRow(series, t);
    for (let v = 0; factor !== 1 && v < values.length; v++) {
      if (scale[v]) values[v] = offset[v] + factor * (values[v] - offset[v]);
    }
  });
}

/**
 * Subtracts the shrunken noise maps, fitted by weighted least squares, and then the excess variance that remains.
 * @param fits For each part, before cleaning.
 */
async function removeAdaptively(
  workers: Workers,
  run: MeasuredGridRun,
  scaling: Scaling,
  parts: readonly RunPart[],
  fits: readonly VolumeVarianceFit[],
  regressors: Regressors,
): Promise<{ lostDegreesOfFreedom: Float32Array; weights: number[][] }> {
  const initialWeights = parts.flatMap((part, i) => computeVolumeWeights(part, [fits[i]]));
  const volumeScales = Float64Array.from(initialWeights.filter((weight) => weight > 0), Math.sqrt);
  const drifts = createBlockDiagonal(parts.map((part) => pickMatrixColumns(part.drifts, part.validIndices)));
  const model = createCleaningModel({ ...regressors, drifts, volumeScales });
  scaleVolumes(run.series, scaling, volumeScales);
  const lostDegreesOfFreedom = await removeNoise(workers, run, scaling, model, SHRINK_THRESHOLDS.adaptive);
  scaleVolumes(run.series, scaling, volumeScales.map((scale) => 1 / scale));
  const weights: number[][] = [];
  for (const [i, part] of parts.entries()) {
    // The noise components held part of each excess. Without a refit, that part would be removed twice.
    const fit = regressors.noiseIndices.length > 0
      ? await fitPart(workers, part, { knownIndices: fits[i].indices })
      : fits[i];
    const equaliser = createEqualiser(fit, part);
    await subtractFit(workers, part.view, equaliser);
    for (const v of run.varying) lostDegreesOfFreedom[v] += equaliser.lostDegreesOfFreedom;
    weights.push(computeVolumeWeights(part, [fits[i], fit]));
  }
  return { lostDegreesOfFreedom, weights };
}

/** A column that is not finite keeps its values. */
async function interpolateVolumes(
  workers: Workers,
  { series, scaling }: { series: Series; scaling: Scaling },
  interpolator: Matrix,
  output: Series,
  centredSquares: Float64Array,
): Promise<void> {
  if (output.rows === 0) return;
  await workers.withPooledSeries(output.rows, output.columns, async (deviations) => {
    await storeView(workers, { series, scaling, filters: interpolator }, deviations);
    for (let t = 0; t < output.rows; t++) {
      const source = getSeriesRow(deviations, t), target = getSeriesRow(output, t);
      for (let v = 0; v < target.length; v++) if (centredSquares[v] >= 0) target[v] = scaling.offset[v] + source[v];
    }
  });
}

/**
 * Cleans `run` in place, and fills the excluded volumes of `fullRun` from the cleaned valid ones.
 * @param input.run The valid rows of `fullRun`, in the same memory. Its moments are not updated.
 * @throws {BoldrankError} BAD_MODEL if the components and confounds leave no residual degrees of freedom.
 */
export async function denoiseRun(
  workers: Workers,
  { run, fullRun }: { run: MeasuredGridRun; fullRun: Run },
  options: DenoisingOptions,
): Promise<DenoisingResult> {
  const { series, moments: { mean: means, centredSquares } } = run;
  const { timeCourses, noiseIndices, strategy, aggressive = false, confounds = zeros(0, series.rows) } = options;
  const scaling = createScaling(means, (v) => Number(centredSquares[v] > 0));
  const layouts = computeSpans(options.volumeCounts).map(([start, end]) => {
    const excluded = Array.from(fullRun.outliers ?? [], (t) => t - start);
    return createVolumeLayout(end - start, excluded.filter((t) => t >= 0 && t < end - start));
  });
  const runLengths = layouts.map(({ validIndices }) => validIndices.length), spans = computeSpans(runLengths);
  const selectRun = (rows: Matrix, i: number): Matrix => getSubmatrix(rows, [0, rows.rows], spans[i]);
  const parts = layouts.map((layout, i): RunPart => ({
    ...layout,
    view: { series: sliceSeries(series, ...spans[i]), scaling },
    drifts: createDriftBasis(layout, options.repetitionTime ?? 2),
    confounds: selectRun(confounds, i),
  }));
  const regressors = { timeCourses, noiseIndices, confounds, runLengths, aggressive };
  const unweighted = createCleaningModel(regressors), isAdaptive = strategy === "adaptive";

  // With no noise component, nothing else shows that the run has artefacts, and a chance finding must not alter it.
  const requireEvidence = noiseIndices.length === 0, fits: VolumeVarianceFit[] = [], interpolators: Matrix[] = [];
  for (const part of parts) {
    const fit = isAdaptive || part.excludedIndices.length > 0
      ? await fitPart(workers, part, { requireEvidence })
      : undefined;
    interpolators.push(fit ? createInterpolator(fit.lags, part.drifts, part) : zeros(0, part.validIndices.length));
    if (fit && isAdaptive) fits.push(fit);
  }

  const { lostDegreesOfFreedom, weights } = isAdaptive
    ? await removeAdaptively(workers, run, scaling, parts, fits, regressors)
    : {
      lostDegreesOfFreedom: await removeNoise(
        workers,
        run,
        scaling,
        unweighted,
        options.shrink ? SHRINK_THRESHOLDS.regfilt : undefined,
      ),
      weights: parts.map((part) => computeVolumeWeights(part, [])),
    };
  if (isAdaptive) {
    // The weighted steps leave the run only approximately orthogonal to the confounds.
    const confoundBasis = sliceRows(unweighted.filters, 0, unweighted.confoundCount);
    await subtractFit(workers, { series, scaling }, { filters: confoundBasis, timeCourses: confoundBasis });
  }

  const excludedSpans = computeSpans([series.rows, ...layouts.map(({ excludedIndices }) => excludedIndices.length)]);
  for (const [i, { view }] of parts.entries()) {
    const output = sliceSeries(fullRun.series, ...excludedSpans[i + 1]);
    await interpolateVolumes(workers, view, interpolators[i], output, centredSquares);
  }
  const meanLoss = mean(createVector(run.varying.length, (i) => lostDegreesOfFreedom[run.varying[i]]));
  return {
    lostDegreesOfFreedom,
    volumeWeights: Float64Array.from(weights.flat()),
    responseReduction: Math.min(1, meanLoss / (series.rows - runLengths.length)),
  };
}

/**
 * The peak memory of `denoiseRun` beyond the run itself, in bytes.
 * @param shape.regressorCount The noise components and confounds.
 */
export function estimateDenoisingBytes(
  { voxelCount, longestRun, regressorCount }: { voxelCount: number; longestRun: number; regressorCount: number },
  { strategy, shrink }: Pick<DenoisingOptions, "strategy" | "shrink">,
): number {
  // The fit of the volume variances holds up to 6 square matrices. Up to about half of the volumes are disturbed.
  const mapCount = strategy === "adaptive" ? 2 * regressorCount + longestRun / 2 : (shrink ? 2 : 1) * regressorCount;
  return 4 * voxelCount * (mapCount + 20) + 6 * 8 * longestRun ** 2;
}
