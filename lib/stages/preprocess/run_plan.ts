import { range } from "../../compute/linalg/statistics.ts";
import type { SpatialSteps } from "../../algorithms/filters/spatial.ts";
import type { TemporalFilter } from "../../algorithms/filters/temporal.ts";
import type { Mask } from "./mask.ts";
import type { PrepareSettings } from "./options.ts";

/** The preprocessing decisions that can be made and validated before the run is loaded. */
export interface Plan {
  readonly settings: PrepareSettings;
  /** The index of the first retained volume, and the number of retained volumes. */
  readonly first: number;
  readonly volumes: number;
  /** File indices of later volumes that are dropped too. They are known only after the run has been read. */
  readonly dropped?: readonly number[];
  readonly mask: Mask;
  /** The voxels to read: the mask, and the neighbours that smoothing needs. */
  readonly voxels: Int32Array;
  readonly regressed: string[];
  readonly spatial: SpatialSteps;
  /** Returns the filter for the volume indices `times`, which are relative to `first`. */
  temporal(times: Int32Array): TemporalFilter;
  /** The source files: the run, the mask and any confounds. */
  readonly sources: string[];
  /** The per-run plans of a joined input. `dropped` then includes their dummy scans. */
  readonly runs?: readonly JoinedPlan[];
}

/** One of several runs that are joined. */
export interface JoinedPlan {
  readonly label: string;
  /** The index of this run's first volume in the concatenated files. */
  readonly start: number;
  readonly plan: Plan;
}

/** The indices, in the input, of a prepared run's volumes. */
export function getRetainedVolumeIndices({ first, volumes, dropped = [] }: Plan): number[] {
  return range(volumes + dropped.length).map((t) => first + t).filter((t) => !dropped.includes(t));
}
