// Reads the metadata of a source run that the cleaned run inherits.
import { findSidecars } from "../../formats/companions.ts";
import { readJsonObject } from "../../io/files.ts";
import { listFeatSteps } from "../classify/steps.ts";
import type { Input } from "../preprocess/input.ts";
import type { Step } from "../preprocess/prepared.ts";

// These describe the source file and how it was made, and not the acquisition.
const FILE_KEY = /^(Sources|RawSources|SpoiledVolumes|Preprocessing|Runs)$|Digest$/;

function mergeSidecars({ image: { path } }: Input): Record<string, unknown> {
  return Object.assign({}, ...(path === undefined ? [] : findSidecars(path)).map(readJsonObject).reverse());
}

/** The run's BIDS metadata, such as `StartTime` and `EchoTime`, with the keys that it inherits. */
export function readSourceMetadata(input: Input): Record<string, unknown> {
  return Object.fromEntries(Object.entries(mergeSidecars(input)).filter(([key]) => !FILE_KEY.test(key)));
}

/** The steps that FEAT's design, or a sidecar that boldrank wrote, records for a run on disk. */
export function readSourceSteps(input: Input): Step[] {
  const { Preprocessing } = mergeSidecars(input);
  return [
    ...listFeatSteps(input.feat),
    ...Array.isArray(Preprocessing) ? Preprocessing.filter((step) => step?.Step) : [],
  ];
}
