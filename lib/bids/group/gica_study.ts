// Selects the runs of a study's group ICA, and decides how each is read.
import { join } from "node:path";
import { BoldrankError } from "../../errors.ts";
import { isNative, isSurface } from "../../formats/bids_names.ts";
import { readSidecar } from "../../formats/sidecars.ts";
import { fromParameters } from "../../options.ts";
import { CLEAN_OUTPUTS } from "../../stages/clean/outputs.ts";
import type { CleanSidecar } from "../../stages/clean/sidecar.ts";
import { DIMEST_STAGE } from "../../stages/dimest/stage.ts";
import type { StudyRun } from "../../stages/study/list.ts";
import { STUDY_OPTIONS, type StudyOptions } from "../../stages/study/options.ts";
import { compareText, formatCount, formatList } from "../../text.ts";
import { warnIf, type Warning } from "../../warnings.ts";
import { computeDigest } from "../../workflow/cache_key.ts";
import { listStoredFiles } from "../../workflow/stage_outputs.ts";
import { type BidsFile, formatRunName, getBoldPaths } from "../file.ts";
import { DESCRIPTIONS, getOutputPath, listMemberRuns } from "../output_paths.ts";
import { type DatasetPaths, formatUri } from "../store.ts";
import { listCleanedPaths } from "./cleaning.ts";
import { groupByCleaningSettings } from "./flags.ts";
import type { Group } from "./gather.ts";
import { formatSpace, type RunResult } from "./run_result.ts";

export interface BidsStudyRun extends StudyRun {
  readonly name: string;
  readonly result: RunResult;
  /** Changes with anything that changes the run's data. */
  readonly digest: string;
}

export interface BidsStudy {
  /** Sorted by name. Their labels are BIDS URIs. */
  readonly runs: readonly BidsStudyRun[];
  /** The participant level's preprocessing. It is empty for cleaned runs, which have had it. */
  readonly steps: StudyOptions;
  readonly SourceDigest: string;
  readonly warnings: Warning[];
}

const PARTICIPANT_SPACES = ["T1w", "T2w", "anat", "individual", "fsnative", "session", "subject"];

export function isInTemplate({ name }: BidsFile): boolean {
  return !isNative(name) && !PARTICIPANT_SPACES.includes(name.entities.get("space")!);
}

function getSteps({ parameters }: RunResult): StudyOptions {
  return fromParameters(STUDY_OPTIONS, parameters);
}

/** Returns the reason why `results` cannot be pooled, if there is one. */
function findPoolingError(results: readonly RunResult[]): string | undefined {
  const describeKind = ({ file, preset }: RunResult): string => {
    const echo = file.name.entities.get("echo");
    return `${formatSpace(file)}${echo ? `, echo ${echo}` : ""} with preset ${preset}`;
  };
  const kinds = [...new Set(results.map(describeKind))].sort(compareText),
    byCleaning = groupByCleaningSettings(results);
  if (kinds.length === 0) {
    return "holds no result in a template's space, which --gica needs. Run participant with such a --space.";
  }
  if (kinds.length > 1) {
    return `holds results for ${
      kinds.join(", and for ")
    }. Choose one for --gica, with --space, --preset or a filter file.`;
  }
  if (new Set(results.map((result) => JSON.stringify(getSteps(result)))).size > 1) {
    return "holds runs with different preprocessing. Run participant again, with the same options for all.";
  }
  if (byCleaning.length > 1) {
    const groups = byCleaning.map((runs) =>
      `${formatCount(runs.length, "run")}, such as ${runs[0].name}, with ${runs[0].cleaning!.settings}`
    );
    return `holds runs that were cleaned with different settings: ${
      groups.join("; ")
    }. Run participant --clean again, with the same options for all.`;
  }
  if (byCleaning.length === 0 && results.some(({ isCleaningStale }) => isCleaningStale)) {
    return "its cleaned runs are stale. Run participant --clean again.";
  }
}

/** A result of joined runs gives each of them. */
function listStudyRuns(dataset: DatasetPaths, result: RunResult, isCleaned: boolean): BidsStudyRun[] {
  const { input, output } = dataset, { file, bolds, preset, sourceDigest } = result;
  const members = listMemberRuns(file, bolds), presetLabel = DESCRIPTIONS[preset];
  const [images, sidecars] = [CLEAN_OUTPUTS.output, CLEAN_OUTPUTS.sidecar].map((spec) =>
    listCleanedPaths(output, members, presetLabel, spec).map((path) => join(output, path))
  );
  const analysisMask = join(output, getOutputPath(file, presetLabel, DIMEST_STAGE.outputs.writeMask));
  return members.map((member, i) => {
    const source = isCleaned ? listStoredFiles(images[i]) : getBoldPaths(input, member);
    const sources = source.map((path) => formatUri(dataset, path));
    return {
      name: formatRunName(member),
      result,
      digest: (isCleaned ? readSidecar<CleanSidecar>("clean", sidecars[i]).InputDigest : sourceDigest)!,
      source,
      sources,
      label: sources[0],
      mask: isCleaned && !isSurface(member.name) ? analysisMask : undefined,
      subject: member.name.entities.get("sub"),
    };
  });
}

/**
 * If any run was cleaned, only cleaned runs are selected, because the others' noise would appear as a difference between subjects.
 *
 * @throws BAD_DATASET if the results differ in space, preprocessing or cleaning.
 */
export function selectBidsStudy(dataset: DatasetPaths, group: Group): BidsStudy {
  const results = group.results.filter(({ file }) => isInTemplate(file)), cause = findPoolingError(results);
  if (cause) throw new BoldrankError("BAD_DATASET", cause, dataset.output);
  const cleaned = results.filter(({ cleaning }) => cleaning), isCleaned = cleaned.length > 0;
  // A run may have a result of its own and be part of a joined one.
  const byName = new Map(
    (isCleaned ? cleaned : results).flatMap((result) => listStudyRuns(dataset, result, isCleaned)).map((
      run,
    ) => [run.name, run]),
  );
  const runs = [...byName.values()].sort((a, b) => compareText(a.name, b.name));
  const uncleaned = results.flatMap(({ file, bolds }) => listMemberRuns(file, bolds)).map(formatRunName).filter((
    name,
  ) => !byName.has(name));
  const unfinished = group.omitted.filter(({ status, file }) =>
    status !== "excluded" && file && formatSpace(file) === formatSpace(results[0].file)
  );
  const omitted = [...new Set(uncleaned)].map((name) => `${name} (not cleaned)`).concat(
    unfinished.map(({ name, status }) => `${name} (${status})`),
  );
  return {
    runs,
    steps: isCleaned ? {} : getSteps(results[0]),
    SourceDigest: computeDigest([], JSON.stringify(runs.map(({ name, digest }) => [name, digest]))),
    warnings: warnIf(omitted.length > 0, "RUNS_LEFT_OUT", `The group analysis lacks ${formatList(omitted)}.`),
  };
}
