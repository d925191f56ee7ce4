// The summary of a run's estimate, for tables and reports of many runs.
import { roundToFloat32Digits } from "../../workflow/provenance.ts";
import type { DimestSidecar } from "./sidecar.ts";

export interface RunMetrics {
  readonly name: string;
  /** The path of its report, relative to the output directory. Undefined if there is none. */
  readonly report?: string;
  /** The number of components of its decomposition, or else the number that `ica` would take. */
  readonly order: number;
  /** The number of components above the noise. */
  readonly count: number;
  readonly countRange?: readonly [number, number];
  /** The `-d` to give MELODIC. */
  readonly melodicDim: number;
  /** MELODIC's own estimate. */
  readonly melodicOrder?: number;
  /** In voxels. */
  readonly fwhm?: number;
  /** In millimetres. */
  readonly meanDisplacement?: number;
  readonly voxelCount: number;
  readonly volumeCount: number;
  /** Those that remain after `order` components. */
  readonly degreesOfFreedom: number;
  readonly warningCodes: readonly string[];
  /** Reasons to inspect the run. */
  readonly flags: readonly string[];
}

/** The temporal degrees of freedom that remain after `order` components. The sidecar's figure is for the count. */
export function computeResidualDegreesOfFreedom(
  { DegreesOfFreedom, ModelOrder }: DimestSidecar,
  order: number,
): number {
  return Math.max(0, DegreesOfFreedom + ModelOrder - order);
}

/** @param order That of the run's decomposition, if it has one. */
export function extractRunMetrics(
  sidecar: DimestSidecar,
  order: number = sidecar.ComponentCount ?? sidecar.MelodicDim,
): Omit<RunMetrics, "name" | "flags"> {
  return {
    order,
    count: sidecar.ModelOrder,
    countRange: sidecar.ModelOrderRange ?? undefined,
    melodicDim: sidecar.MelodicDim,
    melodicOrder: sidecar.Comparison?.melodic,
    fwhm: sidecar.Resels ? roundToFloat32Digits(sidecar.Resels ** (1 / sidecar.FWHM.length)) : undefined,
    meanDisplacement: sidecar.MeanFramewiseDisplacement,
    voxelCount: sidecar.VoxelCount,
    volumeCount: sidecar.VolumeCount,
    degreesOfFreedom: computeResidualDegreesOfFreedom(sidecar, order),
    warningCodes: sidecar.Warnings.map(({ Code }) => Code),
  };
}

// Most good runs have these, so they are no reason to inspect a run.
const ROUTINE_WARNINGS = [
  "NO_GAP",
  "FILTER_ARTEFACTS",
  "VOXELS_DROPPED",
  "DIMENSION_CAPPED",
  "NO_CSF",
  "NOT_AS_TRAINED",
];

export function filterSeriousWarnings({ warningCodes }: Pick<RunMetrics, "warningCodes">): string[] {
  return warningCodes.filter((code) => !ROUTINE_WARNINGS.includes(code));
}
