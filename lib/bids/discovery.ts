import { basename, dirname, join, relative, resolve } from "node:path";
import { BoldrankError, getErrorMessage } from "../errors.ts";
import { isNifti, isSurface, parseName } from "../formats/bids_names.ts";
import { listDirectory, resolveRealPath, tryStat } from "../io/files.ts";
import type { UnusablePath } from "../workflow/batch.ts";
import type { BidsFile } from "./file.ts";
import { groupRunFiles, type JoinLevel } from "./run_grouping.ts";
import type { Selection } from "./selection.ts";

export interface Listing {
  readonly files: BidsFile[];
  readonly unusable: UnusablePath[];
}

const RUN_NAME_PATTERN = /desc-preproc.*_bold\.nii(\.gz)?$/i;
const INVALID_NAME_MESSAGE =
  "its name is not key-label pairs between underscores, each key once. Rename it, and its mask and confounds.";

function listParticipantDirectories(root: string, labels?: readonly string[]): string[] {
  const names = labels?.map((label) => `sub-${label}`) ?? listDirectory(root).filter((name) => name.startsWith("sub-"));
  return [...new Set(names)].sort();
}

/** Lists the files of `sub-…/[ses-…/][func]`. Reads names only, so symbolic links without content are included. */
export function listFunctionalFiles(root: string, participants?: readonly string[]): Listing {
  const files: BidsFile[] = [], unusable: UnusablePath[] = [];

  function scanDirectory(directory: string, subdirectoryPattern?: RegExp): void {
    const fullPath = join(root, directory), info = tryStat(fullPath);
    // A broken link with an extension is assumed to be a file, such as sub-01.html.
    if (info ? !info.isDirectory : /\.[a-z]+$/i.test(directory) || !tryStat(fullPath, false)) return;
    let entries: string[] = [];
    try {
      entries = listDirectory(fullPath);
    } catch (error) {
      unusable.push({ path: directory, cause: getErrorMessage(error).slice(`${fullPath}: `.length) });
    }
    for (const entry of entries) {
      const path = `${directory}/${entry}`, name = parseName(entry);
      if (subdirectoryPattern?.test(entry)) scanDirectory(path, entry === "func" ? undefined : /^func$/);
      else if (name) files.push({ path, name });
      else if (RUN_NAME_PATTERN.test(entry)) unusable.push({ path, cause: INVALID_NAME_MESSAGE });
    }
  }

  for (const subject of listParticipantDirectories(root, participants)) scanDirectory(subject, /^(func$|ses-)/);
  return { files, unusable };
}

function isPreprocessedRun({ name }: BidsFile): boolean {
  // fMRIPrep gives its surfaces no desc.
  const desc = name.entities.get("desc") ?? (isSurface(name) && "preproc");
  return name.suffix === "bold" && (isNifti(name) || isSurface(name)) && desc === "preproc" &&
    (name.entities.get("part") ?? "mag") === "mag";
}

/** Lists the preprocessed runs. A run that exists both compressed and uncompressed is listed once. */
export function listPreprocessedRuns({ files }: Listing): BidsFile[] {
  const paths = new Set(files.map(({ path }) => path));
  return files.filter((file) => isPreprocessedRun(file) && !paths.has(`${file.path}.gz`));
}

function explainMissingRuns(root: string, files: readonly BidsFile[]): string {
  if (files.some(isPreprocessedRun)) {
    return "no preprocessed run matches the selection. Use --dry-run without it to list the runs; surfaces need --space.";
  }
  if (tryStat(join(root, "fmriprep"))) return "holds no runs itself. Give the fmriprep directory inside it.";
  if (files.length === 0) return "holds no sub-*/func directories with BIDS files. Give fMRIPrep's output directory.";
  return files.some(({ name }) => name.entities.has("desc"))
    ? "holds no *_desc-preproc_bold.nii.gz. fMRIPrep writes none with --level minimal; run it again with --level full."
    : "holds raw runs, and no *_desc-preproc_bold.nii.gz. Give fMRIPrep's output directory.";
}

/** Lists the selected labels that match no run of any participant, since a job may select only one participant. */
function listUnmatchedLabels(root: string, selection: Selection, { files }: Listing): string[] {
  const listUnmatched = (some: BidsFile[]): string[] =>
    selection.listUnmatched(some.filter(isPreprocessedRun).map(({ name }) => name));
  const unmatched = listUnmatched(files);
  return unmatched.length > 0 && selection.participants ? listUnmatched(listFunctionalFiles(root).files) : unmatched;
}

/** Makes `path` relative to `root`. It may be relative to `root` already, or to the working directory. */
function makeRelativeToRoot(root: string, path: string): string {
  const [inside] = [resolve(path), join(resolveRealPath(dirname(path)), basename(path))]
    .flatMap((fullPath) => [resolve(root), resolveRealPath(root)].map((base) => relative(base, fullPath)))
    .filter((from) => from.startsWith("sub-"));
  return inside !== undefined && !tryStat(join(root, path), false) ? inside : join(".", path);
}

export interface Runs extends Listing {
  /** The selected participants that have no selected run. */
  readonly without: string[];
}

/**
 * Finds fMRIPrep's preprocessed runs under `root`, sorted by name.
 *
 * @param path Restricts the result to this run.
 * @throws BAD_DATASET if `root` or a selected participant is missing, or if the selection matches no run.
 */
export function findRuns(root: string, selection: Selection, path?: string, level?: JoinLevel): Runs {
  const requestedPath = path === undefined ? undefined : makeRelativeToRoot(root, path);
  const throwInvalid = (cause: string): never => {
    throw new BoldrankError("BAD_DATASET", cause, root);
  };
  if (!tryStat(root)?.isDirectory) throwInvalid("directory not found.");
  const absent = selection.participants?.filter((label) => !tryStat(join(root, `sub-${label}`), false)) ?? [];
  if (absent.length > 0) throwInvalid(`has no ${absent.map((label) => `sub-${label}`).join(", ")}.`);
  const listing = listFunctionalFiles(
    root,
    requestedPath === undefined ? selection.participants : [requestedPath.replace(/^sub-|\/.*/gs, "")],
  );

  const isRequested = ({ path, members = [path] }: Omit<BidsFile, "name">): boolean =>
    members.includes(requestedPath ?? path);
  const withSurfaces = selection.hasExplicitSpaces || requestedPath !== undefined;
  const selected = listPreprocessedRuns(listing).filter((file) =>
    selection.includes(file.name) &&
    (withSurfaces || !isSurface(file.name))
  );
  const files = groupRunFiles(selected, level, listing.files.filter(isPreprocessedRun)).filter(isRequested);
  const matchedParticipants = new Set([...selected, ...listing.unusable].map(({ path }) => path.split("/")[0]));
  const without = requestedPath === undefined
    ? listParticipantDirectories(root, selection.participants).filter((name) =>
      !matchedParticipants.has(name) && tryStat(join(root, name))?.isDirectory
    )
    : [];
  const unusable = listing.unusable.filter(isRequested);
  // An unusable path may contain the requested runs, and is reported separately.
  if (unusable.length > 0) return { files, unusable, without };
  if (files.length === 0) throwInvalid(explainMissingRuns(root, listing.files));
  const unmatched = requestedPath === undefined ? listUnmatchedLabels(root, selection, listing) : [];
  if (unmatched.length > 0) throwInvalid(`no preprocessed run matches ${unmatched.join(", ")}.`);
  return { files, unusable, without };
}
