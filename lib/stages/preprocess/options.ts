import * as v from "valibot";
import { throwUsageError } from "../../errors.ts";
import {
  asControl,
  asInput,
  defineOption,
  defineSwitch,
  integerInRange,
  listOf,
  NAME,
  numberInRange,
  oneOf,
  type OptionTable,
  PATH,
} from "../../options.ts";

/** Options of every command that reads a run. */
export interface InputOptions {
  /**
   * Path of a NIfTI mask, positive inside. By default, fMRIPrep's or FEAT's mask, or else one computed from the run.
   */
  mask?: string;
  /** The repetition time in seconds. By default, that of the run's BIDS sidecar, or else of its header. */
  tr?: number;
  /** The thread count, which does not affect the result. By default, the number of available cores. */
  threads?: number;
  /** The memory limit in MiB. A run that needs more is rejected. By default, the process's limit. */
  memMb?: number;
}

export const INPUT_OPTIONS: OptionTable<InputOptions> = {
  mask: asInput(
    defineOption("<file>", PATH, "positive inside (default: fMRIPrep's or FEAT's beside the run, else computed)"),
  ),
  tr: {
    ...defineOption(
      "<seconds>",
      numberInRange(0.01, 100),
      "the repetition time (default: the BIDS sidecar's, else the header's)",
    ),
    parameterName: "RepetitionTime",
  },
  threads: asControl(defineOption("<n>", integerInRange(1), "never changes the result (default: the cores allowed)")),
  memMb: asControl(
    defineOption(
      "<MiB>",
      numberInRange(1),
      "reject a run that needs more memory (default: what is allowed)",
      "--mem_mb",
    ),
  ),
};

/** A pipeline's steps before MELODIC. */
export type Preset = "none" | "feat" | "aroma";

/** The preprocessing steps before the estimate. An explicit option overrides the preset's value. */
export interface PrepareOptions {
  /** `feat`: FEAT's mask, SUSAN at 5 mm, and a 100 s high-pass. `aroma`: no dummy scans, and SUSAN at 6 mm. */
  preset?: Preset;
  /** The number of initial volumes to drop. `auto` drops the non-steady-state volumes. */
  dummyScans?: number | "auto";
  /** Removes outlier volumes from the prepared run too. The estimate always excludes them. */
  dropSpoiled?: boolean;
  /** The FWHM of the smoothing, in millimetres. */
  smooth?: number;
  /** By default, `susan`. */
  smoothKind?: "susan" | "gaussian";
  /** The cut-off period of the high-pass filter, in seconds. 0 disables a preset's filter. */
  highPass?: number;
  /** FEAT's running line, which is the default, or SPM's cosines. */
  highPassKind?: "line" | "cosine";
  /** The degree of the polynomial to remove. 1 is a linear detrend. */
  detrend?: number;
  /** Path of a table with one row per volume. By default, fMRIPrep's confounds in the run's directory. */
  confounds?: string;
  /** The columns of the confounds to regress out. `*` and `?` are wildcards. */
  regress?: string[];
}

export const PREPARE_OPTIONS: OptionTable<PrepareOptions> = {
  preset: defineOption(
    "<name>",
    oneOf(["none", "feat", "aroma"]),
    "none, feat (FEAT's mask, 5 mm, 100 s) or aroma (dummy scans, 6 mm)",
  ),
  dummyScans: defineOption(
    "<n|auto>",
    v.union([integerInRange(0), v.literal("auto")], "a whole number, or auto"),
    "volumes to drop; auto finds those that are not yet steady",
  ),
  dropSpoiled: defineSwitch("remove outlier volumes from the outputs too, not only from the estimate"),
  smooth: defineOption("<mm>", numberInRange(0, 50), "the FWHM of the smoothing"),
  smoothKind: defineOption("<kind>", oneOf(["susan", "gaussian"]), "susan (default) or gaussian"),
  highPass: defineOption("<seconds>", numberInRange(0), "the cut-off of the high-pass filter"),
  highPassKind: defineOption("<kind>", oneOf(["line", "cosine"]), "line (FEAT's, the default) or cosine"),
  detrend: defineOption("<degree>", integerInRange(0, 20), "remove a polynomial; 1 is a linear detrend"),
  regress: defineOption("<names>", listOf(NAME), "confounds to regress out, such as 'trans_?,rot_?,csf'"),
  confounds: asInput(defineOption("<tsv>", PATH, "the table for --regress (default: fMRIPrep's beside the run)")),
};

const PRESETS: Record<Preset, PrepareOptions> = {
  none: {},
  feat: { smooth: 5, highPass: 100 },
  aroma: { dummyScans: "auto", smooth: 6 },
};

/** Every step's setting, once the preset has been applied. */
export type PrepareSettings = Required<Omit<PrepareOptions, "confounds">>;

export function resolvePrepareSettings(options: PrepareOptions): PrepareSettings {
  const { preset = "none" } = options, base = PRESETS[preset];
  const { dummyScans = base.dummyScans ?? 0, smooth = base.smooth ?? 0, highPass = base.highPass ?? 0 } = options;
  const { smoothKind = "susan", highPassKind = "line", detrend = 0, regress = [], dropSpoiled = false } = options;
  if (options.smoothKind === "gaussian" && !smooth) throwUsageError("--smooth-kind does nothing without --smooth.");
  if (options.highPassKind === "cosine" && !highPass) {
    throwUsageError("--high-pass-kind does nothing without --high-pass.");
  }
  if (options.confounds && regress.length === 0 && dummyScans !== "auto") {
    throwUsageError("--confounds needs --regress, to name the columns. Use --regress '*' for all of them.");
  }
  return { preset, dummyScans, dropSpoiled, smooth, smoothKind, highPass, highPassKind, detrend, regress };
}
