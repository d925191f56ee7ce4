// Stores an audit's estimate of each run, so that a second call does not repeat it.
import { basename, dirname, join } from "node:path";
import { FEAT } from "../../formats/fsl/layout.ts";
import { stripImageExtension } from "../../formats/image_names.ts";
import { computeDigest } from "../../workflow/cache_key.ts";
import type { Job } from "../../workflow/runner.ts";
import type { ResultStore } from "../../workflow/stage.ts";
import type { DimestOptions } from "../dimest/options.ts";
import type { AuditedInput } from "./analysis.ts";

export const ESTIMATES_DIRECTORY = "runs";
// Leaves room for the digest and the extension in a file name of 255 bytes.
const MAX_NAME_LENGTH = 100;

export interface AuditSettings {
  readonly output: string;
  readonly options: DimestOptions;
  readonly report: boolean;
}

/** The paths are relative to the output directory. Many runs share a name, so a digest of their paths and preprocessing distinguishes them. */
export function getEstimatePaths({ bolds, options }: AuditedInput): { output: string; report: string } {
  const [bold] = bolds;
  const fileName = stripImageExtension(basename(bold)),
    name = fileName === FEAT.run ? basename(dirname(bold)) : fileName;
  const safeName = name.replace(/[^\w+-]/g, "_").slice(0, MAX_NAME_LENGTH);
  const stem = join(
    ESTIMATES_DIRECTORY,
    `${safeName}_${computeDigest([], JSON.stringify([bolds, options])).slice(0, 12)}`,
  );
  return { output: `${stem}.json`, report: `${stem}.html` };
}

export function createEstimateJob(input: AuditedInput, { output, options, report }: AuditSettings): Job {
  const paths: Record<string, string> = getEstimatePaths(input);
  const store: ResultStore = {
    title: input.bolds[0],
    hasReports: report,
    listPaths: (_, name) => name in paths ? [join(output, paths[name])] : [],
    isRequested: (_, name) => name !== "report" || report,
  };
  return { source: input.bolds, options: { ...options, ...input.options }, store };
}
