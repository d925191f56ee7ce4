// Merges the runs' intermediate directories into FSL's layout: numbered files for each run, and a file for each component.
import { join } from "node:path";
import { defineTask } from "../../compute/threads/task.ts";
import type { Workers } from "../../compute/threads/workers.ts";
import { getComponentPath, moveRunStages, writeDirectoryIndex } from "../../formats/fsl/dual_regression_directory.ts";
import { writeMaps } from "../../formats/fsl/encoding.ts";
import type { VoxelSet } from "../../image/grid_geometry.ts";
import { removeFile } from "../../io/write.ts";
import { GENERATED_BY } from "../../version.ts";
import type { Warning } from "../../warnings.ts";
import type { Provenance } from "../../workflow/provenance.ts";
import { type RunSummary, summariseRunWarnings, warnOfMixedCleaning } from "../study/record.ts";
import { openStoredRows, readStoredRows, type StoredRows } from "../study/stored_rows.ts";
import { type Network, writeNetworkMatrices } from "./connectivity.ts";
import { STORED_MAPS } from "./regress_runs.ts";
import type { DualregSidecar } from "./sidecar.ts";

const WRITE_COMPONENTS = defineTask(
  "writeComponents",
  ({ directory, voxelSet, runs }: { directory: string; voxelSet: VoxelSet; runs: readonly StoredRows[] }, { index }) =>
    writeMaps(getComponentPath(directory, index), voxelSet, {
      length: runs.length,
      *[Symbol.iterator](): Generator<Float32Array> {
        for (const run of runs) yield readStoredRows(run, index, new Float32Array(run.columns));
      },
    }),
);

export interface CollectionJob {
  /** The runs' intermediate directories, in order. Their files are moved. */
  readonly directories: readonly string[];
  readonly voxelSet: VoxelSet;
  readonly mapFiles: readonly string[];
  readonly networks: readonly Network[];
  readonly parameters: Provenance["Parameters"];
  readonly warnings: readonly Warning[];
  /** The cache key, which only `bids` records. */
  readonly digests?: Pick<Provenance, "SourceDigest" | "InputDigest">;
}

/** Fills `directory`, which must be empty. */
export async function collectRuns(workers: Workers, directory: string, job: CollectionJob): Promise<DualregSidecar> {
  const { directories, voxelSet } = job,
    opened = directories.map((own) => openStoredRows<RunSummary>(join(own, STORED_MAPS)));
  const runs = opened.map(({ stored }) => stored), summaries = opened.map(({ metadata }) => metadata);
  const sidecar = {
    ComponentCount: runs[0].rows,
    VoxelCount: voxelSet.voxels.length,
    Warnings: [
      ...job.warnings,
      ...warnOfMixedCleaning(summaries.map(({ record }) => record)),
      ...summariseRunWarnings(summaries),
    ],
    Sources: [...new Set([...job.mapFiles, ...summaries.flatMap(({ sources }) => sources)])],
    GeneratedBy: GENERATED_BY,
    Parameters: job.parameters,
    ...job.digests,
    StudyRuns: summaries.map(({ record }) => record),
  };
  await workers.run(WRITE_COMPONENTS, { directory, voxelSet, runs }, sidecar.ComponentCount);
  for (const [number, own] of directories.entries()) {
    // Without this file, the emptied directory counts as missing.
    removeFile(join(own, STORED_MAPS));
    moveRunStages(own, directory, number);
  }
  await writeNetworkMatrices(directory, runs.length, job.networks);
  writeDirectoryIndex(directory, voxelSet, sidecar);
  return sidecar;
}
