import * as v from "valibot";
import { asControl, asInput, defineOption, type Option, type OptionTable, PATH } from "../../options.ts";
import { INPUT_OPTIONS } from "../preprocess/options.ts";

/** Options of {@linkcode classify}. Each is the command line's option of the same name. */
export interface ClassifyOptions {
  /** Motion parameters of MCFLIRT, SPM, AFNI or fMRIPrep: a file for each run. By default, those beside the recorded run. */
  motion?: string[];
  /** The probability of CSF, on any grid in the run's space. By default, fMRIPrep's, or FAST's in a FEAT directory. */
  csf?: string;
  /** The repetition time in seconds. By default, that which the directory or its run records. */
  tr?: number;
  /** The label file to write, with a sidecar and a table of features beside it. Without it, nothing is written. */
  output?: string;
  /** Refuses a directory that needs more than this many MiB. By default, what the process may use. */
  memMb?: number;
}

export const MOTION_OPTION: Option<string[]> = asInput(defineOption(
  "<file>",
  v.message(v.pipe(v.array(PATH), v.nonEmpty()), "a list of paths"),
  "MCFLIRT's .par, SPM's rp_*.txt, AFNI's .1D or fMRIPrep's confounds; once for each joined run (default: beside the run)",
));

export const DEFAULT_LABELS = "boldrank_labels.txt";

export const CLASSIFY_OPTIONS: OptionTable<ClassifyOptions> = {
  motion: MOTION_OPTION,
  csf: asInput(
    defineOption("<image>", PATH, "the probability of CSF, in the run's space (default: fMRIPrep's or FEAT's)"),
  ),
  tr: { ...INPUT_OPTIONS.tr, help: "the repetition time (default: the directory's, else its run's)" },
  output: asControl(
    defineOption("<labels>", PATH, `the label file to write (default: ${DEFAULT_LABELS} in the directory)`, "-o"),
  ),
  memMb: INPUT_OPTIONS.memMb,
};
