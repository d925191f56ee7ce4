import { applyTemporalFilter } from "../../algorithms/filters/temporal.ts";
import { getSearchDimension } from "../../algorithms/ica/anchor.ts";
import { checkOrder, estimateDecompositionBytes, getMaxComponentCount } from "../../algorithms/ica/decompose.ts";
import { evaluateOrders, type Trial } from "../../algorithms/ica/sweep.ts";
import { computeTemporalRank } from "../../algorithms/ica/whitened_space.ts";
import { computeMelodicSpectrum, type Normalisation } from "../../algorithms/order/criteria/spectrum.ts";
import { plantSources } from "../../algorithms/simulation/plant.ts";
import type { Source } from "../../algorithms/simulation/sources.ts";
import { type Matrix, tabulate, transpose } from "../../compute/linalg/matrix.ts";
import { createSeries } from "../../compute/threads/series.ts";
import { withWorkers, type Workers } from "../../compute/threads/workers.ts";
import { BoldrankError, withErrorPath } from "../../errors.ts";
import { getValidVolumeIndices, type Run } from "../../image/run.ts";
import { pickOptions } from "../../options.ts";
import { GENERATED_BY } from "../../version.ts";
import { collectGarbage } from "../../workflow/garbage.ts";
import { roundToFloat32Digits } from "../../workflow/provenance.ts";
import { estimateWorkingBytes, requireMemory } from "../../workflow/resources.ts";
import { checkMethodApplies, estimateOrder } from "../dimest/dimest.ts";
import { DIMEST_OPTIONS } from "../dimest/options.ts";
import type { OnProgress } from "../ica/ica.ts";
import { type Input, requireRepetitionTime } from "../preprocess/input.ts";
import { chooseRunThreadCount, prepareRun } from "../preprocess/prepare.ts";
import type { PreparedRun } from "../preprocess/prepared.ts";
import { getRetainedVolumeIndices, type Plan } from "../preprocess/run_plan.ts";
import { planForMethod } from "../preprocess/stage.ts";
import { getSweepParameters, getTrialSettings, type SweepOptions } from "./options.ts";
import {
  listConfigurations,
  listOrdersAround,
  suggestOrder,
  summariseTrials,
  type SweepConfiguration,
} from "./points.ts";
import type { SweepSidecar } from "./sidecar.ts";

/** Returns the sources' time courses at the valid volumes, after the run's temporal filter. */
async function filterTimeCourses(
  workers: Workers,
  sources: readonly Source[],
  plan: Plan,
  run: Run,
): Promise<Matrix> {
  const kept = getRetainedVolumeIndices(plan), times = getValidVolumeIndices(run).map((t) => kept[t]);
  const series = createSeries(times.length, sources.length);
  series.values.set(tabulate(series.rows, series.columns, (t, k) => sources[k].timeCourse[times[t]]).data);
  await applyTemporalFilter(workers, series, plan.temporal(times.map((t) => t - plan.first)));
  return transpose({ ...series, data: Float64Array.from(series.values) });
}

/** Plants one set of networks and preprocesses the run. Amplitudes are in units of each joined run's own noise SD. */
async function preparePlanted(
  workers: Workers,
  input: Input,
  plan: Plan,
  { networks, seed }: Record<"networks" | "seed", number>,
): Promise<{ prepared: PreparedRun; sources: Source[] }> {
  const tr = requireRepetitionTime(input.tr, "planting networks");
  const runs = (input.runs ?? [input]).map(({ image }, i) => ({ image, first: (plan.runs?.[i].plan ?? plan).first }));
  const { image, sources } = await plantSources(runs, plan.mask.voxels, { networks, tr, seed });
  return { prepared: await prepareRun(workers, { ...input, image }, plan), sources };
}

/**
 * Determined from the first set of networks and reused for the rest: the configurations, and the sidecar's other keys.
 */
interface SweepDesign {
  readonly configurations: SweepConfiguration[];
  readonly metadata: Omit<SweepSidecar, "Points">;
}

async function designSweep(
  workers: Workers,
  { prepared, sources }: { prepared: PreparedRun; sources: readonly Source[] },
  normalisation: Normalisation,
  options: SweepOptions,
): Promise<SweepDesign> {
  const { sidecar: estimate } = await estimateOrder(workers, prepared, pickOptions(DIMEST_OPTIONS, options), true);
  const maximum = getMaxComponentCount(normalisation),
    defaultOrder = estimate.ComponentCount!,
    melodicEstimate = estimate.Comparison?.melodic;
  const melodicOrder = melodicEstimate && Math.min(melodicEstimate, maximum), { columns, rows } = prepared.run.series;
  const configurations = listConfigurations([
    defaultOrder,
    ...options.orders ?? listOrdersAround(defaultOrder, maximum),
  ], melodicOrder);
  const highest = Math.max(...configurations.map(({ ComponentCount }) => ComponentCount));
  checkOrder(normalisation, highest);
  // The wide subspace is retained across orders, so each order's maps need their own buffer, in addition to uncollected
  // garbage.
  const bytes = estimateDecompositionBytes(columns, rows, highest) + 4 * highest * columns +
    estimateWorkingBytes(columns);
  requireMemory(columns, rows, workers.threads, options, bytes);
  const metadata = {
    IcaOrder: defaultOrder,
    MelodicOrder: melodicOrder ?? null,
    Warnings: estimate.Warnings,
    NetworkPeaks: sources.map(({ peak }) => roundToFloat32Digits(peak)),
    VoxelCount: normalisation.kept.length,
    VolumeCount: rows,
    Preprocessing: estimate.Preprocessing,
    ...estimate.Runs && { Runs: estimate.Runs },
    Sources: prepared.plan.sources,
    GeneratedBy: GENERATED_BY,
    Parameters: getSweepParameters(options),
  };
  return { configurations, metadata };
}

async function sweepOrders(
  workers: Workers,
  input: Input,
  plan: Plan,
  options: SweepOptions,
  onProgress?: OnProgress,
): Promise<SweepSidecar> {
  const { networks, repeats, starts, seed: firstSeed } = getTrialSettings(options), trials: Trial[][] = [];
  let design: SweepDesign | undefined;

  async function runTrialSet(seed: number): Promise<Trial[]> {
    const set = `Set ${trials.length + 1} of ${repeats}`;
    onProgress?.(`${set}: planting networks`);
    const planted = await preparePlanted(workers, input, plan, { networks, seed }), { prepared, sources } = planted;
    const normalisation = await computeMelodicSpectrum(workers, prepared.run, { reducedPrecision: true });
    design ??= await designSweep(workers, planted, normalisation, options);
    const searches = design.configurations.map(({ Decomposition, ComponentCount: components }) => {
      const dimensions = Decomposition === "wide"
        ? getSearchDimension(components, computeTemporalRank(normalisation))
        : components;
      return { components, dimensions, starts, seed };
    });
    const known = await filterTimeCourses(workers, sources, prepared.plan, prepared.fullRun);
    const reportProgress = (index: number): void =>
      onProgress?.(`${set}: decomposition ${index + 1} of ${searches.length}`);
    return evaluateOrders(workers, { series: prepared.run.series, normalisation, known }, searches, reportProgress);
  }

  while (trials.length < repeats) {
    trials.push(await runTrialSet(firstSeed + trials.length));
    collectGarbage();
  }
  const { configurations, metadata } = design!;
  const Points = configurations.map((configuration, i) =>
    summariseTrials(configuration, trials.map((set) => set[i]), metadata.VolumeCount)
  );
  return { SuggestedOrder: suggestOrder(Points), ...metadata, Points };
}

/**
 * Plants networks in a run, and decomposes it at several orders. `options` must already be validated.
 * @throws {BoldrankError} `IMAGE_UNSUPPORTED` for a surface run.
 */
export function runSweep(input: Input, options: SweepOptions, onProgress?: OnProgress): Promise<SweepSidecar> {
  const { image } = input;
  return withErrorPath(image.path, async () => {
    if (image.grid.surface) {
      const cause = "sweep plants networks as blobs in a volume, and a surface file has no vertex coordinates.";
      throw new BoldrankError("IMAGE_UNSUPPORTED", `${cause} Give the run as a volume.`);
    }
    checkMethodApplies(input, options);
    const plan = await planForMethod(input, options), threads = chooseRunThreadCount(input, plan, options);
    return withWorkers(threads, (workers) => sweepOrders(workers, input, plan, options, onProgress));
  });
}
