import * as v from "valibot";
import { throwUsageError } from "../../errors.ts";
import {
  asControl,
  asInput,
  defineOption,
  defineSwitch,
  integerInRange,
  numberInRange,
  oneOf,
  type OptionTable,
  PATH,
  withDefault,
} from "../../options.ts";
import { MOTION_OPTION } from "../classify/options.ts";
import { INPUT_OPTIONS, type InputOptions, PREPARE_OPTIONS } from "../preprocess/options.ts";
import type { RunContext } from "../preprocess/stage.ts";

/** How the noise is removed. */
export interface RemovalOptions {
  /** By default, `adaptive`. `regfilt` is the regression of `fsl_regfilt` and FIX. */
  strategy?: "adaptive" | "regfilt";
  /** Also removes the variance that the noise shares with the other components. */
  aggressive?: boolean;
  /** Removes each noise component only where its map is significant, which loses fewer degrees of freedom. */
  shrink?: boolean;
}

export const REMOVAL_OPTIONS: OptionTable<RemovalOptions> = {
  strategy: withDefault(
    defineOption("<name>", oneOf(["adaptive", "regfilt"]), "adaptive, or regfilt as in fsl_regfilt and FIX"),
    "adaptive",
  ),
  aggressive: defineSwitch("also remove the variance that the noise shares with the other components"),
  shrink: defineSwitch("with regfilt, remove a component only where its map is significant, as adaptive does"),
};

/** Options of {@linkcode clean}. Each is the command line's option of the same name. */
export interface CleanOptions extends InputOptions, RemovalOptions {
  /** The decomposition: a MELODIC directory, boldrank's or FSL's, or a FEAT directory that holds one. */
  ica: string;
  /** A label file, or the noise components themselves, counted from 1. */
  labels: string | number[];
  /** The cleaned run, or a directory for several. Without it, nothing is written. */
  output?: string;
  /** A table with a row for each volume. By default, fMRIPrep's beside the run. */
  confounds?: string;
  /** The columns of the confounds to regress out in the same fit. `*` and `?` are wildcards. */
  regress?: string[];
  /** The cut-off in seconds of FEAT's high-pass, if the run has had that and the directory does not say so. */
  highPass?: number;
  /** For the report: MCFLIRT's parameters or fMRIPrep's confounds, a file for each run. */
  motion?: string[];
}

const LABELS = v.union([PATH, v.array(integerInRange(1))], "a path, or a list of components");

export const CLEAN_OPTIONS: OptionTable<CleanOptions> = {
  ica: asInput(
    defineOption("<directory>", PATH, "the decomposition: a MELODIC directory, or a FEAT directory that holds one"),
  ),
  labels: asInput(
    defineOption("<file>", LABELS, "which components are noise: from classify, FIX, ICA-AROMA, FSLeyes or the report"),
  ),
  output: asControl(
    defineOption("<image>", PATH, "the cleaned run, with its sidecar beside it; for joined runs, a directory", "-o"),
  ),
  ...REMOVAL_OPTIONS,
  regress: PREPARE_OPTIONS.regress,
  confounds: PREPARE_OPTIONS.confounds,
  highPass: defineOption(
    "<seconds>",
    numberInRange(0),
    "the high-pass that the run has had (default: as the directory records)",
  ),
  motion: MOTION_OPTION,
  ...INPUT_OPTIONS,
  mask: {
    ...INPUT_OPTIONS.mask,
    help: "the voxels to keep (default: the mask beside the run, else the decomposition's)",
  },
};

/**
 * Without `ica`, the stage cleans the job's prepared run with the job's own decomposition. Without `labels`, it takes the
 * directory's hand labels, or else `ruleLabels`, or else those of the job's `classify` stage.
 */
export type CleanStageOptions = Partial<CleanOptions> & { ruleLabels?: string };

export type CleanContext = RunContext<CleanStageOptions>;

/** Whether the degrees of freedom lost are written as a map. */
export function hasDofMap({ strategy = "adaptive", shrink = false }: RemovalOptions): boolean {
  return shrink || strategy === "adaptive";
}

/** @throws A usage error if the options of a direct call are incomplete. */
export function checkCleanOptions(options: Partial<CleanOptions>): void {
  const { ica, labels, confounds, regress = [], highPass } = options;
  if (ica === undefined) throwUsageError("name the decomposition, as in --ica run.ica.");
  if (labels === undefined) {
    throwUsageError("name the labels, as in --labels hand_labels_noise.txt. `boldrank classify` writes some.");
  }
  if (regress.length > 0) return;
  if (confounds) {
    throwUsageError("--confounds needs --regress, to name the columns. Use --regress '*' for all of them.");
  }
  if (highPass !== undefined) {
    throwUsageError("--high-pass filters only the confounds, and does nothing without --regress.");
  }
}
