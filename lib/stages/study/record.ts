// The record of each run in the sidecars of `gica` and `dualreg`.
import { formatCount, formatList } from "../../text.ts";
import { mergeRunWarnings, prefixWarnings, warnIf, type Warning } from "../../warnings.ts";
import { describeStep } from "../dimest/methods_text.ts";
import { formatOptionArguments } from "../dimest/report/melodic_command.ts";
import type { MaskOrigin } from "../preprocess/mask.ts";
import type { Step } from "../preprocess/prepared.ts";
import type { CleaningRecord } from "./cleaning_record.ts";
import { shortenRunNames } from "./run_names.ts";

/** One run of a study. */
export interface StudyRunRecord {
  /** Its file, or the left hemisphere's. */
  Source: string;
  /** The `sub-` label in its path. Null where there is none, and the run is a subject by itself. */
  Subject: string | null;
  /** The number of volumes, without dummy scans. */
  VolumeCount: number;
  /** In seconds, where it is known. */
  RepetitionTime?: number;
  /** Where its mask came from. */
  MaskOrigin: MaskOrigin;
  /** The outlier volumes, counted from 1 in the file. They took no part in any fit. */
  SpoiledVolumes: number[];
  /** The steps that were applied to it, in order. */
  Preprocessing: Step[];
  /** Present if `clean` wrote the run. Absent before release 0.4.0. */
  Cleaning?: CleaningRecord;
}

/** The metadata of a run's intermediate file. */
export interface RunSummary {
  readonly record: StudyRunRecord;
  readonly warnings: readonly Warning[];
  readonly sources: readonly string[];
  readonly cacheKey?: string;
}

/** Returns one warning for each code, with a count of the other runs that have it. */
export function summariseRunWarnings(runs: readonly RunSummary[]): Warning[] {
  const names = shortenRunNames(runs.map(({ record }) => record.Source));
  return mergeRunWarnings(runs.flatMap(({ warnings }, i) => prefixWarnings(names[i], warnings)));
}

function describeProcessing({ Cleaning }: StudyRunRecord): string {
  if (!Cleaning) return "no recorded cleaning";
  const { Strategy: strategy, Aggressive: aggressive, Shrink: shrink, Preprocessing = [] } = Cleaning;
  const steps = Preprocessing.length > 0 ? ` after ${formatList(Preprocessing.map(describeStep))}` : "";
  return `${formatOptionArguments({ strategy, aggressive, shrink }).join(" ")}${steps}`;
}

/** Differences in cleaning would appear as differences between subjects. */
export function warnOfMixedCleaning(records: readonly StudyRunRecord[]): Warning[] {
  const groups = Array.from(
    Map.groupBy(records, describeProcessing),
    ([text, { length }]) => `${formatCount(length, "run")} with ${text}`,
  );
  return warnIf(groups.length > 1, "MIXED_CLEANING", `The runs were not cleaned alike: ${groups.join("; ")}.`);
}
