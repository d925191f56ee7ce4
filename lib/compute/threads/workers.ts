import { BoldrankError, unpackError } from "../../errors.ts";
import { getKernelModule } from "../kernels/module.ts";
import { sum } from "../linalg/statistics.ts";
import { Pool } from "./pool.ts";
import { allocateShared, type Series } from "./series.ts";
import { type Pass, type Progress, runPartitions, type Task } from "./task.ts";

/** The maximum number of partitions of a pass, and so the maximum useful thread count. */
export const MAX_PARTITIONS = 16;

type MainThreadCallback = () => Promise<void>;

/** A thread pool of the calling thread and `threads − 1` workers. Concurrently requested passes run sequentially. */
export class Workers {
  #workers: Worker[] = [];
  #failure?: unknown;
  #activePasses = new Map<number, { progress: Progress[]; notify?: () => void }>();
  #passCount = 0;
  #offloadCount = 0;
  #queue: Promise<unknown> = Promise.resolve();
  readonly pool: Pool = new Pool();

  constructor(threads: number = 1) {
    for (let i = 1; i < Math.min(threads, MAX_PARTITIONS); i++) {
      const worker = new Worker(new URL("../../worker.ts", import.meta.url), { type: "module" });
      worker.onmessage = ({ data }: MessageEvent<Progress>): void => {
        const pass = this.#activePasses.get(data.id);
        pass?.progress.push(data);
        pass?.notify?.();
      };
      worker.onerror = (event: ErrorEvent): void => {
        event.preventDefault();
        const cause = `a worker thread failed (${event.message}). Ask for more memory, or use --threads 1.`;
        this.#failure = new BoldrankError("RUN_FAILED", cause);
        for (const { notify } of this.#activePasses.values()) notify?.();
      };
      worker.postMessage(getKernelModule());
      this.#workers.push(worker);
    }
  }

  /**
   * Runs every partition of `task`, and returns the results in partition order.
   * @param mainThreadCallback Runs on the calling thread while the workers start. It must not start a pass.
   * @throws The error of the lowest failed partition, once all threads have stopped.
   */
  run<Input, Result>(
    task: Task<Input, Result>,
    input: NoInfer<Input>,
    partitionCount: number = MAX_PARTITIONS,
    mainThreadCallback?: MainThreadCallback,
  ): Promise<Result[]> {
    const results = this.#queue.then(() =>
      this.#dispatch({ name: task.name, input, partitionCount }, this.#workers, true, mainThreadCallback)
    );
    this.#queue = results.catch(() => {});
    return results as Promise<Result[]>;
  }

  /**
   * Runs a single-partition task on the next worker, round-robin, without using this thread. Requires `threads` > 1.
   * @param transferred Buffers of `input` to transfer to the worker and back.
   */
  async offload<Input, Result>(
    task: Task<Input, Result>,
    input: NoInfer<Input>,
    transferred?: ArrayBuffer[],
  ): Promise<Result> {
    const worker = this.#workers[this.#offloadCount++ % this.#workers.length];
    const [result] = await this.#dispatch({ name: task.name, input, partitionCount: 1, transferred }, [worker], false);
    return result as Result;
  }

  async #dispatch(
    work: Omit<Pass, "id" | "claimed">,
    workers: Worker[],
    includeCallingThread: boolean,
    mainThreadCallback?: MainThreadCallback,
  ): Promise<unknown[]> {
    // After a worker crash, partitions of its pass may still be running.
    if (this.#failure) throw this.#failure;
    const pass = { ...work, id: this.#passCount++, claimed: allocateShared(Int32Array, 1) };
    const state: { progress: Progress[]; notify?: () => void } = { progress: [] }, { progress } = state;
    this.#activePasses.set(pass.id, state);
    for (const worker of workers) worker.postMessage(pass, pass.transferred ?? []);
    // Finish the pass even if the callback fails, so that no thread is running when the caller cleans up.
    const [callbackResult] = mainThreadCallback ? await Promise.allSettled([mainThreadCallback()]) : [];
    if (includeCallingThread) progress.push(await runPartitions(pass));
    while (sum(progress.map(({ partitionCount }) => partitionCount)) < pass.partitionCount && !this.#failure) {
      await new Promise<void>((resolve) => state.notify = resolve);
    }
    this.#activePasses.delete(pass.id);
    if (this.#failure) throw this.#failure;
    if (callbackResult?.status === "rejected") throw callbackResult.reason;
    const [failure] = progress.flatMap(({ failure }) => failure ?? []).sort((a, b) => a.index - b.index);
    if (failure) throw unpackError(failure.error);
    return progress.flatMap(({ results }) => results).sort(([a], [b]) => a - b).map(([, result]) => result);
  }

  /** Calls `callback` with an uninitialised series from the buffer pool. */
  withPooledSeries<T>(rows: number, columns: number, callback: (series: Series) => Promise<T>): Promise<T> {
    return this.pool.acquire(Float32Array, rows * columns, (values) => callback({ rows, columns, values }));
  }

  get threads(): number {
    return this.#workers.length + 1;
  }

  close(): void {
    for (const worker of this.#workers) worker.terminate();
  }
}

/** Calls `callback` with a new thread pool, and terminates its workers afterwards. */
export async function withWorkers<T>(threads: number, callback: (workers: Workers) => Promise<T>): Promise<T> {
  const workers = new Workers(threads);
  try {
    return await callback(workers);
  } finally {
    workers.close();
  }
}
