import { withErrorPath } from "../../errors.ts";
import type { Grid } from "../../image/grid.ts";
import { createMaskVolume } from "../../image/image.ts";
import type { Input } from "../preprocess/input.ts";
import { resolveRuns, type RunSource } from "../preprocess/resolve.ts";
import { createBlockDiagonal, fromRows, toArrays, transpose } from "../../compute/linalg/matrix.ts";
import { computeWhiteningMatrix, requirePositiveDefinite } from "../../algorithms/reml/whiteness.ts";
import { GENERATED_BY } from "../../version.ts";
import { combineFits } from "./combine.ts";
import { checkRemlOptions, getScoringOptions, type RemlOptions } from "./options.ts";
import { planFit, type SessionFit } from "./session_fit.ts";
import { findSessions } from "./sessions.ts";
import type { RemlResult } from "./sidecar.ts";

/** A fit to a run, or to several. */
export interface RemlRunResult extends RemlResult {
  /** The voxels that were pooled, with a value for each voxel of the grid. */
  mask(): Uint8Array;
  /** The design that was fitted, with one row per volume. The whitening is only valid for a design that spans it. */
  design(): { names: string[]; rows: number[][] };
}

/** Fits each session alone. */
export async function fitRuns(
  runs: readonly Input[],
  options: RemlOptions,
): Promise<Omit<RemlRunResult, "mask"> & { grid: Grid; pooled: Int32Array }> {
  const { model = "fast", highPass = 128, dummyScans = 0, interest } = options;
  const settings = { ...options, ...getScoringOptions(options, 1e-8), model, highPass };
  const sessions = await findSessions(runs, options), fits: SessionFit[] = [];
  const planned = sessions.map((session) => withErrorPath(session.input.image.path, () => planFit(session, settings)));
  for (const [i, fit] of planned.entries()) {
    const { label, image } = sessions[i].input;
    fits.push(await withErrorPath(sessions.length > runs.length ? `${label}, session ${i + 1}` : image.path, fit));
  }
  const { keys, blocks, pooled, columns } = combineFits(fits);
  const Sources = [
    ...new Set(sessions.flatMap(({ plan, design }) => [...plan.sources, ...design?.path ? [design.path] : []])),
  ];
  const Parameters = {
    Model: model,
    VolumeVariances: options.volumeVariances ?? false,
    HighPass: highPass,
    DummyScans: dummyScans,
    Interest: interest ?? null,
    RepetitionTime: options.tr ?? null,
    Tolerance: settings.tolerance,
    MaxIterations: settings.maxIterations,
  };
  return {
    sidecar: { ...keys, Sources, GeneratedBy: GENERATED_BY, Parameters },
    covariance: () => toArrays(createBlockDiagonal(blocks)),
    whitening: () =>
      toArrays(createBlockDiagonal(blocks.map((V) => computeWhiteningMatrix(requirePositiveDefinite(V))))),
    design(): ReturnType<RemlRunResult["design"]> {
      const fitted = columns();
      return {
        names: fitted.map(({ name }) => name),
        rows: toArrays(transpose(fromRows(fitted.map(({ values }) => values)))),
      };
    },
    grid: runs[0].image.grid,
    pooled,
  };
}

/**
 * Estimates a run's serial correlation, from voxels that are pooled much as in SPM12. Several runs, or the sessions
 * that a design's constants mark, are each fitted alone. It writes nothing.
 *
 * @example
 * ```ts
 * import { reml, simulate } from "@boldrank/boldrank";
 * import assert from "node:assert/strict";
 *
 * const { run } = simulate({ grid: [16, 16, 16], volumes: 150, fwhm: 0, ar: 0.2, sources: 0 });
 * const { sidecar, whitening } = await reml(run, { model: "ar1" });
 * assert.ok(Math.abs(sidecar.Autocorrelation![1] - 0.2) < 0.01);
 * assert.equal(whitening().length, 150);
 * ```
 */
export async function reml(source: RunSource, options: RemlOptions = {}): Promise<RemlRunResult> {
  checkRemlOptions(options);
  const { grid, pooled, ...result } = await fitRuns(await resolveRuns(source, options), options);
  return { ...result, mask: () => createMaskVolume(grid, pooled) };
}
