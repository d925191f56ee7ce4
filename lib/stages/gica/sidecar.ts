// The sidecar of `gica`. `deno task schemas` turns these types into its JSON Schema.
import type { Provenance } from "../../workflow/provenance.ts";
import type { StudyRunRecord } from "../study/record.ts";

/** One run of a group ICA. */
export interface GroupRunRecord extends StudyRunRecord {
  /** The fold of the subjects that it was assigned to, from 1 to 4. Any two folds make a half. */
  Quarter: number;
  /** The fraction of its leading maps' variance that the group's components explain. Null where there are none. */
  Fit: number | null;
  /** Its voxels' root mean square SD, as a fraction of their median mean. Null where the mean was removed. */
  Fluctuation: number | null;
  /** Of the voxels that most runs have, the fraction that it lacks. */
  MaskLoss: number;
  /** The translation in millimetres that best aligns its mean image with the other runs'. Absent where that cannot be measured, and before release 0.4.0. */
  RegistrationOffset?: number;
  /** The ways in which it is an outlier among the runs. */
  Flags: ("misregistered" | "poor fit" | "loud" | "small mask")[];
}

/** How well two halves of the subjects agree at one order, on average over three splits. */
export interface OrderAgreement {
  /** The number of components. */
  Order: number;
  /** The mean correlation of the matched maps. */
  Match: number;
  /** The number of reproducible maps, which correlate above 0.7. */
  Returning: number;
}

/** One component of a group. */
export interface GroupComponentRecord {
  /** From 1. */
  Number: number;
  /** The correlation of its counterparts in two halves of the subjects. Null with fewer than four subjects. */
  Agreement: number | null;
  /** Its fraction of the explained variance, computed from the SDs of the maps as in MELODIC. */
  Share: number;
}

/** The result of `gica`. */
export interface GicaSidecar extends Provenance {
  /** How many dimensions the subjects share, up to 100. Null with fewer than four subjects. */
  ModelOrder: number | null;
  /** The number of maps. */
  ComponentCount: number;
  /** The same for `melodic -d`, which needs at least 2. */
  MelodicDim: number;
  /** How the number of maps was chosen, and how many of them are reproducible. */
  OrderReason: string;
  /** The fraction of the reduced group's variance that the components explain. */
  VarianceExplained: number;
  /** Runs with one `sub-` label are one subject. */
  SubjectCount: number;
  /** The voxels that vary in every run, inside every mask. */
  VoxelCount: number;
  /** For each principal map, the held-out half's variance along it over that along the map displaced. */
  HeldOutRatios: number[];
  /** The ratio above which a dimension counts as shared. Absent before release 0.4.0. */
  HeldOutThreshold?: number;
  /** Sorted by ascending order. */
  Agreements: OrderAgreement[];
  /** In the order of the directory's files. */
  Components: GroupComponentRecord[];
  /** Sorted by path. Unlike the `Runs` of other sidecars, they do not correspond to rows of the mixing matrix. */
  StudyRuns: GroupRunRecord[];
}
