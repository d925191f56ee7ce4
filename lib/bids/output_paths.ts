// The paths of the stages' outputs in the derivative dataset. The stages declare the suffixes.
import { basename, join } from "node:path";
import { parseName } from "../formats/bids_names.ts";
import type { Preset } from "../stages/preprocess/options.ts";
import { compareText, padNumbers } from "../text.ts";
import type { AnyStage } from "../workflow/stage.ts";
import { type BidsFile, formatAcquisitionName, formatRunName, getOutputDirectory } from "./file.ts";
import { groupRunFiles } from "./run_grouping.ts";

/** The `desc` label of each preset's results. */
export const DESCRIPTIONS: Record<Preset, string> = { none: "boldrank", feat: "boldrankFeat", aroma: "boldrankAroma" };

function getImageExtension({ name: { extension } }: BidsFile, kind: "series" | "map"): string {
  if (extension === ".dtseries.nii") return kind === "map" ? ".dscalar.nii" : extension;
  return extension === ".func.gii" ? extension : ".nii.gz";
}

/** The runs that were joined into `run`, in the order in which they are joined. A single run is its own member. */
export function listMemberRuns(run: BidsFile, paths: readonly string[] = run.members ?? [run.path]): BidsFile[] {
  return groupRunFiles(paths.map((path) => ({ path, name: parseName(basename(path))! })))
    .sort((a, b) => compareText(padNumbers(a.path), padNumbers(b.path)));
}

/** The paths of an output that each of the joined runs has. Their label differs from that of a run that is cleaned alone. */
export function listMemberPaths(
  members: readonly BidsFile[],
  presetLabel: string,
  spec: AnyStage["outputs"][string],
): string[] {
  return members.map((member) =>
    getOutputPath(member, members.length > 1 ? `${presetLabel}Joined` : presetLabel, spec)
  );
}

/** The path from the dataset's root. `presetLabel` is one of `DESCRIPTIONS`. */
export function getOutputPath(run: BidsFile, presetLabel: string, { kind, bids }: AnyStage["outputs"][string]): string {
  const description = bids!.getDescription?.(presetLabel) ?? presetLabel;
  const extension = kind === "series" || kind === "map" ? getImageExtension(run, kind) : "";
  const name = bids!.isSpaceIndependent ? formatAcquisitionName(run) : formatRunName(run);
  return join(getOutputDirectory(run), `${name}_desc-${description}${bids!.suffix}${extension}`);
}
