import { CRITERIA, type Criterion } from "../../algorithms/order/criteria/criteria.ts";
import { throwUsageError } from "../../errors.ts";
import {
  defineOption,
  formatFlag,
  integerInRange,
  numberInRange,
  oneOf,
  type OptionTable,
  type Parameters,
  toParameters,
  withDefault,
} from "../../options.ts";
import {
  INPUT_OPTIONS,
  type InputOptions,
  PREPARE_OPTIONS,
  type PrepareOptions,
  resolvePrepareSettings,
} from "../preprocess/options.ts";
import type { Method } from "./sidecar.ts";

/** How the order is estimated. */
export interface MethodOptions {
  /** By default, `edge`. */
  method?: Method;
  /** For the methods other than `edge`. By default, `lap`. */
  criterion?: Criterion;
  /** The voxels to take for one independent sample, in place of the method's own discount. */
  discount?: number;
  /** Makes the discount this many times the resels. */
  reselConstant?: number;
  /** The upper limit of the order and of `MelodicDim`. */
  maxDim?: number;
}

export const METHODS: readonly Method[] = ["edge", "melodic", "derived", "matched"];

export const METHOD_OPTIONS: OptionTable<MethodOptions> = {
  method: withDefault(defineOption("<name>", oneOf(METHODS), "edge, melodic, derived or matched"), "edge"),
  criterion: defineOption(
    "<name>",
    oneOf(CRITERIA),
    "not for edge: lap (default), bic, mdl, aic, rrn, aut, mean or median",
  ),
  discount: defineOption("<r>", numberInRange(1e-6), "not for edge: take r voxels for one independent sample"),
  reselConstant: defineOption("<c>", numberInRange(1e-6), "not for edge: make the discount c times the resels"),
  maxDim: defineOption("<k>", integerInRange(2), "the highest order to give"),
};

/** Options of {@linkcode dimest}. Each is the command line's option of the same name. */
export interface DimestOptions extends InputOptions, PrepareOptions, MethodOptions {}

export const DIMEST_OPTIONS: OptionTable<DimestOptions> = { ...METHOD_OPTIONS, ...INPUT_OPTIONS, ...PREPARE_OPTIONS };

/** @throws A usage error for options that contradict each other. */
export function resolveDimestOptions<Options extends DimestOptions>(options: Options): Options {
  const { method = "edge", criterion = "lap", discount, reselConstant } = options;
  const misplaced = (["criterion", "discount", "reselConstant"] as const).find((key) => options[key] !== undefined);
  if (method === "edge" && misplaced) {
    throwUsageError(`${formatFlag(misplaced)} needs --method melodic, derived or matched.`);
  }
  if (discount !== undefined && reselConstant !== undefined) {
    throwUsageError("give --discount or --resel-constant, and not both.");
  }
  return { ...options, ...resolvePrepareSettings(options), criterion: method === "edge" ? undefined : criterion };
}

export function getDimestParameters(options: DimestOptions): Parameters {
  return toParameters(DIMEST_OPTIONS, resolveDimestOptions(options));
}
