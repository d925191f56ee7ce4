import { RUNS_ARGUMENT } from "../../cli/definition.ts";
import { defineStageCommand } from "../../cli/stage_command.ts";
import { throwUsageError } from "../../errors.ts";
import { METHOD_OPTIONS } from "../dimest/options.ts";
import { INPUT_OPTIONS, PREPARE_OPTIONS } from "../preprocess/options.ts";
import { COMPONENT_OPTIONS, DIRECTORY_OPTIONS, SEARCH_OPTIONS } from "./options.ts";
import type { IcaSidecar } from "./sidecar.ts";
import { ICA_STAGE } from "./stage.ts";

function formatSummary(
  { ComponentCount: count, StableComponentCount: stableCount, VarianceExplained }: IcaSidecar,
): string {
  const components = `${count} component${count === 1 ? "" : "s"} (${
    stableCount === null ? "given" : `${stableCount} stable`
  })`;
  return `${components}, with ${Math.round(100 * VarianceExplained)}% of the variance`;
}

export const COMMAND = defineStageCommand(ICA_STAGE, {
  summary: "decompose a run into a directory like MELODIC's",
  description: `Finds the order, and writes a directory that FIX, ICA-AROMA, FSLeyes and fsl_regfilt can read.

By default it looks for the most skewed maps among twice as many principal components, and leaves no strong artefact \
out. FIX's stock classifiers were trained on MELODIC's own components: for those, --method melodic gives MELODIC's \
ICA at MELODIC's order.`,
  arguments: RUNS_ARGUMENT,
  options: {
    "Output": DIRECTORY_OPTIONS,
    "Input": INPUT_OPTIONS,
    "Components": { ...COMPONENT_OPTIONS, ...SEARCH_OPTIONS },
    "Order": METHOD_OPTIONS,
    "Steps before the decomposition": PREPARE_OPTIONS,
  },
  completeOptions: (_, options) =>
    options.output ? options : throwUsageError("name the directory to write, as in -o run.ica."),
  summarise: ({ sidecar }, { output }) => ({ message: `${formatSummary(sidecar)}, in ${output}.` }),
});
