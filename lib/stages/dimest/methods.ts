// Each method's result, in the sidecar's terms.
import { BoldrankError } from "../../errors.ts";
import type { MeasuredRun } from "../../image/run.ts";
import { countAbove, mean, quantile, sum } from "../../compute/linalg/statistics.ts";
import type { Criterion } from "../../algorithms/order/criteria/criteria.ts";
import {
  computeDiscount,
  type DiscountedMethod,
  estimateDiscountedOrder,
} from "../../algorithms/order/criteria/discounted.ts";
import type { MelodicSpectrum } from "../../algorithms/order/criteria/spectrum.ts";
import { countAboveEdge, type EdgeCount } from "../../algorithms/order/edge/edge.ts";
import { isBounded } from "../../algorithms/order/edge/threshold.ts";
import type { Order } from "../../algorithms/order/order.ts";
import type { Smoothness } from "../../algorithms/smoothness/resels.ts";
import type { Workers } from "../../compute/threads/workers.ts";
import { warnIf, type Warning } from "../../warnings.ts";
import { roundToFloat32Digits } from "../../workflow/provenance.ts";
import type { DimestSidecar } from "./sidecar.ts";

export interface MethodResult extends
  Pick<
    DimestSidecar,
    | "ModelOrder"
    | "ModelOrderRange"
    | "Criteria"
    | "Discount"
    | "EffectiveSamples"
    | "VarianceExplained"
    | "DegreesOfFreedom"
    | "NoiseModel"
  > {
  readonly order: Order;
  readonly columns: Int32Array;
  readonly eigenvalues: Float64Array;
  readonly warnings: Warning[];
}

// Noise that follows the law has a relative misfit under 0.01, unless the run is very small.
const MAX_MISFIT = 0.03;
const SMALL_RUN_LIMITS = { dimensions: 30, samples: 100 };

function listEdgeWarnings({ count, range: [low, high], fit, rules, spectrum: whitened }: EdgeCount): Warning[] {
  const artefacts = rules.filter((rule) => rule.startsWith("few-")).length;
  const p = whitened.values.length, samples = Math.round(whitened.voxels / whitened.r);
  return [
    ...warnIf(
      count === 0,
      "NO_COMPONENTS",
      "Nothing stands above the noise. For a real brain, check the mask, and the range.",
    ),
    ...warnIf(
      high > 1.25 * low + 2,
      "NO_GAP",
      `The spectrum has no gap, as in most real runs, so the count of ${count} is a threshold. Other views of the noise give ${low} to ${high}.`,
    ),
    ...warnIf(
      fit.misfit > MAX_MISFIT,
      "POOR_NOISE_FIT",
      `The noise law misses the bulk of the spectrum by ${
        (100 * fit.misfit).toFixed(0)
      }%. Look at the report before using this order.`,
    ),
    ...warnIf(
      p < SMALL_RUN_LIMITS.dimensions || samples < Math.max(SMALL_RUN_LIMITS.samples, p),
      "SMALL_RUN",
      `With ${p} temporal dimensions and about ${samples} independent voxels, only strong components can be told from noise.`,
    ),
    ...warnIf(
      artefacts > 0,
      "FILTER_ARTEFACTS",
      `Not counted: ${artefacts} above the threshold that lie in a few volumes or frequencies under maps like the noise's, as artefacts of filtering do.`,
    ),
  ];
}

export async function estimateByEdge(
  workers: Workers,
  run: MeasuredRun,
  smoothness: Smoothness,
): Promise<MethodResult> {
  const result = await countAboveEdge(workers, run, smoothness),
    { count, fit, transients, spectrum: whitened, power: temporalSpectrum } = result;
  const level = mean(temporalSpectrum);
  return {
    ModelOrder: count,
    ModelOrderRange: result.range,
    Criteria: null,
    Discount: roundToFloat32Digits(fit.r),
    EffectiveSamples: Math.floor(whitened.voxels / fit.r),
    VarianceExplained: roundToFloat32Digits(result.varianceExplained),
    DegreesOfFreedom: whitened.values.length + transients.length - count,
    NoiseModel: {
      Redundancy: roundToFloat32Digits(whitened.r),
      Bounded: isBounded(whitened, fit),
      Gamma: roundToFloat32Digits(fit.gamma),
      SmoothDimensions: roundToFloat32Digits(result.d),
      Edge: roundToFloat32Digits(fit.law.edge),
      Threshold: roundToFloat32Digits(fit.threshold / fit.scale),
      Misfit: roundToFloat32Digits(fit.misfit),
      Rules: [...result.rules],
      TransientCount: transients.length,
      WhitenedEigenvalues: Array.from(whitened.values, (value) => roundToFloat32Digits(value / fit.scale)),
      TemporalSpectrum: Array.from(temporalSpectrum, (power) => roundToFloat32Digits(power / level)),
    },
    order: result.order,
    columns: run.varying,
    eigenvalues: result.eigenvalues,
    warnings: listEdgeWarnings(result),
  };
}

export interface DiscountSettings {
  readonly method: DiscountedMethod;
  readonly criterion: Criterion;
  readonly discount?: number;
  readonly reselConstant?: number;
}

export function estimateByDiscount(
  spectrum: MelodicSpectrum,
  smoothness: Smoothness,
  settings: DiscountSettings,
): MethodResult {
  const { method, criterion, reselConstant } = settings,
    { eigenvalues, kept, belowCutoff } = spectrum,
    T = eigenvalues.length;
  const discount = settings.discount ??
    (reselConstant ? reselConstant * smoothness.resels : computeDiscount(method, spectrum, smoothness));
  if (!(discount > 0)) {
    const cause = "the mask has no voxel with a neighbour along every axis, so there are no resels to discount by.";
    throw new BoldrankError("TOO_LITTLE_DATA", `${cause} Give --discount, or use --method edge.`);
  }
  const { effectiveSamples, picks } = estimateDiscountedOrder(spectrum, discount), order = picks[criterion];
  const rank = kept.length < T ? T - 1 : countAbove(eigenvalues, 1e-5 * quantile(eigenvalues, 0.9));
  return {
    ModelOrder: order,
    ModelOrderRange: null,
    Criteria: picks,
    Discount: discount,
    EffectiveSamples: effectiveSamples,
    VarianceExplained: roundToFloat32Digits(sum(eigenvalues.subarray(0, order)) / sum(eigenvalues)),
    DegreesOfFreedom: Math.max(0, rank - order),
    NoiseModel: null,
    order: { components: order },
    columns: kept,
    eigenvalues,
    warnings: [
      ...warnIf(
        belowCutoff > 0,
        "ABSOLUTE_CUTOFF",
        `MELODIC drops ${belowCutoff} voxels that vary, because their SD is under 0.01 in this run's units. Rescale the run.`,
      ),
      ...warnIf(
        effectiveSamples < T,
        "FEW_EFFECTIVE_SAMPLES",
        `The discount leaves ${effectiveSamples} effective samples for ${T} volumes, so the criteria no longer hold. Use --method edge.`,
      ),
    ],
  };
}
