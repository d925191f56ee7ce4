// The output directory as a BIDS derivative dataset.
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { BoldrankError } from "../errors.ts";
import { isSurface } from "../formats/bids_names.ts";
import { isInside, isRecord, readJsonObject, readText, resolveRealPath, tryStat } from "../io/files.ts";
import { removeStaleTemporaries } from "../io/temporary_paths.ts";
import { toJson, writeFileAtomic } from "../io/write.ts";
import { CLASSIFY_STAGE } from "../stages/classify/stage.ts";
import { CLEAN_STAGE } from "../stages/clean/stage.ts";
import { DIMEST_STAGE } from "../stages/dimest/stage.ts";
import { ICA_STAGE } from "../stages/ica/stage.ts";
import { GENERATED_BY } from "../version.ts";
import type { AnyStage } from "../workflow/stage.ts";
import { type BidsFile, getOutputDirectory } from "./file.ts";

const OUTPUT_SPECS = [DIMEST_STAGE, ICA_STAGE, CLASSIFY_STAGE, CLEAN_STAGE].flatMap((stage: AnyStage) =>
  Object.values(stage.outputs)
);

// BIDS has no names for some of the stages' outputs, nor for group results, backups, or runs and masks on surfaces.
const IGNORE_PATTERNS = [
  ...OUTPUT_SPECS.flatMap(({ bids }) => bids?.ignorePattern ?? []),
  ...["/group.tsv", "/group.json", "/group_*", "/group.gica*", "/group.dr*", "/group.parts"],
  ...["*_status.json", "*.old-*", "*_space-fs*", "*_den-*"],
];

/** Throws if `output/directory` resolves into `input`, or into the target of a symbolic link on `input/directory`. */
function checkOutsideInput(input: string, output: string, directory: string): void {
  const inputDirectories = directory.split("/").map((_, i, parts) => join(input, ...parts.slice(0, i + 1)));
  if (!isInside(join(output, directory), input, ...inputDirectories)) return;
  const cause = "is inside the input directory, which boldrank never changes. Choose another.";
  throw new BoldrankError("USAGE", cause, join(output, directory));
}

/** @throws USAGE if an output would be inside `input`, or BAD_DATASET if `output` is another program's dataset. */
export function checkOutputDirectory(input: string, output: string, runs: readonly BidsFile[] = []): void {
  for (const directory of new Set(["", ...runs.map(getOutputDirectory)])) checkOutsideInput(input, output, directory);
  const description = join(output, "dataset_description.json");
  if (
    tryStat(description, false) && !JSON.stringify(readJsonObject(description).GeneratedBy ?? "").includes('"boldrank"')
  ) {
    throw new BoldrankError(
      "BAD_DATASET",
      "holds another program's dataset. Give boldrank a directory of its own.",
      output,
    );
  }
}

async function updateTextFile(path: string, transform: (text?: string) => string): Promise<void> {
  const before = tryStat(path) && readText(path), after = transform(before);
  if (after !== before) await writeFileAtomic(path, after);
}

/** Adds boldrank's non-BIDS file patterns to `.bidsignore`, and preserves the user's entries. */
export function ignoreOwnFiles(output: string, runs: readonly BidsFile[] = []): Promise<void> {
  // Without a `den` entity, only `space` distinguishes a surface's sidecar from a volume's.
  const surfaces = runs.filter(({ name }) => isSurface(name) && !name.entities.has("den") && name.entities.has("space"))
    .map(({ name }) => `*_space-${name.entities.get("space")}_*`);
  const mergePatterns = (text: string): Set<string> =>
    new Set([...text.split(/\r?\n/), ...IGNORE_PATTERNS, ...surfaces]);
  return updateTextFile(
    join(output, ".bidsignore"),
    (text = "") => [...mergePatterns(text)].filter(Boolean).join("\n") + "\n",
  );
}

/** Updates boldrank's version and the link to `input`. Other entries, and a link that the user set, are preserved. */
function buildDescription(input: string, before: Record<string, unknown>): Record<string, unknown> {
  const others = [before.GeneratedBy ?? []].flat().filter((entry) => !isRecord(entry) || entry.Name !== "boldrank");
  const ownEntry = [before.GeneratedBy].flat().find((entry) => isRecord(entry) && entry.Name === "boldrank") ?? {};
  const links = isRecord(before.DatasetLinks) ? before.DatasetLinks : {};
  const isUserLink = typeof links.fmriprep === "string" && !links.fmriprep.startsWith("file:");
  return {
    Name: "boldrank derivatives",
    BIDSVersion: "1.10.0",
    DatasetType: "derivative",
    ...before,
    GeneratedBy: [{ ...ownEntry, ...GENERATED_BY[0] }, ...others],
    DatasetLinks: isUserLink ? links : { ...links, fmriprep: pathToFileURL(resolveRealPath(input)).href },
  };
}

export async function describeDataset(input: string, output: string, runs: readonly BidsFile[]): Promise<void> {
  await updateTextFile(
    join(output, "dataset_description.json"),
    (text = "{}") => toJson(buildDescription(input, JSON.parse(text))),
  );
  await ignoreOwnFiles(output, runs);
  removeStaleTemporaries(output);
}
