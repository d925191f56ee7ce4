import { defineStageCommand } from "../../cli/stage_command.ts";
import { throwUsageError } from "../../errors.ts";
import { INPUT_OPTIONS } from "../preprocess/options.ts";
import { summariseCleaning } from "./methods_text.ts";
import { checkCleanOptions, CLEAN_OPTIONS, type CleanOptions, REMOVAL_OPTIONS } from "./options.ts";
import { CLEAN_STAGE } from "./stage.ts";

const { ica, labels, output, regress, confounds, highPass, motion, mask } = CLEAN_OPTIONS;

export const COMMAND = defineStageCommand(CLEAN_STAGE, {
  summary: "remove a decomposition's noise components from a run",
  description:
    `Fits all the components' time courses to each voxel, and subtracts those that are noise. The default strategy \
also attenuates the volumes that a sudden movement has disturbed. --strategy regfilt gives the result of fsl_regfilt and FIX.

The run needs only the same volumes as the one that was decomposed: it may be unsmoothed, in another space, or on a \
surface. The cleaned run has all of its volumes. Dummy scans and outlier volumes are interpolated.`,
  arguments: {
    "<bold...>": "a NIfTI, CIFTI or GIFTI run, or a FEAT directory; for a joined decomposition, all its runs",
  },
  options: {
    "What to remove": { ica, labels, ...REMOVAL_OPTIONS },
    "Confounds, in the same fit": { regress, confounds, highPass },
    "Output": { output },
    "Input": { motion, ...INPUT_OPTIONS, mask },
  },
  completeOptions(_, options): Partial<CleanOptions> {
    checkCleanOptions(options);
    return options.output ? options : throwUsageError("name the cleaned run, as in -o clean.nii.gz.");
  },
  summarise: ({ sidecar }, { output }) => ({ message: `${summariseCleaning(sidecar)}, in ${output}.` }),
});
