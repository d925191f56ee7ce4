import { throwUsageError } from "../../errors.ts";
import { warnOfBackup } from "../../io/atomic_directory.ts";
import type { Stage } from "../../workflow/stage.ts";
import { listStudy, type StudySource } from "../study/list.ts";
import { getStudyParameters } from "../study/options.ts";
import { DUALREG_OPTIONS, type DualregOptions, runDualreg } from "./dualreg.ts";
import { type MapsSource, openMaps } from "./maps.ts";
import type { DualregSidecar } from "./sidecar.ts";

export interface DualregSource {
  readonly maps: MapsSource;
  readonly runs: StudySource;
}

export const DUALREG_STAGE: Stage<DualregSource, DualregOptions, { sidecar: DualregSidecar }> = {
  name: "dualreg",
  options: DUALREG_OPTIONS,
  // `run` writes the directory itself, because the runs' results are stored in its temporary directory.
  outputs: { output: { kind: "directory" } },
  getParameters: getStudyParameters,

  validate({ options }): void {
    if (options.output === undefined) throwUsageError("name the directory to write, as in -o study.dr.");
  },

  async run({ source: { maps, runs }, options, onProgress, addWarnings }): Promise<{ sidecar: DualregSidecar }> {
    const { sidecar, backupPath } = await runDualreg(await openMaps(maps), listStudy(runs), options, onProgress);
    addWarnings(warnOfBackup(backupPath));
    return { sidecar };
  },
};
