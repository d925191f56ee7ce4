// Reads a run's stored decomposition and cleaning, for the group level.
import { join } from "node:path";
import { type MelodicDirectory, openMelodicDirectory } from "../../formats/fsl/melodic_directory.ts";
import { readSidecar } from "../../formats/sidecars.ts";
import { tryStat } from "../../io/files.ts";
import { fromParameters, type Parameters } from "../../options.ts";
import { computeDirectoryDigest } from "../../stages/clean/labels.ts";
import { REMOVAL_OPTIONS } from "../../stages/clean/options.ts";
import { CLEAN_OUTPUTS } from "../../stages/clean/outputs.ts";
import type { CleanSidecar } from "../../stages/clean/sidecar.ts";
import { formatOptionArguments } from "../../stages/dimest/report/melodic_command.ts";
import { STEP_OPTIONS } from "../../stages/study/options.ts";
import type { AnyStage } from "../../workflow/stage.ts";
import type { BidsFile } from "../file.ts";
import { getOutputPath, listMemberPaths, listMemberRuns } from "../output_paths.ts";
import { findRunPages, listDecompositions, type RunPages } from "../run_pages.ts";

export interface CleaningMetrics {
  readonly removedCount: number;
  readonly labelledBy: "rule" | "hand";
  readonly lostDegreesOfFreedom: number;
  /** The correlations of DVARS with framewise displacement. */
  readonly motionBefore?: number;
  readonly motionAfter?: number;
  readonly warningCodes: readonly string[];
  /** The options that determined the cleaned data, as text. Only runs with equal settings may be pooled. */
  readonly settings: string;
}

export interface StoredResults {
  /** The number of components of the decomposition, if there is one. */
  readonly order?: number;
  readonly pages: RunPages;
  readonly cleaning?: CleaningMetrics;
  /** The run was cleaned, but its input, its decomposition or its labels have changed since. */
  readonly isCleaningStale: boolean;
}

/** Release 0.3.0 gave joined runs the names of runs that are cleaned alone. */
export function listCleanedPaths(
  output: string,
  members: readonly BidsFile[],
  presetLabel: string,
  spec: AnyStage["outputs"][string],
): string[] {
  const isCurrent = tryStat(join(output, listMemberPaths(members, presetLabel, CLEAN_OUTPUTS.sidecar)[0]));
  return isCurrent
    ? listMemberPaths(members, presetLabel, spec)
    : members.map((member) => getOutputPath(member, presetLabel, spec));
}

/** `bids` cleans the data that it decomposed, so the decomposition's parameters give their preprocessing. */
function formatCleaningSettings({ Parameters, Runs }: CleanSidecar, { sidecar }: MelodicDirectory): string {
  const options = {
    ...fromParameters(STEP_OPTIONS, sidecar?.Parameters as Parameters ?? {}),
    ...fromParameters(REMOVAL_OPTIONS, Parameters),
  };
  const flags = formatOptionArguments(options).join(" ");
  return Runs[0].VolumeWeights ? flags : `${flags} in release 0.3.0, which dropped volumes`;
}

/**
 * @param estimate The sidecar of the run's estimate.
 * @param bolds The run's files.
 * @param sourceDigest Their digest when the estimate was made.
 */
export function readStoredResults(
  output: string,
  estimate: BidsFile,
  bolds: readonly string[],
  sourceDigest?: string,
): StoredResults {
  const presetLabel = estimate.name.entities.get("desc")!, members = listMemberRuns(estimate, bolds);
  const decompositions = listDecompositions(output, estimate, presetLabel).map((path) => ({
    path,
    directory: openMelodicDirectory(join(output, path)),
  }));
  const sidecarPath = join(output, listCleanedPaths(output, members, presetLabel, CLEAN_OUTPUTS.sidecar)[0]);
  const stored = tryStat(sidecarPath) && readSidecar<CleanSidecar>("clean", sidecarPath);
  // Under release 0.3.0's names, the sidecar may be that of the run alone or of a joined set.
  const sidecar = stored?.Runs.length === members.length ? stored : undefined;
  const used = sidecar?.SourceDigest === sourceDigest
    ? decompositions.find(({ directory }) => computeDirectoryDigest(directory) === sidecar?.FolderDigest)
    : undefined;
  const decomposition = used ?? decompositions.at(0);
  return {
    order: decomposition?.directory.components,
    pages: findRunPages(output, estimate, presetLabel, decomposition?.path),
    cleaning: sidecar && used && {
      removedCount: sidecar.NoiseComponents.length,
      labelledBy: sidecar.LabelledBy === "rule" ? "rule" : "hand",
      lostDegreesOfFreedom: sidecar.DegreesOfFreedomSpent,
      motionBefore: sidecar.DvarsMotionCorrelation?.Before,
      motionAfter: sidecar.DvarsMotionCorrelation?.After,
      warningCodes: sidecar.Warnings.map(({ Code }) => Code),
      settings: formatCleaningSettings(sidecar, used.directory),
    },
    isCleaningStale: sidecar !== undefined && !used,
  };
}
