// The sidecar of `reml`. `deno task schemas` turns these types into its JSON Schema.
import { type Matrix, toArrays, transpose } from "../../compute/linalg/matrix.ts";
import type { NoiseModelName } from "../../algorithms/reml/bases.ts";
import type { RemlFit } from "../../algorithms/reml/fit.ts";
import type { RemlData } from "../../algorithms/reml/structure.ts";
import { computeWhiteningMatrix, requirePositiveDefinite } from "../../algorithms/reml/whiteness.ts";
import { warnIf, type Warning } from "../../warnings.ts";
import type { Provenance } from "../../workflow/provenance.ts";

/** One of several sessions, each of which was fitted alone. */
export interface RemlSession {
  /** Its file, or its index in the list of arrays. */
  Source: string;
  /** Its first and last row, counted from 1, in the matrices and the design that are written. */
  Rows: [number, number];
  /** The stationary variance of its block of V. */
  Variance: number;
  /** Its own h. */
  Hyperparameters: number[];
  /** Its own, at lags of 0, 1, 2… volumes. */
  Autocorrelation: number[];
  /** Its own, before and after whitening. */
  ResidualAutocorrelation: { Before: number[]; After: number[] };
  /** Its residual degrees of freedom after whitening. */
  EffectiveDegreesOfFreedom: number;
  /** The voxels that were pooled for it. */
  VoxelCount: number;
  /** Counted from 1 in its file. */
  SpoiledVolumes: number[];
}

/** The result of `reml`. */
export interface RemlSidecar extends Provenance {
  /** h: the weight of each component. Where some are not identifiable, the weights of least norm. */
  Hyperparameters: number[];
  /** Of h, where the number of samples is known. */
  StandardErrors: number[] | null;
  /** W: the Fisher information about h in one sample, at the final h. */
  Precision: number[][];
  /** The number of combinations of components that are identifiable. */
  EstimableComponents: number;
  /** u: a row for each component, and an orthonormal column for each estimable direction. */
  EstimableBasis: number[][];
  /** The restricted log-likelihood of all the samples, or of one where their number is not known. */
  LogLikelihood: number;
  /** The number of samples, where it is known. */
  Samples: number | null;
  /** The steps of Fisher scoring that were taken. */
  Iterations: number;
  /** Whether they reached the tolerance. */
  Converged: boolean;
  /** On a run: the model of serial correlation. */
  Model?: NoiseModelName;
  /** On a run: the fitted autocorrelation at lags of 0, 1, 2… volumes, with a flat spectrum below the high-pass. */
  Autocorrelation?: number[];
  /** On a run: the residual degrees of freedom after whitening. */
  EffectiveDegreesOfFreedom?: number;
  /** On a run: Satterthwaite's degrees of freedom without whitening. */
  UnwhitenedDegreesOfFreedom?: number;
  /** On a run: the residuals' autocorrelation at lags 1 to 10, before and after whitening. White ones give zeros. */
  ResidualAutocorrelation?: { Before: number[]; After: number[] };
  /** On a run: the voxels that were pooled. */
  VoxelCount?: number;
  /** On a run: the volumes that were used. */
  VolumeCount?: number;
  /** On a run: the volumes that were regressed out as outliers, counted from 1 in the file. */
  SpoiledVolumes?: number[];
  /** With `volumeVariances`: each volume's variance over its session's stationary variance. It is 1 unless disturbed. */
  VolumeVariances?: number[];
  /** On a run: in seconds, where it is known. */
  RepetitionTime?: number;
  /** On a run: the design's columns whose F-test chose the voxels. */
  EffectsOfInterest?: string[];
  /** Where there are several. h then has each one's weights in turn, and the autocorrelations are their averages. */
  Sessions?: RemlSession[];
}

/** A fit's sidecar, and its matrices on request. */
export interface RemlResult {
  /** What `boldrank reml --json` prints. */
  sidecar: RemlSidecar;
  /** V = Σ hᵢQᵢ, as rows. On a run, it is scaled to a stationary variance of 1, includes any volume variances, and is always positive definite. */
  covariance(): number[][];
  /** The symmetric root of V⁻¹, as rows. Throws if V is not positive definite. */
  whitening(): number[][];
}

export function describeFit(fit: RemlFit, { design }: RemlData, samples?: number): Omit<RemlSidecar, keyof Provenance> {
  const perSample = fit.objective - (design.columns - design.rows) / 2 * Math.log(2 * Math.PI);
  return {
    Hyperparameters: Array.from(fit.h),
    StandardErrors: samples && fit.errors ? Array.from(fit.errors, (error) => error / Math.sqrt(samples)) : null,
    Precision: toArrays(fit.information),
    EstimableComponents: fit.estimable.rows,
    EstimableBasis: toArrays(transpose(fit.estimable)),
    LogLikelihood: (samples ?? 1) * perSample,
    Samples: samples ?? null,
    Iterations: fit.iterations,
    Converged: fit.converged,
  };
}

export function getConvergenceWarnings({ converged, iterations }: RemlFit): Warning[] {
  const advice = "The likelihood may have no maximum; use fewer components, or raise --max-iterations or --tolerance.";
  return warnIf(!converged, "NOT_CONVERGED", `The fit had not converged after ${iterations} iterations. ${advice}`);
}

export function createRemlResult(sidecar: RemlSidecar, covariance: () => Matrix): RemlResult {
  return {
    sidecar,
    covariance: () => toArrays(covariance()),
    whitening: () => toArrays(computeWhiteningMatrix(requirePositiveDefinite(covariance()))),
  };
}
