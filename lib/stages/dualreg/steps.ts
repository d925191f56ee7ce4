// A run should get the preprocessing that the maps' data had. Without a high-pass, for example, its time courses would drift.
import { basename } from "node:path";
import type { StoredSidecar } from "../../formats/fsl/stored_sidecar.ts";
import { fromParameters, pickOptions } from "../../options.ts";
import { formatList } from "../../text.ts";
import { warnIf, type Warning } from "../../warnings.ts";
import { describeStep } from "../dimest/methods_text.ts";
import type { GicaSidecar } from "../gica/sidecar.ts";
import type { StudyRun } from "../study/list.ts";
import { STEP_OPTIONS, type StepOptions } from "../study/options.ts";

/**
 * Returns the preprocessing options of the `gica` that made the maps, if `requested` has none and one of `runs` has the file
 * name of one of its inputs. Other files may have been preprocessed since, so they get no step, but a warning.
 */
export function inheritPreprocessing(
  sidecar: StoredSidecar | undefined,
  runs: readonly StudyRun[],
  requested: StepOptions,
): { steps: StepOptions; warnings: Warning[] } {
  const hasStepOption = Object.values(pickOptions(STEP_OPTIONS, requested)).some((value) => value !== undefined);
  if (hasStepOption || !sidecar?.StudyRuns) return { steps: {}, warnings: [] };
  const { StudyRuns, Parameters } = sidecar as unknown as GicaSidecar,
    names = new Set(StudyRuns.map(({ Source }) => basename(Source)));
  if (runs.some(({ label }) => names.has(basename(label)))) {
    return { steps: fromParameters(STEP_OPTIONS, Parameters), warnings: [] };
  }
  const phrases = StudyRuns[0].Preprocessing.filter(({ Step }) => !Step.startsWith("Drop")).map(describeStep);
  const message =
    `The maps come from runs that were prepared by ${formatList(phrases)}, but these runs were not among ` +
    "them, and got no such step. Give the options that gica had, or --preset none if the runs are already prepared.";
  return { steps: {}, warnings: warnIf(phrases.length > 0, "STEPS_NOT_APPLIED", message) };
}
