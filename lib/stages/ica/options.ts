import * as v from "valibot";
import { throwUsageError } from "../../errors.ts";
import type { MatrixSource } from "../../formats/named_matrix.ts";
import {
  asControl,
  asInput,
  defineOption,
  defineSwitch,
  formatFlag,
  integerInRange,
  type OptionTable,
  type Parameters,
  PATH,
  toParameters,
  withDefault,
} from "../../options.ts";
import { DIMEST_OPTIONS, type DimestOptions, resolveDimestOptions } from "../dimest/options.ts";

/** How the components are searched for. */
export interface SearchOptions {
  /** The number of random starts. The best is kept, and the others measure its stability. By default, 4. */
  starts?: number;
  /** The random seed. By default, 1. */
  seed?: number;
}

export const SEARCH_DEFAULTS: Required<SearchOptions> = { starts: 4, seed: 1 };

export const SEARCH_OPTIONS: OptionTable<SearchOptions> = {
  starts: withDefault(
    defineOption("<n>", integerInRange(2, 100), "random starts: the best is kept, and the rest measure its stability"),
    SEARCH_DEFAULTS.starts,
  ),
  seed: withDefault(
    defineOption("<n>", integerInRange(0, 2 ** 31 - 1), "the random seed"),
    SEARCH_DEFAULTS.seed,
  ),
};

/** Options that replace the order estimate. */
export interface ComponentOptions {
  /** The number of components. */
  dim?: number;
  /** The mixing matrix: one row per volume, and one column per component. */
  mix?: MatrixSource;
}

const MATRIX = v.union([PATH, v.array(v.any())], "a path, or a list of rows");

export const COMPONENT_OPTIONS: OptionTable<ComponentOptions> = {
  dim: defineOption("<k>", integerInRange(1), "the number of components (default: from the estimate)", "-d"),
  mix: asInput(defineOption("<file>", MATRIX, "use these time courses, in their order: one row per volume")),
};

/** Options for the output directory. */
export interface FolderOptions {
  /** The directory to write. Without it, nothing is written. */
  output?: string;
  /** Replaces an existing decomposition. One with labels or other foreign files is renamed to a backup. */
  overwrite?: boolean;
}

export const DIRECTORY_OPTIONS: OptionTable<FolderOptions> = {
  output: asControl(defineOption("<directory>", PATH, "the directory to write, such as run.ica", "-o")),
  overwrite: asControl(defineSwitch("replace an existing decomposition, and keep a backup if it has labels")),
};

/** Options of {@linkcode ica}. Each is the command line's option of the same name. */
export interface IcaOptions extends DimestOptions, ComponentOptions, SearchOptions, FolderOptions {}

export const ICA_OPTIONS: OptionTable<IcaOptions> = {
  ...DIMEST_OPTIONS,
  ...COMPONENT_OPTIONS,
  ...SEARCH_OPTIONS,
  ...DIRECTORY_OPTIONS,
};

const ESTIMATE_KEYS = ["criterion", "discount", "reselConstant", "maxDim"] as const;
const OVERRIDDEN_KEYS = { dim: ESTIMATE_KEYS, mix: [...ESTIMATE_KEYS, "dim", "starts", "seed"] } as const;

/** @throws A usage error for an option that has no effect with `dim` or `mix`. */
export function getIcaParameters(options: IcaOptions): Parameters {
  for (const key of ["dim", "mix"] as const) {
    const overridden = options[key] && OVERRIDDEN_KEYS[key].find((other) => options[other] !== undefined);
    if (overridden) throwUsageError(`${formatFlag(overridden)} does nothing with ${formatFlag(key)}.`);
  }
  return {
    ...toParameters(ICA_OPTIONS, resolveDimestOptions(options)),
    ...options.mix && { Starts: null, Seed: null },
  };
}
