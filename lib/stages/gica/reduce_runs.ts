// The first step of `gica`: reduces each run to its leading principal maps, independently, and writes them to a file.
import { createHash } from "node:crypto";
import { computeFluctuation, DEFAULT_MAP_COUNT, reduceRun } from "../../algorithms/group/reduce.ts";
import { median, range } from "../../compute/linalg/statistics.ts";
import { getSeriesRow } from "../../compute/threads/series.ts";
import { defineTask } from "../../compute/threads/task.ts";
import type { Workers } from "../../compute/threads/workers.ts";
import type { MeasuredRun } from "../../image/run.ts";
import type { PreparedRun } from "../preprocess/prepared.ts";
import type { StudyRun } from "../study/list.ts";
import { forEachRun, type PerRunJob, summariseRun, withPreparedRun } from "../study/run.ts";
import { writeStoredRows } from "../study/stored_rows.ts";
import type { GicaOptions } from "./options.ts";
import type { ReductionMetadata } from "./reductions.ts";

interface ReductionJob {
  readonly runs: readonly StudyRun[];
  readonly options: GicaOptions;
  /** A file for each run. */
  readonly paths: readonly string[];
}

// FEAT's value. Mean images are scaled to it, so that runs in any units can be averaged.
const MEDIAN_INTENSITY = 10_000;

function computeMeanImage({ varying, moments }: MeasuredRun, hasBaseline: boolean): Float32Array {
  const mean = Float32Array.from(varying, (v) => moments.mean[v]), factor = MEDIAN_INTENSITY / median(mean);
  return mean.map((value) => hasBaseline ? factor * value : 0);
}

/** The number of maps that each run is reduced to, if it has enough volumes. */
export function getReducedMapCount({ dim = 0 }: GicaOptions): number {
  return Math.max(DEFAULT_MAP_COUNT, dim);
}

async function writeReduction(
  workers: Workers,
  prepared: PreparedRun,
  job: ReductionJob,
  index: number,
): Promise<void> {
  const { run } = prepared, { grid, voxels, varying } = run, fluctuation = computeFluctuation(run);
  const maps = await reduceRun(workers, run, getReducedMapCount(job.options));
  const rows = range(maps.rows).map((k) => getSeriesRow(maps, k));
  const digest = createHash("sha256").update(new Uint8Array(rows[0].slice().buffer)).digest("hex");
  const metadata: ReductionMetadata = { ...summariseRun(job.runs[index], prepared), grid, fluctuation, digest };
  writeStoredRows(job.paths[index], metadata, varying.map((v) => voxels[v]), [
    computeMeanImage(run, fluctuation !== undefined),
    ...rows,
  ]);
}

const REDUCE_RUNS = defineTask(
  "reduceRuns",
  (job: ReductionJob & PerRunJob, { index }) =>
    withPreparedRun(job, index, (workers, prepared) => writeReduction(workers, prepared, job, index)),
);

export async function reduceRuns(
  workers: Workers,
  job: ReductionJob,
  onProgress?: (stage: string) => void,
): Promise<void> {
  await forEachRun<ReductionJob>(
    workers,
    REDUCE_RUNS,
    job,
    (n) => onProgress?.(`Reducing run ${n} of ${job.runs.length}`),
  );
}
