// The outputs that `dimest` and `ica` share: the prepared run, its confounds and its mask.
import { listOutputFiles, writeMask } from "../../formats/images.ts";
import { defineOption, PATH } from "../../options.ts";
import { warnIf, type Warning } from "../../warnings.ts";
import type { OutputSpec } from "../../workflow/stage.ts";
import type { InputOptions } from "./options.ts";
import type { PreparedRun } from "./prepared.ts";
import { getPreparedConfoundsPath, writePreparedRun } from "./prepared_files.ts";
import type { RunSource } from "./resolve.ts";
import { resolveJobInput } from "./stage.ts";

type PreparedOutput<Result> = OutputSpec<RunSource, InputOptions & PreparedOutputOptions, Result>;

/** On the command line these are paths. `bids` gives `writePrepared` as a switch. */
export interface PreparedOutputOptions {
  writePrepared?: string;
  writeMask?: string;
}

/** @throws A usage error if the path in `option` does not match the run's format. */
function defineImagePaths(option: keyof PreparedOutputOptions, isSeries: boolean): PreparedOutput<never>["getPaths"] {
  return async (context) => {
    const path = context.options[option];
    if (path === undefined) return [];
    listOutputFiles(path, (await context.memoize(resolveJobInput)).image.grid, isSeries);
    return [path];
  };
}

/** Warns if a run that is written for MELODIC or FIX has fewer volumes than its source. */
export function warnOfDroppedVolumes({ input, plan }: PreparedRun): Warning[] {
  const count = input.image.volumes - plan.volumes;
  const message =
    `The run that is written for MELODIC or FIX lacks ${count} of the source's ${input.image.volumes} volumes, so the source's event onsets do not fit it.`;
  return warnIf(count > 0, "VOLUMES_DROPPED", message);
}

/** Outputs to spread into those of a stage whose result has the prepared run. */
export function definePreparedOutputs<Result extends { readonly prepared: PreparedRun }>(
  getMask: (result: Result) => Int32Array,
): Record<"writePrepared" | "preparedConfounds" | "writeMask", PreparedOutput<Result>> {
  return {
    writePrepared: {
      kind: "series",
      flag: defineOption("<image>", PATH, "write the run as it was analysed, after the steps"),
      getPaths: defineImagePaths("writePrepared", true),
      write(path, { prepared }, { addWarnings }): Promise<void> {
        addWarnings(warnOfDroppedVolumes(prepared));
        return writePreparedRun(path, prepared);
      },
    },
    preparedConfounds: {
      kind: "text",
      isOptional: true,
      getPaths: ({ options: { writePrepared } }) =>
        writePrepared ? [getPreparedConfoundsPath(writePrepared) ?? []].flat() : [],
    },
    writeMask: {
      kind: "map",
      flag: defineOption("<image>", PATH, "write the mask that was analysed"),
      getPaths: defineImagePaths("writeMask", false),
      write: (path, result) => writeMask(path, result.prepared.run.grid, getMask(result)),
    },
  };
}
