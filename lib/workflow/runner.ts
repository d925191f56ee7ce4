// The one runner of stages. It validates a job, computes each stage at most once, skips those whose stored results are up
// to date, and writes outputs in an order that survives a kill.
import { basename } from "node:path";
import { Workers } from "../compute/threads/workers.ts";
import { tryReading } from "../errors.ts";
import { tryStat } from "../io/files.ts";
import { checkOutputs } from "../io/write.ts";
import { checkOptions, listInputOptionPaths, type Parameters, pickOptions, toParameters } from "../options.ts";
import type { Warning } from "../warnings.ts";
import { type CacheKey, computeCacheKey, computeDigest } from "./cache_key.ts";
import type { AnyStage, Context, ResultStore, Stage } from "./stage.ts";
import { StageOutputs } from "./stage_outputs.ts";

export interface Job<Source = unknown> {
  /** What the stages read, such as a run's paths. */
  readonly source: Source;
  /** The options of all stages. Outside a store, the paths of the outputs are among them. */
  readonly options: object;
  readonly store?: ResultStore;
  onProgress?(message: string): void;
}

export interface JobOutcome {
  /** The results of the stages that were not skipped, by name. */
  readonly results: ReadonlyMap<string, unknown>;
  /** Those that stages added through their context. */
  readonly warnings: readonly Warning[];
}

type AnyContext = Context<unknown, unknown>;

function getOrCompute<Key, Value>(cache: Map<Key, unknown>, key: Key, compute: () => Value): Value {
  if (!cache.has(key)) cache.set(key, compute());
  return cache.get(key) as Value;
}

/** The stages and all their dependencies, with each dependency before its dependents. */
function sortStages(stages: readonly AnyStage[], options: object): AnyStage[] {
  return [
    ...new Set(stages.flatMap((stage) => [...sortStages(stage.listDependencies?.(options) ?? [], options), stage])),
  ];
}

function getParameters(stage: AnyStage, options: object): Parameters {
  const ownOptions = pickOptions(stage.options, options);
  return stage.getParameters?.(ownOptions) ?? toParameters(stage.options, ownOptions);
}

class Runner {
  readonly results = new Map<string, unknown>();
  readonly warnings: Warning[] = [];
  readonly #job: Job;
  readonly #targets: readonly AnyStage[];
  readonly #stages: readonly AnyStage[];
  readonly #outputs = new Map<string, StageOutputs>();
  readonly #memoized = new Map<unknown, unknown>();
  #workers?: Workers;

  constructor(targets: readonly AnyStage[], job: Job) {
    this.#job = job;
    this.#targets = targets;
    this.#stages = sortStages(targets, job.options);
  }

  #memoize<T>(stage: AnyStage, purpose: string, compute: () => T): T {
    return getOrCompute(this.#memoized, `${stage.name} ${purpose}`, compute);
  }

  #createContext(stage: AnyStage): AnyContext {
    const { source, options, store, onProgress = (): void => {} } = this.#job;
    const context: AnyContext = {
      source,
      options,
      store,
      onProgress,
      require: (dependency) => this.#require(dependency as AnyStage),
      update: (dependency) => this.#update(dependency as AnyStage),
      memoize: (compute) => getOrCompute(this.#memoized, compute, () => compute(context)),
      includesStage: (name) => this.#stages.some((each) => each.name === name),
      getPaths: (output, stageName = stage.name) => this.#outputs.get(stageName)?.requested[output] ?? [],
      listInputFiles: () => this.#listInputFiles(stage),
      getCacheKey: () => this.#getCacheKey(stage),
      completeSidecar: async (sidecar, grid) =>
        !store ? sidecar : {
          ...store.describeResult?.(sidecar, grid) ?? sidecar,
          ...(await this.#getCacheKey(stage)).digests,
          ...this.#outputs.get(stage.name)!.computeOutputDigests(),
        },
      getWorkers: (threadCount) => this.#workers ??= new Workers(threadCount),
      addWarnings: (warnings) => this.warnings.push(...warnings),
    };
    return context;
  }

  async #listSourceFiles(stage: AnyStage): Promise<string[]> {
    const files = await stage.listSourceFiles?.(this.#createContext(stage)) ?? [];
    return [
      ...files,
      ...listInputOptionPaths(stage.options, this.#job.options).filter((path) => !files.includes(path)),
    ];
  }

  async #listInputFiles(stage: AnyStage): Promise<string[]> {
    const files: string[] = [];
    for (const each of sortStages([stage], this.#job.options)) {
      files.push(
        ...await this.#listSourceFiles(each),
        ...each.listIntermediateFiles?.(this.#createContext(each)) ?? [],
      );
    }
    return files;
  }

  /** Must not be called before the stages that write this one's intermediate files are up to date. */
  #getCacheKey(stage: AnyStage): Promise<CacheKey> {
    return this.#memoize(stage, "cache key", async () => {
      const dependencyKeys: CacheKey[] = [];
      for (const each of stage.listDependencies?.(this.#job.options) ?? []) {
        dependencyKeys.push(await this.#getCacheKey(each));
      }
      const inherited = dependencyKeys[0]?.digests.SourceDigest;
      // A link whose content is absent has no digest, and fails when it is read.
      const files = (await this.#listSourceFiles(stage)).filter((path) => tryStat(path)?.isFile);
      const sourceDigest = inherited && files.length === 0
        ? inherited
        : getOrCompute(this.#memoized, JSON.stringify([files, inherited]), () => computeDigest(files, inherited));
      const intermediateFiles = stage.listIntermediateFiles?.(this.#createContext(stage)) ?? [];
      return computeCacheKey(sourceDigest, getParameters(stage, this.#job.options), [
        ...dependencyKeys.map(({ digests }) => digests.InputDigest),
        computeDigest(intermediateFiles, intermediateFiles.map((path) => basename(path)).join()),
      ]);
    });
  }

  async #isCached(stage: AnyStage): Promise<boolean> {
    if (!this.#job.store) return false;
    return await stage.isCached?.(this.#createContext(stage)) ??
      await this.#outputs.get(stage.name)!.isComplete(() => this.#getCacheKey(stage));
  }

  #require<Result>(stage: AnyStage): Promise<Result> {
    return this.#memoize(stage, "result", async () => {
      const context = this.#createContext(stage), outputs = this.#outputs.get(stage.name)!;
      const isCached = await this.#isCached(stage), result = await stage.run(context);
      this.results.set(stage.name, result);
      if (isCached) return result;
      if (this.#job.store) outputs.removeStaleFiles(await this.#getCacheKey(stage));
      await outputs.write(["directory", "series", "map", "text", "sidecar"], result, context);
      return result;
    });
  }

  #update<Result>(stage: AnyStage): Promise<Result | undefined> {
    const update = async (): Promise<Result | undefined> =>
      !this.results.has(stage.name) && await this.#isCached(stage) ? undefined : await this.#require<Result>(stage);
    return stage.isOptional?.(this.#createContext(stage)) ? tryReading(update) : update();
  }

  async #resolveOutputs(): Promise<void> {
    for (const stage of this.#stages) getParameters(stage, this.#job.options);
    for (const stage of this.#stages) {
      // Outside a store, the options name the outputs of the target alone.
      const hasOutputs = this.#job.store !== undefined || this.#targets.includes(stage);
      this.#outputs.set(stage.name, await StageOutputs.resolve(stage, this.#createContext(stage), hasOutputs));
    }
  }

  async #validate(): Promise<void> {
    // A store keeps its outputs apart from all inputs.
    for (const stage of this.#job.store ? [] : this.#targets) {
      const files = this.#outputs.get(stage.name)!.listRequestedFiles();
      this.#outputs.get(stage.name)!.checkReportPaths();
      if (files.length > 0) checkOutputs(files, await this.#listInputFiles(stage));
    }
    for (const stage of this.#stages) await stage.validate?.(this.#createContext(stage));
  }

  async #writeReports(): Promise<void> {
    for (const stage of this.#stages.filter(({ name }) => this.results.has(name))) {
      await this.#outputs.get(stage.name)!.write(["report"], this.results.get(stage.name), this.#createContext(stage));
    }
  }

  async isUpToDate(): Promise<boolean> {
    await this.#resolveOutputs();
    for (const stage of this.#targets) {
      if (!stage.isOptional?.(this.#createContext(stage)) && !await this.#isCached(stage)) return false;
    }
    await this.#validate();
    return true;
  }

  async run(): Promise<void> {
    await this.#resolveOutputs();
    await this.#validate();
    try {
      for (const stage of this.#targets) await this.#update(stage);
    } catch (error) {
      // The results of the earlier stages stand, and so need their reports.
      if (this.#job.store) await tryReading(() => this.#writeReports());
      throw error;
    } finally {
      this.#workers?.close();
    }
    await this.#writeReports();
  }

  async estimateMemoryMiB(threadCount: number): Promise<number> {
    let bytes = 0;
    for (const stage of this.#stages) {
      bytes += await stage.estimateMemoryBytes?.(this.#createContext(stage), threadCount) ?? 0;
    }
    return Math.ceil(bytes / 2 ** 20);
  }
}

/**
 * Brings the outputs of `stages` up to date, in their order.
 *
 * @throws The first error of a stage that is not optional. The outputs of earlier stages are kept.
 */
export async function runStages(stages: readonly AnyStage[], job: Job): Promise<JobOutcome> {
  const runner = new Runner(stages, job);
  await runner.run();
  return runner;
}

/**
 * Runs one stage for a function of the module.
 *
 * @param options The caller's options, which are validated against the stage's table.
 * @param internalOptions Further options that the caller cannot give.
 */
export async function runStage<Source, Options extends object, Result>(
  stage: Stage<Source, Options, Result>,
  source: Source,
  options: Options,
  internalOptions: object = {},
): Promise<Result> {
  checkOptions(options, stage.options);
  const { results } = await runStages([stage], { source, options: { ...options, ...internalOptions } });
  return results.get(stage.name) as Result;
}

/** Whether `runStages` would succeed without computing anything. It reads the inputs whole if the outputs exist. */
export async function areStagesUpToDate(stages: readonly AnyStage[], job: Job): Promise<boolean> {
  return await tryReading(() => new Runner(stages, job).isUpToDate()) ?? false;
}

/** The peak memory of `stages` and their dependencies on `threadCount` threads, without any report. */
export function estimateJobMiB(stages: readonly AnyStage[], job: Job, threadCount: number): Promise<number> {
  return new Runner(stages, job).estimateMemoryMiB(threadCount);
}
