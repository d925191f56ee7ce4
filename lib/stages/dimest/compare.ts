// Runs one method on a prepared run, or all four.
import { tryWithEnoughData } from "../../errors.ts";
import { type MeasuredGridRun, measureRun } from "../../image/run.ts";
import { withGeometry } from "../preprocess/prepare.ts";
import type { PreparedRun } from "../preprocess/prepared.ts";
import { computeMelodicSpectrum, type MelodicSpectrum } from "../../algorithms/order/criteria/spectrum.ts";
import { measureSmoothness, type Smoothness } from "../../algorithms/smoothness/resels.ts";
import type { Workers } from "../../compute/threads/workers.ts";
import { estimateByDiscount, estimateByEdge, type MethodResult } from "./methods.ts";
import type { DimestOptions } from "./options.ts";
import type { Method, NoiseModel } from "./sidecar.ts";

/** The inputs of MELODIC's criteria. */
export interface MelodicView {
  readonly spectrum: MelodicSpectrum;
  readonly smoothness: Smoothness;
}

export interface Outcome {
  /** The data that the estimate used. */
  readonly run: MeasuredGridRun;
  readonly estimate: MethodResult;
  readonly smoothness: Smoothness;
  readonly view?: MelodicView;
}

/** Omits any method for which the run has too little data. */
export interface Comparison {
  readonly orders: Partial<Record<Method, number>>;
  readonly melodic?: MelodicView;
  readonly noiseModel?: NoiseModel;
}

/** `exact` reproduces MELODIC's computation. A surface has no resels, and keeps its estimated smoothness. */
async function computeMelodicView(
  workers: Workers,
  prepared: PreparedRun,
  run: MeasuredGridRun,
  exact: boolean,
): Promise<MelodicView> {
  const smoothness = exact && !run.grid.surface
    ? await measureSmoothness(workers, run, true)
    : (await withGeometry(workers, prepared)).smoothness;
  return { smoothness, spectrum: await computeMelodicSpectrum(workers, run, { exact }) };
}

/** Includes the outlier volumes and invalid voxels, because MELODIC does not exclude them. */
async function measureUnscreenedRun(workers: Workers, { run, fullRun }: PreparedRun): Promise<MeasuredGridRun> {
  const { grid, voxels, series, outliers, impossible } = fullRun;
  return outliers?.length || impossible?.size ? await measureRun(workers, { grid, voxels, series }) : run;
}

export async function estimateWithMethod(
  workers: Workers,
  prepared: PreparedRun,
  { method = "edge", criterion = "lap", discount, reselConstant }: DimestOptions,
): Promise<Outcome> {
  if (method === "edge") {
    const { run, distinct, smoothness } = await withGeometry(workers, prepared);
    return { run, smoothness, estimate: await estimateByEdge(workers, distinct, smoothness) };
  }
  const run = method === "melodic" ? await measureUnscreenedRun(workers, prepared) : prepared.run;
  const view = await computeMelodicView(workers, prepared, run, method === "melodic"), { spectrum, smoothness } = view;
  return {
    run,
    estimate: estimateByDiscount(spectrum, smoothness, { method, criterion, discount, reselConstant }),
    smoothness,
    view,
  };
}

/** Computes each method's estimate at its defaults, and reuses the outcomes in `known`. */
export async function compareMethods(
  workers: Workers,
  prepared: PreparedRun,
  known: Partial<Record<Method, Outcome>> = {},
): Promise<Comparison> {
  const { run } = prepared, unscreenedRun = known.melodic?.run ?? await measureUnscreenedRun(workers, prepared);
  const edge = known.edge ?? await tryWithEnoughData(() => estimateWithMethod(workers, prepared, {}));
  const orders: Comparison["orders"] = edge ? { edge: edge.estimate.ModelOrder } : {};
  const noiseModel = edge?.estimate.NoiseModel ?? undefined;
  // The other methods' discounts rest on MELODIC's resels.
  if (run.grid.surface) return { orders, noiseModel };
  const melodic = known.melodic?.view ??
    await tryWithEnoughData(() => computeMelodicView(workers, prepared, unscreenedRun, true));
  // The corrected discounts reuse MELODIC's spectrum, unless outliers, its cut-off or constant voxels affected it.
  const isSpectrumReusable = unscreenedRun === run && melodic?.spectrum.belowCutoff === 0 &&
    run.varying.length + run.nonFiniteCount === run.series.columns;
  const corrected = isSpectrumReusable
    ? melodic
    : await tryWithEnoughData(() => computeMelodicView(workers, prepared, run, false));
  for (const method of ["melodic", "derived", "matched"] as const) {
    const view = method === "melodic" ? melodic : corrected;
    const estimate = view &&
      await tryWithEnoughData(() => estimateByDiscount(view.spectrum, view.smoothness, { method, criterion: "lap" }));
    if (estimate) orders[method] = estimate.ModelOrder;
  }
  return { orders, melodic, noiseModel };
}

/** Replaces the `melodic` entries of `comparison` with those of the second argument. */
export function mergeMelodicEstimate(comparison: Comparison, { orders, melodic }: Comparison): Comparison {
  const merged = Object.entries({ ...comparison.orders, melodic: orders.melodic });
  return { ...comparison, melodic, orders: Object.fromEntries(merged.filter(([, order]) => order !== undefined)) };
}
