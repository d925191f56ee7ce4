import { clampOrder } from "../../algorithms/order/order.ts";
import { countAbove } from "../../compute/linalg/statistics.ts";
import type { Workers } from "../../compute/threads/workers.ts";
import { BoldrankError, tryWithEnoughData } from "../../errors.ts";
import type { MeasuredGridRun } from "../../image/run.ts";
import { findIndices } from "../../indices.ts";
import { GENERATED_BY } from "../../version.ts";
import { warnIf } from "../../warnings.ts";
import { roundToFloat32Digits } from "../../workflow/provenance.ts";
import { requireMemory } from "../../workflow/resources.ts";
import type { Input } from "../preprocess/input.ts";
import { prepareRun, withGeometry } from "../preprocess/prepare.ts";
import type { PreparedRun } from "../preprocess/prepared.ts";
import { MELODIC_MASK_THRESHOLD, planForMethod } from "../preprocess/stage.ts";
import { compareMethods, type Comparison, estimateWithMethod, mergeMelodicEstimate, type Outcome } from "./compare.ts";
import { type DimestOptions, getDimestParameters } from "./options.ts";
import { countOutlierDimensions } from "./outlier_dimensions.ts";
import type { DimestSidecar, Method } from "./sidecar.ts";

/** The result of the order estimation stage. */
export interface OrderEstimate {
  readonly sidecar: DimestSidecar;
  /** With its geometry, where the method measured that. */
  readonly prepared: PreparedRun;
  /** The voxels with which MELODIC would repeat the estimate. */
  readonly analysisMask: Int32Array;
  readonly comparison?: Comparison;
}

function buildSidecar(
  options: DimestOptions,
  { input: { tr }, plan: { mask, volumes, sources }, outliers, steps, warnings: inputWarnings, runs }: PreparedRun,
  { run, estimate, smoothness }: Outcome,
  SpoiledDimensions: number,
  comparison?: Comparison,
): DimestSidecar {
  const { method = "edge", criterion = "lap", maxDim = Infinity } = options;
  const {
    order,
    columns,
    eigenvalues,
    warnings,
    ModelOrder,
    ModelOrderRange,
    Criteria,
    NoiseModel,
    ...metrics
  } = estimate;
  const limits = { outliers: SpoiledDimensions, volumes, validVolumeCount: run.series.rows, maxDim };
  const { components, melodicDim, reason, capped } = clampOrder(ModelOrder, order, limits);
  return {
    ComponentCount: components,
    OrderReason: reason ?? null,
    ModelOrder,
    MelodicDim: melodicDim,
    ModelOrderRange,
    Method: method,
    Criterion: method === "edge" ? null : criterion,
    Criteria,
    ...comparison && { Comparison: comparison.orders },
    Warnings: [
      ...inputWarnings,
      ...warnings,
      ...warnIf(
        capped,
        "DIMENSION_CAPPED",
        `MelodicDim is held to ${melodicDim}, and would otherwise be ${order.components + SpoiledDimensions}.`,
      ),
    ],
    VoxelCount: columns.length,
    DroppedVoxelCount: run.series.columns - columns.length,
    MaskOrigin: mask.origin,
    VolumeCount: run.series.rows,
    SpoiledVolumes: outliers,
    SpoiledDimensions,
    ...tr && { RepetitionTime: tr },
    // A width of 0 means that no neighbours were found to measure it.
    FWHM: smoothness.fwhm.map((width) => roundToFloat32Digits(width) || null),
    Resels: smoothness.resels || null,
    ...metrics,
    Preprocessing: steps,
    ...runs && { Runs: runs },
    Sources: sources,
    GeneratedBy: GENERATED_BY,
    Parameters: getDimestParameters(options),
    NoiseModel,
    Eigenvalues: Array.from(eigenvalues, roundToFloat32Digits),
  };
}

/** Lists the voxels with which MELODIC would repeat the estimate. `melodic` counts constant voxels too. */
function listAnalysisVoxels(
  { moments: { centredSquares }, varying, voxels }: MeasuredGridRun,
  method?: Method,
): Int32Array {
  const counted = method === "melodic" ? findIndices(voxels.length, (v) => centredSquares[v] >= 0) : varying;
  return counted.map((column) => voxels[column]);
}

/** On a fractional mask, `melodic` and the other methods see different voxels, and so each needs its own read. */
async function compareOnOtherMask(
  workers: Workers,
  input: Input,
  options: DimestOptions,
): Promise<Comparison | undefined> {
  const values = input.mask?.values ?? [];
  const fractional = countAbove(values, 0) > countAbove(values, MELODIC_MASK_THRESHOLD);
  if (!fractional) return undefined;
  const method = options.method === "melodic" ? "edge" : "melodic";
  return await tryWithEnoughData(async () => {
    const plan = await planForMethod(input, { ...options, method });
    const { length } = plan.voxels;
    requireMemory(length, plan.volumes, workers.threads, options, 4 * length * plan.volumes);
    return compareMethods(workers, await prepareRun(workers, input, plan));
  }) ?? { orders: {} };
}

/** @throws IMAGE_UNSUPPORTED if the method needs a grid, and the run is a surface. */
export function checkMethodApplies(
  { image: { grid, path } }: Input,
  { method = "edge", discount }: DimestOptions,
): void {
  if (!grid.surface || method === "edge" || discount !== undefined) return;
  const cause = `--method ${method} discounts by MELODIC's resels, which are measured along the axes of a grid.`;
  throw new BoldrankError(
    "IMAGE_UNSUPPORTED",
    `${cause} A surface has none: use --method edge, or give --discount.`,
    path,
  );
}

/** Estimates the order. `options` must have been validated. With `compare`, adds every other method's estimate. */
export async function estimateOrder(
  workers: Workers,
  inputRun: PreparedRun,
  options: DimestOptions,
  compare: boolean = false,
): Promise<OrderEstimate> {
  const { method = "edge" } = options,
    prepared = method === "melodic" ? inputRun : await withGeometry(workers, inputRun);
  const outcome = await estimateWithMethod(workers, prepared, options);
  let comparison = compare ? await compareMethods(workers, prepared, { [method]: outcome }) : undefined;
  const other = comparison && await compareOnOtherMask(workers, prepared.input, options);
  if (comparison && other) {
    comparison = method === "melodic"
      ? mergeMelodicEstimate(other, comparison)
      : mergeMelodicEstimate(comparison, other);
  }
  const outlierDimensionCount = method === "melodic" ? 0 : await countOutlierDimensions(workers, prepared);
  const sidecar = buildSidecar(options, prepared, outcome, outlierDimensionCount, comparison);
  return { sidecar, prepared, analysisMask: listAnalysisVoxels(outcome.run, method), comparison };
}
