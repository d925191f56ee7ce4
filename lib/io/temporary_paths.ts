// Hidden temporary paths for atomic writes, and their removal after errors, signals and killed processes.
import { basename, dirname, join } from "node:path";
import { tryStat } from "./files.ts";

const TEMPORARY_NAME_PATTERN = /^\.(.*)\.[0-9a-f]{8}\.draft$/s;
const SIGNAL_EXIT_CODES = { SIGINT: 130, SIGTERM: 143 } as const;

/**
 * The size of a path registry: shared memory in which a worker thread lists its temporary paths. Byte 0 is set when the
 * process is exiting, after which the thread must create no more.
 */
export const PATH_REGISTRY_BYTES = 2 ** 15;

const temporaryPaths = new Set<string>(), cleanUps = new Set<() => void>();
let handlesSignals = false, ownPathRegistry: Uint8Array | undefined;

export function isTemporaryPath(name: string): boolean {
  return TEMPORARY_NAME_PATTERN.test(basename(name));
}

function createTemporaryPath(path: string): string {
  return join(dirname(path), `.${basename(path)}.${crypto.randomUUID().slice(0, 8)}.draft`);
}

function removeTemporaryPath(temporaryPath: string): void {
  // Rename first, so that the writer can neither add to the directory nor commit it half removed.
  const renamedPath = createTemporaryPath(
    join(dirname(temporaryPath), TEMPORARY_NAME_PATTERN.exec(basename(temporaryPath))![1]),
  );
  try {
    Deno.renameSync(temporaryPath, renamedPath);
    Deno.removeSync(renamedPath, { recursive: true });
  } catch {
    // Already renamed or removed, by its own job or by another.
  }
}

const LISTENERS = Object.entries(SIGNAL_EXIT_CODES).map(([signal, code]) =>
  [signal as Deno.Signal, (): void => {
    for (const cleanUp of cleanUps) cleanUp();
    Deno.exit(code);
  }] as const
);

/** Enables the removal of temporary paths on SIGINT and SIGTERM. Call it only from programs that own the process. */
export function removeTemporaryPathsOnSignals(): void {
  handlesSignals = true;
}

/**
 * Runs `callback`, and calls `cleanUp` if a signal arrives. Listeners are installed only for its duration, because a
 * listener is delayed by synchronous computation while the default signal action is not.
 */
export async function withSignalCleanup<T>(cleanUp: () => void, callback: () => T | Promise<T>): Promise<T> {
  if (!handlesSignals) return await callback();
  if (cleanUps.add(cleanUp).size === 1) LISTENERS.forEach((listener) => Deno.addSignalListener(...listener));
  try {
    return await callback();
  } finally {
    cleanUps.delete(cleanUp);
    if (cleanUps.size === 0) LISTENERS.forEach((listener) => Deno.removeSignalListener(...listener));
  }
}

/** Sets the registry in which this worker thread lists its temporary paths. Only the main thread receives signals. */
export function setPathRegistry(pathRegistry: Uint8Array): void {
  ownPathRegistry = pathRegistry;
}

export function removeRegisteredPaths(pathRegistry: Uint8Array): void {
  Atomics.store(pathRegistry, 0, 1);
  new TextDecoder().decode(pathRegistry.slice(1)).split("\0").filter(isTemporaryPath).forEach(removeTemporaryPath);
}

function updatePathRegistry(): void {
  const encoded = new TextEncoder().encode([...temporaryPaths].join("\0"));
  ownPathRegistry?.set(encoded, 1);
  ownPathRegistry?.fill(0, 1 + encoded.length);
}

/** Calls `callback` with a hidden sibling path of `path`, and afterwards removes anything that remains there. */
export async function withTemporaryPath<T>(
  path: string,
  callback: (temporaryPath: string) => T | Promise<T>,
): Promise<T> {
  const temporaryPath = createTemporaryPath(path);
  temporaryPaths.add(temporaryPath);
  updatePathRegistry();
  return await withSignalCleanup(() => removeTemporaryPath(temporaryPath), async () => {
    try {
      // A terminated worker keeps running briefly.
      if (ownPathRegistry && Atomics.load(ownPathRegistry, 0)) throw new Error("the process is exiting");
      Deno.mkdirSync(dirname(path), { recursive: true });
      return await callback(temporaryPath);
    } finally {
      removeTemporaryPath(temporaryPath);
      temporaryPaths.delete(temporaryPath);
      updatePathRegistry();
    }
  });
}

function listTemporaryPaths(directory: string): { temporaryPath: string; target: string; isSubdirectory: boolean }[] {
  try {
    return Array.from(Deno.readDirSync(directory)).flatMap(({ name, isDirectory }) => {
      const target = TEMPORARY_NAME_PATTERN.exec(name)?.[1];
      return target === undefined
        ? []
        : [{ temporaryPath: join(directory, name), target, isSubdirectory: isDirectory }];
    });
  } catch {
    // A directory can be writable without being listable.
    return [];
  }
}

/**
 * Removes the temporary paths that killed processes left for `path`, which is now complete. A concurrent writer of the
 * same file retries, and one of the same directory fails.
 */
export function removeStaleTemporariesOf(path: string): void {
  for (const { temporaryPath, target } of listTemporaryPaths(dirname(path))) {
    if (target === basename(path)) removeTemporaryPath(temporaryPath);
  }
}

/** Like `removeStaleTemporariesOf`, for every existing file in `directory`. */
export function removeStaleTemporaries(directory: string): void {
  for (const { temporaryPath, target, isSubdirectory } of listTemporaryPaths(directory)) {
    if (!isSubdirectory && tryStat(join(directory, target))) removeTemporaryPath(temporaryPath);
  }
}
