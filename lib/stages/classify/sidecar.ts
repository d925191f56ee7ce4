// The sidecar of `classify`. `deno task schemas` turns these types into its JSON Schema.
import type { NoiseRule } from "../../algorithms/denoise/aroma.ts";
import type { Provenance } from "../../workflow/provenance.ts";
import type { FeatureLists } from "./features.ts";

/** The result of `classify`. */
export interface ClassifySidecar extends Provenance {
  /** The components in the directory. */
  ComponentCount: number;
  /** Counted from 1. */
  NoiseComponents: number[];
  /** The values to which the rule was applied. */
  Features: FeatureLists;
  /** For each component, the first part of the rule that made it noise, or null where it is signal. */
  Rules: (NoiseRule | null)[];
  /** The voxels of the mask, and those of them on the edge and in CSF. */
  VoxelCounts: { Mask: number; Edge: number; Csf: number };
  /** In seconds. */
  RepetitionTime: number;
  /** The files of `--motion`, by their paths from this sidecar. Absent before release 0.4.0. */
  MotionFiles?: string[];
  /** The digest of the time courses that were labelled. */
  MixDigest: string;
  /** The digest of the labels that were written with this sidecar. Labels that differ are never replaced. */
  LabelsDigest?: string;
}
