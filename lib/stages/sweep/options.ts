import {
  defineOption,
  integerInRange,
  listOf,
  type OptionTable,
  type Parameters,
  toParameters,
  withDefault,
} from "../../options.ts";
import { DIMEST_OPTIONS, type DimestOptions, resolveDimestOptions } from "../dimest/options.ts";
import { SEARCH_DEFAULTS, SEARCH_OPTIONS, type SearchOptions } from "../ica/options.ts";

/** What a sweep tries. */
export interface TrialOptions extends SearchOptions {
  /** How many networks to plant. By default, 10. */
  networks?: number;
  /** How many sets of networks to plant, from the seed onwards. Their results are averaged. By default, 3. */
  repeats?: number;
  /** The orders to try, besides ours and MELODIC's. By default, from a quarter of ours to twice it. */
  orders?: number[];
}

export const TRIAL_DEFAULTS: Required<Omit<TrialOptions, "orders">> = { networks: 10, repeats: 3, ...SEARCH_DEFAULTS };

export const TRIAL_OPTIONS: OptionTable<TrialOptions> = {
  networks: withDefault(
    defineOption("<n>", integerInRange(1, 100), "how many networks to plant"),
    TRIAL_DEFAULTS.networks,
  ),
  repeats: withDefault(
    defineOption("<n>", integerInRange(1, 100), "how many sets of networks to average, each from the next seed"),
    TRIAL_DEFAULTS.repeats,
  ),
  orders: defineOption(
    "<k,k,…>",
    listOf(integerInRange(1)),
    "the orders to try (default: from a quarter of ours to twice it)",
  ),
  ...SEARCH_OPTIONS,
};

/** Options of {@linkcode sweep}. Each is the command line's option of the same name. */
export interface SweepOptions extends DimestOptions, TrialOptions {}

export function getTrialSettings(options: TrialOptions): typeof TRIAL_DEFAULTS {
  const { networks = TRIAL_DEFAULTS.networks, repeats = TRIAL_DEFAULTS.repeats } = options;
  return {
    networks,
    repeats,
    starts: options.starts ?? TRIAL_DEFAULTS.starts,
    seed: options.seed ?? TRIAL_DEFAULTS.seed,
  };
}

/** Checks the options, and returns the settings that affect the result, as the sidecar records them. */
export const SWEEP_OPTIONS: OptionTable<SweepOptions> = { ...DIMEST_OPTIONS, ...TRIAL_OPTIONS };

/** The sidecar's points list the orders. */
export function getSweepParameters(options: SweepOptions): Parameters {
  const { Orders: _, ...parameters } = toParameters(SWEEP_OPTIONS, resolveDimestOptions(options));
  return parameters;
}
