// The sentences on classification and cleaning, for a paper's methods section.
import { EDGE_DEPTH } from "../../algorithms/denoise/aroma.ts";
import { SHRINK_THRESHOLDS } from "../../algorithms/denoise/denoise.ts";
import type { MelodicDirectory } from "../../formats/fsl/melodic_directory.ts";
import { fromParameters } from "../../options.ts";
import { formatCount, formatList } from "../../text.ts";
import { VERSION } from "../../version.ts";
import { getDescribableSidecar } from "../classify/origin.ts";
import type { ClassifySidecar } from "../classify/sidecar.ts";
import { describeDecomposition, describeStep, isFilterStep } from "../dimest/methods_text.ts";
import type { Step } from "../preprocess/prepared.ts";
import { hasDofMap, REMOVAL_OPTIONS } from "./options.ts";
import type { CleaningResult } from "./removal.ts";
import type { CleanSidecar, LabelOrigin } from "./sidecar.ts";

const AROMA = "the rule of ICA-AROMA (Pruim et al., 2015, NeuroImage 112:267–277)";
const NON_AGGRESSIVE = "Griffanti et al., 2014, NeuroImage 95:232–247";

export function describeClassification({ ComponentCount, NoiseComponents, VoxelCounts }: ClassifySidecar): string {
  const csf = VoxelCounts.Csf > 0
    ? "and its CSF mask was the deeper voxels whose probability of CSF was over 0.8"
    : "and its CSF criterion was not applied";
  return `The components were classified by ${AROMA}, as boldrank ${VERSION} applies it on the run's own grid: its edge ` +
    `mask was the brain's outer ${EDGE_DEPTH} mm, ${csf}. It marked ${NoiseComponents.length} of the ` +
    `${ComponentCount} components as noise.`;
}

/** Returns an empty string if the directory does not record its methods. */
export function describeStoredDecomposition(directory: MelodicDirectory): string {
  const sidecar = getDescribableSidecar(directory);
  return sidecar ? describeDecomposition(sidecar) : "";
}

const LABEL_ORIGINS: Record<LabelOrigin, string> = {
  rule: ` by ${AROMA}`,
  hand: " by hand",
  FIX: " by FIX (Salimi-Khorshidi et al., 2014, NeuroImage 90:449–468)",
  AROMA: " by ICA-AROMA (Pruim et al., 2015, NeuroImage 112:267–277)",
  other: "",
};

/** Completes "labelled as noise". `hasCsfCriterion` is undefined where that is not recorded. */
export function describeLabelOrigin(origin: LabelOrigin, hasCsfCriterion?: boolean): string {
  return `${LABEL_ORIGINS[origin]}${hasCsfCriterion === false ? ", without its CSF criterion," : ""}`;
}

function formatDegreesOfFreedom({ DegreesOfFreedomSpent }: CleanSidecar): string {
  return `${formatCount(Number(DegreesOfFreedomSpent.toFixed(1)), "degree")} of freedom`;
}

function countDisturbedVolumes({ Runs }: CleanSidecar): number {
  return Runs.flatMap(({ VolumeWeights = [] }) => VolumeWeights).filter((weight) => weight > 0 && weight < 1).length;
}

/** Says which data were cleaned. Their steps may differ from those of the run that was decomposed. */
function describeCleanedData({ Runs }: CleanSidecar, icaSteps: readonly Step[]): string {
  const listPhrases = (steps: readonly Step[]): string[] => [
    ...new Set(steps.filter(isFilterStep).map(describeStep)),
  ];
  const phrases = listPhrases(Runs.flatMap(({ Preprocessing = [] }) => Preprocessing)),
    data = Runs.length > 1 ? `the ${Runs.length} runs` : "the run";
  if (phrases.length > 0) return `${data} after ${formatList(phrases)}`;
  return listPhrases(icaSteps).length > 0 ? `${data} as supplied, with none of the ICA's preprocessing added` : data;
}

/** The methods paragraph of a cleaning, from its sidecar and from those of its decomposition and its labels. */
export function describeCleaning(
  { sidecar, directory, labels: { classification }, recordedRuns }: Pick<
    CleaningResult,
    "sidecar" | "directory" | "labels" | "recordedRuns"
  >,
): string {
  const { NoiseComponents: { length: noiseCount }, ComponentCount, Confounds, ConfoundFilter, Runs, Parameters } =
    sidecar;
  const options = fromParameters(REMOVAL_OPTIONS, Parameters), isAdaptive = options.strategy === "adaptive";
  const interpolatedCount = Runs.flatMap((run) => run.UncleanedVolumes).length;
  const data = describeCleanedData(sidecar, recordedRuns[0].steps as Step[]),
    disturbedCount = countDisturbedVolumes(sidecar);
  const manner = options.aggressive
    ? "aggressively, with all the variance that their time courses explain"
    : `non-aggressively, by fitting all the time courses and subtracting only theirs (${NON_AGGRESSIVE})`;
  return [
    describeStoredDecomposition(directory),
    classification
      ? describeClassification(classification)
      : `Of the ${ComponentCount} components, ${noiseCount} ${noiseCount === 1 ? "was" : "were"} labelled as noise${
        LABEL_ORIGINS[sidecar.LabelOrigin!]
      }.`,
    noiseCount > 0
      ? `With boldrank ${VERSION}, the noise components were removed from ${data}. They were removed ${manner}.`
      : `With boldrank ${VERSION}, no component was removed from ${data}.`,
    Runs.length > 1 &&
    "The runs were fitted together, each demeaned and scaled by its own noise, and then returned to their own units.",
    Confounds.length > 0 && `The confounds ${Confounds.join(", ")} were regressed out of both the data and the ` +
      `time courses${ConfoundFilter.length > 0 ? ", after the same temporal filtering as the data" : ""}.`,
    noiseCount > 0 && hasDofMap(options) &&
    `Each noise map was weighted by max(0, 1 − ${
      SHRINK_THRESHOLDS[options.strategy!]
    }/p), where p is the local mean of its squared t value.`,
    isAdaptive &&
    "A variance for each volume was estimated by restricted maximum likelihood (Diedrichsen and Shadmehr, 2005, " +
      `NeuroImage 27:624–634). ${
        disturbedCount > 0
          ? `It weighted the fit, and the excess variance of ${
            formatCount(disturbedCount, "disturbed volume")
          } was removed.`
          : "No volume had excess variance."
      }`,
    interpolatedCount > 0 &&
    `Dummy scans and outlier volumes (${interpolatedCount} in all) took no part in the fit, and were ` +
      "interpolated from the cleaned volumes.",
    `The cleaning cost ${hasDofMap(options) ? "an average of " : ""}${
      formatDegreesOfFreedom(sidecar)
    }, in ${sidecar.VolumeCount} volumes.`,
  ].filter(Boolean).join(" ");
}

export function summariseCleaning(sidecar: CleanSidecar): string {
  const { NoiseComponents, ComponentCount, Confounds: { length }, Parameters } = sidecar,
    disturbedCount = countDisturbedVolumes(sidecar);
  const removed = formatList([
    `${NoiseComponents.length} of ${formatCount(ComponentCount, "component")}`,
    ...length > 0 ? [formatCount(length, "confound")] : [],
    ...disturbedCount > 0 ? [`the excess variance of ${formatCount(disturbedCount, "volume")}`] : [],
  ]);
  return `Removed ${removed}, at a cost of ${formatDegreesOfFreedom(sidecar)}${
    hasDofMap(fromParameters(REMOVAL_OPTIONS, Parameters)) ? " on average" : ""
  }`;
}
