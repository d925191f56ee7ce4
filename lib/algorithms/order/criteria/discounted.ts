import { computeGaussianRedundancy, type Smoothness } from "../../smoothness/resels.ts";
import { adjustSpectrum } from "./adjust.ts";
import { computeCriterionCurves, type Criterion, type Curves, pickOrders } from "./criteria.ts";
import { computeMatchedDiscount } from "./matched.ts";
import type { MelodicSpectrum } from "./spectrum.ts";

export type DiscountedMethod = "melodic" | "derived" | "matched";

export interface DiscountedOrder {
  readonly effectiveSamples: number;
  readonly curves: Curves;
  readonly picks: Record<Criterion, number>;
}

const MELODIC_RESEL_CONSTANT = 2.5;

/** Returns the number of voxels that `method` treats as one independent sample. */
export function computeDiscount(method: DiscountedMethod, spectrum: MelodicSpectrum, smoothness: Smoothness): number {
  if (method === "melodic") return MELODIC_RESEL_CONSTANT * smoothness.resels;
  if (method === "derived") return computeGaussianRedundancy(smoothness);
  return computeMatchedDiscount(spectrum.eigenvalues, spectrum.kept.length);
}

/** Evaluates MELODIC's criteria at `discount` voxels per sample. With 0 effective samples, each returns 1. */
export function estimateDiscountedOrder({ eigenvalues, kept }: MelodicSpectrum, discount: number): DiscountedOrder {
  const effectiveSamples = Math.floor(kept.length / discount);
  const adjusted = adjustSpectrum(eigenvalues, effectiveSamples),
    curves = computeCriterionCurves(adjusted, effectiveSamples);
  return { effectiveSamples, curves, picks: pickOrders(adjusted, curves) };
}
