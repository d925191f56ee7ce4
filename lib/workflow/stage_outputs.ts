// The paths of one stage's outputs in one job, and the operations on them that every stage needs.
import { getHemispherePaths, GIFTI_EXTENSION, parseHemisphere } from "../formats/surface_names.ts";
import { tryStat } from "../io/files.ts";
import { createWriteError, removeFile } from "../io/write.ts";
import { type CacheKey, computeDigest, isCacheValid } from "./cache_key.ts";
import type { AnyStage, Context } from "./stage.ts";

type AnyOutput = AnyStage["outputs"][string];
type PathsByOutput = Readonly<Record<string, readonly string[]>>;

const DATA_EXTENSION = /\.(nii|gii|gz|hdr|img|tsv|json|txt|par|1D|mat|fsf)$/i;

/** The files that exist for a path. A GIFTI name with no hemisphere stands for two. */
export function listStoredFiles(path: string): string[] {
  return tryStat(path) ? [path] : getHemispherePaths(path);
}

export class StageOutputs {
  readonly #specs: [string, AnyOutput][];

  /** @param known The paths of every output that a store may hold, whether or not it is requested. */
  private constructor(stage: AnyStage, readonly requested: PathsByOutput, readonly known: PathsByOutput) {
    this.#specs = Object.entries(stage.outputs);
  }

  /** Takes the paths from the job's store, or else from its options. With `hasOutputs` false, none is requested. */
  static async resolve(
    stage: AnyStage,
    context: Context<unknown, unknown>,
    hasOutputs: boolean,
  ): Promise<StageOutputs> {
    const { store, options } = context, requested: Record<string, readonly string[]> = {}, known = { ...requested };
    for (const [name, spec] of hasOutputs ? Object.entries(stage.outputs) : []) {
      if (store) known[name] = store.listPaths(stage, name);
      requested[name] = store
        ? store.isRequested(stage, name) ? known[name] : []
        : await spec.getPaths?.(context) ?? [(options as Record<string, string | undefined>)[name] ?? []].flat();
    }
    return new StageOutputs(stage, requested, known);
  }

  #listPaths(paths: PathsByOutput, test: (spec: AnyOutput) => boolean): string[] {
    return this.#specs.filter(([, spec]) => test(spec)).flatMap(([name]) => paths[name] ?? []);
  }

  /** The requested paths that are not directories, with both files for a GIFTI name that has no hemisphere. */
  listRequestedFiles(): string[] {
    const paths = this.#listPaths(this.requested, ({ kind }) => kind !== "directory");
    const isPair = (path: string): boolean => GIFTI_EXTENSION.test(path) && !parseHemisphere(path);
    return paths.flatMap((path) => [path, ...isPair(path) ? getHemispherePaths(path) : []]);
  }

  /** A report reads many optional files, such as a run's anatomy. So it replaces no file that has the name of data. */
  checkReportPaths(): void {
    const dataPath = this.#listPaths(this.requested, ({ kind }) => kind === "report").find((path) =>
      DATA_EXTENSION.test(path) && tryStat(path)
    );
    if (dataPath) {
      throw createWriteError(dataPath, "it may be an input, and a report would replace it. Choose another name");
    }
  }

  /** The digests that the sidecar records, by their keys. */
  computeOutputDigests(): Record<string, string> {
    return Object.fromEntries(
      this.#specs.flatMap(([name, { digestKey }]) =>
        digestKey && this.requested[name].length > 0
          ? [[digestKey, computeDigest(this.requested[name].flatMap(listStoredFiles))]]
          : []
      ),
    );
  }

  #hasCacheKey(cacheKey: CacheKey): boolean {
    const sidecars = this.#listPaths(this.requested, ({ kind }) => kind === "sidecar");
    const digestedFiles = this.#listPaths(this.requested, ({ digestKey }) => digestKey !== undefined);
    if (sidecars.length === 0 || !digestedFiles.flatMap(listStoredFiles).every((path) => tryStat(path))) return false;
    return sidecars.every((path) => isCacheValid(path, cacheKey, { outputDigests: this.computeOutputDigests() }));
  }

  /** Whether every requested file exists, and the sidecars record the cache key, which is slower to find. */
  async isComplete(getCacheKey: () => Promise<CacheKey>): Promise<boolean> {
    const files = this.#listPaths(this.requested, ({ isOptional }) => !isOptional).flatMap(listStoredFiles);
    return files.every((path) => tryStat(path)) && this.#hasCacheKey(await getCacheKey());
  }

  /** Removes the sidecars first, so that the files beside a sidecar are always its own, and then what will not be replaced. */
  removeStaleFiles(cacheKey: CacheKey): void {
    // Another job may have completed this stage meanwhile.
    if (this.#hasCacheKey(cacheKey)) return;
    const replaced = this.#listPaths(this.requested, ({ kind, isOptional }) => kind !== "report" && !isOptional);
    const others = this.#listPaths(this.known, ({ kind }) => kind !== "directory").filter((path) =>
      !replaced.includes(path)
    );
    const sidecars = this.#listPaths(this.known, ({ kind, write }) => kind === "sidecar" && write !== undefined);
    [...sidecars, ...others].flatMap(listStoredFiles).forEach(removeFile);
  }

  /** Writes the requested outputs of each kind in turn. */
  async write(kinds: readonly AnyOutput["kind"][], result: unknown, context: Context<unknown, unknown>): Promise<void> {
    for (const [name, spec] of kinds.flatMap((kind) => this.#specs.filter(([, spec]) => spec.kind === kind))) {
      for (const [index, path] of (this.requested[name] ?? []).entries()) {
        await spec.write?.(path, result, context, index);
      }
    }
  }
}
