// `gica`: check the runs, reduce each, and combine them. See docs/reference/commands.md.
import { join, resolve } from "node:path";
import { withWorkers, type Workers } from "../../compute/threads/workers.ts";
import { MELODIC } from "../../formats/fsl/layout.ts";
import { createMelodicTarget } from "../../formats/fsl/melodic_writer.ts";
import { checkDirectory, type DirectoryTarget, writeDirectoryAtomic } from "../../io/atomic_directory.ts";
import { tryStat } from "../../io/files.ts";
import { compareText } from "../../text.ts";
import { collectGarbage } from "../../workflow/garbage.ts";
import { checkStudy } from "../study/check.ts";
import { getRunPaths, listStudyFiles, type StudyRun } from "../study/list.ts";
import { chooseStudyThreadCount } from "../study/memory.ts";
import { withScratchDirectory } from "../study/scratch.ts";
import {
  checkSubjectCount,
  combineRuns,
  estimateGroupBytes,
  fillGroupDirectory,
  type GroupAnalysis,
} from "./combine.ts";
import type { GicaOptions } from "./options.ts";
import { reduceRuns } from "./reduce_runs.ts";
import { openReductions } from "./reductions.ts";

/** A result with no components has no mixing matrix, so its sidecar is its marker file. */
export function createGroupTarget(path: string, overwrite?: boolean): DirectoryTarget {
  const target = createMelodicTarget(path, overwrite);
  return tryStat(join(path, target.marker)) ? target : { ...target, marker: MELODIC.sidecar };
}

/** Makes the sidecar independent of the order of the arguments. */
function sortByPath(runs: readonly StudyRun[]): StudyRun[] {
  const keys = new Map(runs.map((run) => [run, getRunPaths(run).map((path) => resolve(path)).join()]));
  return runs.toSorted((a, b) => compareText(keys.get(a)!, keys.get(b)!));
}

/** Runs both steps with validated `options`, and writes the directory `options.output` if that is set. */
export async function runGica(
  unsortedRuns: readonly StudyRun[],
  options: GicaOptions,
  onProgress?: (stage: string) => void,
): Promise<GroupAnalysis> {
  const runs = sortByPath(unsortedRuns);
  const target = options.output === undefined ? undefined : createGroupTarget(options.output, options.overwrite);
  if (target) checkDirectory(target, listStudyFiles(runs, options));
  const { voxelSet, sizes } = await checkStudy(runs, { options }, onProgress);
  checkSubjectCount(new Set(runs.map((run) => run.subject ?? run)).size, options);
  const threads = chooseStudyThreadCount(
    { runs: sizes, maps: 0, sharedBytes: estimateGroupBytes(voxelSet, options) },
    options,
  );

  const analyse = (workers: Workers, parentDirectory?: string): Promise<GroupAnalysis> =>
    withScratchDirectory(parentDirectory, async (scratch) => {
      const paths = runs.map((_, i) => join(scratch, String(i)));
      await reduceRuns(workers, { runs, options, paths }, onProgress);
      collectGarbage(1, 0);
      return await combineRuns(workers, openReductions(paths), options, onProgress);
    });
  return await withWorkers(threads, async (workers) => {
    if (!target) return await analyse(workers);
    let analysis: GroupAnalysis | undefined;
    const backupPath = await writeDirectoryAtomic(target, async (temporaryPath) => {
      analysis = await analyse(workers, temporaryPath);
      onProgress?.(`Writing ${target.path}`);

      await fillGroupDirectory(workers, temporaryPath, analysis);
    });
    return { ...analysis!, backupPath };
  });
}
