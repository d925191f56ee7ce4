// The result of the preprocessing stage.
import type { MeasuredGridRun, Run } from "../../image/run.ts";
import type { Smoothness } from "../../algorithms/smoothness/resels.ts";
import type { Warning } from "../../warnings.ts";
import type { Input } from "./input.ts";
import type { Plan } from "./run_plan.ts";

/** One of several runs that were joined. */
export interface JoinedRun {
  /** Its file path, or its position in the list of arrays. */
  Source: string;
  /** Its first and last row, counted from 1, in the joined run as it is written and in any mixing matrix. */
  Rows: [number, number];
  /** The outlier volumes, counted from 1 in its own file. */
  SpoiledVolumes: number[];
  /** The steps that were applied to it before the runs were joined, in order. */
  Preprocessing: Step[];
}

/** One step that was applied, with its settings. */
export type Step =
  | { Step: "DropVolumes"; Count: number }
  | { Step: "DropSpoiled"; Volumes: number[] }
  | { Step: "FeatMask"; ScaleFactor: number }
  | { Step: "Smooth"; Kind: "susan" | "gaussian"; FWHM: number; BrightnessThreshold?: number }
  | { Step: "HighPass"; Kind: "line" | "cosine"; Cutoff: number }
  | { Step: "Detrend"; Degree: number }
  | { Step: "Regress"; Columns: string[] }
  | { Step: "Join"; Count: number };

/** A run after preprocessing. */
export interface PreparedRun {
  readonly input: Input;
  /** The input to an estimate, which excludes outlier volumes and invalid voxels. */
  readonly run: MeasuredGridRun;
  /** The input to MELODIC, which includes all volumes. It shares the buffer of `run`. */
  readonly fullRun: Run;
  /** The plan, updated to describe the volumes of `fullRun`. */
  readonly plan: Plan;
  /** The outlier volumes, counted from 1 in the file. */
  readonly outliers: number[];
  /** Each volume's deviation from the baseline, in noise SDs. Excludes dummy scans. */
  readonly deviations: Float64Array;
  readonly steps: Step[];
  /** About the mask, the volumes and the voxels. */
  readonly warnings: Warning[];
  /** The constituent runs, if several were joined. */
  readonly runs?: JoinedRun[];
  /** Set by `withGeometry`. */
  readonly smoothness?: Smoothness;
  /** `run` as used to measure the smoothness. A surface has its estimated geometry and no duplicate vertices. */
  readonly distinct?: MeasuredGridRun;
  /** The temporal mean of every grid voxel before preprocessing, if requested. */
  readonly rawMean?: Float32Array;
}
