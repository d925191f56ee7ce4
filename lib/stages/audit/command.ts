import { join } from "node:path";
import { reportFailures, runBatch } from "../../cli/batch_runner.ts";
import type { CommandDefinition } from "../../cli/definition.ts";
import { logToStderr, printToStdout } from "../../cli/terminal.ts";
import { BoldrankError, throwUsageError } from "../../errors.ts";
import { isInside } from "../../io/files.ts";
import { removeStaleTemporaries } from "../../io/temporary_paths.ts";
import { removeFile, writeFileAtomic } from "../../io/write.ts";
import { defineOption, defineSwitch, PATH } from "../../options.ts";
import { writeTable } from "../dimest/metrics_table.ts";
import { type DimestOptions, getDimestParameters, METHOD_OPTIONS } from "../dimest/options.ts";
import { INPUT_OPTIONS } from "../preprocess/options.ts";
import type { AuditRun } from "./assessment.ts";
import { AUDIT_BATCH } from "./audit.ts";
import { findAnalyses } from "./find.ts";
import { type AuditSettings, ESTIMATES_DIRECTORY } from "./store.ts";
import { AUDIT_COLUMNS } from "./table.ts";

interface Flags extends DimestOptions {
  output?: string;
  report: boolean;
  dryRun?: boolean;
}

export const COMMAND: CommandDefinition<Flags> = {
  summary: "check the ICA orders of an existing FEAT or MELODIC study",
  description:
    `Finds the FEAT directories and decompositions below these directories, and changes none. For each, it compares the \
order that was used with boldrank's estimate, and counts the degrees of freedom lost to its FIX, ICA-AROMA or hand labels.

It writes audit.tsv and audit.html. A second call skips the runs that are done.`,
  arguments: { "<directories...>": "where to search" },
  options: {
    "Output": {
      output: defineOption("<directory>", PATH, "where to write", "-o"),
      report: defineSwitch("write no HTML", true),
      dryRun: defineSwitch("list the directories, and write nothing"),
    },
    "Method": METHOD_OPTIONS,
    "Resources": { threads: INPUT_OPTIONS.threads, memMb: INPUT_OPTIONS.memMb },
  },
  batch: AUDIT_BATCH,
  run: runCommand,
};

function formatAssessmentCounts(runs: readonly AuditRun[]): string {
  const groups = Map.groupBy(runs, ({ assessment }): string => assessment ?? "with no ICA");
  return ["too fine", "too coarse", "about right", "with no ICA"].map((kind) =>
    `${groups.get(kind)?.length ?? 0} ${kind}`
  ).join(", ");
}

async function writeSummary(
  runs: readonly AuditRun[],
  failures: readonly string[],
  settings: AuditSettings,
): Promise<void> {
  const stem = join(settings.output, "audit");
  await writeTable(stem, AUDIT_COLUMNS, runs);
  if (settings.report) {
    const { renderAuditReport } = await import("./report.ts");
    await writeFileAtomic(`${stem}.html`, renderAuditReport(runs, failures));
  } else removeFile(`${stem}.html`);
  [settings.output, join(settings.output, ESTIMATES_DIRECTORY)].forEach(removeStaleTemporaries);
  logToStderr(`Table: ${stem}.tsv`);
}

async function runCommand(roots: string[], { output, report, dryRun, ...options }: Flags): Promise<number> {
  getDimestParameters(options);
  if (!output && !dryRun) throwUsageError("name the directory to write to, as in -o audit.");
  const { directories, unusable, analyses } = findAnalyses(roots);
  const failures = unusable.map(({ path, cause }) => `${path}: ${cause}`);
  if (!output || dryRun) {
    printToStdout(directories.map((directory) => `${directory}\n`).join(""));
    return reportFailures(failures);
  }
  const enclosingAnalysis = analyses.find((directory) => isInside(output, directory));
  if (enclosingAnalysis) {
    throw new BoldrankError(
      "USAGE",
      `lies in ${enclosingAnalysis}, which an audit never changes. Choose another.`,
      output,
    );
  }

  const settings = { output, options, report }, batch = await runBatch(AUDIT_BATCH, directories, settings, options);
  const runs = batch.results.map(({ run }) => run),
    computedCount = batch.results.filter(({ wasComputed }) => wasComputed).length;
  failures.push(...batch.failures, ...batch.results.flatMap(({ labelErrors }) => labelErrors));
  await writeSummary(runs, failures, settings);
  logToStderr(
    `Directories: ${computedCount} estimated, ${runs.length - computedCount} already up to date, ${
      directories.length - runs.length
    } failed.`,
  );
  printToStdout(`${formatAssessmentCounts(runs)}\n`);
  return reportFailures(failures);
}
