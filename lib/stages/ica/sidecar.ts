// The sidecar of `ica`. `deno task schemas` turns these types into its JSON Schema.
import type { MaskOrigin } from "../preprocess/mask.ts";
import type { JoinedRun, Step } from "../preprocess/prepared.ts";
import type { DimestSidecar } from "../dimest/sidecar.ts";
import type { Provenance } from "../../workflow/provenance.ts";

/** One component of a decomposition. */
export interface ComponentRecord {
  /** From 1, as labels count. */
  Number: number;
  /** `skewness` where its map is skewed, `variance` where it is not but its time course is strong, or `given`. */
  ChosenFor: "skewness" | "variance" | "given";
  /** The time course's mean correlation with its best match in each other start. Null for a given mixing matrix. */
  Stability: number | null;
  /** Its fraction of the explained variance, computed from the SDs of the maps as in MELODIC. */
  Share: number;
}

/** The result of `ica`. */
export interface IcaSidecar extends Provenance {
  /** The number of components, K. */
  ComponentCount: number;
  /** The number of components with a stability above 0.9. Null for a given mixing matrix. */
  StableComponentCount: number | null;
  /** `wide` is extended-subspace ICA, `square` is MELODIC's PCA and ICA, and `given` is a given mixing matrix. */
  Decomposition: "wide" | "square" | "given";
  /** The number of principal components that were searched, D. Null for a given mixing matrix. */
  SearchDimensions: number | null;
  /** The fraction of the normalised run's variance that the components explain. */
  VarianceExplained: number;
  /** The voxels that the maps cover. */
  VoxelCount: number;
  /** Where the mask came from. */
  MaskOrigin: MaskOrigin;
  /** The rows of the mixing matrix. */
  VolumeCount: number;
  /** The outlier volumes, counted from 1 in the file. Unless they were dropped, estimated time courses are 0 there. */
  SpoiledVolumes: number[];
  /** In seconds, where it is known. */
  RepetitionTime?: number;
  /** The steps that were applied before the decomposition, in order. */
  Preprocessing: Step[];
  /** The constituent runs in order, if several were joined. */
  Runs?: JoinedRun[];
  /** `Sources`, relative to the directory that `ica` wrote. Absent in release 0.2.0. */
  SourcesFromFolder?: string[];
  /** In the order of the directory's files. */
  Components: ComponentRecord[];
  /** The estimate that K came from. Null if K or the mixing matrix was given. */
  Estimate: DimestSidecar | null;
}
