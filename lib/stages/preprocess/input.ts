import { BoldrankError } from "../../errors.ts";
import type { FeatFolder } from "../../formats/fsl/feat_directory.ts";
import type { Image } from "../../image/image.ts";
import type { Table } from "../../formats/table.ts";
import type { GivenMask } from "./mask.ts";

/** A run with its companion files resolved. No voxel data has been read. */
export interface Input {
  readonly image: Image;
  /** The run's name in messages. */
  readonly label: string;
  /** The repetition time in seconds, if known. */
  readonly tr?: number;
  /** Undefined if the mask must be computed. */
  readonly mask?: GivenMask;
  /** Returns the user-supplied confounds table, or else fMRIPrep's. Both are read lazily. */
  confounds(): Table | undefined;
  fmriprepConfounds(): Table | undefined;
  /** The FEAT directory that contains the run. */
  readonly feat?: FeatFolder;
  /** The constituent runs of a joined input. `image` is then their temporal concatenation. */
  readonly runs?: readonly Input[];
}

export function requireRepetitionTime(tr: number | undefined, step: string): number {
  if (tr !== undefined) return tr;
  const cause = `${step} needs the repetition time, and neither the header nor a BIDS sidecar gives it. Give --tr.`;
  throw new BoldrankError("NO_REPETITION_TIME", cause);
}
