// Locates the source runs of a decomposition. Directories are often moved or copied, so a run that is not at its
// recorded path is searched for in the parent directories.
import { basename, dirname, isAbsolute, join, relative, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { BoldrankError } from "../../errors.ts";
import { findConfounds } from "../companions.ts";
import { extractMotionParameters } from "../confounds.ts";
import { isRecord, readJsonObject, resolveRealPath, tryStat } from "../../io/files.ts";
import { findImage, findImageFiles, stripImageExtension } from "../image_names.ts";
import { readTable } from "../table.ts";
import { range } from "../../compute/linalg/statistics.ts";
import { findFeatDirectory, readRows } from "./feat_directory.ts";
import { FEAT, MELODIC } from "./layout.ts";
import { type MelodicDirectory, readLoggedOption } from "./melodic_directory.ts";
import type { StoredSidecar, StoredStep } from "./stored_sidecar.ts";

/** A source run of a decomposition, before boldrank's preprocessing. */
export interface RecordedRun {
  /** Its file, or its two hemispheres' files. Undefined where they cannot be found. */
  readonly files?: string[];
  /** The index of its first row in the mixing matrix. */
  readonly start: number;
  /** For each of its rows, the volume index in its file. */
  readonly volumes: number[];
  /** The indices of its file's outlier volumes. Those that were dropped are not in `volumes`. */
  readonly outliers: number[];
  readonly steps: readonly StoredStep[];
}

const BIDS_URI = /^bids:(\w+):(.*)$/s;

function listAncestors(path: string): string[] {
  const parent = dirname(resolve(path));
  return parent === resolve(path) ? [] : [parent, ...listAncestors(parent)];
}

function findImageAt(path: string): string | undefined {
  return tryStat(path, false) && !tryStat(path)?.isDirectory ? path : findImage(stripImageExtension(path));
}

/** Resolves a BIDS URI with the `DatasetLinks` of the dataset that contains `directory`. */
function resolveUri(directory: string, dataset: string, path: string): string | undefined {
  const description = listAncestors(directory).map((above) => join(above, "dataset_description.json")).find((file) =>
    tryStat(file)
  );
  const links = description && readJsonObject(description).DatasetLinks, link = isRecord(links) && links[dataset];
  if (typeof link !== "string") return undefined;
  return findImageAt(resolve(dirname(description!), link.startsWith("file:") ? fileURLToPath(link) : link, path));
}

/** @param fromDirectory The run's path relative to `directory` when the decomposition was written. */
function findRecordedFile(directory: string, recorded: string, fromDirectory?: string): string | undefined {
  const uri = BIDS_URI.exec(recorded);
  if (uri) return resolveUri(directory, uri[1], uri[2]);
  const exact = [
    ...isAbsolute(recorded) ? [recorded] : [],
    ...fromDirectory ? [resolve(resolveRealPath(directory), fromDirectory)] : [],
  ];
  const found = exact.map(findImageAt).find(Boolean);
  if (found) return found;
  const above = listAncestors(directory),
    searchDirectories = (parents: string[], path: string): string[] =>
      parents.flatMap((parent) => findImageAt(join(parent, path)) ?? []);
  const byPath = isAbsolute(recorded) ? [] : searchDirectories(above, recorded);
  const candidates = byPath.length > 0 ? byPath : searchDirectories(above.slice(0, 2), basename(recorded));
  if (new Set(candidates.map((path) => resolveRealPath(path))).size <= 1) return candidates[0];
  throw new BoldrankError(
    "BAD_DATASET",
    `its run, ${recorded}, could be ${candidates.join(" or ")}. Rename the wrong one.`,
    directory,
  );
}

/** Parses the source runs of a mixing matrix with `rows` rows. `getImagePaths` resolves a source to its files. */
export function parseRecordedRuns(
  sidecar: Pick<StoredSidecar, "Sources" | "Runs" | "SpoiledVolumes" | "Preprocessing">,
  rows: number,
  getImagePaths: (source: string) => string[] | undefined,
): RecordedRun[] {
  const { Runs = [{ ...sidecar, Source: sidecar.Sources[0], Rows: [1, rows] }] } = sidecar;
  return Runs.map(({ Source, Rows: [first, last], SpoiledVolumes, Preprocessing: steps }) => {
    const dummyCount = steps.find(({ Step }) => Step === "DropVolumes")?.Count ?? 0;
    const dropped = new Set(steps.find(({ Step }) => Step === "DropSpoiled")?.Volumes);
    const volumes = range(Math.min(last, rows) - first + 1 + dropped.size).map((t) => dummyCount + t).filter((t) =>
      !dropped.has(t + 1)
    );
    const outliers = SpoiledVolumes.map((number) => number - 1);
    return { files: getImagePaths(Source), start: first - 1, volumes, outliers, steps };
  });
}

function resolveSourceRuns({ path, volumes }: MelodicDirectory, sidecar: StoredSidecar): RecordedRun[] {
  const { Sources, SourcesFromFolder } = sidecar;
  // The right hemisphere follows the left among the sources.
  const filesPerRun = findImageFiles(join(path, MELODIC.maps))?.length ?? 1;
  return parseRecordedRuns(sidecar, volumes, (first) => {
    const sourceIndex = Sources.indexOf(first),
      runSources = sourceIndex < 0 ? [] : Sources.slice(sourceIndex, sourceIndex + filesPerRun);
    const files = runSources.flatMap((source, i) =>
      findRecordedFile(path, source, SourcesFromFolder?.[sourceIndex + i]) ?? []
    );
    return files.length === filesPerRun ? files : undefined;
  });
}

/** Finds the input that MELODIC's log names. The logged output directory gives the input's relative path. */
function findLoggedRun(directory: string): string | undefined {
  const input = readLoggedOption(directory, "--in", "-i"), output = readLoggedOption(directory, "--outdir", "-o");
  const comparable = input && output && isAbsolute(input) === isAbsolute(output);
  return input && findRecordedFile(directory, input, comparable ? relative(output, input) : undefined);
}

/** Finds the files of the run exactly as it was decomposed, with one volume per row of the mixing matrix. */
export function findDecomposedRun(directory: MelodicDirectory): string[] | undefined {
  const { path, feat, sidecar } = directory, stem = resolve(path).replace(/\.ica\+*$/, "");
  const recorded = sidecar ? sidecar.Sources[0] : readLoggedOption(path, "--in", "-i");
  // A copy of a FEAT directory holds its own run, though its log names the original's.
  const namesFeatRun = recorded === undefined || basename(stripImageExtension(recorded)) === FEAT.run;
  if (feat?.run && namesFeatRun && !sidecar?.Preprocessing.length) return [feat.run];
  const source = sidecar
    // After any steps, the source is not what was decomposed.
    ? sidecar.Preprocessing.length === 0 ? resolveSourceRuns(directory, sidecar)[0].files : undefined
    : [findLoggedRun(path) ?? []].flat();
  if (source?.length) return source;
  // HCP's scripts put NAME.nii.gz next to NAME.ica, which has FEAT's layout. `bids` writes NAME_bold.
  const outer = basename(stem) === FEAT.run ? [stem, ...sidecar ? [] : [dirname(stem).replace(/\.ica\+*$/, "")]] : [];
  const siblingStems = [...sidecar ? [] : [stem], ...outer, `${stem}_bold`];
  const fallbackStems = recorded === undefined
    ? listAncestors(path).slice(0, 2).map((parent) => join(parent, FEAT.run))
    : [];
  return [...siblingStems, ...fallbackStems].map(findImageFiles).find(Boolean);
}

/** Lists the source runs in row order. A directory that FSL wrote has one run with no recorded steps. */
export function readRecordedRuns(directory: MelodicDirectory): RecordedRun[] {
  if (directory.sidecar) return resolveSourceRuns(directory, directory.sidecar);
  return [{
    files: findDecomposedRun(directory),
    start: 0,
    volumes: range(directory.volumes),
    outliers: [],
    steps: [],
  }];
}

/**
 * Reads the unfiltered motion parameters from the FEAT directory, or from each run's fMRIPrep confounds.
 *
 * @returns One row per row of the mixing matrix: three rotations in radians, then three translations in mm.
 * @throws BAD_TABLE if a table's row count does not match its run.
 */
export function readRecordedMotion(directory: MelodicDirectory): number[][] | undefined {
  const runs = readRecordedRuns(directory), fromFeat = runs[0].files && findFeatDirectory(runs[0].files[0]);
  if (directory.feat?.motion && !fromFeat) return readRows(directory.feat.motion, 6, directory.volumes);
  const motionByRun = runs.map(({ files, volumes }) => {
    const par = files && findFeatDirectory(files[0])?.motion, path = par ?? (files && findConfounds(files[0]));
    if (!path) return undefined;
    const all = par ? readRows(par, 6) : extractMotionParameters(readTable(path));
    if (volumes.at(-1)! < all.length && (directory.sidecar || all.length === volumes.length)) {
      return volumes.map((t) => all[t]);
    }
    throw new BoldrankError(
      "BAD_TABLE",
      `has ${all.length} rows, but the run has ${volumes.at(-1)! + 1} volumes.`,
      path,
    );
  });
  return motionByRun.every((rows) => rows !== undefined) ? motionByRun.flat() : undefined;
}
