// The second step of `gica`: computes the group's maps from the reduced runs, and writes their directory.
import { join } from "node:path";
import { getFoldRowCount, getStackRowCount } from "../../algorithms/group/folds.ts";
import { decomposeGroup, type GroupDecomposition, MIN_SUBJECTS } from "../../algorithms/group/group_ica.ts";
import { getTestRowCount } from "../../algorithms/group/shared_count.ts";
import type { Workers } from "../../compute/threads/workers.ts";
import { BoldrankError } from "../../errors.ts";
import { MELODIC } from "../../formats/fsl/layout.ts";
import { fillMelodicDirectory } from "../../formats/fsl/melodic_writer.ts";
import type { VoxelSet } from "../../image/grid_geometry.ts";
import { toJson } from "../../io/write.ts";
import { estimateLayoutBytes } from "../../workflow/resources.ts";
import { SEARCH_DEFAULTS } from "../ica/options.ts";
import { describeGroup } from "./describe.ts";
import { getGicaParameters, type GicaOptions } from "./options.ts";
import { findRepeatedRuns, type ReducedStudy } from "./reductions.ts";
import type { GicaSidecar } from "./sidecar.ts";

/** The sidecar, and the data for the directory and the report. */
export interface GroupAnalysis extends Pick<ReducedStudy, "voxelSet" | "mean"> {
  readonly sidecar: GicaSidecar;
  readonly decomposition: GroupDecomposition;
  /** The backup path of an earlier result that writing this one displaced. */
  readonly backupPath?: string;
}

export interface CombineOptions extends GicaOptions {
  /** The caller's flag for `dim`, for messages. By default, `--dim`. */
  readonly dimFlag?: string;
}

/** @throws TOO_LITTLE_DATA if `dim` is absent and `count` subjects are too few to choose the order. */
export function checkSubjectCount(count: number, { dim, dimFlag = "--dim" }: CombineOptions): void {
  if (count >= MIN_SUBJECTS || dim !== undefined) return;
  const cause = `choosing an order takes ${MIN_SUBJECTS} subjects, to split them into halves, and there ${
    count > 1 ? "are" : "is"
  }`;
  throw new BoldrankError(
    "TOO_LITTLE_DATA",
    `${cause} ${count}. Runs with one sub- label count as one. Give ${dimFlag}.`,
  );
}

/** The noise of a repeated run would replicate in its copy, and be counted as shared. */
function checkDistinct(study: ReducedStudy, { dim }: GicaOptions): void {
  const [repeated] = findRepeatedRuns(study);
  if (repeated === undefined || dim !== undefined) return;
  throw new BoldrankError("BAD_DATASET", `${repeated}, whose noise would be counted as shared signal. Leave one out.`);
}

/** The memory for the group's stacked maps, their covariance matrices, and a surface's estimated geometry. */
export function estimateGroupBytes({ grid, voxels: { length } }: VoxelSet, { dim }: GicaOptions): number {
  const kept = getFoldRowCount(dim);
  return 4 * (getStackRowCount(kept) + getTestRowCount(kept)) * length + 2000 * kept ** 2 +
    estimateLayoutBytes({ grid }, length);
}

export async function combineRuns(
  workers: Workers,
  study: ReducedStudy,
  options: CombineOptions,
  onProgress?: (stage: string) => void,
): Promise<GroupAnalysis> {
  const { subjects, voxelSet, mean } = study, { dim: components, seed = SEARCH_DEFAULTS.seed } = options;
  checkDistinct(study, options);
  checkSubjectCount(subjects.length, options);
  const decomposition = await decomposeGroup(workers, subjects, voxelSet, { components, seed, onProgress });
  return {
    sidecar: describeGroup(study, decomposition, getGicaParameters(options), options.dimFlag),
    decomposition,
    voxelSet,
    mean,
  };
}

/** With no components, the directory holds only the sidecar. */
export async function fillGroupDirectory(workers: Workers, directory: string, analysis: GroupAnalysis): Promise<void> {
  if (analysis.sidecar.ComponentCount > 0) await fillMelodicDirectory(workers, directory, analysis);
  else Deno.writeTextFileSync(join(directory, MELODIC.sidecar), toJson(analysis.sidecar));
}
