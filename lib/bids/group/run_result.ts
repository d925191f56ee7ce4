// Reads one run's participant-level result, for the group level.
import { join } from "node:path";
import { readSidecar } from "../../formats/sidecars.ts";
import { tryStat } from "../../io/files.ts";
import type { Parameters } from "../../options.ts";
import { extractRunMetrics, type RunMetrics } from "../../stages/dimest/metrics.ts";
import type { DimestSidecar } from "../../stages/dimest/sidecar.ts";
import { computeSourceDigest, listInputFiles } from "../../stages/preprocess/locate.ts";
import type { Preset } from "../../stages/preprocess/options.ts";
import { type BidsFile, formatRunName } from "../file.ts";
import { readStoredResults, type StoredResults } from "./cleaning.ts";

const BOLD_FILE = /_bold\.[^/]+$/;

export interface RunResult extends Omit<RunMetrics, "flags">, Omit<StoredResults, "order"> {
  /** The sidecar of its estimate. */
  readonly file: BidsFile;
  readonly preset: Preset;
  /** Runs are compared only if this, `version` and `parameters` are equal. */
  readonly stratumLabel: string;
  readonly version: string;
  readonly parameters: Parameters;
  /** Its files, relative to the input directory. */
  readonly bolds: readonly string[];
  readonly sourceDigest?: string;
}

/** The space with any cohort, resolution and density, such as MNI152NLin6Asym:res-2. */
export function formatSpace({ name: { entities } }: BidsFile): string {
  const modifiers = ["cohort", "res", "den"].flatMap((key) => entities.has(key) ? `${key}-${entities.get(key)}` : []);
  return [entities.get("space") ?? "native", ...modifiers].join(":");
}

/** @throws If one of the run's sidecars is invalid. */
export function readRunResult(output: string, file: BidsFile, preset: Preset): RunResult {
  const sidecar = readSidecar<DimestSidecar>("dimest", join(output, file.path)), { entities } = file.name;
  // The echoes of a run are not independent runs, so each echo has a stratum of its own.
  const echo = entities.has("echo") ? `, echo ${entities.get("echo")!.replace(/^0+\B/, "")}` : "";
  const bolds = sidecar.Sources.filter((uri, i) => i === 0 || BOLD_FILE.test(uri)).map((uri) =>
    uri.replace(/^bids:fmriprep:/, "")
  );
  const stored = readStoredResults(output, file, bolds, sidecar.SourceDigest),
    metrics = extractRunMetrics(sidecar, stored.order);
  return {
    ...stored,
    ...metrics,
    warningCodes: [...metrics.warningCodes, ...stored.cleaning?.warningCodes ?? []],
    name: formatRunName(file),
    file,
    preset,
    stratumLabel: `${formatSpace(file)}${echo}${
      sidecar.Runs ? ", joined" : ""
    }, preset ${preset}, method ${sidecar.Method}`,
    version: sidecar.GeneratedBy[0].Version,
    parameters: sidecar.Parameters,
    bolds,
    sourceDigest: sidecar.SourceDigest,
  };
}

/** Returns `unknown` if the input cannot be read here, or if the sidecar is from a release that recorded no digest of it. */
export function getInputState(
  input: string,
  { bolds, sourceDigest }: Pick<RunResult, "bolds" | "sourceDigest">,
): "same" | "changed" | "removed" | "unknown" {
  const paths = bolds.map((bold) => join(input, bold));
  if (!tryStat(input)) return "unknown";
  if (!paths.every((path) => tryStat(path, false))) return "removed";
  if (sourceDigest === undefined) return "unknown";
  if (paths.every((path) => tryStat(path)) && computeSourceDigest(paths) === sourceDigest) return "same";
  return listInputFiles(paths).every((file) => tryStat(file)) ? "changed" : "unknown";
}
