// The sidecar of `sweep`. `deno task schemas` turns these types into its JSON Schema.
import type { JoinedRun, Step } from "../preprocess/prepared.ts";
import type { Provenance } from "../../workflow/provenance.ts";

/** What one kind of ICA gave at one order, on average over the sets of networks. */
export interface SweepPoint {
  /** `wide` is the default of `ica`, and `square` is MELODIC's kind. */
  Decomposition: "wide" | "square";
  /** K. */
  ComponentCount: number;
  /** The mean of `Matches`. */
  Match: number;
  /** The least and the greatest mean match of a set. Absent from release 0.2.0. */
  MatchRange?: [number, number];
  /** The networks whose match is over 0.7. */
  RecoveredCount: number;
  /** The components whose stability is over 0.9. */
  StableComponentCount: number;
  /** The share of the volumes' degrees of freedom that it would take to remove all components but the networks'. */
  DegreesOfFreedomSpent: number;
  /** Each network's correlation in time with its best component, from the weakest network to the strongest. */
  Matches: number[];
}

/** The result of `sweep`. Its orders are those of the run with the first set of networks in it. */
export interface SweepSidecar extends Provenance {
  /** The least K at which our ICA recovers about as much as at any that was tried. Absent from release 0.2.0. */
  SuggestedOrder?: number;
  /** The K that `ica` would take. */
  IcaOrder: number;
  /** The K that MELODIC would take. Null where its estimate fails. */
  MelodicOrder: number | null;
  /** Each network's height at a blob's centre, in noise SDs. */
  NetworkPeaks: number[];
  /** The voxels that were used. */
  VoxelCount: number;
  /** The volumes that were used. */
  VolumeCount: number;
  /** The steps that were applied after planting, in order. */
  Preprocessing: Step[];
  /** Where several runs were joined, each in turn. */
  Runs?: JoinedRun[];
  /** By kind, and then by order. */
  Points: SweepPoint[];
}
