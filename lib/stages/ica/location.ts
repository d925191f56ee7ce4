// Locates a job's decomposition, for the stages that must not depend on `ica`.
import { type MelodicDirectory, openMelodicDirectory } from "../../formats/fsl/melodic_directory.ts";
import type { Context } from "../../workflow/stage.ts";

/** The directory that the job writes or keeps up to date, or else the one that `--ica` names. */
export function findDecompositionPath(context: Context<unknown, object>): string | undefined {
  const { ica } = context.options as { ica?: unknown };
  return typeof ica === "string" ? ica : context.getPaths("feat", "ica")[0] ?? context.getPaths("output", "ica")[0];
}

/** For `context.memoize`. Call it only once the `ica` stage is up to date. */
export function openJobDecomposition(context: Context<unknown, object>): MelodicDirectory {
  return openMelodicDirectory(findDecompositionPath(context)!);
}
