// Audits one directory of an earlier study.
import { basename, dirname, join } from "node:path";
import { BoldrankError } from "../../errors.ts";
import { FEAT } from "../../formats/fsl/layout.ts";
import { readRecordedRuns } from "../../formats/fsl/recorded_runs.ts";
import { openImage } from "../../formats/images.ts";
import { readSidecar } from "../../formats/sidecars.ts";
import { tryStat } from "../../io/files.ts";
import type { Batch } from "../../workflow/batch.ts";
import { REPORT_MIB } from "../../workflow/resources.ts";
import { estimateJobMiB, runStages } from "../../workflow/runner.ts";
import { countSourceVolumes } from "../classify/motion.ts";
import { extractRunMetrics, filterSeriousWarnings } from "../dimest/metrics.ts";
import type { DimestOptions } from "../dimest/options.ts";
import { formatOptionArguments, formatShellCommand } from "../dimest/report/melodic_command.ts";
import type { DimestSidecar } from "../dimest/sidecar.ts";
import { DIMEST_STAGE } from "../dimest/stage.ts";
import { type EarlierAnalysis, readAnalysis } from "./analysis.ts";
import { assessOrder, type AuditRun } from "./assessment.ts";
import { type AuditSettings, createEstimateJob, getEstimatePaths } from "./store.ts";

/** The command writes to a new directory, so the earlier decomposition and its labels are kept. */
function formatRedoCommand(directory: string, analysis: EarlierAnalysis, options: DimestOptions): string {
  const output = analysis.decomposition
    ? join(dirname(directory), basename(directory).replace(/(\.ica(\+*))?$/, "$2_boldrank.ica"))
    : join(directory, FEAT.ica);
  const flags = formatOptionArguments({ ...options, ...analysis.options });
  return formatShellCommand(["boldrank", "ica", ...analysis.bolds, ...flags, "-o", output]);
}

export interface AuditResult {
  readonly run: AuditRun;
  /** False if the stored estimate was up to date. */
  readonly wasComputed: boolean;
  readonly labelErrors: readonly string[];
}

/** @throws BAD_DATASET if the mixing matrix does not have a row for each of the run's volumes that were decomposed. */
async function checkRowCount(
  directory: string,
  { bolds: [bold], options, decomposition }: EarlierAnalysis,
): Promise<void> {
  if (!decomposition) return;
  const expected = options.dummyScans === undefined
    ? decomposition.volumes
    : countSourceVolumes(readRecordedRuns(decomposition)[0]);
  const { volumes } = await openImage(bold);
  if (volumes === expected) return;
  const cause =
    `its melodic_mix has ${decomposition.volumes} rows, but ${bold} has ${volumes} volumes, so it is another run's.`;
  throw new BoldrankError("BAD_DATASET", cause, directory);
}

async function auditDirectory(directory: string, settings: AuditSettings): Promise<AuditResult> {
  const analysis = readAnalysis(directory), { bolds: [bold], decomposition, labels, labelErrors } = analysis;
  await checkRowCount(directory, analysis);
  const { output: sidecarPath, report } = getEstimatePaths(analysis), usedOrder = decomposition?.components;
  const wasComputed = (await runStages([DIMEST_STAGE], createEstimateJob(analysis, settings))).results.size > 0;
  const metrics = extractRunMetrics(readSidecar<DimestSidecar>("dimest", join(settings.output, sidecarPath)));
  // boldrank's ICA excludes outlier volumes, while MELODIC's needs further components for them.
  const expectedOrder = decomposition?.sidecar ? metrics.order : metrics.melodicDim;
  const run: AuditRun = {
    ...metrics,
    name: directory,
    bold,
    report: tryStat(join(settings.output, report)) && report,
    usedOrder,
    assessment: usedOrder === undefined ? undefined : assessOrder(usedOrder, expectedOrder, metrics),
    labels,
    redoCommand: formatRedoCommand(directory, analysis, settings.options),
    flags: [...labelErrors.length > 0 ? ["unreadable labels"] : [], ...filterSeriousWarnings(metrics)],
  };
  return { run, wasComputed, labelErrors };
}

export const AUDIT_BATCH: Batch<string, AuditSettings, AuditResult> = {
  command: "audit",
  getName: String,
  async estimateMemoryMiB(directory, settings): Promise<number> {
    return await estimateJobMiB([DIMEST_STAGE], createEstimateJob(readAnalysis(directory), settings), 1) +
      (settings.report ? REPORT_MIB : 0);
  },
  processItem: (directory, settings, threads) =>
    auditDirectory(directory, { ...settings, options: { ...settings.options, threads } }),
  fatalCode: "FILE_UNWRITABLE",
};
