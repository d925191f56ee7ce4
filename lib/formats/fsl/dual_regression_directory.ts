// Writes the output directory of FSL's dual_regression, for randomise and FSLNets. docs/reference/commands.md lists its
// files.
import { basename, join } from "node:path";
import type { Vector } from "../../compute/linalg/matrix.ts";
import type { VoxelSet } from "../../image/grid_geometry.ts";
import type { DirectoryTarget } from "../../io/atomic_directory.ts";
import { listDirectory, tryStat } from "../../io/files.ts";
import { toJson } from "../../io/write.ts";
import { findImageFiles, stripImageExtension } from "../image_names.ts";
import { formatTable } from "../table.ts";
import { formatRows, writeMaps, writeMapsSync } from "./encoding.ts";
import { MELODIC } from "./layout.ts";

// FSLNets reads every .txt file in the directory as a run's time courses, so no other file may have that extension.
const RUNS_TABLE = "runs.tsv";

const formatSubjectName = (number: number): string => `subject${String(number).padStart(5, "0")}`;

/** The kinds of network matrix, as they are named in file names. */
export const MATRIX_KINDS = ["correlation", "partial_correlation"] as const;

export type MatrixKind = typeof MATRIX_KINDS[number];

/** The path of the network matrix of the run with the zero-based `number`, or else of the mean over the runs. */
export function getMatrixPath(directory: string, kind: MatrixKind, number?: number): string {
  return join(directory, `${kind}_${number === undefined ? "mean" : formatSubjectName(number)}.tsv`);
}

/** `number` is zero-based. */
export function getTimeCoursePath(directory: string, number: number): string {
  return join(directory, `dr_stage1_${formatSubjectName(number)}.txt`);
}

const RESULT_FILES = [
  /^(partial_)?correlation_(subject\d+|mean)\.tsv$/,
  /^(dr_stage1_subject\d+\.txt|runs\.tsv|boldrank\.json)$/,
  /^(dr_stage2_(subject\d+(_Z)?|ic\d+)|mask)\.(nii\.gz|dscalar\.nii|([LR]\.)?func\.gii)$/,
];

/**
 * The marker is the first component's file, because it changes with any run or map, as statistics on the result would.
 */
export function createDualRegressionTarget(path: string, overwrite: boolean = false): DirectoryTarget {
  const first = getComponentPath(path, 0), [marker] = findImageFiles(stripImageExtension(first)) ?? [first];
  const isOwn = (name: string): boolean =>
    tryStat(join(path, MELODIC.sidecar)) !== undefined && RESULT_FILES.some((pattern) => pattern.test(name));
  return { path, overwrite, marker: basename(marker), isOwn };
}

/** `number` is zero-based. */
export function getComponentPath(directory: string, number: number): string {
  return join(directory, `dr_stage2_ic${String(number).padStart(4, "0")}.nii.gz`);
}

export interface RunStages {
  /** One row per volume. */
  readonly timeCourses: readonly Vector[];
  readonly maps: readonly Float32Array[];
  readonly z: readonly Float32Array[];
}

/** Writes one run's files, without the subject number in their names. */
export async function writeRunStages(
  directory: string,
  voxelSet: VoxelSet,
  { timeCourses, maps, z }: RunStages,
): Promise<void> {
  Deno.writeTextFileSync(join(directory, "dr_stage1_subject.txt"), formatRows(timeCourses));
  await writeMaps(join(directory, "dr_stage2_subject.nii.gz"), voxelSet, maps);
  await writeMaps(join(directory, "dr_stage2_subject_Z.nii.gz"), voxelSet, z);
}

/** Moves the files of `writeRunStages` into `directory`, and adds the zero-based subject `number` to their names. */
export function moveRunStages(from: string, directory: string, number: number): void {
  for (const name of listDirectory(from).filter((name) => name.startsWith("dr_stage"))) {
    Deno.renameSync(join(from, name), join(directory, name.replace("subject", formatSubjectName(number))));
  }
}

interface SidecarWithRuns {
  readonly StudyRuns: readonly { Source: string; Subject: string | null; VolumeCount: number }[];
}

/** Writes the mask, the sidecar, and the table that maps subject numbers to runs. */
export function writeDirectoryIndex(directory: string, voxelSet: VoxelSet, sidecar: SidecarWithRuns): void {
  writeMapsSync(join(directory, `${MELODIC.mask}.nii.gz`), voxelSet, [
    new Float32Array(voxelSet.voxels.length).fill(1),
  ]);
  const rows = sidecar.StudyRuns.map(({ Source, Subject, VolumeCount }, number) => [
    number,
    formatSubjectName(number),
    Subject === null ? undefined : `sub-${Subject}`,
    VolumeCount,
    Source,
  ]);
  Deno.writeTextFileSync(
    join(directory, RUNS_TABLE),
    formatTable(["number", "name", "participant_id", "volumes", "source"], rows),
  );
  Deno.writeTextFileSync(join(directory, MELODIC.sidecar), toJson(sidecar));
}
