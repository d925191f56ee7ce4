// Validates a study from its runs' headers and masks, before any run is read.
import { median } from "../../compute/linalg/statistics.ts";
import { BoldrankError } from "../../errors.ts";
import { checkGzipTrailer } from "../../formats/nifti.ts";
import { countVoxels, describeGrid, type Grid, isSameGrid, reorient } from "../../image/grid.ts";
import type { VoxelSet } from "../../image/grid_geometry.ts";
import { intersectIndices } from "../../indices.ts";
import { getRunPaths, type StudyRun } from "./list.ts";
import type { RunSize } from "./memory.ts";
import { planStudyRun, type RunSettings } from "./run.ts";

interface LabelledGrid {
  readonly grid: Grid;
  readonly label: string;
}

/** @throws MASK_MISMATCH if the grids differ, with the orientation named where that is the only difference. */
export function checkSameGrid({ grid, label }: LabelledGrid, first: LabelledGrid): void {
  if (isSameGrid(grid, first.grid)) return;
  const [own, other] = [grid, first.grid].map(describeGrid);
  const cause = reorient(new Float32Array(countVoxels(grid.shape)), grid, first.grid)
    ? `has the voxels of ${first.label} in another orientation: its axes are flipped or reordered. ` +
      "Reorient it, for example with fslswapdim or nibabel's as_reoriented."
    : `has ${own}, but ${first.label} has ${own === other ? "others" : other}. ` +
      "Resample every run to one grid, such as a template's.";
  throw new BoldrankError("MASK_MISMATCH", cause, label);
}

export interface CheckedStudy {
  /** The intersection of the runs' masks. */
  readonly voxelSet: VoxelSet;
  /** The median number of voxels in a run's mask. */
  readonly medianMaskSize: number;
  /** One for each run. */
  readonly sizes: readonly RunSize[];
}

/** @throws If a run cannot be opened, lies on another grid, or shares no mask voxel with the runs before it. */
export async function checkStudy(
  runs: readonly StudyRun[],
  settings: RunSettings,
  onProgress?: (stage: string) => void,
): Promise<CheckedStudy> {
  const sizes = [], maskSizes = [];
  let first: LabelledGrid | undefined, voxels: Int32Array | undefined;
  for (const [i, run] of runs.entries()) {
    onProgress?.(`Checking run ${i + 1} of ${runs.length}`);
    const { label } = run,
      { plan } = await planStudyRun(run, settings, (grid) => checkSameGrid({ grid, label }, first ??= { grid, label }));
    for (const path of getRunPaths(run)) await checkGzipTrailer(path);
    voxels = intersectIndices([plan.mask.voxels, voxels ?? plan.mask.voxels]);
    if (voxels.length === 0) {
      const cause = "its mask has no voxel in common with those of the runs before it. Check its registration.";
      throw new BoldrankError("TOO_LITTLE_DATA", cause, label);
    }
    sizes.push({ voxels: plan.voxels.length, volumes: plan.volumes });
    maskSizes.push(plan.mask.voxels.length);
  }
  return { voxelSet: { grid: first!.grid, voxels: voxels! }, medianMaskSize: Math.ceil(median(maskSizes)), sizes };
}
