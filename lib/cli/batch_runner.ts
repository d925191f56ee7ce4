// Processes the items of a batch in parallel, one per batch worker. Inflating a run takes one core, so runs that shared
// all cores would leave most of them idle.
import { clamp, range } from "../compute/linalg/statistics.ts";
import { allocateShared } from "../compute/threads/series.ts";
import { getErrorMessage, type PackedError, packError, unpackError } from "../errors.ts";
import {
  PATH_REGISTRY_BYTES,
  removeRegisteredPaths,
  setPathRegistry,
  withSignalCleanup,
} from "../io/temporary_paths.ts";
import type { Batch } from "../workflow/batch.ts";
import { collectGarbage } from "../workflow/garbage.ts";
import { countUsableCores, getMemoryLimitMiB, type Limits } from "../workflow/resources.ts";
import { logToStderr, showProgress } from "./terminal.ts";

/** The job description that every batch worker receives. */
interface Assignment {
  readonly command: string;
  readonly items: readonly unknown[];
  readonly settings: unknown;
  readonly workerCount: number;
  readonly threadsPerWorker: number;
  /** Shared counter: the index of the next unclaimed item. */
  readonly nextIndex: Int32Array;
}

export interface BatchWorkerMessage {
  readonly assignment: Assignment;
  readonly pathRegistry: Uint8Array;
}

export type ItemOutcome = { index: number } & ({ result: unknown } | { error: PackedError });

export type AnyBatch = Batch<unknown, unknown, unknown>;

// The memory formulas are accurate to 20%.
const MEMORY_SAFETY_FACTOR = 1.2;

/** Limited by the cores, and by the memory that is needed if every worker holds the largest item. */
async function chooseWorkerCount(
  batch: AnyBatch,
  items: readonly unknown[],
  settings: unknown,
  limits: Limits,
): Promise<number> {
  const maxCount = Math.min(limits.threads ?? countUsableCores(), items.length);
  if (maxCount <= 1) return 1;
  let peakMiB = 0;
  for (const item of items) peakMiB = Math.max(peakMiB, await batch.estimateMemoryMiB(item, settings).catch(() => 0));
  return clamp(Math.floor(getMemoryLimitMiB(limits) / (MEMORY_SAFETY_FACTOR * peakMiB)), 1, maxCount);
}

/** Claims and processes items until none is left. */
async function processItems(
  batch: AnyBatch,
  assignment: Assignment,
  onOutcome: (outcome: ItemOutcome) => void,
): Promise<void> {
  const { items, settings, workerCount, threadsPerWorker, nextIndex } = assignment;
  for (let index; (index = Atomics.add(nextIndex, 0, 1)) < items.length;) {
    showProgress(`[${index + 1}/${items.length}] ${batch.getName(items[index])}`);
    collectGarbage(workerCount);
    try {
      onOutcome({ index, result: await batch.processItem(items[index], settings, threadsPerWorker) });
    } catch (error) {
      onOutcome({ index, error: packError(error) });
    }
  }
}

/** The body of a batch worker's thread. It sends each item's outcome, and then null. */
export async function serveBatch(
  batch: AnyBatch,
  { assignment, pathRegistry }: BatchWorkerMessage,
  send: (outcome: ItemOutcome | null) => void,
): Promise<void> {
  setPathRegistry(pathRegistry);
  await processItems(batch, assignment, send);
  send(null);
}

/**
 * The main thread processes no item, so that it can handle a signal at once.
 *
 * @returns The error message of a worker thread that crashed, if any did.
 */
async function processInThreads(
  assignment: Assignment,
  onOutcome: (outcome: ItemOutcome) => void,
): Promise<string | undefined> {
  const threads = range(assignment.workerCount).map(() => ({
    worker: new Worker(Deno.mainModule, { type: "module", name: "batch" }),
    pathRegistry: allocateShared(Uint8Array, PATH_REGISTRY_BYTES),
  }));
  const terminateAll = (): void => {
    for (const { worker } of threads) worker.terminate();
    for (const { pathRegistry } of threads) removeRegisteredPaths(pathRegistry);
  };
  const exits = threads.map(({ worker, pathRegistry }) =>
    new Promise<string | undefined>((resolve) => {
      worker.onmessage = ({ data }: MessageEvent<ItemOutcome | null>): void =>
        data ? onOutcome(data) : resolve(undefined);
      worker.onerror = (event: ErrorEvent): void => {
        event.preventDefault();
        resolve(event.message);
      };
      worker.postMessage({ assignment, pathRegistry });
    })
  );
  const crashMessages = await withSignalCleanup(terminateAll, () => Promise.all(exits));
  terminateAll();
  return crashMessages.find(Boolean);
}

/**
 * Processes every item. A failed item does not stop the others.
 *
 * @param onResult Called for each item as it completes.
 * @returns The results and the failure messages, both in the order of `items`.
 * @throws The first error whose code is the batch's `fatalCode`.
 */
export async function runBatch<Item, Settings, Result>(
  batch: Batch<Item, Settings, Result>,
  items: readonly Item[],
  settings: Settings,
  limits: Limits,
  onResult?: (result: Result, item: Item) => void,
): Promise<{ results: Result[]; failures: string[] }> {
  const workerCount = await chooseWorkerCount(batch, items, settings, limits),
    nextIndex = allocateShared(Int32Array, 1);
  const threadsPerWorker = Math.floor((limits.threads ?? countUsableCores()) / workerCount);
  const assignment = { command: batch.command, items, settings, workerCount, threadsPerWorker, nextIndex };
  const outcomes = new Map<number, ItemOutcome>();
  let fatalError: unknown;

  function recordOutcome(outcome: ItemOutcome): void {
    outcomes.set(outcome.index, outcome);
    if ("result" in outcome) return onResult?.(outcome.result as Result, items[outcome.index]);
    if (!("code" in outcome.error) || outcome.error.code !== batch.fatalCode) return;
    fatalError ??= unpackError(outcome.error);
    Atomics.store(nextIndex, 0, items.length);
  }

  const crashMessage =
    await (workerCount === 1
      ? processItems(batch, assignment, recordOutcome)
      : processInThreads(assignment, recordOutcome));
  if (fatalError) throw fatalError;
  const results: Result[] = [], failures: string[] = [];
  for (const [index, item] of items.entries()) {
    const outcome = outcomes.get(index), name = batch.getName(item);
    if (outcome && "result" in outcome) results.push(outcome.result as Result);
    else {
      const message = outcome ? getErrorMessage(unpackError(outcome.error)) : `its thread failed (${crashMessage}).`;
      failures.push(message.includes(name) ? message : `${name}: ${message}`);
    }
  }
  return { results, failures };
}

/** Logs each failure, and returns the exit code. */
export function reportFailures(failures: readonly string[]): number {
  for (const failure of failures) logToStderr(`error: ${failure}`);
  return failures.length > 0 ? 1 : 0;
}
