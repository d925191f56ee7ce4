import { dirname, join } from "node:path";
import { type BidsName, formatEntities } from "../formats/bids_names.ts";

export interface BidsFile {
  /** Relative to the dataset's root, with forward slashes. */
  readonly path: string;
  readonly name: BidsName;
  /** For a group of files: all their paths, of which `path` is the first, and the directory of the outputs. */
  readonly members?: readonly string[];
  readonly directory?: string;
}

export function getBoldPaths(root: string, { path, members = [path] }: BidsFile): string[] {
  return members.map((member) => join(root, member));
}

export function getOutputDirectory({ path, directory }: BidsFile): string {
  return directory ?? dirname(path);
}

export function formatRunName({ name }: BidsFile): string {
  return formatEntities(Array.from(name.entities).filter(([key]) => key !== "desc"));
}

const SPACE_KEYS = ["desc", "space", "cohort", "res", "den", "hemi"];

/** Formats the entities that do not depend on the output space. */
export function formatAcquisitionName({ name }: BidsFile): string {
  return formatEntities(Array.from(name.entities).filter(([key]) => !SPACE_KEYS.includes(key)));
}
