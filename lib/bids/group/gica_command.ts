// The flags and messages of `bids group --gica`.
import { join } from "node:path";
import { logToStderr, logWarnings, showProgress } from "../../cli/terminal.ts";
import { throwUsageError } from "../../errors.ts";
import { formatBackupMessage } from "../../io/atomic_directory.ts";
import { defineOption, defineSwitch, formatFlag, oneOf, type OptionTable } from "../../options.ts";
import { GROUP_OPTIONS } from "../../stages/gica/options.ts";
import { formatCount } from "../../text.ts";
import type { Limits } from "../../workflow/resources.ts";
import type { ExclusionOptions } from "../exclusion.ts";
import type { DatasetPaths } from "../store.ts";
import type { Group } from "./gather.ts";
import type { GicaStep } from "./gica.ts";

export interface GicaFlags {
  gica?: boolean;
  gicaDim?: number;
  gicaStep?: GicaStep;
}

/** The flags that the group level reads. */
export interface GroupFlags extends GicaFlags, ExclusionOptions, Limits {
  overwrite?: boolean;
  report: boolean;
  dryRun?: boolean;
}

export const GICA_FLAGS: OptionTable<GicaFlags> = {
  gica: defineSwitch(
    "at the group level, also write group ICA and dual regression, of the cleaned runs if there are any",
  ),
  gicaDim: { ...GROUP_OPTIONS.dim, aliases: [] },
  gicaStep: defineOption(
    "<step>",
    oneOf(["reduce", "combine", "regress", "collect"]),
    "run only this step, on a cluster",
  ),
};

/** @throws A usage error for a flag that needs `--gica`, or for `--gica` at the participant level. */
export function checkGicaFlags(level: string, flags: GicaFlags): void {
  const dependentKey = (["gicaDim", "gicaStep"] as const).find((key) => flags[key] !== undefined);
  if (dependentKey && !flags.gica) throwUsageError(`${formatFlag(dependentKey)} needs --gica.`);
  if (flags.gica && level !== "group") {
    throwUsageError("--gica belongs to the group level. Run participant first, without it.");
  }
}

export async function runGroupIca(dataset: DatasetPaths, group: Group, flags: GroupFlags): Promise<void> {
  const { gicaDim: dim, gicaStep: step, overwrite, report, threads, memMb } = flags;
  const [{ selectBidsStudy, isInTemplate }, { readGroupSidecar, runGicaSteps }] = await Promise.all([
    import("./gica_study.ts"),
    import("./gica.ts"),
  ]);
  // A cluster runs these steps for every run, including those that are excluded or in no template's space.
  if ((step === "reduce" || step === "regress") && !group.results.some(({ file }) => isInTemplate(file))) return;
  // A step's selection only partitions the work, so it does not change the outputs' names.
  const study = selectBidsStudy(dataset, group), stem = join(dataset.output, step ? "group" : group.stem);
  if (flags.dryRun) return logToStderr(`Group ICA would take:\n${study.runs.map(({ label }) => label).join("\n")}`);
  await runGicaSteps({
    ...study,
    stem,
    partsDirectory: `${stem}.parts`,
    dim,
    overwrite,
    report,
    limits: { threads, memMb },
    onProgress: showProgress,
    onBackup: (backupPath) => logToStderr(formatBackupMessage(backupPath)),
  }, step);
  if (step && step !== "combine") return;
  const { ComponentCount, OrderReason, Warnings } = readGroupSidecar(stem);
  logToStderr(`Group ICA: ${formatCount(ComponentCount, "component")}, in ${stem}.gica. ${OrderReason}`);
  if (!step && ComponentCount > 0) logToStderr(`Dual regression and network matrices: ${stem}.dr`);
  logWarnings([...study.warnings, ...Warnings.filter(({ Code }) => Code !== "RUNS_LEFT_OUT")]);
}
