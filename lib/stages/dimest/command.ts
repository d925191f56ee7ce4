import { RUNS_ARGUMENT } from "../../cli/definition.ts";
import { defineStageCommand } from "../../cli/stage_command.ts";
import { INPUT_OPTIONS, PREPARE_OPTIONS } from "../preprocess/options.ts";
import type { OrderEstimate } from "./dimest.ts";
import { METHOD_OPTIONS } from "./options.ts";
import { DIMEST_STAGE } from "./stage.ts";
import { describeSmoothness, explainOrder } from "./summary.ts";

export const COMMAND = defineStageCommand(DIMEST_STAGE, {
  summary: "estimate how many ICA components a run has",
  description:
    `Prints the number to give to \`melodic -d\`. That is the order, which \`boldrank ica\` takes, plus the components that \
MELODIC would spend on any outlier volumes. They are filled in the run that --write-prepared writes, so for that run \
give the order itself: ComponentCount in the sidecar.

The default method, edge, counts the components that stand above the run's own noise. It allows for any smoothing \
and temporal filtering that the run has had, so give it the data as MELODIC will see them, or name your pipeline's \
steps below. Real runs have no gap in their spectrum, so any order is a threshold; the range says how far it moves. \
FIX's stock classifiers were trained at MELODIC's own orders, which --method melodic reproduces.`,
  arguments: RUNS_ARGUMENT,
  options: {
    "Input": INPUT_OPTIONS,
    "Method": METHOD_OPTIONS,
    "What your pipeline does before MELODIC": PREPARE_OPTIONS,
  },
  summarise: (estimate) => ({ message: formatSummary(estimate), stdout: `${estimate.sidecar.MelodicDim}\n` }),
});

function formatSummary({ sidecar, prepared: { input: { image }, plan: { mask } } }: OrderEstimate): string {
  const { ComponentCount, VoxelCount, VolumeCount } = sidecar;
  const unit = image.grid.surface ? "vertices" : "voxels",
    joined = sidecar.Runs ? ` of ${sidecar.Runs.length} runs` : "";
  const data = `${VoxelCount} ${unit} by ${VolumeCount} volumes${joined}, ${describeSmoothness(sidecar, unit)}`;
  const maskLine = mask.path && mask.origin !== "given" ? `\nMask: ${mask.path}` : "";
  return [`Take ${ComponentCount} components. ${data}.`, ...explainOrder(sidecar)].join("\n") + maskLine;
}
