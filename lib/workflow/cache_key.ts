// Cache keys, which tell whether a stored result is the requested one, so that a study can be resumed.
import { createHash } from "node:crypto";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { BoldrankError } from "../errors.ts";
import { readFileChunks } from "../io/bytes.ts";
import { isRecord, listDirectory, readJsonObject, tryStat } from "../io/files.ts";
import { VERSION } from "../version.ts";

/** The SHA-256 of `text` and of the files' contents. It ignores names and times, so it survives copying. */
export function computeDigest(paths: readonly string[], text: string = ""): string {
  const hash = createHash("sha256").update(text);
  for (const path of paths) {
    hash.update(`\n${tryStat(path)?.size ?? 0}\n`);
    for (const chunk of readFileChunks(path)) hash.update(chunk);
  }
  return hash.digest("hex");
}

function listFilesRecursively(path: string): string[] {
  return tryStat(path)?.isDirectory
    ? listDirectory(path).flatMap((name) => listFilesRecursively(join(path, name)))
    : [path];
}

// A build has no source files, so it replaces this text with their digest.
let codeDigest = "stamped by a build";

/** The digest of boldrank's own source, which can change in a clone while the version stays the same. */
export function computeCodeDigest(): string {
  if (/^[0-9a-f]{64}$/.test(codeDigest)) return codeDigest;
  const lib = fileURLToPath(new URL("..", import.meta.url));
  return codeDigest = computeDigest(listFilesRecursively(lib).filter((path) => path.endsWith(".ts")));
}

export interface CacheKey {
  /** The keys that the result's sidecar records. */
  readonly digests: {
    /** The digest of the user's input files. */
    readonly SourceDigest: string;
    /** The digest of those, the parameters, the upstream results and boldrank's code. */
    readonly InputDigest: string;
  };
  readonly parameters: Readonly<Record<string, unknown>>;
}

/** @param upstreamDigests Stand for the earlier results that this one is made from. */
export function computeCacheKey(
  SourceDigest: string,
  parameters: CacheKey["parameters"],
  upstreamDigests: readonly string[] = [],
): CacheKey {
  const InputDigest = computeDigest(
    [],
    JSON.stringify([SourceDigest, VERSION, computeCodeDigest(), parameters, upstreamDigests]),
  );
  return { digests: { SourceDigest, InputDigest }, parameters };
}

export interface CacheCriteria {
  /** Accepts another release's result, if its input files and its `Parameters` are the same. */
  readonly anyRelease?: boolean;
  /** Further keys that the sidecar must have, with their values. */
  readonly outputDigests?: Readonly<Record<string, string>>;
}

/** Whether the sidecar at `path` records `cacheKey`. A missing or damaged sidecar does not. */
export function isCacheValid(
  path: string,
  { digests, parameters }: CacheKey,
  { anyRelease, outputDigests = {} }: CacheCriteria = {},
): boolean {
  try {
    const sidecar = readJsonObject(path), { InputDigest, SourceDigest, Parameters } = sidecar;
    const isMatch = InputDigest === digests.InputDigest ||
      anyRelease === true && SourceDigest === digests.SourceDigest && isRecord(Parameters) &&
        Object.entries(Parameters).every(([key, value]) => String(value) === String(parameters[key]));
    return isMatch && Object.entries(outputDigests).every(([key, digest]) => sidecar[key] === digest);
  } catch (error) {
    if (error instanceof BoldrankError) return false;
    throw error;
  }
}
