// Work that is repeated for each item of a list. lib/cli/batch_runner.ts schedules it.
import type { ErrorCode } from "../errors.ts";

/** Items, settings and results are sent between threads, so they must be structured-cloneable. */
export interface Batch<Item, Settings, Result> {
  /** The command whose definition holds this batch. A worker thread looks the batch up by this name. */
  readonly command: string;
  /** The item's name in progress and error messages. */
  getName(item: Item): string;
  /** The item's peak memory on one thread, from headers alone. If this throws, `processItem` reports the cause. */
  estimateMemoryMiB(item: Item, settings: Settings): Promise<number>;
  processItem(item: Item, settings: Settings, threadCount: number): Promise<Result>;
  /** An error with this code would recur for every later item, so it aborts the batch. */
  readonly fatalCode?: ErrorCode;
}

/** A directory or file that may hold a run, but cannot be read or parsed. */
export interface UnusablePath {
  readonly path: string;
  readonly cause: string;
}
