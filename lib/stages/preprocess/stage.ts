// The stage that reads a run and applies the user's preprocessing steps. It has no outputs of its own.
import { withErrorPath } from "../../errors.ts";
import { type OptionTable, toParameters } from "../../options.ts";
import { collectGarbage } from "../../workflow/garbage.ts";
import { estimateBaseMiB, estimateLayoutBytes } from "../../workflow/resources.ts";
import type { Context, Stage } from "../../workflow/stage.ts";
import type { Input } from "./input.ts";
import { type CompanionPaths, listInputFiles } from "./locate.ts";
import {
  INPUT_OPTIONS,
  type InputOptions,
  PREPARE_OPTIONS,
  type PrepareOptions,
  resolvePrepareSettings,
} from "./options.ts";
import { planRun } from "./plan.ts";
import { chooseRunThreadCount, prepareRun } from "./prepare.ts";
import type { PreparedRun } from "./prepared.ts";
import { resolveInput, type RunSource } from "./resolve.ts";
import type { Plan } from "./run_plan.ts";

/** `method` belongs to the estimate. It matters here because MELODIC thresholds a mask differently. */
export type PreprocessOptions = InputOptions & PrepareOptions & { method?: string };

export type RunContext<Options = PreprocessOptions> = Context<RunSource, Options>;

export const MELODIC_MASK_THRESHOLD = 0.5;

/** Plans the run with the mask threshold of `options.method`: 0.5 for `melodic`, and otherwise 0. */
export function planForMethod(input: Input, options: PreprocessOptions): Promise<Plan> {
  const threshold = options.method === "melodic" ? MELODIC_MASK_THRESHOLD : 0;
  return withErrorPath(input.image.path, () => planRun(input, options, threshold));
}

/** For `context.memoize`. Reads the headers and the mask of the job's run. */
export function resolveJobInput({ source, options }: RunContext<InputOptions>): Promise<Input> {
  return resolveInput(source, options);
}

/** For `context.memoize`. */
export async function planJobInput(context: RunContext): Promise<Plan> {
  return planForMethod(await context.memoize(resolveJobInput), context.options);
}

/** The files of the job's runs and their companions, in an order that does not depend on that of the arguments. */
export function listJobRunFiles({ source, options }: RunContext<CompanionPaths>): string[] {
  return listInputFiles([source].flat().filter((each) => typeof each === "string").sort(), options);
}

const PREPROCESS_OPTIONS: OptionTable<InputOptions & PrepareOptions> = { ...INPUT_OPTIONS, ...PREPARE_OPTIONS };

export const PREPROCESS_STAGE: Stage<RunSource, InputOptions & PrepareOptions, PreparedRun> = {
  name: "preprocess",
  options: PREPROCESS_OPTIONS,
  outputs: {},
  getParameters: (options) => toParameters(PREPROCESS_OPTIONS, { ...options, ...resolvePrepareSettings(options) }),
  listSourceFiles: listJobRunFiles,

  // Includes the order estimate, which reuses the run's buffer.
  async estimateMemoryBytes(context, threadCount): Promise<number> {
    const { image } = await context.memoize(resolveJobInput),
      { voxels, volumes, runs } = await context.memoize(planJobInput);
    return estimateBaseMiB(voxels.length, volumes, threadCount) * 2 ** 20 +
      estimateLayoutBytes(image, voxels.length, runs?.length);
  },

  async run(context): Promise<PreparedRun> {
    const input = await context.memoize(resolveJobInput), plan = await context.memoize(planJobInput);
    context.onProgress(`Reading ${input.label}`);
    return await withErrorPath(input.image.path, () => {
      const workers = context.getWorkers(chooseRunThreadCount(input, plan, context.options));
      workers.pool.collectGarbage = collectGarbage;
      return prepareRun(workers, input, plan, { rawMean: context.includesStage("ica") });
    });
  },
};
