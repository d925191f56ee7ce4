// The participant level: the jobs that take one run of an fMRIPrep directory to its outputs.
import { basename, dirname, join, relative } from "node:path";
import type { NoiseModelName } from "../algorithms/reml/bases.ts";
import { BoldrankError, getErrorMessage, tryReading } from "../errors.ts";
import { isNative, isSurface } from "../formats/bids_names.ts";
import { renameEarlierHemisphereFiles } from "../formats/earlier_formats.ts";
import { resolveRealPath, tryStat } from "../io/files.ts";
import { removeStaleTemporaries, removeStaleTemporariesOf } from "../io/temporary_paths.ts";
import { removeFile } from "../io/write.ts";
import { pickOptions } from "../options.ts";
import { CLASSIFY_STAGE } from "../stages/classify/stage.ts";
import { REMOVAL_OPTIONS } from "../stages/clean/options.ts";
import { CLEAN_STAGE } from "../stages/clean/stage.ts";
import type { DimestOptions } from "../stages/dimest/options.ts";
import {
  formatMelodicCommand,
  formatOptionArguments,
  formatShellCommand,
} from "../stages/dimest/report/melodic_command.ts";
import type { DimestSidecar } from "../stages/dimest/sidecar.ts";
import { DIMEST_STAGE } from "../stages/dimest/stage.ts";
import { ICA_STAGE } from "../stages/ica/stage.ts";
import { resolvePrepareSettings } from "../stages/preprocess/options.ts";
import { REML_STAGE } from "../stages/reml/stage.ts";
import type { Warning } from "../warnings.ts";
import type { Batch } from "../workflow/batch.ts";
import type { Provenance } from "../workflow/provenance.ts";
import { countUsableCores, REPORT_MIB } from "../workflow/resources.ts";
import { estimateJobMiB, type Job, runStages } from "../workflow/runner.ts";
import type { AnyStage, ResultStore } from "../workflow/stage.ts";
import { findRunsInSpaces } from "./clean_spaces.ts";
import { checkOutputDirectory } from "./dataset.ts";
import { type BidsFile, getBoldPaths } from "./file.ts";
import { DESCRIPTIONS, getOutputPath, listMemberRuns } from "./output_paths.ts";
import { findRunPages, linkRunPages, listDecompositions } from "./run_pages.ts";
import { getStatusPath, writeStatus } from "./run_status.ts";
import { createRunStore, type DatasetPaths } from "./store.ts";

export interface ParticipantSettings extends DatasetPaths {
  /** The options of the estimate. */
  readonly options: DimestOptions;
  /** The options of the later stages. */
  readonly stageOptions: object;
  readonly report: boolean;
  readonly ica: boolean;
  readonly clean: boolean;
  readonly cleanSpaces: readonly string[];
  readonly reml?: NoiseModelName;
}

/** Stages, and the job that brings their outputs up to date. */
export interface PlannedJob extends Job {
  readonly stages: readonly AnyStage[];
  readonly store: ResultStore;
}

/** The first command writes the prepared run, and does nothing if that exists. */
function formatNextCommand(run: BidsFile, { input, options }: ParticipantSettings, sidecar: DimestSidecar): string {
  const getName = (spec: AnyStage["outputs"][string]): string =>
    basename(getOutputPath(run, DESCRIPTIONS[options.preset!], spec));
  const root = resolveRealPath(input),
    flags = formatOptionArguments(options),
    directory = getName(ICA_STAGE.outputs.output);
  const command = run.members || isSurface(run.name)
    ? formatShellCommand(["boldrank", "ica", ...getBoldPaths(root, run), ...flags, "-o", directory])
    : formatMelodicCommand(sidecar, {
      prerequisiteCommand: [
        "boldrank",
        "bids",
        root,
        relative(dirname(run.path), "."),
        "participant",
        "--only",
        run.path,
        ...flags,
        "--write-prepared",
      ],
      run: getName(DIMEST_STAGE.outputs.writePrepared),
      mask: getName(DIMEST_STAGE.outputs.writeMask),
      stem: basename(directory, ".ica"),
    });
  return `# In this report's directory:\n${command}`;
}

export function planJobs(run: BidsFile, settings: ParticipantSettings, threads?: number): PlannedJob[] {
  const { input, ica, clean, reml: model } = settings,
    { tr, memMb, preset } = settings.options,
    source = getBoldPaths(input, run);
  const createJob = (stages: AnyStage[], options: object): PlannedJob => {
    const store = createRunStore(run, { ...settings, presetLabel: DESCRIPTIONS[preset!], options });
    return {
      stages,
      source,
      options,
      store: { ...store, formatNextCommand: (sidecar: DimestSidecar) => formatNextCommand(run, settings, sidecar) },
    };
  };
  const stages = [DIMEST_STAGE, ...ica ? [ICA_STAGE] : [], ...clean ? [CLASSIFY_STAGE, CLEAN_STAGE] : []];
  const { dummyScans } = resolvePrepareSettings(settings.options);
  return [
    createJob(stages, { ...settings.options, ...settings.stageOptions, threads }),
    // ReML takes the run before any smoothing, so it reads the run for itself.
    ...model ? [createJob([REML_STAGE], { model, tr, dummyScans, threads, memMb })] : [],
  ];
}

/** The jobs of `--clean-space`, which follow the run's main job. */
export function planSpaceJobs(run: BidsFile, settings: ParticipantSettings, threads?: number): PlannedJob[] {
  const { input, cleanSpaces, stageOptions, options: { tr, memMb, regress, preset } } = settings;
  if (cleanSpaces.length === 0) return [];
  const [{ store }] = planJobs(run, settings), [ruleLabels] = store.listPaths(CLASSIFY_STAGE, "output");
  const [ica] = store.listPaths(ICA_STAGE, store.isRequested(ICA_STAGE, "feat") ? "feat" : "output");
  const options = { ...pickOptions(REMOVAL_OPTIONS, stageOptions), ica, ruleLabels, regress, tr, threads, memMb };
  return findRunsInSpaces(input, run, cleanSpaces).map((other) => {
    checkJoinable(other);
    const presetLabel = `${DESCRIPTIONS[preset!]}Unsmoothed`;
    return {
      stages: [CLEAN_STAGE],
      source: getBoldPaths(input, other),
      options,
      store: createRunStore(other, { ...settings, presetLabel, options }),
    };
  });
}

export interface RunOutcome {
  /** False if every output was up to date. */
  readonly wasComputed: boolean;
  /** Those of the results that were computed. */
  readonly warnings: Warning[];
}

function checkJoinable(run: BidsFile): void {
  if (listMemberRuns(run).length === 1 || !isNative(run.name)) return;
  const cause = "fMRIPrep aligns each native run only with itself, so they cannot be joined.";
  throw new BoldrankError("BAD_DATASET", `${cause} Choose the space T1w, or a template.`);
}

async function runJobs(run: BidsFile, settings: ParticipantSettings, threadCount: number): Promise<RunOutcome> {
  checkJoinable(run);
  const warnings: Warning[] = [];
  let wasComputed = false;
  for (const job of [...planJobs(run, settings, threadCount), ...planSpaceJobs(run, settings, threadCount)]) {
    const paths = job.stages.flatMap((stage) =>
      Object.keys(stage.outputs).flatMap((name) => job.store.listPaths(stage, name))
    );
    paths.forEach(renameEarlierHemisphereFiles);
    const outcome = await runStages(job.stages, job),
      results = [...outcome.results.values()] as { sidecar?: Provenance }[];
    wasComputed ||= results.length > 0;
    warnings.push(...results.flatMap(({ sidecar }) => sidecar?.Warnings ?? []), ...outcome.warnings);
    paths.filter((path) => tryStat(path)?.isDirectory).forEach(removeStaleTemporariesOf);
    removeStaleTemporaries(dirname(paths[0]));
  }
  return { wasComputed, warnings: [...new Map(warnings.map((warning) => [warning.Message, warning])).values()] };
}

/** Records a failure's cause for the group level, and removes that record on success. */
async function processRun(run: BidsFile, settings: ParticipantSettings, threadCount: number): Promise<RunOutcome> {
  checkOutputDirectory(settings.input, settings.output, [run, ...listMemberRuns(run)]);
  try {
    const outcome = await runJobs(run, settings, threadCount);
    removeFile(join(settings.output, getStatusPath(run, settings.options.preset!)));
    return outcome;
  } catch (error) {
    // The record names outputs from the dataset's root, so that the dataset can be moved.
    const cause = getErrorMessage(error).replace(join(settings.output, "sub-"), "sub-");
    // An unwritable output directory must not hide the original error.
    await tryReading(() => writeStatus(settings, run, "failed", cause));
    throw error;
  } finally {
    const { output, options, stageOptions } = settings, presetLabel = DESCRIPTIONS[options.preset!];
    const decomposition = listDecompositions(output, run, presetLabel).at(
      "writeFeat" in stageOptions && stageOptions.writeFeat ? -1 : 0,
    );
    await linkRunPages(output, findRunPages(output, run, presetLabel, decomposition));
  }
}

/** The run's peak memory, from headers and its mask. */
export async function estimateRunMiB(
  run: BidsFile,
  settings: ParticipantSettings,
  threadCount: number = countUsableCores(),
): Promise<number> {
  let peakMiB = 0;
  for (const job of [planJobs(run, settings)[0], ...planSpaceJobs(run, settings)]) {
    peakMiB = Math.max(peakMiB, await estimateJobMiB(job.stages, job, threadCount));
  }
  return peakMiB + (settings.report ? REPORT_MIB : 0);
}

export const PARTICIPANT_BATCH: Batch<BidsFile, ParticipantSettings, RunOutcome> = {
  command: "bids",
  getName: ({ path }) => path,
  estimateMemoryMiB: (run, settings) => estimateRunMiB(run, settings, 1),
  processItem: processRun,
};
