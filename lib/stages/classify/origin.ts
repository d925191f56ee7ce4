// What a directory's sidecar says of the ICA that made it.
import { hasEarlierIca } from "../../formats/earlier_formats.ts";
import type { MelodicDirectory } from "../../formats/fsl/melodic_directory.ts";
import type { Warning } from "../../warnings.ts";
import type { IcaSidecar } from "../ica/sidecar.ts";

/** Undefined for FSL's directories, and for a group's. */
export function getIcaSidecar({ sidecar }: MelodicDirectory): IcaSidecar | undefined {
  return sidecar && "Decomposition" in sidecar ? sidecar as unknown as IcaSidecar : undefined;
}

/** The sidecar, if the current methods text describes the ICA that it records. */
export function getDescribableSidecar(directory: MelodicDirectory): IcaSidecar | undefined {
  const sidecar = getIcaSidecar(directory);
  return sidecar && !hasEarlierIca(sidecar) ? sidecar : undefined;
}

export function getOriginWarnings(directory: MelodicDirectory): Warning[] {
  const sidecar = getIcaSidecar(directory);
  if (sidecar?.Decomposition !== "wide" || !hasEarlierIca(sidecar)) return [];
  const cause = `The default ICA of boldrank ${
    sidecar.GeneratedBy[0].Version
  } made this directory, and cleaning with it can remove real signal.`;
  return [{ Code: "OUTDATED_ICA", Message: `${cause} Decompose the run again.` }];
}
