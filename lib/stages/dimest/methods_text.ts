import { isCountedRule } from "../../algorithms/order/edge/candidates.ts";
import { MAX_REDUNDANCY_RATIO } from "../../algorithms/order/edge/threshold.ts";
import { sum } from "../../compute/linalg/statistics.ts";
import { formatCount, formatList } from "../../text.ts";
import type { IcaSidecar } from "../ica/sidecar.ts";
import type { Step } from "../preprocess/prepared.ts";
import { describeVolumes } from "../preprocess/screen.ts";
import type { DimestSidecar } from "./sidecar.ts";

/** Whether a step smooths, scales or filters the data, with settings that do not depend on the run's confounds. */
export function isFilterStep({ Step }: Step): boolean {
  return !/^(Drop|Join|Regress)/.test(Step);
}

export function describeStep(step: Step): string {
  switch (step.Step) {
    case "DropVolumes":
      return `dropping the first ${step.Count === 1 ? "volume" : `${step.Count} volumes`}`;
    case "DropSpoiled":
      return `dropping outlier ${describeVolumes(step.Volumes)}`;
    case "FeatMask":
      return "masking and scaling as in FEAT";
    case "Smooth":
      return `${step.Kind === "susan" ? "SUSAN" : "Gaussian"} smoothing at ${step.FWHM} mm FWHM${
        step.Kind === "susan" ? " (Smith and Brady, 1997)" : ""
      }`;
    case "HighPass":
      return `high-pass filtering at ${step.Cutoff} s with ${
        step.Kind === "line" ? "a Gaussian-weighted running line" : "a cosine basis"
      }`;
    case "Detrend":
      return `removing a polynomial trend of degree ${step.Degree}`;
    case "Regress":
      return `regressing out ${step.Columns.join(", ")}`;
    case "Join":
      return `joining ${step.Count} runs, each demeaned and scaled by its own noise`;
  }
}

function describeEdge({ NoiseModel }: DimestSidecar): string {
  const { Redundancy, Bounded, Rules = [], TransientCount = 0 } = NoiseModel!;
  const rejected = Rules.filter((rule) => !isCountedRule(rule)).length, measured = Redundancy.toPrecision(3);
  return [
    "The noise was whitened in time, and the eigenvalue distribution of spatially correlated noise (a generalisation " +
    `of Marchenko and Pastur, 1967) was fitted to the bulk of the spectrum, at a measured ${measured} voxels per ` +
    "independent sample. Only components that replicated in held-out volumes were excluded from that measurement.",
    Bounded
      ? `The spectrum had no gap, so the distribution was held at ${MAX_REDUNDANCY_RATIO} times that redundancy, which is a ` +
        "convention, and components were counted if they exceeded its upper edge."
      : "Components were counted if they exceeded its upper edge by more than the Tracy–Widom fluctuation allows " +
        "(Johnstone, 2001).",
    rejected > 0 &&
    `Of those, ${rejected} ${
      rejected === 1 ? "was" : "were"
    } attributed to temporal filtering or smooth noise, and not counted.`,
    TransientCount > 0 && `Artefacts that were confined to a single volume added ${TransientCount} to the count.`,
  ].filter(Boolean).join(" ");
}

function describeMethod(sidecar: DimestSidecar): string {
  const { Method, Criterion, Discount } = sidecar;
  if (Method === "edge") return describeEdge(sidecar);
  return `MELODIC's "${Criterion}" criterion (Beckmann and Smith, 2004) was applied to the spectrum of the variance-normalised data, with ` +
    `${Discount.toPrecision(3)} voxels taken for one independent sample (method "${Method}").`;
}

type DataDescription = Pick<DimestSidecar, "Preprocessing" | "VoxelCount" | "VolumeCount" | "SpoiledVolumes" | "Runs">;

/** Returns each distinct step of joined runs, and the total numbers of volumes that were removed. */
function describeJoined({ Preprocessing, Runs }: DataDescription, areOutliersExcluded: boolean): string[] {
  const steps = Runs!.flatMap((run) => run.Preprocessing);
  const dummyCount = sum(steps.map((step) => step.Step === "DropVolumes" ? step.Count : 0));
  const outlierCount = Runs!.flatMap((run) => run.SpoiledVolumes).length;
  const isExcluded = areOutliersExcluded || steps.some(({ Step }) => Step === "DropSpoiled");
  return [
    ...dummyCount > 0 ? [`dropping the runs' first volumes (${dummyCount} in all)`] : [],
    ...outlierCount > 0 && isExcluded ? [`excluding outlier volumes (${outlierCount} in all)`] : [],
    ...new Set([...steps.filter(({ Step }) => !Step.startsWith("Drop")), ...Preprocessing].map(describeStep)),
  ];
}

/** @param areOutliersExcluded Whether the analysis excluded the outlier volumes that were not dropped from the run. */
function describeData(sidecar: DataDescription, areOutliersExcluded: boolean): string {
  const { Preprocessing, VoxelCount, VolumeCount, SpoiledVolumes = [], Runs } = sidecar;
  const isExcluded = areOutliersExcluded && SpoiledVolumes.length > 0 &&
    !Preprocessing.some(({ Step }) => Step === "DropSpoiled");
  const exclusionPhrases = isExcluded ? [`excluding outlier ${describeVolumes(SpoiledVolumes)}`] : [];
  const phrases = Runs
    ? describeJoined(sidecar, areOutliersExcluded)
    : [...exclusionPhrases, ...Preprocessing.map(describeStep)];
  const steps = formatList(phrases);
  return `${VoxelCount.toLocaleString("en")} voxels and ${VolumeCount} volumes${steps && `, after ${steps}`}`;
}

function describeCount(sidecar: DimestSidecar): string {
  const { ModelOrder, ModelOrderRange: range, OrderReason } = sidecar;
  const rangeText = range && range[0] < range[1]
    ? ` (${range.join(" to ")} under other assumptions about the noise)`
    : "";
  return `${describeMethod(sidecar)} The count was ${ModelOrder}${rangeText}.${OrderReason ? ` ${OrderReason}` : ""}`;
}

/** A paragraph for a paper's methods section, for an estimate with no decomposition. */
export function describeEstimate(sidecar: DimestSidecar): string {
  const { ComponentCount, GeneratedBy: [{ Version }], Method } = sidecar;
  return `An order of ${ComponentCount} components was estimated with boldrank ${Version}, from ` +
    `${describeData(sidecar, Method !== "melodic")}. ${describeCount(sidecar)}`;
}

function describeIca(
  { Decomposition, SearchDimensions: D, Parameters }: IcaSidecar,
): string {
  if (Decomposition === "given") return "The time courses were given, and their maps were found by regression.";
  const fastIca = `FastICA on skewness (Hyvärinen, 1999) was run from ${
    formatCount(Number(Parameters.Starts), "random start")
  }`;
  if (Decomposition === "square") return `${fastIca} on the leading principal components, and the best start was kept.`;

  return "The data were reduced to the strongest principal components, together with the time courses of the most " +
    `skewed maps among the first ${D}. ${fastIca} in that subspace, and the best start was kept. Components with no ` +
    "skew were then separated by kurtosis.";
}

/** Unlike an estimate's, a decomposition's `VolumeCount` includes the outlier volumes that were not dropped. */
function countValidVolumes(sidecar: IcaSidecar): number {
  const retained = (sidecar.Runs ?? [sidecar]).filter(({ Preprocessing }) =>
    !Preprocessing.some(({ Step }) => Step === "DropSpoiled")
  );
  return sidecar.VolumeCount - retained.flatMap(({ SpoiledVolumes }) => SpoiledVolumes).length;
}

/** As `describeEstimate`, for a decomposition and the estimate of its order, if it had one. */
export function describeDecomposition(sidecar: IcaSidecar): string {
  const { ComponentCount, Decomposition, Estimate, GeneratedBy: [{ Version }] } = sidecar;
  return [
    `Spatial ICA with ${formatCount(ComponentCount, "component")} was run with boldrank ${Version}, on ${
      describeData({ ...sidecar, VolumeCount: countValidVolumes(sidecar) }, true)
    }.`,
    Estimate ? describeCount(Estimate) : Decomposition !== "given" && "The number of components was set in advance.",
    describeIca(sidecar),
    "Variance normalisation, the Z maps and their mixture models followed Beckmann and Smith (2004).",
  ].filter(Boolean).join(" ");
}
