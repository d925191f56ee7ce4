import { type PackedError, packError } from "../../errors.ts";

/** One partition of a pass. The partitioning depends only on the data, never on the thread count. */
export interface Partition {
  readonly index: number;
  readonly count: number;
}

/**
 * The computation for one partition. The input and the result are structured-cloned between threads, so large arrays
 * should be in shared memory.
 */
export interface Task<Input, Result = void> {
  readonly name: string;
  readonly work: (input: Input, part: Partition) => Result | Promise<Result>;
}

/** One execution of a task, as sent to every thread. `claimed[0]` atomically counts the claimed partitions. */
export interface Pass {
  readonly id: number;
  readonly name: string;
  readonly input: unknown;
  readonly partitionCount: number;
  readonly claimed: Int32Array;
  /** Buffers of the input that are transferred to the single receiving worker, and transferred back with the result. */
  readonly transferred?: ArrayBuffer[];
}

/** One thread's results for a pass. */
export interface Progress {
  readonly id: number;
  /** Number of partitions that the thread ran, or cancelled after a failure. */
  partitionCount: number;
  readonly results: [index: number, result: unknown][];
  failure?: { readonly index: number; readonly error: PackedError };
}

const tasks = new Map<string, Task<never, unknown>>();

/**
 * Registers a task. Call it at the top level of a module that lib/worker.ts imports, so that every thread defines it.
 */
export function defineTask<Input, Result = void>(name: string, work: Task<Input, Result>["work"]): Task<Input, Result> {
  if (tasks.has(name)) throw new Error(`Duplicate task name: ${name}`);
  const task = { name, work };
  tasks.set(name, task);
  return task;
}

export function isTaskDefined(name: string): boolean {
  return tasks.has(name);
}

/** Claims and runs partitions until none remain. A failure cancels the unclaimed partitions. */
export async function runPartitions({ id, name, input, partitionCount, claimed }: Pass): Promise<Progress> {
  const task = tasks.get(name), progress: Progress = { id, partitionCount: 0, results: [] };
  if (!task) throw new Error(`Task ${name} is not defined: lib/worker.ts must import its module`);
  for (let index; (index = Atomics.add(claimed, 0, 1)) < partitionCount; progress.partitionCount++) {
    try {
      progress.results.push([index, await task.work(input as never, { index, count: partitionCount })]);
    } catch (error) {
      progress.failure = { index, error: packError(error) };
      progress.partitionCount += Math.max(0, partitionCount - Atomics.exchange(claimed, 0, partitionCount));
    }
  }
  return progress;
}
