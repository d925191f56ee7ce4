import { type OptionTable, type Parameters, toParameters } from "../../options.ts";
import {
  INPUT_OPTIONS,
  type InputOptions,
  PREPARE_OPTIONS,
  type PrepareOptions,
  resolvePrepareSettings,
} from "../preprocess/options.ts";

/** The preprocessing of each run of a study. With `regress`, each run uses its own fMRIPrep confounds file. */
export type StepOptions = Omit<PrepareOptions, "confounds" | "dropSpoiled">;

const { confounds: _confounds, dropSpoiled: _dropSpoiled, ...steps } = PREPARE_OPTIONS;

export const STEP_OPTIONS: OptionTable<StepOptions> = steps;

/** How the runs of a study are read and prepared. */
export interface StudyOptions extends InputOptions, StepOptions {}

export const STUDY_OPTIONS: OptionTable<StudyOptions> = { ...INPUT_OPTIONS, ...STEP_OPTIONS };

/** The settings that affect each run, as a sidecar records them. */
export function getStudyParameters(options: StudyOptions): Parameters {
  return toParameters(STUDY_OPTIONS, { ...options, ...resolvePrepareSettings(options) });
}
