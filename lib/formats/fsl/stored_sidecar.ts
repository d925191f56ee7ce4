// The keys that the sidecars of a run's and of a group's decomposition share.
import { readJsonObject } from "../../io/files.ts";
import { parseSidecar } from "../sidecars.ts";

/** A step that was applied to a run. The other keys depend on the step. */
export interface StoredStep {
  /** Its kind, such as `HighPass`. */
  readonly Step: string;
  /** For `DropVolumes`: the number of volumes. */
  readonly Count?: number;
  /** For `DropSpoiled`: the volumes, counted from 1 in the file. */
  readonly Volumes?: number[];
  /** The other keys. */
  readonly [key: string]: unknown;
}

/** A directory's `boldrank.json`. `IcaSidecar` describes all the keys of a single run's decomposition. */
export interface StoredSidecar {
  /** The input files, as they were typed. From `bids`, they are BIDS URIs. */
  readonly Sources: string[];
  /** The same files, relative to the directory. Absent before release 0.3.0, and from `bids`. */
  readonly SourcesFromFolder?: string[];
  /** In seconds. */
  readonly RepetitionTime?: number;
  /** The outlier volumes, counted from 1 in the file. */
  readonly SpoiledVolumes: number[];
  /** The steps that were applied before the decomposition. */
  readonly Preprocessing: StoredStep[];
  /** The constituent runs in order, if several were joined. */
  readonly Runs?: { Source: string; Rows: [number, number]; SpoiledVolumes: number[]; Preprocessing: StoredStep[] }[];
  /** The other keys. */
  readonly [key: string]: unknown;
}

export function readStoredSidecar(path: string): StoredSidecar {
  const content = readJsonObject(path);
  return parseSidecar("StudyRuns" in content ? "gica" : "ica", content, path);
}
