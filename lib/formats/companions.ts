// Finds the files that accompany a run in BIDS and fMRIPrep layouts: its mask, confounds and sidecars.
import { basename, dirname, join, resolve } from "node:path";
import { BoldrankError } from "../errors.ts";
import { listDirectory, readJsonObject, tryStat } from "../io/files.ts";
import { appliesTo, type BidsName, isNifti, normaliseSpace, parseName } from "./bids_names.ts";
import { stripImageExtension } from "./image_names.ts";

/** Returns the files in `directory` whose names satisfy `predicate`, from the fewest entities to the most. */
export function findMatchingFiles(directory: string, predicate: (name: BidsName) => boolean): string[] {
  let files: string[] = [];
  try {
    files = listDirectory(directory);
  } catch {
    // On a cluster, a directory can be traversable without being listable.
  }
  return files.flatMap((file) => {
    const name = parseName(file);
    return name && predicate(name) ? [{ file, size: name.entities.size }] : [];
  }).sort((a, b) => a.size - b.size).map(({ file }) => join(directory, file));
}

function findSibling(bold: string, predicate: (name: BidsName, run: BidsName) => boolean): string | undefined {
  const boldName = parseName(basename(bold)), run = boldName && normaliseSpace(boldName);
  const matches = (name: BidsName): boolean => appliesTo(name, run!, ["desc"]) && predicate(name, run!);
  return run && findMatchingFiles(dirname(bold), (name) => matches(normaliseSpace(name))).at(-1);
}

/** Finds the brain mask in the same space and resolution as the run. */
export function findMask(bold: string): string | undefined {
  return findSibling(
    bold,
    (name, run) =>
      name.suffix === "mask" && isNifti(name) && name.entities.get("desc") === "brain" &&
      appliesTo(run, name, ["desc", "echo", "part"]),
  );
}

/**
 * Finds the confounds table, which older fMRIPrep releases name `_regressors.tsv`. That of a prepared run has the run's
 * `desc`.
 */
export function findConfounds(bold: string): string | undefined {
  const findWithDescription = (description?: string): string | undefined =>
    findSibling(bold, (name, run) =>
      /^(timeseries|regressors)$/.test(name.suffix) && name.extension === ".tsv" &&
      name.entities.get("desc") === (description ?? run.entities.get("desc") ?? "confounds") &&
      appliesTo(run, name, ["desc", "echo", "part", "space", "cohort", "res", "den", "hemi"]));
  return findWithDescription() ?? findWithDescription("confounds");
}

// The directory levels func, session, subject and dataset root.
const MAX_LEVELS = 4;

/** Returns the JSON sidecars that apply to a run under the BIDS inheritance principle, nearest first. */
export function findSidecars(bold: string): string[] {
  const run = parseName(basename(bold)), ownSidecar = stripImageExtension(bold) + ".json";
  const directories = [dirname(bold)],
    isRoot = (directory: string): boolean => !!tryStat(join(directory, "dataset_description.json"), false);
  while (directories.length < MAX_LEVELS && !isRoot(directories.at(-1)!)) {
    directories.push(resolve(directories.at(-1)!, ".."));
  }
  const inherited = run === undefined
    ? []
    : (isRoot(directories.at(-1)!) ? directories : directories.slice(0, 1)).flatMap((directory) =>
      findMatchingFiles(
        directory,
        (name) => name.suffix === run.suffix && name.extension === ".json" && appliesTo(name, run),
      )
        .reverse()
    );
  return inherited.length > 0 || !tryStat(ownSidecar, false) ? inherited : [ownSidecar];
}

/**
 * Returns the TR in seconds from the first sidecar that defines it.
 * @throws {BoldrankError} `BAD_JSON` if that value is invalid.
 */
export function readSidecarRepetitionTime(sidecars: readonly string[]): number | undefined {
  for (const path of sidecars) {
    const value = readJsonObject(path).RepetitionTime;
    if (value === undefined) continue;
    if (typeof value === "number" && value > 0 && value < 100) return value;
    const cause = `RepetitionTime must be a number of seconds under 100, but is ${
      JSON.stringify(value)
    }. Correct it, or give --tr.`;
    throw new BoldrankError("BAD_JSON", cause, path);
  }
}
