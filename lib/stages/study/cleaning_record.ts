// How a study's run was cleaned, from the sidecar that `clean` wrote next to it.
import { stripImageExtension } from "../../formats/image_names.ts";
import { parseSidecar } from "../../formats/sidecars.ts";
import { stripHemisphere } from "../../formats/surface_names.ts";
import { fromParameters } from "../../options.ts";
import { readOwnSidecar } from "../../workflow/own_sidecar.ts";
import { REMOVAL_OPTIONS } from "../clean/options.ts";
import type { CleanSidecar, LabelOrigin } from "../clean/sidecar.ts";
import { isFilterStep } from "../dimest/methods_text.ts";
import type { Step } from "../preprocess/prepared.ts";

/** The cleaning that a run had before the study read it. */
export interface CleaningRecord {
  /** The strategy of `clean`. */
  Strategy: "adaptive" | "regfilt";
  /** Whether the variance that noise shares with other components was removed too. */
  Aggressive: boolean;
  /** Whether `--shrink` was given. */
  Shrink: boolean;
  /** Who labelled the components. */
  LabelOrigin: LabelOrigin;
  /** Whether the rule's CSF criterion was applied. Absent where that is not recorded. */
  CsfCriterion?: boolean;
  /** The columns that were regressed out. */
  Confounds: string[];
  /** The smoothing and filtering before the cleaning. Absent if release 0.3.0 cleaned the run. */
  Preprocessing?: Step[];
}

/** Undefined if the run at `path` has no sidecar of a cleaning. */
export function readCleaningRecord(path: string): CleaningRecord | undefined {
  const sidecarPath = `${stripImageExtension(stripHemisphere(path))}.json`;
  const content = readOwnSidecar(sidecarPath, "DegreesOfFreedomSpent");
  if (!content) return undefined;
  const { Parameters, LabelOrigin, LabelledBy, CsfCriterion, Confounds, Runs: [{ Preprocessing }] } = parseSidecar<
    CleanSidecar
  >(
    "clean",
    content,
    sidecarPath,
  );
  const { strategy, aggressive = false, shrink = false } = fromParameters(REMOVAL_OPTIONS, Parameters);
  return {
    Strategy: strategy!,
    Aggressive: aggressive,
    Shrink: shrink,
    LabelOrigin: LabelOrigin ?? LabelledBy,
    CsfCriterion,
    Confounds,
    Preprocessing: Preprocessing?.filter(isFilterStep),
  };
}
