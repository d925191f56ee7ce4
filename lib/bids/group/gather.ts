// Accounts for every selected run of a study: its result, or the reason why it has none that can be used.
import { basename, join } from "node:path";
import { BoldrankError, getErrorMessage } from "../../errors.ts";
import { parseName } from "../../formats/bids_names.ts";
import { tryStat } from "../../io/files.ts";
import type { Preset } from "../../stages/preprocess/options.ts";
import { compareText } from "../../text.ts";
import { listFunctionalFiles, type Listing, listPreprocessedRuns } from "../discovery.ts";
import { checkExclusions, type ExclusionOptions, findExclusionReason, findInputExclusionReason } from "../exclusion.ts";
import { type BidsFile, formatAcquisitionName, formatRunName } from "../file.ts";
import { DESCRIPTIONS } from "../output_paths.ts";
import { groupRunFiles } from "../run_grouping.ts";
import type { RunPages } from "../run_pages.ts";
import { getStatusPath, readStatus, STATUS_SUFFIX, type StatusRecord } from "../run_status.ts";
import type { Selection } from "../selection.ts";
import type { DatasetPaths } from "../store.ts";
import { formatSpace, getInputState, readRunResult, type RunResult } from "./run_result.ts";

export interface OmittedRun {
  readonly name: string;
  /** Undefined for a path of the input that has no valid BIDS name. */
  readonly file?: BidsFile;
  readonly preset?: Preset;
  /** A `missing` run has neither a result nor a status record. */
  readonly status: "failed" | "stale" | "excluded" | "missing";
  readonly reason: string;
  /** Its files, relative to the input directory. */
  readonly bolds: readonly string[];
  readonly meanDisplacement?: number;
  readonly pages?: RunPages;
}

export interface Group {
  /** The runs that are included. */
  readonly results: readonly RunResult[];
  readonly omitted: readonly OmittedRun[];
  /** The name of the group's files. It is `group` unless the selection omits some results. */
  readonly stem: string;
  /** A message for each stored result that is stale or unreadable. */
  readonly errors: readonly string[];
  /** The number of included results whose input could not be checked. */
  readonly uncheckedCount: number;
}

export interface GatherOptions extends ExclusionOptions {
  preset?: Preset;
  /** Whether the call is one of several jobs, and so sees only some of the results. */
  isPartial?: boolean;
}

const STALE_REASONS = {
  changed: "Its input has changed. Run participant again.",
  removed: "It is no longer in the input directory. Restore the run, or delete its results.",
};

function getPreset({ name }: BidsFile): Preset | undefined {
  return (Object.keys(DESCRIPTIONS) as Preset[]).find((preset) => DESCRIPTIONS[preset] === name.entities.get("desc"));
}

function isRunRecord(file: BidsFile): boolean {
  return getPreset(file) !== undefined && ["mask", STATUS_SUFFIX].includes(file.name.suffix) &&
    file.name.extension === ".json";
}

interface Assessment {
  readonly result?: RunResult;
  readonly omitted?: OmittedRun;
  readonly error?: string;
  readonly isUnchecked?: boolean;
}

/** @param files A run's estimate sidecar, its status record, or both. */
function assessRun(
  { input, output }: DatasetPaths,
  files: readonly BidsFile[],
  exclusions: ExclusionOptions,
): Assessment {
  const [sidecar, statusFile] = ["mask", STATUS_SUFFIX].map((suffix) =>
    files.find(({ name }) => name.suffix === suffix)
  );
  const [file] = files, preset = getPreset(file)!, identity = { name: formatRunName(file), file, preset };
  let result: RunResult | undefined, record: StatusRecord | undefined, error: string | undefined;
  try {
    record = statusFile && readStatus(join(output, statusFile.path));
    result = sidecar && readRunResult(output, sidecar, preset);
  } catch (cause) {
    error = getErrorMessage(cause);
  }
  const bolds = result?.bolds ?? record?.Files ?? [], { meanDisplacement, pages } = result ?? {};
  const omit = (status: OmittedRun["status"], reason: string): OmittedRun => ({
    ...identity,
    status,
    reason,
    bolds,
    meanDisplacement,
    pages,
  });
  const names = [file.name, ...bolds.flatMap((path) => parseName(basename(path)) ?? [])];
  const exclusion = findExclusionReason(exclusions, names, meanDisplacement);
  if (exclusion) return { omitted: omit("excluded", exclusion) };
  if (error) return { omitted: omit("failed", error), error };
  if (!result && getInputState(input, { bolds }) === "removed") return {};
  if (record) return { omitted: omit(record.Status, record.Reason) };
  const state = getInputState(input, result!);
  if (state === "same" || state === "unknown") return { result, isUnchecked: state === "unknown" };
  return { omitted: omit("stale", STALE_REASONS[state]), error: `${join(output, file.path)}: ${STALE_REASONS[state]}` };
}

/**
 * Lists the selected runs of the input that `known` does not cover. fMRIPrep writes a run in many spaces, so only those that
 * the study uses count, unless an acquisition is in none of them.
 */
async function listMissingRuns(
  input: string,
  { files, unusable }: Listing,
  known: readonly Pick<OmittedRun, "file" | "bolds">[],
  selection: Selection,
  options: GatherOptions,
): Promise<OmittedRun[]> {
  const coveredPaths = new Set(known.flatMap(({ bolds }) => bolds)),
    knownNames = new Set(known.map(({ file }) => formatRunName(file!)));
  const spaces = new Set(known.map(({ file }) => formatSpace(file!)));
  const runs = groupRunFiles(listPreprocessedRuns({ files, unusable }).filter(({ name }) => selection.includes(name)));
  const expected = [...Map.groupBy(runs, formatAcquisitionName).values()].flatMap((versions) => {
    const inStudySpaces = versions.filter((run) => spaces.has(formatSpace(run)));
    return inStudySpaces.length > 0 ? inStudySpaces : versions.slice(0, 1);
  });
  const missing: OmittedRun[] = [];
  for (const file of expected.filter((run) => !coveredPaths.has(run.path) && !knownNames.has(formatRunName(run)))) {
    const exclusion = await findInputExclusionReason(options, input, file, {});
    const reason = exclusion ?? "It has no result. Its participant job did not run, or was killed.";
    missing.push({
      name: formatRunName(file),
      file,
      status: exclusion ? "excluded" : "missing",
      reason,
      bolds: [file.path],
    });
  }
  return [
    ...missing,
    ...unusable.map(({ path, cause }): OmittedRun => ({ name: path, status: "failed", reason: cause, bolds: [] })),
  ];
}

/** @throws BAD_DATASET if no stored run matches the selection, or if a label of the selection or of `exclude` matches none. */
export async function gatherGroup(
  dataset: DatasetPaths,
  selection: Selection,
  options: GatherOptions = {},
): Promise<Group> {
  const { input, output } = dataset, { preset, isPartial } = options;
  const throwInvalid = (cause: string): never => {
    throw new BoldrankError("BAD_DATASET", cause, output);
  };
  const { files, unusable } = tryStat(output) ? listFunctionalFiles(output) : { files: [], unusable: [] };
  const records = files.filter(isRunRecord);
  const selected = records.filter((file) =>
    getPreset(file) === (preset ?? getPreset(file)) && selection.includes(file.name)
  );
  if (selected.length === 0) throwInvalid("holds no results that match. Run the participant level first.");
  const unmatched = selection.listUnmatched(records.map(({ name }) => name));
  if (unmatched.length > 0) throwInvalid(`no result matches ${unmatched.join(", ")}.`);
  const hasInput = !isPartial && tryStat(input)?.isDirectory;
  if (hasInput && options.exclude) checkExclusions(options, [...listFunctionalFiles(input).files, ...records]);

  const byRun = Map.groupBy(selected, (file) => getStatusPath(file, getPreset(file)!));
  const assessments = Array.from(byRun.values(), (runFiles) => assessRun(dataset, runFiles, options));
  const results = assessments.flatMap(({ result }) => result ?? []);
  // A failure to join runs is obsolete once they have results of their own, and vice versa.
  const isSuperseded = ({ status, bolds, pages, preset }: OmittedRun): boolean =>
    status === "failed" && !pages && bolds.length > 0 &&
    bolds.every((path) => results.some((result) => result.preset === preset && result.bolds.includes(path)));
  const omitted = assessments.flatMap(({ omitted }) => omitted ?? []).filter((run) => !isSuperseded(run));
  if (hasInput) {
    const listing = listFunctionalFiles(input, selection.participants);
    omitted.push(...await listMissingRuns(input, listing, [...results, ...omitted], selection, options));
  }
  const tags = selected.length < records.length ? [selection.getTag(), preset && `preset-${preset}`] : [];
  return {
    results,
    omitted: omitted.sort((a, b) => compareText(a.name, b.name)),
    stem: ["group", ...tags].filter(Boolean).join("_"),
    errors: [
      ...unusable.map(({ path, cause }) => `${join(output, path)}: ${cause}`),
      ...assessments.flatMap(({ error }) => error ?? []),
    ],
    uncheckedCount: assessments.filter(({ isUnchecked }) => isUnchecked).length,
  };
}
