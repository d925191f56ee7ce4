import { defineStageCommand } from "../../cli/stage_command.ts";
import { defineSwitch } from "../../options.ts";
import { formatCount } from "../../text.ts";
import { DIRECTORY_OPTIONS } from "../ica/options.ts";
import { INPUT_OPTIONS } from "../preprocess/options.ts";
import { STEP_OPTIONS } from "../study/options.ts";
import { DUALREG_STAGE } from "./stage.ts";

export const COMMAND = defineStageCommand(DUALREG_STAGE, {
  summary: "find each run's own version of a group's maps",
  description: `Writes the two stages of FSL's dual_regression under FSL's names, with normalised time courses, for \
randomise and FSLNets. Runs are numbered in the order given, which must be that of your design's rows; runs.tsv lists \
them. It also writes each run's full and partial correlations among the maps that are not labelled as noise.

Runs that gica was given get the preprocessing that it applied, unless you give a preprocessing option. --preset none \
applies none.`,
  arguments: {
    "<maps>": "an image with a volume for each map, or the directory of a group ICA",
    "<bold...>": "NIfTI, CIFTI or GIFTI runs, or a .txt file that lists them",
  },
  options: {
    "Output": {
      output: { ...DIRECTORY_OPTIONS.output, help: "the directory to write, such as study.dr" },
      overwrite: defineSwitch(
        "replace an earlier result, and keep a backup if it holds other files, such as randomise's",
      ),
    },
    "Input": {
      ...INPUT_OPTIONS,
      mask: {
        ...INPUT_OPTIONS.mask,
        help: "positive inside (default: fMRIPrep's masks, else the voxels that vary in every run)",
      },
    },
    "Steps for each run": STEP_OPTIONS,
  },
  getSource: ([maps, ...runs]) => ({ maps, runs }),
  summarise: ({ sidecar: { ComponentCount: mapCount, StudyRuns: { length } } }, { output }) => ({
    message: `${formatCount(mapCount, "map")} for ${formatCount(length, "run")}, in ${output}.`,
  }),
});
