// `bids group --gica`: a study's group ICA and dual regression, in four steps that a cluster may run as separate jobs.
// See docs/reference/bids.md.
import { basename, join } from "node:path";
import { withWorkers } from "../../compute/threads/workers.ts";
import { BoldrankError } from "../../errors.ts";
import { createDualRegressionTarget } from "../../formats/fsl/dual_regression_directory.ts";
import { MELODIC } from "../../formats/fsl/layout.ts";
import { openMelodicDirectory } from "../../formats/fsl/melodic_directory.ts";
import { readSidecar } from "../../formats/sidecars.ts";
import {
  checkDirectory,
  type DirectoryTarget,
  findBackupPath,
  writeDirectoryAtomic,
} from "../../io/atomic_directory.ts";
import { tryStat } from "../../io/files.ts";
import { removeStaleTemporariesOf, withTemporaryPath } from "../../io/temporary_paths.ts";
import { writeFileAtomic } from "../../io/write.ts";
import { encodePath, type PageLink } from "../../report/html.ts";
import { collectRuns } from "../../stages/dualreg/collect.ts";
import { writeNetworkMatrices } from "../../stages/dualreg/connectivity.ts";
import { getDualregMemoryRequirements } from "../../stages/dualreg/dualreg.ts";
import { openMaps, readMaps, readMapsMask, readNetworks } from "../../stages/dualreg/maps.ts";
import { checkVolumeCount, regressRuns, STORED_MAPS } from "../../stages/dualreg/regress_runs.ts";
import {
  checkSubjectCount,
  type CombineOptions,
  combineRuns,
  estimateGroupBytes,
  fillGroupDirectory,
} from "../../stages/gica/combine.ts";
import { createGroupTarget } from "../../stages/gica/gica.ts";
import { getGicaParameters } from "../../stages/gica/options.ts";
import { getReducedMapCount, reduceRuns } from "../../stages/gica/reduce_runs.ts";
import { openReductions } from "../../stages/gica/reductions.ts";
import type { GicaSidecar } from "../../stages/gica/sidecar.ts";
import { checkStudy } from "../../stages/study/check.ts";
import type { StudyRun } from "../../stages/study/list.ts";
import { chooseStudyThreadCount } from "../../stages/study/memory.ts";
import { getStudyParameters } from "../../stages/study/options.ts";
import type { RunSummary } from "../../stages/study/record.ts";
import { openStoredRows } from "../../stages/study/stored_rows.ts";
import { formatList } from "../../text.ts";
import { type CacheKey, computeCacheKey, computeDigest, isCacheValid } from "../../workflow/cache_key.ts";
import { collectGarbage } from "../../workflow/garbage.ts";
import type { Limits } from "../../workflow/resources.ts";
import type { BidsStudy } from "./gica_study.ts";

export type GicaStep = "reduce" | "combine" | "regress" | "collect";

export interface GicaJob extends BidsStudy {
  /** The results are `stem`.gica and `stem`.dr. */
  readonly stem: string;
  /** Holds the intermediate files that the steps exchange. */
  readonly partsDirectory: string;
  readonly dim?: number;
  readonly limits: Limits;
  readonly overwrite?: boolean;
  readonly report: boolean;
  onProgress(message: string): void;
  onBackup(path: string): void;
}

function getOptions({ steps, dim, limits }: GicaJob): CombineOptions {
  return { ...steps, ...limits, dim, dimFlag: "--gica-dim" };
}

export function readGroupSidecar(stem: string): GicaSidecar {
  return readSidecar("gica", join(`${stem}.gica`, MELODIC.sidecar));
}

function computeGroupKey(job: GicaJob): CacheKey {
  return computeCacheKey(job.SourceDigest, getGicaParameters(getOptions(job)));
}

/** `sourceDigest` stands for one run or for all. The mixing matrix identifies the maps. */
export function computeRegressionKey({ stem, steps }: Pick<GicaJob, "stem" | "steps">, sourceDigest: string): CacheKey {
  return computeCacheKey(computeDigest([join(`${stem}.gica`, MELODIC.mix)], sourceDigest), getStudyParameters(steps));
}

/** Without `overwrite`, a directory that another release made from the same runs and parameters is kept. */
function isCurrent({ overwrite }: GicaJob, directory: string, cacheKey: CacheKey): boolean {
  return isCacheValid(join(directory, MELODIC.sidecar), cacheKey, { anyRelease: !overwrite });
}

/** The runs with the cache keys of the intermediate files that `step` writes, and those files' paths. */
function planParts(job: GicaJob, step: "reduce" | "regress"): { runs: StudyRun[]; paths: string[] } {
  const computeKey = (digest: string): CacheKey =>
    step === "regress"
      ? computeRegressionKey(job, digest)
      : computeCacheKey(digest, { ...getStudyParameters(job.steps), MapCount: getReducedMapCount(getOptions(job)) });
  return {
    runs: job.runs.map(({ result: _, ...run }) => ({ ...run, cacheKey: computeKey(run.digest).digests.InputDigest })),
    paths: job.runs.map(({ name }) =>
      join(job.partsDirectory, `${name}.${step === "reduce" ? "reduced" : "regressed"}`)
    ),
  };
}

/** Undefined if the file is missing or damaged. */
function readPartKey(path: string): string | undefined {
  try {
    return openStoredRows<RunSummary>(path).metadata.cacheKey;
  } catch (error) {
    if (!(error instanceof BoldrankError)) throw error;
  }
}

/** As `planParts`, for only the runs whose intermediate file lacks the current cache key. */
function planStaleParts(job: GicaJob, step: "reduce" | "regress"): ReturnType<typeof planParts> & { names: string[] } {
  const { runs, paths } = planParts(job, step);
  const stale = paths.map((path, i) =>
    readPartKey(step === "reduce" ? path : join(path, STORED_MAPS)) !== runs[i].cacheKey
  );
  const isStale = (_: unknown, i: number): boolean => stale[i];
  return {
    runs: runs.filter(isStale),
    paths: paths.filter(isStale),
    names: job.runs.filter(isStale).map(({ name }) => name),
  };
}

/** Returns the paths of the intermediate files that `step` wrote. @throws BAD_DATASET if any is missing or stale. */
function requireParts(job: GicaJob, step: "reduce" | "regress"): string[] {
  const stale = planStaleParts(job, step).names;
  if (stale.length === 0) return planParts(job, step).paths;
  const cause = `has no intermediate file that matches the current data and options of ${
    formatList(stale)
  }. Run --gica-step ${step} again.`;
  throw new BoldrankError("BAD_DATASET", cause, job.partsDirectory);
}

async function runReduceStep(job: GicaJob): Promise<void> {
  const { limits, onProgress } = job, options = getOptions(job), { runs, paths } = planStaleParts(job, "reduce");
  if (runs.length === 0) return;
  const { sizes } = await checkStudy(runs, { options }, onProgress);
  Deno.mkdirSync(job.partsDirectory, { recursive: true });
  await withWorkers(
    chooseStudyThreadCount({ runs: sizes, maps: 0, sharedBytes: 0 }, limits),
    (workers) => reduceRuns(workers, { runs, options, paths }, onProgress),
  );
  collectGarbage(1, 0);
}

function listGroupLinks({ stem }: GicaJob, hasMaps: boolean, currentPage: string): PageLink[] {
  const pages = [
    ["Study", `../${basename(stem)}.html`],
    ["Group ICA", MELODIC.report],
    ["Label the group maps", MELODIC.labellingPage],
  ];
  return pages.slice(0, hasMaps ? 3 : 2).map(([text, path]) => ({
    text,
    href: path === currentPage ? undefined : encodePath(path),
  }));
}

async function writeGroupDirectory(job: GicaJob, target: DirectoryTarget): Promise<void> {
  const options = getOptions(job), study = openReductions(requireParts(job, "reduce"));
  const threadCount = chooseStudyThreadCount({
    runs: [],
    maps: 0,
    sharedBytes: estimateGroupBytes(study.voxelSet, options),
  }, job.limits);
  const backupPath = await withWorkers(threadCount, async (workers) => {
    const combined = await combineRuns(workers, study, options, job.onProgress),
      { Warnings, ComponentCount } = combined.sidecar;
    const sidecar = { ...combined.sidecar, Warnings: [...job.warnings, ...Warnings], ...computeGroupKey(job).digests };
    const analysis = { ...combined, sidecar };
    return await writeDirectoryAtomic(target, async (temporaryPath) => {
      await fillGroupDirectory(workers, temporaryPath, analysis);
      if (!job.report) return;
      const { renderGicaReport } = await import("../../stages/gica/report.ts");
      const page = renderGicaReport(analysis, listGroupLinks(job, ComponentCount > 0, MELODIC.report));
      Deno.writeTextFileSync(join(temporaryPath, MELODIC.report), page);
    });
  });
  if (backupPath) job.onBackup(backupPath);
}

/** The page opens with the hand labels on disk, so it is redrawn on every call. */
async function writeLabellingPage(job: GicaJob): Promise<void> {
  const path = `${job.stem}.gica`,
    { renderDirectoryReport } = await import("../../stages/classify/report/ica_report.ts");
  const links = listGroupLinks(job, true, MELODIC.labellingPage);
  await writeFileAtomic(
    join(path, MELODIC.labellingPage),
    await renderDirectoryReport(openMelodicDirectory(path), undefined, { links }),
  );
}

/** @param writeParts Is called only if the directory must be written, and may be. */
async function runCombineStep(job: GicaJob, writeParts?: (job: GicaJob) => Promise<void>): Promise<void> {
  const target = createGroupTarget(`${job.stem}.gica`, job.overwrite);
  if (!isCurrent(job, target.path, computeGroupKey(job))) {
    checkDirectory(target);
    checkSubjectCount(new Set(job.runs.map(({ subject }) => subject)).size, getOptions(job));
    await writeParts?.(job);
    await writeGroupDirectory(job, target);
  }
  if (job.report && readGroupSidecar(job.stem).ComponentCount > 0) await writeLabellingPage(job);
}

/** Fits exactly the group's voxels, so that a run's result does not depend on the other runs of its job. */
async function runRegressStep(job: GicaJob): Promise<void> {
  const { ComponentCount, SourceDigest } = readGroupSidecar(job.stem);
  // The collect step consumes the intermediate files, and needs none while its result is up to date.
  if (ComponentCount === 0 || isCurrent(job, `${job.stem}.dr`, computeRegressionKey(job, SourceDigest!))) return;
  const { steps: options, onProgress } = job, { runs, paths: directories } = planStaleParts(job, "regress");
  if (runs.length === 0) return;
  const mapsInput = await openMaps(`${job.stem}.gica`),
    mapCount = mapsInput.image.volumes,
    voxelSet = await readMapsMask(mapsInput);
  const { sizes } = await checkStudy(runs, { options }, onProgress), maps = await readMaps(mapsInput.image, voxelSet);
  sizes.forEach(({ volumes }, i) => checkVolumeCount(mapCount, volumes, runs[i].label));
  const missing = await withWorkers(
    chooseStudyThreadCount(getDualregMemoryRequirements(sizes, voxelSet, mapCount), job.limits),
    (workers) => regressRuns(workers, { runs, options, voxelSet, maps, directories }, onProgress),
  );
  if (!missing.includes(1)) return;
  const cause = "has voxels that a run lacks. Run --gica-step reduce and combine again, with every run.";
  throw new BoldrankError("BAD_DATASET", cause, `${job.stem}.gica`);
}

/** With no maps there is nothing to replace an earlier regression with, but it must not stay next to the new group ICA. */
function backUpObsoleteRegression({ stem, onBackup }: GicaJob): void {
  if (!tryStat(join(`${stem}.dr`, MELODIC.sidecar))) return;
  const backupPath = findBackupPath(`${stem}.dr`);
  Deno.renameSync(`${stem}.dr`, backupPath);
  onBackup(backupPath);
}

/** @param writeParts Is called only if the directory must be written, and may be. */
async function runCollectStep(job: GicaJob, writeParts?: (job: GicaJob) => Promise<void>): Promise<void> {
  const { stem, runs, SourceDigest } = job, group = readGroupSidecar(stem);
  if (group.SourceDigest !== SourceDigest) {
    throw new BoldrankError(
      "BAD_DATASET",
      "was made from other runs than the selected ones. Run --gica-step combine again.",
      `${stem}.gica`,
    );
  }
  if (group.ComponentCount === 0) return backUpObsoleteRegression(job);
  const mapsInput = await openMaps(`${stem}.gica`), networks = readNetworks(mapsInput);
  const target = createDualRegressionTarget(`${stem}.dr`, job.overwrite),
    cacheKey = computeRegressionKey(job, SourceDigest);
  // The labels may have changed, and affect only the matrices.
  if (isCurrent(job, target.path, cacheKey)) return await writeNetworkMatrices(target.path, runs.length, networks);
  checkDirectory(target);
  await writeParts?.(job);
  const voxelSet = await readMapsMask(mapsInput),
    collection = {
      directories: requireParts(job, "regress"),
      voxelSet,
      networks,
      mapFiles: [`bids::${basename(stem)}.gica`],
      parameters: getStudyParameters(job.steps),
      warnings: job.warnings,
      digests: cacheKey.digests,
    };
  job.onProgress(`Writing ${target.path}`);
  const backupPath = await withWorkers(
    chooseStudyThreadCount(getDualregMemoryRequirements([], voxelSet, 1), job.limits),
    (workers) =>
      writeDirectoryAtomic(target, async (temporaryPath) => void await collectRuns(workers, temporaryPath, collection)),
  );
  if (backupPath) job.onBackup(backupPath);
}

/** Runs one step, or else all four, with their intermediate files in a temporary directory. */
export async function runGicaSteps(job: GicaJob, step?: GicaStep): Promise<void> {
  const steps = { reduce: runReduceStep, combine: runCombineStep, regress: runRegressStep, collect: runCollectStep };
  if (step) return await steps[step](job);
  await withTemporaryPath(
    job.partsDirectory,
    (partsDirectory) => runCombineStep({ ...job, partsDirectory }, runReduceStep),
  );
  await withTemporaryPath(
    job.partsDirectory,
    (partsDirectory) => runCollectStep({ ...job, partsDirectory }, runRegressStep),
  );
  removeStaleTemporariesOf(job.partsDirectory);
}
