// The sidecar of `dimest`. `deno task schemas` turns these types into its JSON Schema.
import type { MaskOrigin } from "../preprocess/mask.ts";
import type { JoinedRun, Step } from "../preprocess/prepared.ts";
import type { Criterion } from "../../algorithms/order/criteria/criteria.ts";
import type { Rule } from "../../algorithms/order/edge/candidates.ts";
import type { Provenance } from "../../workflow/provenance.ts";

/** A way to estimate the order. */
export type Method = "edge" | "melodic" | "derived" | "matched";

/** The noise that `edge` fitted. */
export interface NoiseModel {
  /** The voxels that make one independent sample, as measured from maps of the noise. */
  Redundancy: number;
  /** Whether the law was clamped at its maximum redundancy. Absent from release 0.1.0. */
  Bounded?: boolean;
  /** γ of the fitted law: temporal dimensions over independent samples. */
  Gamma: number;
  /** d of the fitted law: 3 for Gaussian smoothing, 0 for none, and more where smoothness varies. */
  SmoothDimensions: number;
  /** The upper edge of the fitted law, in units of the noise's mean eigenvalue. */
  Edge: number;
  /** The level that a whitened eigenvalue must pass, in the same units. */
  Threshold: number;
  /** The relative root mean square misfit of the law to the bulk's square roots. */
  Misfit: number;
  /** For each eigenvalue above the threshold, the rule that decided it. Absent from release 0.1.0. */
  Rules?: Rule[];
  /** The volumes that hold an artefact of their own, each of which counts too. Absent before release 0.3.0. */
  TransientCount?: number;
  /** The eigenvalues after whitening, descending, in the same units. */
  WhitenedEigenvalues: number[];
  /** The noise's power in each cosine, from 0 to the Nyquist frequency, at a mean of 1. Joined runs follow one another. */
  TemporalSpectrum: number[];
}

/** The result of `dimest`. */
export interface DimestSidecar extends Provenance {
  /** The order: the number of components that `ica` takes. It is at least 2. Absent before release 0.3.0. */
  ComponentCount?: number;
  /** Why the order differs from the count, or null where it does not. Absent before release 0.3.0. */
  OrderReason?: string | null;
  /** The count of components, on which the order rests. 0 means that nothing stands above the noise. */
  ModelOrder: number;
  /** What `dimest` prints: the order plus `SpoiledDimensions`. It is MELODIC's `-d` where the outlier volumes are not filled. */
  MelodicDim: number;
  /** For `edge`, the counts under a stricter and a more lenient view of the noise. */
  ModelOrderRange: [number, number] | null;
  /** The method that gave the estimate. */
  Method: Method;
  /** The criterion that gave it, for the methods other than `edge`. */
  Criterion: Criterion | null;
  /** Each criterion's pick, for the methods other than `edge`. */
  Criteria: Record<Criterion, number> | null;
  /** Every method's estimate. Present with a report, and from `bids`. */
  Comparison?: Partial<Record<Method, number>>;
  /** The voxels that were used. */
  VoxelCount: number;
  /** The voxels of the mask that were not. */
  DroppedVoxelCount: number;
  /** Where the mask came from. */
  MaskOrigin: MaskOrigin;
  /** The volumes that were used. */
  VolumeCount: number;
  /** The outlier volumes, counted from 1 in the file. Only `melodic` includes them. Absent from release 0.1.0. */
  SpoiledVolumes?: number[];
  /** The components that `MelodicDim` adds for outlier volumes that remain in the run. Absent from release 0.1.0. */
  SpoiledDimensions?: number;
  /** In seconds, where it is known. */
  RepetitionTime?: number;
  /** The smoothness in voxels, for each axis that is longer than one voxel. On a surface, in vertices, twice. Null where it cannot be measured. */
  FWHM: (number | null)[];
  /** The product of the FWHMs. Null if one is unknown. */
  Resels: number | null;
  /** The voxels taken for one independent sample. */
  Discount: number;
  /** Voxels over discount. */
  EffectiveSamples: number;
  /** The fraction of the normalised run's variance that the components explain. */
  VarianceExplained: number;
  /** The temporal degrees of freedom that are left after the mean, any filtering, and the components. */
  DegreesOfFreedom: number;
  /** In millimetres, from fMRIPrep's confounds. Present from `bids`. */
  MeanFramewiseDisplacement?: number;
  /** The steps that were applied before the estimate, in order. */
  Preprocessing: Step[];
  /** Where several runs were joined, each in turn. `SpoiledVolumes` then counts through their files, end to end. */
  Runs?: JoinedRun[];
  /** For `edge`, the fitted noise. */
  NoiseModel: NoiseModel | null;
  /** Of the variance-normalised run, descending, before any adjustment or whitening. */
  Eigenvalues: number[];
}
