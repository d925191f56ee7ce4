// Atomic directory writes. ./write.ts does the same for files.
import { basename, dirname, join } from "node:path";
import { BoldrankError } from "../errors.ts";
import type { Warning } from "../warnings.ts";
import { describeSystemError, isInside, resolveRealPath, tryStat } from "./files.ts";
import { isTemporaryPath, removeStaleTemporariesOf, withTemporaryPath } from "./temporary_paths.ts";
import { createWriteError } from "./write.ts";

export interface DirectoryTarget {
  readonly path: string;
  /** Whether an earlier result may be replaced. */
  readonly overwrite: boolean;
  /** The name of the file that identifies an earlier result. A directory without it is never replaced. */
  readonly marker: string;
  /** Whether boldrank wrote the entry at this relative path. Only such entries are deleted. Default: none. */
  isOwn?(name: string): boolean;
  /** Paths outside the directory that belong to the result in it. */
  listAttachedPaths?(): string[];
}

function isEmpty(directory: string): boolean {
  try {
    return Array.from(Deno.readDirSync(directory)).length === 0;
  } catch (error) {
    throw createWriteError(directory, describeSystemError(error));
  }
}

/**
 * Checks that writing `target` would destroy no foreign file and none of `inputs`.
 * @returns Whether an earlier result will be replaced.
 * @throws {BoldrankError} `FILE_UNWRITABLE` if the check fails, or if a result exists and `overwrite` is false.
 */
export function checkDirectory({ path, overwrite, marker }: DirectoryTarget, inputs: readonly string[] = []): boolean {
  let existingAncestor = resolveRealPath(path);
  while (!tryStat(existingAncestor, false)) existingAncestor = dirname(existingAncestor);
  if (!tryStat(existingAncestor)?.isDirectory) {
    throw createWriteError(path, `${existingAncestor} is a file, and not a directory`);
  }
  if (!tryStat(path) || isEmpty(path)) return false;
  if (!tryStat(join(path, marker))) {
    throw createWriteError(path, "it holds other files. Name a new or an empty directory");
  }
  const containedInput = inputs.find((input) => isInside(input, path) || isInside(dirname(input), path));
  if (containedInput) throw createWriteError(path, `it holds the input ${containedInput}. Name another directory`);
  if (overwrite) return true;
  const cause =
    "holds a decomposition, whose component numbers any labels refer to. Name another directory, or give --overwrite.";
  throw new BoldrankError("FILE_UNWRITABLE", cause, path);
}

/** Synchronous, so that no signal handler can run while `target` is missing. */
function swapDirectories(temporaryPath: string, target: string, backupPath: string): void {
  Deno.renameSync(target, backupPath);
  try {
    Deno.renameSync(temporaryPath, target);
  } catch (error) {
    Deno.renameSync(backupPath, target);
    throw error;
  }
}

type Fill = (temporaryPath: string) => Promise<void>;

/**
 * Runs `fill`, and uses a sentinel file to detect that a concurrent job, on finishing the same target, removed this
 * temporary directory. `fill` itself may not notice.
 */
async function fillWithSentinel(target: DirectoryTarget, temporaryPath: string, fill: Fill): Promise<void> {
  const sentinelPath = join(temporaryPath, ".sentinel");
  Deno.writeTextFileSync(sentinelPath, "");
  const [fillResult] = await Promise.allSettled([fill(temporaryPath)]);
  if (!tryStat(sentinelPath)) {
    checkDirectory(target);
    throw createWriteError(target.path, "another job wrote it concurrently");
  }
  if (fillResult.status === "rejected") throw fillResult.reason;
  Deno.removeSync(sentinelPath);
}

/** Lists the relative paths that boldrank did not write. A foreign subdirectory is listed without its contents. */
function listForeignPaths(target: DirectoryTarget, subdirectory: string = ""): string[] {
  return Array.from(Deno.readDirSync(join(target.path, subdirectory))).flatMap(({ name, isDirectory }) => {
    const relativePath = join(subdirectory, name);
    if (isTemporaryPath(name)) return [];
    return !target.isOwn?.(relativePath) ? [relativePath] : isDirectory ? listForeignPaths(target, relativePath) : [];
  });
}

/** Returns the first unused path among `path`.old-1, `path`.old-2 and so on. */
export function findBackupPath(path: string): string {
  for (let number = 1;; number++) if (!tryStat(`${path}.old-${number}`, false)) return `${path}.old-${number}`;
}

/**
 * Renames the temporary directory to `path`. An earlier result is deleted only if it has no foreign files. If both
 * marker files are identical, foreign files move to the new result. Otherwise the earlier result is kept with them.
 * @returns The backup path of the earlier result, if it was kept.
 */
async function commitDirectory(
  target: DirectoryTarget,
  temporaryPath: string,
  path: string,
): Promise<string | undefined> {
  const readMarker = (directory: string): string => Deno.readTextFileSync(join(directory, target.marker));
  // Check again, since a concurrent job may have finished.
  const replaces = checkDirectory(target), foreign = replaces ? listForeignPaths(target) : [];
  const isSameResult = replaces && tryStat(join(temporaryPath, target.marker)) !== undefined &&
    readMarker(path) === readMarker(temporaryPath);
  const attachedPaths = isSameResult ? [] : target.listAttachedPaths?.() ?? [];
  if (foreign.length + attachedPaths.length === 0) {
    return void (replaces
      ? await withTemporaryPath(path, (discardedPath) => swapDirectories(temporaryPath, path, discardedPath))
      : Deno.renameSync(temporaryPath, path));
  }
  // In this order, a kill at any step leaves foreign files visible, and never next to a result that they do not belong
  // to.
  const backupPath = findBackupPath(path);
  if (!replaces) Deno.mkdirSync(backupPath);
  for (const file of attachedPaths) {
    const inside = join(replaces ? path : backupPath, basename(file));
    Deno.renameSync(file, tryStat(inside, false) ? findBackupPath(inside) : inside);
  }
  if (replaces) swapDirectories(temporaryPath, path, backupPath);
  else Deno.renameSync(temporaryPath, path);
  if (!isSameResult || foreign.some((name) => tryStat(join(path, name), false))) return backupPath;
  for (const name of foreign) Deno.renameSync(join(backupPath, name), join(path, name));
  Deno.removeSync(backupPath, { recursive: true });
}

/**
 * Calls `fill` with an empty temporary directory, and then renames it to `target.path`.
 * @returns The backup path of the earlier result, if it was kept.
 * @throws {BoldrankError} `FILE_UNWRITABLE` on any file system error.
 */
export async function writeDirectoryAtomic(target: DirectoryTarget, fill: Fill): Promise<string | undefined> {
  const path = resolveRealPath(target.path);
  try {
    const backupPath = await withTemporaryPath(path, async (temporaryPath) => {
      await Deno.mkdir(temporaryPath);
      await fillWithSentinel(target, temporaryPath, fill);
      return await commitDirectory(target, temporaryPath, path);
    });
    removeStaleTemporariesOf(path);
    return backupPath;
  } catch (error) {
    throw error instanceof BoldrankError ? error : createWriteError(target.path, describeSystemError(error));
  }
}

/** Formats the notice for a backup path that `writeDirectoryAtomic` returned. */
export function formatBackupMessage(backupPath: string): string {
  return `The earlier result is now in ${backupPath}, with the labels and other files that belong to it.`;
}

/** The warning for a result that `writeDirectoryAtomic` moved to `backupPath`, if it moved one. */
export function warnOfBackup(backupPath?: string): Warning[] {
  return backupPath ? [{ Code: "PUT_ASIDE", Message: formatBackupMessage(backupPath) }] : [];
}
