import * as v from "valibot";
import { throwUsageError } from "../../errors.ts";
import { INPUT_OPTIONS, type InputOptions, PREPARE_OPTIONS } from "../preprocess/options.ts";
import {
  checkOptions,
  defineOption,
  defineSwitch,
  integerInRange,
  listOf,
  NAME,
  numberInRange,
  oneOf,
  type OptionSchema,
  type OptionTable,
  PATH,
} from "../../options.ts";
import type { NoiseModelName } from "../../algorithms/reml/bases.ts";
import type { ScoringOptions } from "../../algorithms/reml/scoring.ts";
import type { MatrixSource } from "../../formats/named_matrix.ts";

/** Options of both kinds of ReML fit. */
export interface FitOptions {
  /** Stop once gᵀW⁻¹g is no more than this. By default, 10⁻¹⁶ on matrices, and 10⁻⁸ on a run. */
  tolerance?: number;
  /** By default, 200. */
  maxIterations?: number;
  /** The number of independent samples behind the covariance. Standard errors need it. */
  samples?: number;
}

export const FIT_OPTIONS: OptionTable<FitOptions> = {
  tolerance: defineOption("<x>", numberInRange(0), "stop once gᵀW⁻¹g is below this (default: 1e-16; for a run, 1e-8)"),
  maxIterations: defineOption("<n>", integerInRange(0), "(default: 200)"),
  samples: defineOption("<n>", numberInRange(1), "N, which standard errors need"),
};

export function getScoringOptions(
  { tolerance, maxIterations = 200 }: FitOptions,
  defaultTolerance: number,
): ScoringOptions {
  return { tolerance: tolerance ?? defaultTolerance, maxIterations };
}

/** Options of {@linkcode reml}. Each is the command line's option of the same name. */
export interface RemlOptions extends InputOptions, FitOptions {
  /** By default, `fast`. */
  model?: NoiseModelName;
  /** The cut-off in seconds, or 0 for none. By default, 128. */
  highPass?: number;
  /** A row for each volume. The mean is added to it. Several runs take their rows in turn, or a path each. */
  design?: MatrixSource | readonly string[];
  /** The columns whose F-test selects the voxels, or `["none"]`. By default, all but those with a nuisance's name. */
  interest?: string[];
  /** Adds an excess variance for each disturbed volume to the serial model. */
  volumeVariances?: boolean;
  /** The volumes to drop from the start. `auto` drops those that are not yet steady. */
  dummyScans?: number | "auto";
}

/** The rows themselves are checked as they are loaded. */
export const MATRIX: OptionSchema<MatrixSource> = v.union(
  [PATH, v.custom<ArrayLike<number>[]>(Array.isArray)],
  "a path, or a list of rows",
);

export const MODEL: OptionSchema<NoiseModelName> = oneOf(["fast", "ar1"]);

export const REML_OPTIONS: OptionTable<RemlOptions> = {
  design: defineOption("<table>", MATRIX, "one column per regressor, or FSL's design.mat"),
  ...FIT_OPTIONS,
  ...INPUT_OPTIONS,
  model: defineOption("<name>", MODEL, "fast (default) or ar1"),
  volumeVariances: defineSwitch("add a variance for each disturbed volume, as in robust weighted least squares"),
  highPass: { ...PREPARE_OPTIONS.highPass, help: "the cut-off; 0 for none (default: 128)" },
  interest: defineOption(
    "<names>",
    listOf(NAME),
    "the design's columns whose F-test selects voxels (default: all but nuisance)",
  ),
  dummyScans: PREPARE_OPTIONS.dummyScans,
};

export function checkRemlOptions(options: RemlOptions): void {
  checkOptions(options, REML_OPTIONS);
  if (options.interest && !options.design) throwUsageError("--interest needs --design.");
}
