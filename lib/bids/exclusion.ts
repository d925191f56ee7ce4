// The runs that the user excludes from a study, by name or by head motion.
import { basename } from "node:path";
import { BoldrankError, tryReading } from "../errors.ts";
import { appliesTo, type BidsName, parseName } from "../formats/bids_names.ts";
import { computeMeanDisplacement } from "../formats/confounds.ts";
import { defineOption, listOf, NAME, numberInRange, type OptionTable } from "../options.ts";
import type { DimestOptions } from "../stages/dimest/options.ts";
import { planRun } from "../stages/preprocess/plan.ts";
import { resolveInput } from "../stages/preprocess/resolve.ts";
import { roundToFloat32Digits } from "../workflow/provenance.ts";
import { type BidsFile, getBoldPaths } from "./file.ts";
import { listMemberRuns } from "./output_paths.ts";

export interface ExclusionOptions {
  exclude?: string[];
  maxMeanFd?: number;
}

export const EXCLUSION_OPTIONS: OptionTable<ExclusionOptions> = {
  exclude: defineOption("<names...>", listOf(NAME), "participants or runs to exclude, such as 03 or sub-07_run-2"),
  maxMeanFd: defineOption("<mm>", numberInRange(0), "exclude runs whose mean framewise displacement is larger"),
};

/** Whether `name` has every entity of `pattern`, which is a participant label, a list of entities, or a run's path. */
function matchesPattern(name: BidsName, pattern: string): boolean {
  const stem = basename(pattern).replace(/(_desc-[^_]*)?_bold\..*$/, "");
  const parsed = parseName(`${/^[a-z]+-/.test(stem) ? "" : "sub-"}${stem}_bold.nii`);
  return parsed !== undefined && appliesTo(parsed, name, ["hemi"]);
}

/** A mistyped name would leave its run in the study. @throws BAD_DATASET if a name of `exclude` matches none of `files`. */
export function checkExclusions({ exclude = [] }: ExclusionOptions, files: readonly BidsFile[]): void {
  const unmatched = exclude.filter((pattern) => !files.some(({ name }) => matchesPattern(name, pattern)));
  if (unmatched.length > 0) throw new BoldrankError("BAD_DATASET", `no run matches --exclude ${unmatched.join(", ")}.`);
}

/**
 * @param names The run's name, and those of any runs that were joined into it.
 * @param meanDisplacement In millimetres. A run whose motion is unknown is not excluded for it.
 * @returns The reason for the run's exclusion, or undefined if it is included.
 */
export function findExclusionReason(
  { exclude = [], maxMeanFd = Infinity }: ExclusionOptions,
  names: readonly BidsName[],
  meanDisplacement: number = 0,
): string | undefined {
  const pattern = exclude.find((pattern) => names.some((name) => matchesPattern(name, pattern)));
  if (pattern !== undefined) return `It matches --exclude ${pattern}.`;
  if (meanDisplacement <= maxMeanFd) return undefined;
  return `Its mean framewise displacement, ${meanDisplacement.toFixed(3)} mm, exceeds --max-mean-fd ${maxMeanFd}.`;
}

/** As the estimate's sidecar records it. Undefined if the run cannot be read, which its own job then reports. */
function readMeanDisplacement(input: string, run: BidsFile, options: DimestOptions): Promise<number | undefined> {
  return tryReading(async () => {
    const resolved = await resolveInput(getBoldPaths(input, run), options), confounds = resolved.confounds();
    const displacement = confounds && computeMeanDisplacement(confounds, (await planRun(resolved, options)).first);
    return displacement && roundToFloat32Digits(displacement);
  });
}

/** As `findExclusionReason`, for a run of the input directory. */
export async function findInputExclusionReason(
  exclusions: ExclusionOptions,
  input: string,
  run: BidsFile,
  options: DimestOptions,
): Promise<string | undefined> {
  const displacement = exclusions.maxMeanFd === undefined ? undefined : await readMeanDisplacement(input, run, options);
  return findExclusionReason(exclusions, [run, ...listMemberRuns(run)].map(({ name }) => name), displacement);
}
