// The methods paragraph of a group ICA, written from its sidecar alone.
import { REPRODUCIBLE_CORRELATION } from "../../algorithms/group/agreement.ts";
import { MAX_TESTED_MAP_COUNT } from "../../algorithms/group/folds.ts";
import { sum } from "../../compute/linalg/statistics.ts";
import { formatCount, formatList } from "../../text.ts";
import { describeLabelOrigin } from "../clean/methods_text.ts";
import { describeStep, isFilterStep } from "../dimest/methods_text.ts";
import type { StudyRunRecord } from "../study/record.ts";
import { describeOrderChoice, describeReproducibility } from "./describe.ts";
import type { GicaSidecar } from "./sidecar.ts";

/** Names the runs that a statement holds for, unless it holds for all. */
function describeSubset(count: number, totalCount: number): string {
  return count === totalCount ? "Each run was" : `${count} of the ${totalCount} runs ${count === 1 ? "was" : "were"}`;
}

/** Returns one sentence for each distinct non-empty description. */
function describeRuns(runs: readonly StudyRunRecord[], describe: (run: StudyRunRecord) => string): string[] {
  return Array.from(Map.groupBy(runs, describe)).filter(([text]) => text)
    .map(([text, { length }]) => `${describeSubset(length, runs.length)} ${text}.`);
}

function describeRunCleaning({ Cleaning }: StudyRunRecord): string {
  if (!Cleaning) return "";
  const { Strategy, Aggressive, Shrink, LabelOrigin, CsfCriterion, Confounds, Preprocessing = [] } = Cleaning;
  const steps = Preprocessing.length > 0 ? `, after ${formatList(Preprocessing.map(describeStep))},` : "";
  const strategy = Strategy === "adaptive"
    ? ", where their maps were significant, together with the excess variance of disturbed volumes"
    : Shrink
    ? ", where their maps were significant"
    : "";
  return `cleaned${steps} with its own spatial ICA: the components that were labelled as noise${
    describeLabelOrigin(LabelOrigin, CsfCriterion)
  } were removed ${Aggressive ? "aggressively" : "non-aggressively"}${strategy}${
    Confounds.length > 0 ? ", and confounds were regressed out" : ""
  }`;
}

function describeRunSteps({ Preprocessing }: StudyRunRecord): string {
  // The columns of a pattern such as motion_outlier* differ between runs.
  const phrases = Preprocessing.flatMap((step) =>
    step.Step === "Regress" ? "regressing out confounds" : isFilterStep(step) ? describeStep(step) : []
  );
  return phrases.length > 0 ? `prepared by ${formatList(phrases)}` : "";
}

function describeExcludedVolumes(runs: readonly StudyRunRecord[]): string | false {
  const dummyCount = sum(
    runs.flatMap(({ Preprocessing }) => Preprocessing.map((step) => step.Step === "DropVolumes" ? step.Count : 0)),
  );
  const outlierCount = runs.flatMap(({ SpoiledVolumes }) => SpoiledVolumes).length;
  const phrases = [
    ...dummyCount > 0 ? [formatCount(dummyCount, "dummy scan")] : [],
    ...outlierCount > 0 ? [formatCount(outlierCount, "outlier volume")] : [],
  ];
  return phrases.length > 0 && `The group analysis excluded ${formatList(phrases)} in all.`;
}

export function describeGroupIca(sidecar: GicaSidecar): string {
  const { StudyRuns, SubjectCount, VoxelCount, ModelOrder, ComponentCount, HeldOutThreshold, Parameters } = sidecar;
  return [
    `Group ICA was run with boldrank ${sidecar.GeneratedBy[0].Version}, on ${formatCount(StudyRuns.length, "run")} of`,
    `${formatCount(SubjectCount, "subject")}, in the ${VoxelCount.toLocaleString("en")} voxels that all runs have.`,
    ...describeRuns(StudyRuns, describeRunCleaning),
    ...describeRuns(StudyRuns, describeRunSteps),
    describeExcludedVolumes(StudyRuns),
    "Each run was reduced to its leading principal maps, in units of each voxel's noise, and the variance of its",
    "strongest maps was capped. The subjects were then combined with equal weights.",
    ModelOrder !== null &&
    "A principal map of one half of the subjects counted as shared if the other half's variance " +
      `along it was over ${HeldOutThreshold} times that along the same map after a spatial displacement, which gave ${
        formatCount(ModelOrder, "shared dimension")
      }${ModelOrder === MAX_TESTED_MAP_COUNT ? ", which is all that were tested" : ""}.`,
    Parameters.Dim === null && ModelOrder! > 0 &&
    "The subjects were split into halves in three ways, and each half was " +
      `decomposed at several orders. A map counted as reproducible if it matched between halves at r > ${REPRODUCIBLE_CORRELATION}.`,
    ...ComponentCount === 0 ? ["No maps were extracted."] : [
      describeOrderChoice(sidecar),
      "The maps were found by FastICA on skewness (Hyvärinen, 1999), and thresholded at a probability of 0.5 under a",
      "mixture model (Beckmann and Smith, 2004), or by a test against the noise where that left no voxel.",
      describeReproducibility(sidecar),
    ],
  ].filter(Boolean).join(" ");
}
