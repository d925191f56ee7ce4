// Short names for a study's runs, in messages and reports.
import { basename } from "node:path";
import { formatEntities, parseName } from "../../formats/bids_names.ts";

const OMITTED_ENTITIES = ["desc", "space", "cohort", "res", "den", "hemi"];

function formatAcquisition(fileName: string): string {
  const entities = [...parseName(fileName)?.entities ?? []].filter(([key]) => !OMITTED_ENTITIES.includes(key));
  return formatEntities(entities) || fileName;
}

/** Returns the runs' BIDS entities if they are distinct, or else their file names if those are, or else `sources`. */
export function shortenRunNames(sources: readonly string[]): readonly string[] {
  const fileNames = sources.map((source) => basename(source));
  return [fileNames.map(formatAcquisition), fileNames].find((names) => new Set(names).size === names.length) ?? sources;
}
