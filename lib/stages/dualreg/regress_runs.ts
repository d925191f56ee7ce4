// Runs both stages of the regression for each run independently, and writes them to an intermediate directory for that run.
import { join } from "node:path";
import { fitDualRegression, getMaxMapCount, type GroupMaps } from "../../algorithms/group/dual_regression.ts";
import { createVector, getRow } from "../../compute/linalg/matrix.ts";
import { mean, range } from "../../compute/linalg/statistics.ts";
import { allocateShared, getSeriesRow, pickColumns, type Series } from "../../compute/threads/series.ts";
import { defineTask } from "../../compute/threads/task.ts";
import type { Workers } from "../../compute/threads/workers.ts";
import { BoldrankError } from "../../errors.ts";
import { writeRunStages } from "../../formats/fsl/dual_regression_directory.ts";
import { createColumnLookup, type VoxelSet } from "../../image/grid_geometry.ts";
import { getValidVolumeIndices } from "../../image/run.ts";
import type { PreparedRun } from "../preprocess/prepared.ts";
import type { StudyRun } from "../study/list.ts";
import { forEachRun, type PerRunJob, type RunSettings, summariseRun, withPreparedRun } from "../study/run.ts";
import { writeStoredRows } from "../study/stored_rows.ts";

/** The file in a run's intermediate directory that holds its uncompressed maps and its `RunSummary`. */
export const STORED_MAPS = "maps.rows";

export interface RegressionJob extends RunSettings {
  readonly runs: readonly StudyRun[];
  readonly voxelSet: VoxelSet;
  readonly maps: GroupMaps;
  /** One for each run. */
  readonly directories: readonly string[];
}

type MarkingRegressionJob = RegressionJob & { readonly missing: Uint8Array };

/** @throws TOO_LITTLE_DATA if `volumes` are too few to fit `maps` time courses. */
export function checkVolumeCount(maps: number, volumes: number, label?: string): void {
  if (maps <= getMaxMapCount(volumes)) return;
  const cause = `has ${volumes} volumes to fit, which allows ${getMaxMapCount(volumes)} maps, and there are ${maps}.`;
  throw new BoldrankError("TOO_LITTLE_DATA", `${cause} Use fewer maps, or leave this run out.`, label);
}

/** Returns the run's valid volumes in the study's voxels, or undefined if any is `missing`. Marks the constant voxels there. */
function extractStudySeries({ run }: PreparedRun, { voxels }: VoxelSet, missing: Uint8Array): Series | undefined {
  const lookup = createColumnLookup(run, run.varying), columns = voxels.map((voxel) => lookup[voxel]);
  for (let v = 0; v < columns.length; v++) if (columns[v] < 0) missing[v] = 1;
  if (missing.includes(1)) return undefined;
  return columns.length < run.series.columns ? pickColumns(run.series, columns, true) : run.series;
}

async function writeRegression(
  workers: Workers,
  prepared: PreparedRun,
  job: MarkingRegressionJob,
  index: number,
): Promise<void> {
  const { voxelSet, maps: group, missing } = job, series = extractStudySeries(prepared, voxelSet, missing);
  if (!series) return;
  const K = group.centred.rows, directory = job.directories[index];
  checkVolumeCount(K, series.rows);
  const fit = await fitDualRegression(workers, series, group);
  // An outlier volume keeps its row, which holds each time course's mean.
  const means = createVector(K, (k) => mean(getRow(fit.timeCourses, k))),
    timeCourses = range(prepared.plan.volumes).map(() => means);
  getValidVolumeIndices(prepared.fullRun).forEach((t, i) =>
    timeCourses[t] = createVector(K, (k) => getRow(fit.timeCourses, k)[i])
  );
  const [maps, z] = [fit.maps, fit.z].map((each) => range(K).map((k) => getSeriesRow(each, k)));
  Deno.mkdirSync(directory, { recursive: true });
  await writeRunStages(directory, voxelSet, { timeCourses, maps, z });
  writeStoredRows(join(directory, STORED_MAPS), summariseRun(job.runs[index], prepared), voxelSet.voxels, maps);
}

const REGRESS_RUNS = defineTask(
  "regressRuns",
  (job: MarkingRegressionJob & PerRunJob, { index }) =>
    withPreparedRun(job, index, (workers, prepared) => writeRegression(workers, prepared, job, index)),
);

/**
 * Returns 1 for each voxel that is constant or missing in some run. If there is any, the runs' directories are
 * incomplete, because the first stage depends on every voxel.
 */
export async function regressRuns(
  workers: Workers,
  job: RegressionJob,
  onProgress?: (stage: string) => void,
): Promise<Uint8Array> {
  const missing = allocateShared(Uint8Array, job.voxelSet.voxels.length);
  const onStarted = (n: number): void =>
    onProgress?.(
      `${missing.includes(1) ? "Finding the voxels that vary in" : "Fitting"} run ${n} of ${job.runs.length}`,
    );
  await forEachRun<MarkingRegressionJob>(workers, REGRESS_RUNS, { ...job, missing }, onStarted);
  return missing;
}
