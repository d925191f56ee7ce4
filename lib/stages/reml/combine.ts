// The fits of several sessions, as one model with a block for each.
import { dot, type Matrix, scaleMatrix } from "../../compute/linalg/matrix.ts";
import { sum } from "../../compute/linalg/statistics.ts";
import { prefixWarnings } from "../../warnings.ts";
import { roundToFloat32Digits } from "../../workflow/provenance.ts";
import type { Column } from "./design.ts";
import type { SessionFit } from "./session_fit.ts";
import type { RemlSession, RemlSidecar } from "./sidecar.ts";

type Keys = SessionFit["keys"];

/** Each session's noise variance, at a mean of 1 over the volumes. The voxels that vary in all sessions have equal weights. */
function computeRelativeVariances(fits: readonly SessionFit[]): number[] {
  const fractions = fits.map(() => 0), volumes = fits.map(({ keys }) => keys.VolumeCount!);
  for (const voxel of fits[0].variances.keys()) {
    const own = fits.map(({ variances }) => variances.get(voxel) ?? 0);
    if (own.every((variance) => variance > 0)) own.forEach((variance, i) => fractions[i] += variance / sum(own));
  }
  const levels = fits.map(({ level }, i) => level * (fractions[i] || 1));
  return levels.map((level) => level * sum(volumes) / dot(levels, volumes));
}

/** Rows of blocks that need not be square, along a diagonal. */
function arrangeDiagonalBlocks(blocks: readonly number[][][]): number[][] {
  return blocks.flatMap((rows, own) =>
    rows.map((values) => blocks.flatMap(([first], i) => i === own ? values : first.map(() => 0)))
  );
}

function combineKeys(all: readonly Keys[]): Omit<Keys, "Warnings" | "VoxelCount" | "SpoiledVolumes"> {
  const sumOver = (value: (keys: Keys) => number | undefined): number => sum(all.map((keys) => value(keys)!));
  const volumes = sumOver((keys) => keys.VolumeCount);
  const averageOver = (curve: (keys: Keys) => number[]): number[] =>
    curve(all[0]).map((_, k) => roundToFloat32Digits(sumOver((keys) => keys.VolumeCount! * curve(keys)[k]) / volumes))
      .filter(
        Number.isFinite,
      );
  return {
    ...all[0],
    Autocorrelation: averageOver((keys) => keys.Autocorrelation!),
    EffectiveDegreesOfFreedom: sumOver((keys) => keys.EffectiveDegreesOfFreedom),
    UnwhitenedDegreesOfFreedom: roundToFloat32Digits(sumOver((keys) => keys.UnwhitenedDegreesOfFreedom)),
    ResidualAutocorrelation: {
      Before: averageOver((keys) => keys.ResidualAutocorrelation!.Before),
      After: averageOver((keys) => keys.ResidualAutocorrelation!.After),
    },
    VolumeCount: volumes,
    ...all[0].VolumeVariances && { VolumeVariances: all.flatMap((keys) => keys.VolumeVariances!) },
    EffectsOfInterest: [...new Set(all.flatMap((keys) => keys.EffectsOfInterest!))],
    Hyperparameters: all.flatMap((keys) => keys.Hyperparameters),
    StandardErrors: all.every((keys) => keys.StandardErrors) ? all.flatMap((keys) => keys.StandardErrors!) : null,
    Precision: arrangeDiagonalBlocks(all.map((keys) => keys.Precision)),
    EstimableComponents: sumOver((keys) => keys.EstimableComponents),
    EstimableBasis: arrangeDiagonalBlocks(all.map((keys) => keys.EstimableBasis)),
    LogLikelihood: sumOver((keys) => keys.LogLikelihood),
    Iterations: sumOver((keys) => keys.Iterations),
    Converged: all.every((keys) => keys.Converged),
  };
}

export interface CombinedFit extends Pick<SessionFit, "pooled"> {
  readonly keys: Keys & Pick<RemlSidecar, "Sessions">;
  /** Of the covariance. */
  readonly blocks: readonly Matrix[];
  columns(): Column[];
}

export function combineFits(fits: readonly SessionFit[]): CombinedFit {
  if (fits.length === 1) return { ...fits[0], blocks: [fits[0].V] };
  const all = fits.map(({ keys }) => keys), variances = computeRelativeVariances(fits), combined = combineKeys(all);
  const getStartRow = (i: number): number => sum(all.slice(0, i).map((keys) => keys.VolumeCount!));
  const pooled = Int32Array.from(new Set(fits.flatMap((fit) => [...fit.pooled]))).sort();
  const Sessions = all.map((keys, i): RemlSession => ({
    Source: fits[i].session.input.label,
    Rows: [getStartRow(i) + 1, getStartRow(i + 1)],
    Variance: roundToFloat32Digits(variances[i]),
    Hyperparameters: keys.Hyperparameters,
    Autocorrelation: keys.Autocorrelation!,
    ResidualAutocorrelation: keys.ResidualAutocorrelation!,
    EffectiveDegreesOfFreedom: keys.EffectiveDegreesOfFreedom!,
    VoxelCount: keys.VoxelCount!,
    SpoiledVolumes: keys.SpoiledVolumes!,
  }));
  const Warnings = all.flatMap((keys, i) => prefixWarnings(`Session ${i + 1}`, keys.Warnings));
  const SpoiledVolumes = fits.flatMap(({ keys, session }) =>
    keys.SpoiledVolumes!.map((number) => session.volumeOffset + number)
  );

  function columns(): Column[] {
    return fits.flatMap((fit, i) =>
      fit.columns().map(({ name, values }) => {
        const padded = new Float64Array(combined.VolumeCount!);
        padded.set(values, getStartRow(i));
        return { name: `${name}_session${i + 1}`, values: padded };
      })
    );
  }

  const keys = { ...combined, Warnings, VoxelCount: pooled.length, SpoiledVolumes, Sessions };
  return { keys, blocks: fits.map(({ V }, i) => scaleMatrix(V, variances[i])), pooled, columns };
}
