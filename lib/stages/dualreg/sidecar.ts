// The sidecar of `dualreg`. `deno task schemas` turns these types into its JSON Schema.
import type { Provenance } from "../../workflow/provenance.ts";
import type { StudyRunRecord } from "../study/record.ts";

/** The result of `dualreg`. */
export interface DualregSidecar extends Provenance {
  /** The number of maps. */
  ComponentCount: number;
  /** The voxels that vary in every run, inside every mask. */
  VoxelCount: number;
  /** In the order given, which is that of the files' numbers and of each component's volumes. */
  StudyRuns: StudyRunRecord[];
}
