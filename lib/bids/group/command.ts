// The group level of `bids`.
import { join } from "node:path";
import { reportFailures } from "../../cli/batch_runner.ts";
import { logToStderr, printToStdout } from "../../cli/terminal.ts";
import { removeStaleTemporaries } from "../../io/temporary_paths.ts";
import { writeFileAtomic } from "../../io/write.ts";
import { formatCount } from "../../text.ts";
import { ignoreOwnFiles } from "../dataset.ts";
import type { ParticipantSettings } from "../participant.ts";
import type { Selection } from "../selection.ts";
import type { DatasetPaths } from "../store.ts";
import type { Group } from "./gather.ts";
import { type GroupFlags, runGroupIca } from "./gica_command.ts";
import type { Stratum } from "./stratum.ts";

// Limits the length of a warning. The table lists every run.
const MAX_LISTED_RUNS = 10;

function formatStratumLine({ label, runs, suggestedDim }: Stratum): string {
  const dims = runs.map(({ melodicDim }) => melodicDim).sort((a, b) => a - b),
    runCount = formatCount(runs.length, "run");
  const advice = suggestedDim === undefined
    ? `no one order suits ${runCount} that need ${dims[0]} to ${dims.at(-1)}`
    : `-d ${suggestedDim} for ${runCount}`;
  return `${label}: ${advice}, ${runs.filter(({ flags }) => flags.length > 0).length} flagged\n`;
}

function logRunCounts({ results, omitted, uncheckedCount }: Group, { maxMeanFd }: GroupFlags): void {
  const byStatus = Map.groupBy(omitted, ({ status }) => status);
  logToStderr(
    `Runs: ${
      [`${results.length} done`, ...Array.from(byStatus, ([status, { length }]) => `${length} ${status}`)].join(", ")
    }.`,
  );
  const logRunWarning = (text: string, runs: readonly { name: string }[] = []): void => {
    const names = runs.slice(0, MAX_LISTED_RUNS).map(({ name }) => name), restCount = runs.length - names.length;
    if (runs.length > 0) {
      logToStderr(`warning: ${text}: ${names.join(", ")}${restCount > 0 ? ` and ${restCount} more` : ""}.`);
    }
  };
  logRunWarning("these runs failed, and are not included", byStatus.get("failed"));
  logRunWarning("these runs have no result, and are not included", byStatus.get("missing"));
  if (maxMeanFd !== undefined) {
    logRunWarning(
      "--max-mean-fd cannot exclude these runs, whose motion is unknown",
      results.filter((run) => run.meanDisplacement === undefined),
    );
  }
  if (uncheckedCount === 0) return;
  const cause = "their input files are not available, or an earlier release made them";
  logToStderr(`warning: ${uncheckedCount} of the results could not be checked against their input: ${cause}.`);
}

async function writeSummary(dataset: DatasetPaths, group: Group, { dryRun, report }: GroupFlags): Promise<void> {
  const [{ readGicaSummary }, { groupIntoStrata }, { writeGroupTable }] = await Promise.all([
    import("./gica_summary.ts"),
    import("./stratum.ts"),
    import("./table.ts"),
  ]);
  const gica = await readGicaSummary(dataset, group), strata = groupIntoStrata(group.results, gica?.flags);
  const stem = join(dataset.output, group.stem);
  if (!dryRun) {
    await writeGroupTable(stem, strata, group.omitted);
    if (report) {
      await writeFileAtomic(
        `${stem}.html`,
        (await import("./report.ts")).renderGroupReport(strata, group.omitted, gica),
      );
    }
    removeStaleTemporaries(dataset.output);
    logToStderr(`Table: ${stem}.tsv${report ? `\nReport: ${stem}.html` : ""}`);
  }
  printToStdout(strata.map(formatStratumLine).join(""));
  logToStderr("These orders are for each run's own ICA, and not for a group ICA.");
}

/** Returns the exit code, which is 1 if a stored result is stale or unreadable, or if no run is included. */
export async function runGroupLevel(
  selection: Selection,
  settings: ParticipantSettings,
  flags: GroupFlags,
): Promise<number> {
  const { gatherGroup } = await import("./gather.ts"), { gicaStep, exclude, maxMeanFd } = flags;
  const isPartial = gicaStep === "reduce" || gicaStep === "regress";
  const group = await gatherGroup(settings, selection, {
    exclude,
    maxMeanFd,
    preset: settings.options.preset,
    isPartial,
  });
  if (!isPartial) logRunCounts(group, flags);
  const isEmpty = !isPartial && group.results.length === 0;
  if (!gicaStep && !flags.dryRun) await ignoreOwnFiles(settings.output);
  try {
    if (flags.gica && !isEmpty) await runGroupIca(settings, group, flags);
  } finally {
    // The summary shows group ICA's flags, and also explains a failure of it.
    if (!gicaStep) await writeSummary(settings, group, flags);
  }
  return reportFailures([...group.errors, ...isEmpty ? [`${settings.output}: holds no result that can be used.`] : []]);
}
