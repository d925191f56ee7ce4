// Resolves a command's arguments to a study's runs. Only file names and list files are read.
import { dirname, resolve } from "node:path";
import { BoldrankError, throwUsageError } from "../../errors.ts";
import { resolveRunPath } from "../../formats/fsl/feat_directory.ts";
import { GIFTI_EXTENSION, parseHemisphere, stripHemisphere } from "../../formats/surface_names.ts";
import type { RunArrays } from "../../image/arrays.ts";
import { readText, resolveRealPath, tryStat } from "../../io/files.ts";
import type { Context } from "../../workflow/stage.ts";
import { type CompanionPaths, listInputFiles } from "../preprocess/locate.ts";

/** The runs of many subjects, as files or arrays. A text file stands for the runs that it lists, one on each line. */
export type StudySource = string | readonly (string | RunArrays)[];

export interface StudyRun {
  /** One file, the files of both hemispheres, or arrays. */
  readonly source: readonly string[] | RunArrays;
  /** Its name in messages and tables. */
  readonly label: string;
  /** Its `sub-` label, where its path has one. */
  readonly subject?: string;
  /** The path of its mask, which overrides the `mask` option and fMRIPrep's mask. */
  readonly mask?: string;
  /** The names of its files in the sidecar. By default, their paths. */
  readonly sources?: readonly string[];
  /** Is stored in the run's intermediate file, so that a later step can detect a stale one. */
  readonly cacheKey?: string;
}

// FSL names its own list .filelist.
const LIST_EXTENSION = /\.(txt|lst|list|filelist)$/i;
const MAX_LIST_MIB = 16;

/** FSL resolves a relative path against the working directory, but users also write paths relative to the list file. */
function resolveListedPath(list: string, line: string): string {
  const relativeToList = resolve(dirname(list), line),
    [inWorkingDirectory, inListDirectory] = [line, relativeToList].map((path) => tryStat(resolveRunPath(path), false));
  if (!inWorkingDirectory || !inListDirectory || resolveRealPath(line) === resolveRealPath(relativeToList)) {
    return inListDirectory && !inWorkingDirectory ? relativeToList : line;
  }
  throw new BoldrankError(
    "BAD_DATASET",
    `lists ${line}, which exists both in the working directory and in the list's directory. Give absolute paths.`,
    list,
  );
}

function readList(list: string): string[] {
  const lines = readText(list, MAX_LIST_MIB).split(/[\r\n]+/).map((line) => line.trim().replace(/^"(.*)"$/, "$1"));
  const paths = lines.filter((line) => line && !line.startsWith("#")).map((line) => resolveListedPath(list, line));
  if (paths.length === 0) throw new BoldrankError("BAD_DATASET", "lists no run. Give one path on each line.", list);
  return paths;
}

export function isListFile(source: string | RunArrays): source is string {
  return typeof source === "string" && LIST_EXTENSION.test(source);
}

export function getRunPaths({ source }: StudyRun): readonly string[] {
  return Array.isArray(source) ? source : [];
}

/** Every file that may be read for the runs. */
export function listStudyFiles(runs: readonly StudyRun[], { mask }: CompanionPaths): string[] {
  return listInputFiles(runs.flatMap(getRunPaths), { mask });
}

/** The last `sub-` label in a path, so that it may also come from a parent directory. */
function parseSubjectLabel(path: string): string | undefined {
  return Array.from(resolve(path).matchAll(/\/sub-([A-Za-z0-9+]+)(?=[_./])/g)).at(-1)?.[1];
}

function createStudyRun(files: readonly string[]): StudyRun {
  return { source: files, label: files[0], subject: parseSubjectLabel(files[0]) };
}

/**
 * Returns the runs in the order of `source`. Hemisphere files are paired by name.
 *
 * @throws A usage error if there is no run, or if one is repeated.
 */
export function listStudy(source: StudySource): StudyRun[] {
  const named = [source].flat().flatMap<string | RunArrays>((each) => isListFile(each) ? readList(each) : each);
  const runs = new Map<unknown, string[] | RunArrays>(), seen = new Set<unknown>();
  for (const each of named) {
    const path = typeof each === "string" ? resolveRunPath(each) : undefined,
      identity = path ? resolveRealPath(path) : each;
    if (seen.has(identity)) {
      throwUsageError(`${path ?? "a run"} is given twice, so its noise would be counted as shared signal.`);
    }
    seen.add(identity);
    const isHemisphere = path && GIFTI_EXTENSION.test(path) && parseHemisphere(path);
    const key = isHemisphere ? stripHemisphere(resolve(path)) : identity;
    runs.set(key, path ? [...runs.get(key) as string[] ?? [], path] : each as RunArrays);
  }
  if (runs.size === 0) throwUsageError("give at least one run.");
  const compareHemispheres = (a: string, b: string): number => parseHemisphere(a)!.localeCompare(parseHemisphere(b)!);
  return Array.from(
    runs.values(),
    (run, i) =>
      Array.isArray(run) ? createStudyRun(run.sort(compareHemispheres)) : { source: run, label: `run ${i + 1}` },
  );
}

/** The lists among a job's arguments, and every file that may be read for its runs. */
export function listStudySourceFiles({ source, options }: Context<StudySource, CompanionPaths>): string[] {
  return [...[source].flat().filter(isListFile), ...listStudyFiles(listStudy(source), options)];
}
