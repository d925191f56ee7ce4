// The one check of whether a run, a decomposition and their companion files come from the same acquisition. Runs of one
// study mostly have one length, so it goes by BIDS entities, by recorded paths and by content. A label file's own
// identity is its digest, which `readLabels` checks.
import { resolve } from "node:path";
import { measurePresence } from "../../algorithms/ica/presence.ts";
import { pickMatrixColumns, transpose } from "../../compute/linalg/matrix.ts";
import { range } from "../../compute/linalg/statistics.ts";
import type { Series } from "../../compute/threads/series.ts";
import { BoldrankError } from "../../errors.ts";
import { isSameLabel } from "../../formats/bids_names.ts";
import type { MelodicDirectory } from "../../formats/fsl/melodic_directory.ts";
import type { RecordedRun } from "../../formats/fsl/recorded_runs.ts";
import { resolveRealPath } from "../../io/files.ts";
import { getValidRowIndices } from "../classify/components.ts";
import { countSourceVolumes, mapRowsToVolumes } from "../classify/motion.ts";

// One acquisition keeps these entities in every space and echo.
const ACQUISITION_KEYS = ["sub", "ses", "task", "acq", "dir", "run"];

/** Takes each label from the path segment that is nearest to the file, so a FEAT directory's parents count too. */
function parseAcquisition(path: string): Map<string, string> {
  const matches = resolve(path.replace(/^bids:\w*:/, "/")).matchAll(/(?<=[/_])([a-z]+)-([A-Za-z0-9+]+)(?=[_./]|$)/g);
  return new Map(Array.from(matches, ([, key, label]) => [key, label]));
}

function haveConflictingNames(first: string, second: string): boolean {
  const [a, b] = [first, second].map(parseAcquisition);
  // A joined result lists its tasks, and gets an `acq` label of its own.
  const differs = (key: string): boolean =>
    a.has(key) && b.has(key) && !isSameLabel(key, a.get(key), b.get(key)) && !/\+|^joined$/.test(a.get(key)!);
  return ACQUISITION_KEYS.some(differs);
}

/** Returns the most informative known path of each of the decomposition's runs. */
function listRecordedPaths({ sidecar, path }: MelodicDirectory, runs: readonly RecordedRun[]): string[] {
  const sources = sidecar?.Runs?.map(({ Source }) => Source) ?? sidecar?.Sources ?? [];
  return runs.map(({ files }, i) => files?.[0] ?? (/^(\/|bids:)|sub-/.test(sources[i] ?? "") ? sources[i] : path));
}

function createMismatchError(path: string, directory: MelodicDirectory, evidence: string): BoldrankError {
  const cause = `is not from the run that ${directory.path} was made from: ${evidence}. Give its own decomposition.`;
  return new BoldrankError("BAD_DATASET", cause, path);
}

/**
 * Checks files of motion or confounds.
 *
 * @param paths One file for each of the decomposition's runs, in their order, or one for all.
 * @throws BAD_DATASET if a file's path names another acquisition.
 */
export function checkCompanionFiles(
  paths: readonly string[],
  directory: MelodicDirectory,
  runs: readonly RecordedRun[],
): void {
  const recordedPaths = listRecordedPaths(directory, runs);
  for (const [i, path] of paths.entries()) {
    const expected = paths.length === runs.length ? [recordedPaths[i]] : recordedPaths;
    if (expected.every((other) => haveConflictingNames(path, other))) {
      throw createMismatchError(path, directory, `that is ${expected[0]}`);
    }
  }
}

/** A run that is to be cleaned with a decomposition. */
export interface CandidateRun {
  readonly label: string;
  readonly path?: string;
  readonly volumeCount: number;
}

/**
 * Lists, for each candidate, the indices of the recorded runs that it may be. Reads no voxel.
 *
 * @throws BAD_DATASET if a candidate's name or length fits none.
 */
export function listPossibleRuns(
  candidates: readonly CandidateRun[],
  directory: MelodicDirectory,
  runs: readonly RecordedRun[],
): number[][] {
  const recordedPaths = listRecordedPaths(directory, runs);
  return candidates.map(({ label, path, volumeCount }, i) => {
    const named = range(runs.length).filter((r) => !path || !haveConflictingNames(path, recordedPaths[r]));
    if (named.length === 0) throw createMismatchError(label, directory, `that is ${recordedPaths[i]}`);
    const fitting = named.filter((r) => [runs[r].volumes.length, countSourceVolumes(runs[r])].includes(volumeCount));
    if (fitting.length === 0) mapRowsToVolumes(volumeCount, runs[named[0]], `has ${volumeCount} volumes`, label);
    const recorded = fitting.filter((r) => isRecordedFile(path, runs[r]));
    return recorded.length > 0 ? recorded : fitting;
  });
}

function isRecordedFile(path: string | undefined, { files }: RecordedRun): boolean {
  return path !== undefined && files !== undefined && resolveRealPath(path) === resolveRealPath(files[0]);
}

/**
 * Pairs each candidate with the recorded run whose time courses its data hold.
 *
 * @param series Each candidate's volumes, in time order.
 * @param possibleRuns The result of `listPossibleRuns`.
 * @returns The recorded runs, in the order of the candidates.
 * @throws BAD_DATASET if a candidate does not hold the time courses of any run that is left for it.
 */
export function matchRunsByContent(
  candidates: readonly (CandidateRun & { readonly series: Series; readonly possibleRuns: readonly number[] })[],
  directory: MelodicDirectory,
  runs: readonly RecordedRun[],
): RecordedRun[] {
  const timeCourses = transpose(directory.mix), mixRows = getValidRowIndices(runs);
  const pairs = candidates.flatMap(({ series, possibleRuns }, i) =>
    possibleRuns.map((r) => {
      const volumes = mapRowsToVolumes(series.rows, runs[r], ""),
        validVolumes = mixRows[r].map((row) => volumes[row - runs[r].start]);
      return { i, r, ...measurePresence(series, validVolumes, pickMatrixColumns(timeCourses, mixRows[r])) };
    })
  ).sort((a, b) => b.meanRank - a.meanRank);
  const matched = new Map<number, number>();
  for (const { i, r, isPresent } of pairs) {
    // Time courses that the user supplied need not be in any run.
    const isAccepted = isPresent || isRecordedFile(candidates[i].path, runs[r]) ||
      directory.sidecar?.Decomposition === "given";
    if (isAccepted && !matched.has(i) && ![...matched.values()].includes(r)) matched.set(i, r);
  }
  return candidates.map(({ label }, i) => {
    if (matched.has(i)) return runs[matched.get(i)!];
    throw createMismatchError(
      label,
      directory,
      "the components' time courses fit it no better than they do when shifted in time",
    );
  });
}
