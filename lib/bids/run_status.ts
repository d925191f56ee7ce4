// The record of why a run has no complete result. The participant level writes it, and the group level reads it.
import { join } from "node:path";
import * as v from "valibot";
import { BoldrankError } from "../errors.ts";
import { readJsonObject } from "../io/files.ts";
import { toJson, writeFileAtomic } from "../io/write.ts";
import type { Preset } from "../stages/preprocess/options.ts";
import { type BidsFile, formatRunName, getOutputDirectory } from "./file.ts";
import { DESCRIPTIONS } from "./output_paths.ts";

export const STATUS_SUFFIX = "status";

const STATUS_RECORD = v.object({
  Status: v.picklist(["failed", "excluded"]),
  Reason: v.string(),
  /** The run's files, relative to the input directory. */
  Files: v.array(v.string()),
});

export type StatusRecord = v.InferOutput<typeof STATUS_RECORD>;

/** The record's path, relative to the output directory. */
export function getStatusPath(run: BidsFile, preset: Preset): string {
  return join(getOutputDirectory(run), `${formatRunName(run)}_desc-${DESCRIPTIONS[preset]}_${STATUS_SUFFIX}.json`);
}

export function writeStatus(
  { output, options }: { output: string; options: { preset?: Preset } },
  run: BidsFile,
  Status: StatusRecord["Status"],
  Reason: string,
): Promise<void> {
  const record: StatusRecord = { Status, Reason, Files: [...run.members ?? [run.path]] };
  return writeFileAtomic(join(output, getStatusPath(run, options.preset!)), toJson(record));
}

/** @throws BAD_JSON if the file is not such a record. */
export function readStatus(path: string): StatusRecord {
  const content = readJsonObject(path);
  if (v.is(STATUS_RECORD, content)) return content;
  throw new BoldrankError("BAD_JSON", "is not a status record. Delete it, and run participant again.", path);
}
