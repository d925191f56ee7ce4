import { defineStageCommand } from "../../cli/stage_command.ts";
import { throwUsageError } from "../../errors.ts";
import { formatCount } from "../../text.ts";
import { DIRECTORY_OPTIONS } from "../ica/options.ts";
import { INPUT_OPTIONS } from "../preprocess/options.ts";
import { STEP_OPTIONS } from "../study/options.ts";
import { GROUP_OPTIONS } from "./options.ts";
import { GICA_STAGE } from "./stage.ts";

export const COMMAND = defineStageCommand(GICA_STAGE, {
  summary: "find the maps that many subjects share, and their number",
  description:
    `Counts the dimensions that the subjects share, chooses an order from the number of maps that are reproducible \
between halves of the subjects, and writes a directory like that of MELODIC's group ICA.

The runs must be on one grid, such as a template's. They may differ in length, repetition time and units. Runs whose \
paths have the same sub- label are one subject's. Fewer than four subjects need --dim.`,
  arguments: { "<bold...>": "NIfTI, CIFTI or GIFTI runs, or a .txt file that lists them" },
  options: {
    "Output": {
      ...DIRECTORY_OPTIONS,
      output: { ...DIRECTORY_OPTIONS.output, help: "the directory to write, such as study.gica" },
    },
    "Input": INPUT_OPTIONS,
    "Components": GROUP_OPTIONS,
    "Steps for each run": STEP_OPTIONS,
  },
  completeOptions: (_, options) =>
    options.output ? options : throwUsageError("name the directory to write, as in -o study.gica."),
  summarise: ({ sidecar: { ComponentCount: count, OrderReason } }, { output }) => ({
    message: `${formatCount(count, "component")}, in ${output}. ${OrderReason}`,
  }),
});
