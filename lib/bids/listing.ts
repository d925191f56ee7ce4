// What `bids --dry-run --json` prints: each run's files, outputs and memory. Nextflow plans its tasks from this.
import { relative } from "node:path";
import { tryReading } from "../errors.ts";
import { CLEAN_STAGE } from "../stages/clean/stage.ts";
import { DIMEST_STAGE } from "../stages/dimest/stage.ts";
import { ICA_STAGE } from "../stages/ica/stage.ts";
import { areStagesUpToDate } from "../workflow/runner.ts";
import type { AnyStage } from "../workflow/stage.ts";
import type { Listing } from "./discovery.ts";
import { type BidsFile, formatRunName } from "./file.ts";
import { estimateRunMiB, type ParticipantSettings, planJobs, type PlannedJob, planSpaceJobs } from "./participant.ts";

const NO_OUTPUTS = {
  MemoryMiB: null,
  Sidecar: null,
  Mask: null,
  Report: null,
  Prepared: null,
  Folder: null,
  Cleaned: null,
  Outputs: null,
  UpToDate: false,
};

/** The manifest of a job: every requested output, by its path from the dataset's root. */
function listOutputs({ stages, store }: PlannedJob, { output }: ParticipantSettings): string[] {
  return stages.flatMap((stage) =>
    Object.keys(stage.outputs).filter((name) => store.isRequested(stage, name)).flatMap((name) =>
      store.listPaths(stage, name)
    )
  )
    .map((path) => relative(output, path));
}

async function areJobsUpToDate(jobs: readonly PlannedJob[]): Promise<boolean> {
  for (const job of jobs) if (!await areStagesUpToDate(job.stages, job)) return false;
  return true;
}

async function describeRun(run: BidsFile, settings: ParticipantSettings): Promise<object> {
  const [{ stages, store }] = planJobs(run, settings),
    jobs = await tryReading(() => [...planJobs(run, settings), ...planSpaceJobs(run, settings)]);
  const listRequested = (stage: AnyStage, name: string): string[] | null =>
    stages.includes(stage) && store.isRequested(stage, name)
      ? store.listPaths(stage, name).map((path) => relative(settings.output, path))
      : null;
  const getRequested = (stage: AnyStage, name: string): string | null => listRequested(stage, name)?.[0] ?? null;
  return {
    Bold: run.path,
    Files: run.members,
    Name: formatRunName(run),
    // A run that cannot be read fails in its own job, where the cause is shown.
    MemoryMiB: await estimateRunMiB(run, settings, settings.options.threads).catch(() => null),
    Sidecar: getRequested(DIMEST_STAGE, "output"),
    Mask: getRequested(DIMEST_STAGE, "writeMask"),
    Report: getRequested(DIMEST_STAGE, "report"),
    Prepared: getRequested(DIMEST_STAGE, "writePrepared"),
    Folder: getRequested(ICA_STAGE, "output") ?? getRequested(ICA_STAGE, "feat"),
    Cleaned: listRequested(CLEAN_STAGE, "output"),
    Outputs: jobs?.flatMap((job) => listOutputs(job, settings)) ?? null,
    UpToDate: jobs !== undefined && await areJobsUpToDate(jobs),
  };
}

/** Unusable paths are listed too, so that each fails in a job of its own. */
export async function describeRuns({ files, unusable }: Listing, settings: ParticipantSettings): Promise<object[]> {
  const entries = [];
  for (const run of files) entries.push(await describeRun(run, settings));
  return [...entries, ...unusable.map(({ path }) => ({ Bold: path, Name: path, ...NO_OUTPUTS }))];
}
