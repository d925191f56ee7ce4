// The unit of extension. A stage declares its options, dependencies, outputs and memory, and ./runner.ts runs it for the
// command line, the module and `bids` alike. docs/contributing.md shows how to add one.
import type { Workers } from "../compute/threads/workers.ts";
import type { Grid } from "../image/grid.ts";
import { toJson, writeFileAtomic } from "../io/write.ts";
import { defineOption, type Option, type OptionTable, type Parameters, PATH } from "../options.ts";
import type { Warning } from "../warnings.ts";
import type { CacheKey } from "./cache_key.ts";
import type { Provenance } from "./provenance.ts";

/** An output's name and conditions in a BIDS derivative dataset. */
export interface BidsOutput<Options> {
  /** What follows the `desc` label. An image gets the extension of its run's format as well. */
  readonly suffix: string;
  /** Gives the `desc` label from that of the preset. By default, it is the preset's. */
  getDescription?(presetLabel: string): string;
  /** Whether each of several joined runs gets a file of its own. */
  readonly isPerRun?: boolean;
  /** Whether all spaces of an acquisition share the file, so that its name has no space. */
  readonly isSpaceIndependent?: boolean;
  /** A pattern for .bidsignore, where BIDS has no name for the output. */
  readonly ignorePattern?: string;
  /** By default, the output is always requested. */
  isRequested?(options: Options): boolean;
  /** Whether a file from an earlier call is kept up to date even if the output is no longer requested. */
  readonly isRefreshed?: boolean;
  /** The name of another output of the stage, with which this one is requested. */
  readonly companionOf?: string;
}

export interface OutputSpec<Source, Options, Result> {
  /**
   * The runner writes a `sidecar` after the other files, so a sidecar vouches for them. It writes a `report` after all
   * stages, so a report can describe later results. It never removes a `directory`, which may hold a user's labels.
   */
  readonly kind: "series" | "map" | "text" | "sidecar" | "report" | "directory";
  /** The command-line option that gives the path. Its key is the output's name. */
  readonly flag?: Option<string>;
  /** Outside a result store, gives the paths of an output that has no option of its own name. */
  getPaths?(context: Context<Source, Options>): readonly string[] | Promise<readonly string[]>;
  readonly bids?: BidsOutput<Options>;
  /** Whether the output may be absent from a complete result. */
  readonly isOptional?: boolean;
  /** The sidecar key that records a digest of this output, so that a damaged file is noticed. */
  readonly digestKey?: string;
  /** `index` is the position of `path` among the output's paths. Absent if another output writes this one too. */
  write?(path: string, result: Result, context: Context<Source, Options>, index: number): void | Promise<void>;
}

export interface Stage<Source, Options, Result> {
  readonly name: string;
  readonly options: OptionTable<Options>;
  readonly outputs: Readonly<Record<string, OutputSpec<Source, Options, Result>>>;
  /** Checks combinations of options, and resolves defaults that depend on others. By default, `toParameters`. */
  getParameters?(options: Options): Parameters;
  /** The stages whose results `run` may require. Their cache keys are part of this stage's. */
  listDependencies?(options: Options): readonly AnyStage[];
  /** The user's files that the stage reads, besides those of its dependencies and of its `input` options. */
  listSourceFiles?(context: Context<Source, Options>): readonly string[] | Promise<readonly string[]>;
  /** Stored results that the stage reads, and that can change without their stage being run, such as hand labels. */
  listIntermediateFiles?(context: Context<Source, Options>): readonly string[];
  /** What the stage adds to the job's peak memory, from headers and masks alone. */
  estimateMemoryBytes?(context: Context<Source, Options>, threadCount: number): Promise<number>;
  /** Throws if the job cannot succeed, or would lose data. It is called before any stage runs. */
  validate?(context: Context<Source, Options>): void | Promise<void>;
  /** Whether the job goes on if this stage rejects its input. */
  isOptional?(context: Context<Source, Options>): boolean;
  /** Replaces the runner's test of the stage's sidecar. */
  isCached?(context: Context<Source, Options>): Promise<boolean>;

  run(context: Context<Source, Options>): Promise<Result>;
}

// deno-lint-ignore no-explicit-any
export type AnyStage = Stage<any, any, any>;

/** A stage's view of its job. */
export interface Context<Source, Options> {
  readonly source: Source;
  readonly options: Options;
  readonly store?: ResultStore;
  /** Returns a dependency's result. It is computed once for each job, even if its outputs are up to date. */
  require<StageOptions, Result>(stage: Stage<Source, StageOptions, Result>): Promise<Result>;
  /** Brings a dependency's outputs up to date. Returns its result if this job has computed it. */
  update<StageOptions, Result>(stage: Stage<Source, StageOptions, Result>): Promise<Result | undefined>;
  /** Calls `compute` once for each job, and returns the same value to every stage. */
  memoize<T>(compute: (context: Context<Source, Options>) => T): T;
  includesStage(name: string): boolean;
  /** The requested paths of an output of this stage, or of the named one. Empty if it is not requested. */
  getPaths(output: string, stageName?: string): readonly string[];
  /** Every file that this stage and its dependencies read. */
  listInputFiles(): Promise<string[]>;
  getCacheKey(): Promise<CacheKey>;
  /** Adds the store's keys and the cache key to a sidecar. Without a store, it returns the sidecar unchanged. */
  completeSidecar<Sidecar extends Provenance>(sidecar: Sidecar, grid?: Grid): Promise<Sidecar>;
  /** Returns the job's thread pool. The first call sets its size. */
  getWorkers(threadCount?: number): Workers;
  onProgress(message: string): void;
  /** Passes warnings that no sidecar holds to the job's caller. */
  addWarnings(warnings: readonly Warning[]): void;
}

/** A place that names a job's outputs and keeps them, so that a later job can skip the stages that are up to date. */
export interface ResultStore {
  /** The output's paths, whether or not it is requested. */
  listPaths(stage: AnyStage, output: string): readonly string[];
  isRequested(stage: AnyStage, output: string): boolean;
  /** Whether the stages should write their reports. */
  readonly hasReports: boolean;
  /** Adds the store's own keys to a sidecar, and names its sources as the store does. `grid` is that of its mask. */
  describeResult?<Sidecar extends Provenance>(sidecar: Sidecar, grid?: Grid): Sidecar;
  /** The keys that the store requires of a run's sidecar, for the joined run at `index`, or for the job's run. */
  describeSeries?(grid: Grid, index?: number): Record<string, unknown>;
  /** The path of the run's stored decomposition, whether or not the job requests one. */
  findDecomposition?(): string | undefined;
  /** The run's name in reports. */
  readonly title: string;
  /** Replaces the shell command that an estimate's report offers for the next step. */
  formatNextCommand?(sidecar: Provenance): string;
}

/** The flag of a sidecar that is a command's main output. */
export const SIDECAR_FLAG: Option<string> = defineOption("<json>", PATH, "write the sidecar", "-o");

/** Declares an output that holds `result.sidecar` as JSON. `getGrid` gives the grid of the mask that it describes. */
export function defineSidecarOutput<Source, Options, Result extends { readonly sidecar: Provenance }>(
  spec: Omit<OutputSpec<Source, Options, Result>, "kind" | "write">,
  getGrid?: (result: Result) => Grid | undefined,
): OutputSpec<Source, Options, Result> {
  return {
    ...spec,
    kind: "sidecar",
    write: async (path, result, context) =>
      writeFileAtomic(path, toJson(await context.completeSidecar(result.sidecar, getGrid?.(result)))),
  };
}

/** `render` should import its module dynamically, because the plotting library is slow to load. */
export function defineReportOutput<Source, Options, Result>(
  help: string,
  render: (result: Result, context: Context<Source, Options>, path: string) => Promise<string>,
  bids?: Pick<BidsOutput<Options>, "suffix" | "getDescription">,
): OutputSpec<Source, Options, Result> {
  return {
    kind: "report",
    flag: defineOption("<html>", PATH, help),
    bids: bids && { ...bids, ignorePattern: "*.html" },
    async write(path, result, context): Promise<void> {
      context.onProgress(`Drawing ${path}`);
      await writeFileAtomic(path, await render(result, context, path));
    },
  };
}
