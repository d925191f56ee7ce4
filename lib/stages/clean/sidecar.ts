// The sidecar of `clean`. `deno task schemas` turns these types into its JSON Schema.
import type { Provenance } from "../../workflow/provenance.ts";
import type { Step } from "../preprocess/prepared.ts";

/** One of the runs that were cleaned. */
export interface CleanedRun {
  /** Its file path, or its position in the list of arrays. */
  Source: string;
  /** The volumes of the cleaned run, which has all of its source's. From `bids` 0.3.0, it lacks those that were dropped. */
  VolumeCount: number;
  /** The dummy scans and outlier volumes, counted from 1. They took no part in the fit, and are interpolated. */
  UncleanedVolumes: number[];
  /** The steps that its data had before the cleaning, as far as they are recorded. Absent before release 0.4.0. */
  Preprocessing?: Step[];
  /** For each volume: 1 if undisturbed, less if disturbed, and 0 if interpolated. Absent before release 0.4.0. */
  VolumeWeights?: number[];
}

/** Who labelled the components: ICA-AROMA's rule as `classify` applies it, or the author that a file's name indicates. */
export type LabelOrigin = "rule" | "hand" | "FIX" | "AROMA" | "other";

/** The result of `clean`. The file beside a cleaned run also has its source's BIDS metadata. */
export interface CleanSidecar extends Provenance {
  /** The temporal degrees of freedom lost to components, confounds and disturbed volumes, as a mean over the voxels. */
  DegreesOfFreedomSpent: number;
  /** The expected fraction by which a weak response was reduced. Absent before release 0.4.0. */
  ResponseReduction?: number;
  /** The components of the decomposition. */
  ComponentCount: number;
  /** Those that were removed, counted from 1. */
  NoiseComponents: number[];
  /** ICA-AROMA's rule as `classify` applies it, or anything else. */
  LabelledBy: "rule" | "other";
  /** The same in more detail. Absent before release 0.4.0. */
  LabelOrigin?: LabelOrigin;
  /** Whether the rule's CSF criterion was applied. Absent for other labels, and before release 0.4.0. */
  CsfCriterion?: boolean;
  /** The columns that were regressed out, in the same fit or before the ICA. */
  Confounds: string[];
  /** The run's own temporal filter, which the confounds got first. */
  ConfoundFilter: Step[];
  /** The fraction of a voxel's variance that remains, as a mean over the voxels. */
  VarianceLeft: number;
  /** The correlation of DVARS with framewise displacement. Null where the head's motion is not known. */
  DvarsMotionCorrelation: { Before: number; After: number } | null;
  /** The voxels that were cleaned. */
  VoxelCount: number;
  /** The volumes that were cleaned, in all runs. */
  VolumeCount: number;
  /** In seconds, where it is known. */
  RepetitionTime?: number;
  /** From `bids`: a digest of the mixing matrix and of any hand labels in its directory. */
  FolderDigest?: string;
  /** The cleaned runs, in order. */
  Runs: CleanedRun[];
}
