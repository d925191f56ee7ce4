import { readDesignFilters } from "../../formats/fsl/design.ts";
import type { FeatFolder } from "../../formats/fsl/feat_directory.ts";
import type { RecordedRun } from "../../formats/fsl/recorded_runs.ts";
import type { Step } from "../preprocess/prepared.ts";

/** The smoothing and the filter that a FEAT directory's design records. */
export function listFeatSteps(feat?: FeatFolder): Step[] {
  const { smooth = 0, highPass = 0 } = feat?.design ? readDesignFilters(feat.design) : {};
  const steps: (Step | false)[] = [
    smooth > 0 && { Step: "Smooth", Kind: "susan", FWHM: smooth },
    highPass > 0 && { Step: "HighPass", Kind: "line", Cutoff: highPass },
  ];
  return steps.filter((step) => step !== false);
}

/** What FEAT and then boldrank did to a run before it was decomposed. */
export function listStepsBeforeIca({ steps }: RecordedRun, feat?: FeatFolder): Step[] {
  return [...listFeatSteps(feat), ...steps as Step[]];
}

export function isTemporal({ Step }: Step): boolean {
  return ["HighPass", "Detrend", "Regress"].includes(Step);
}
