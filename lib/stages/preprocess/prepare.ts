// Reads a run, and applies the preprocessing steps that the user's pipeline applies before MELODIC.
import { applySpatialSteps, type SpatialMeasurements } from "../../algorithms/filters/spatial.ts";
import { applyTemporalFilter } from "../../algorithms/filters/temporal.ts";
import { removeDuplicateColumns } from "../../algorithms/smoothness/copies.ts";
import { measureSmoothness } from "../../algorithms/smoothness/resels.ts";
import { withWorkers, type Workers } from "../../compute/threads/workers.ts";
import { withErrorPath } from "../../errors.ts";
import { readRun } from "../../image/image.ts";
import { getValidSeries, getValidVolumeIndices, type MeasuredGridRun, measureRun, type Run } from "../../image/run.ts";
import { withTemporalMean } from "../../image/temporal_mean.ts";
import { warnIf, type Warning } from "../../warnings.ts";
import { collectGarbage } from "../../workflow/garbage.ts";
import { chooseThreadCountWithinMemory, estimateLayoutBytes, type Limits } from "../../workflow/resources.ts";
import type { Input } from "./input.ts";
import type { PreparedRun, Step } from "./prepared.ts";
import type { Plan } from "./run_plan.ts";
import { screenRun, toVolumeNumbers } from "./screen.ts";

function listSteps({ first, dropped = [], regressed, settings }: Plan, facts: SpatialMeasurements): Step[] {
  const { smooth, smoothKind, highPass, highPassKind, detrend } = settings;
  const steps: (Step | false)[] = [
    first > 0 && { Step: "DropVolumes", Count: first },
    dropped.length > 0 && { Step: "DropSpoiled", Volumes: toVolumeNumbers(dropped, 0) },
    facts.factor !== undefined && { Step: "FeatMask", ScaleFactor: facts.factor },
    smooth > 0 &&
    { Step: "Smooth", Kind: smoothKind, FWHM: smooth, ...facts.beta && { BrightnessThreshold: facts.beta } },
    highPass > 0 && { Step: "HighPass", Kind: highPassKind, Cutoff: highPass },
    detrend > 0 && { Step: "Detrend", Degree: detrend },
    regressed.length > 0 && { Step: "Regress", Columns: regressed },
  ];
  return steps.filter((step) => step !== false);
}

function warnOfDroppedVoxels(
  { series, varying, nonFiniteCount, voxels }: MeasuredGridRun,
  { impossible }: Run,
): Warning[] {
  const constant = series.columns - varying.length - nonFiniteCount;
  const missing = nonFiniteCount - (impossible?.size ? voxels.filter((voxel) => impossible.has(voxel)).length : 0);
  const message = `Left out of the mask: ${constant} voxels that are constant, and ${missing} that are not finite.`;
  return warnIf(constant + missing > 0, "VOXELS_DROPPED", message);
}

async function prepareSingleRun(workers: Workers, input: Input, rawRun: Run, plan: Plan): Promise<PreparedRun> {
  const screened = await screenRun(workers, rawRun, plan);
  const { moments, deviations } = screened, outliers = toVolumeNumbers(screened.run.outliers!, plan.first);
  const { run: fullRun, facts } = await applySpatialSteps(
    workers,
    screened.run,
    moments,
    plan.mask.voxels,
    plan.spatial,
  );
  const series = getValidSeries(fullRun),
    filtered = await applyTemporalFilter(workers, series, plan.temporal(getValidVolumeIndices(fullRun)));
  const run = await measureRun(workers, fullRun, fullRun === screened.run && !filtered ? moments : undefined);
  const warnings = [...plan.mask.warnings, ...screened.warnings, ...warnOfDroppedVoxels(run, fullRun)];
  const common = { input, run, outliers, deviations, warnings };
  if (!plan.settings.dropSpoiled) return { ...common, fullRun, plan, steps: listSteps(plan, facts) };
  const censoredPlan = { ...plan, volumes: series.rows, dropped: outliers.map((number) => number - 1) };
  return {
    ...common,
    fullRun: { ...fullRun, series, outliers: undefined },
    plan: censoredPlan,
    steps: listSteps(censoredPlan, facts),
  };
}

export interface PreparationOptions extends Limits {
  /** Whether to compute `rawMean`, which is the background image of a decomposition. */
  readonly rawMean?: boolean;
}

export async function prepareRun(
  workers: Workers,
  input: Input,
  plan: Plan,
  options: PreparationOptions = {},
): Promise<PreparedRun> {
  // A surface has no background.
  const averaged = options.rawMean && !input.image.grid.surface ? withTemporalMean(input.image) : undefined;
  const { voxels, first } = plan, skipped = plan.runs && plan.dropped;
  const rawRun = await readRun(averaged?.image ?? input.image, voxels, { first, skipped, workers });
  const prepared = plan.runs
    ? await (await import("./joined_prepare.ts")).prepareJoined(workers, input, rawRun, plan, prepareSingleRun)
    : await prepareSingleRun(workers, input, rawRun, plan);
  return { ...prepared, rawMean: averaged?.mean() };
}

/** @throws OUT_OF_MEMORY if the run does not fit in the memory that `limits` allow. */
export function chooseRunThreadCount({ image }: Input, { voxels, volumes, runs }: Plan, limits: Limits): number {
  return chooseThreadCountWithinMemory(
    voxels.length,
    volumes,
    limits,
    estimateLayoutBytes(image, voxels.length, runs?.length),
  );
}

/** Prepares a run on a thread pool of its own, which is closed when `use` returns. */
export function withPreparedRun<T>(
  input: Input,
  plan: Plan,
  options: PreparationOptions,
  use: (workers: Workers, prepared: PreparedRun) => Promise<T>,
): Promise<T> {
  return withErrorPath(
    input.image.path,
    () =>
      withWorkers(chooseRunThreadCount(input, plan, options), async (workers) => {
        workers.pool.collectGarbage = collectGarbage;
        return use(workers, await prepareRun(workers, input, plan, options));
      }),
  );
}

/**
 * Adds `smoothness` and `distinct` to `prepared`, unless it has them. A surface file has no mesh, so its geometry is
 * estimated from its noise.
 */
export async function withGeometry(
  workers: Workers,
  prepared: PreparedRun,
): Promise<PreparedRun & Required<Pick<PreparedRun, "smoothness" | "distinct">>> {
  const { run, smoothness, distinct } = prepared;
  if (smoothness && distinct) return { ...prepared, smoothness, distinct };
  if (!run.grid.surface) {
    return { ...prepared, distinct: run, smoothness: await measureSmoothness(workers, run, false) };
  }
  const { learnGeometry } = await import("../../algorithms/smoothness/learned_geometry.ts"),
    vertices = removeDuplicateColumns(run);
  const learned = await learnGeometry(workers, vertices);
  return { ...prepared, distinct: { ...vertices, geometry: learned.geometry }, smoothness: learned.smoothness };
}
