// Reads and preprocesses a study's runs, and distributes them among threads.
import { allocateShared } from "../../compute/threads/series.ts";
import type { Task } from "../../compute/threads/task.ts";
import { Workers } from "../../compute/threads/workers.ts";
import { withErrorPath } from "../../errors.ts";
import type { Grid } from "../../image/grid.ts";
import { collectGarbage } from "../../workflow/garbage.ts";
import type { Input } from "../preprocess/input.ts";
import { planRun } from "../preprocess/plan.ts";
import { prepareRun } from "../preprocess/prepare.ts";
import type { PreparedRun } from "../preprocess/prepared.ts";
import { resolveInput } from "../preprocess/resolve.ts";
import type { Plan } from "../preprocess/run_plan.ts";
import { describeVolumes } from "../preprocess/screen.ts";
import { readCleaningRecord } from "./cleaning_record.ts";
import { getRunPaths, type StudyRun } from "./list.ts";
import type { StudyOptions } from "./options.ts";
import type { RunSummary } from "./record.ts";

export interface RunSettings {
  readonly options: StudyOptions;
  /** A mask volume for runs that have no mask file. By default, their masks are computed. */
  readonly fallbackMask?: Uint8Array;
}

/** @param checkGrid Is called with the run's grid before planning, and may throw. */
export function planStudyRun(
  { source, label, mask: own }: StudyRun,
  { options, fallbackMask }: RunSettings,
  checkGrid?: (grid: Grid) => void,
): Promise<{ input: Input; plan: Plan }> {
  return withErrorPath(label, async () => {
    const resolved = await resolveInput(source, { mask: own ?? options.mask, tr: options.tr });
    checkGrid?.(resolved.image.grid);
    const input: Input = {
      ...resolved,
      mask: resolved.mask ?? (fallbackMask && { values: fallbackMask, origin: "computed" }),
    };
    return { input, plan: await planRun(input, options) };
  });
}

export function summariseRun(
  run: StudyRun,
  { input: { tr }, plan, outliers, steps, warnings }: PreparedRun,
): RunSummary {
  const [path] = getRunPaths(run), Cleaning = path && readCleaningRecord(path);
  const record = {
    Source: run.label,
    Subject: run.subject ?? null,
    VolumeCount: plan.volumes,
    ...tr && { RepetitionTime: tr },
    MaskOrigin: plan.mask.origin,
    SpoiledVolumes: outliers,
    Preprocessing: steps,
    ...Cleaning && { Cleaning },
  };
  // The default message adds advice on MELODIC, which does not apply to a study.
  const Message = `Excluded as outliers: ${describeVolumes(outliers)}, counted from 1.`;
  const own = warnings.map((warning) => warning.Code === "SPOILED_VOLUMES" ? { ...warning, Message } : warning);
  return { record, warnings: own, sources: run.sources ?? plan.sources, cacheKey: run.cacheKey };
}

/** The input of a task that has one partition for each run. */
export interface PerRunJob extends RunSettings {
  readonly runs: readonly StudyRun[];
  readonly threads: number;
  /** A shared counter of the runs that have been started. */
  readonly startedCount: Int32Array;
}

// Per thread. It is below the size of a real run, so a finished run's buffers are freed before the next is read.
const GARBAGE_LIMIT_MIB = 100;

/** Prepares the run at `index` on the calling thread alone, because decompression is sequential, and passes it to `callback`. */
export async function withPreparedRun<T>(
  job: PerRunJob,
  index: number,
  callback: (workers: Workers, prepared: PreparedRun) => Promise<T>,
): Promise<T> {
  Atomics.add(job.startedCount, 0, 1);
  // Uncompressed files are read synchronously, so yield to the progress timer and to signal handlers here.
  await new Promise((resolve) => setTimeout(resolve));
  collectGarbage(job.threads, GARBAGE_LIMIT_MIB);
  const run = job.runs[index], { input, plan } = await planStudyRun(run, job), workers = new Workers(1);
  return await withErrorPath(run.label, async () => callback(workers, await prepareRun(workers, input, plan)));
}

const PROGRESS_INTERVAL_MS = 100;

/** Runs `task` with one partition for each run. @throws The error of the first run that fails. */
export async function forEachRun<Job extends RunSettings & { runs: readonly StudyRun[] }>(
  pool: Workers,
  task: Task<Job & PerRunJob>,
  input: NoInfer<Job>,
  onStarted?: (count: number) => void,
): Promise<void> {
  // In-memory runs would be copied to every thread.
  const workers = input.runs.every((run) => getRunPaths(run).length > 0) ? pool : new Workers(1);
  const startedCount = allocateShared(Int32Array, 1),
    timer = setInterval(() => onStarted?.(startedCount[0]), PROGRESS_INTERVAL_MS);
  try {
    await workers.run(task, { ...input, threads: workers.threads, startedCount }, input.runs.length);
  } finally {
    clearInterval(timer);
  }
}
