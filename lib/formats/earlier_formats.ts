// All knowledge of what earlier releases stored.
import { tryStat } from "../io/files.ts";
import { getHemispherePaths, GIFTI_EXTENSION } from "./surface_names.ts";

/** Release 0.2.0 named a hemisphere's file NAME.L.func.gii. Under its BIDS name, it is kept up to date like any other. */
export function renameEarlierHemisphereFiles(path: string): void {
  if (!GIFTI_EXTENSION.test(path)) return;
  getHemispherePaths(path).forEach((current, i) => {
    const earlier = path.replace(GIFTI_EXTENSION, `.${"LR"[i]}$&`);
    if (tryStat(earlier) && !tryStat(current)) Deno.renameSync(earlier, current);
  });
}

/** Adds the keys whose values an earlier release implied. */
export function upgradeSidecar(kind: string, sidecar: Record<string, unknown>): Record<string, unknown> {
  // Release 0.3.0 had one strategy.
  if (kind === "clean") return { ...sidecar, Parameters: { Strategy: "regfilt", ...sidecar.Parameters as object } };
  // A group's decomposition has no steps or volumes of its own, and neither had an estimate of release 0.1.0.
  return kind === "gica" || kind === "dimest" ? { SpoiledVolumes: [], Preprocessing: [], ...sidecar } : sidecar;
}

/** Whether a decomposition was made by release 0.2.0, whose methods differ from those that the reports describe. */
export function hasEarlierIca({ GeneratedBy: [{ Version }] }: { GeneratedBy: { Version: string }[] }): boolean {
  return Version === "0.2.0";
}
