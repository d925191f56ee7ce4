// Explicit garbage collection. V8 does not count shared memory towards its collection threshold, so without this the
// series of finished runs would accumulate, and peak memory would grow with the number of runs.
import process from "node:process";

// Per worker. Below this, a collection would cost small runs more time than the memory is worth.
const DEFAULT_THRESHOLD_MIB = 250;

let collect = (globalThis as { gc?: () => void }).gc;

/** Compiled builds start with --expose-gc. `deno run` and programs that import mod.ts do not, so it is set here. */
function exposeGc(): () => void {
  // Loaded on demand, because small runs never need these modules.
  process.getBuiltinModule("node:v8").setFlagsFromString("--expose-gc");
  return process.getBuiltinModule("node:vm").runInNewContext("gc");
}

/** Runs a full collection if the resident memory is at least `thresholdMiB` for each of `workerCount` workers. */
export function collectGarbage(workerCount: number = 1, thresholdMiB: number = DEFAULT_THRESHOLD_MIB): void {
  if (Deno.memoryUsage().rss >= workerCount * thresholdMiB * 2 ** 20) (collect ??= exposeGc())();
}
