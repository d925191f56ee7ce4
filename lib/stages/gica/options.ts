import { defineOption, integerInRange, type OptionTable, type Parameters, toParameters } from "../../options.ts";
import { DIRECTORY_OPTIONS, type FolderOptions, SEARCH_OPTIONS } from "../ica/options.ts";
import { resolvePrepareSettings } from "../preprocess/options.ts";
import { STUDY_OPTIONS, type StudyOptions } from "../study/options.ts";

/** How the group is decomposed. */
export interface GroupOptions {
  /** The number of components, up to 500. By default, it is chosen, which takes four subjects. */
  dim?: number;
  /** The seed of the ICA's random starts. By default, 1. */
  seed?: number;
}

export const GROUP_OPTIONS: OptionTable<GroupOptions> = {
  dim: defineOption(
    "<k>",
    integerInRange(1, 500),
    "the number of components (default: chosen by split-half reproducibility)",
    "-d",
  ),
  seed: SEARCH_OPTIONS.seed,
};

/** Options of {@linkcode gica}. Each is the command line's option of the same name. */
export interface GicaOptions extends StudyOptions, GroupOptions, FolderOptions {}

export const GICA_OPTIONS: OptionTable<GicaOptions> = { ...STUDY_OPTIONS, ...GROUP_OPTIONS, ...DIRECTORY_OPTIONS };

export function getGicaParameters(options: GicaOptions): Parameters {
  return toParameters(GICA_OPTIONS, { ...options, ...resolvePrepareSettings(options) });
}
