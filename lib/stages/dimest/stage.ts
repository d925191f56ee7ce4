import { basename } from "node:path";
import { tryReading, withErrorPath } from "../../errors.ts";
import { computeMeanDisplacement } from "../../formats/confounds.ts";
import { openMelodicDirectory } from "../../formats/fsl/melodic_directory.ts";
import { toJson, writeFileAtomic } from "../../io/write.ts";
import { type OptionTable, pickOptions } from "../../options.ts";
import { roundToFloat32Digits } from "../../workflow/provenance.ts";
import { defineReportOutput, SIDECAR_FLAG, type Stage } from "../../workflow/stage.ts";
import { getDescribableSidecar } from "../classify/origin.ts";
import { findDecompositionPath } from "../ica/location.ts";
import { definePreparedOutputs, type PreparedOutputOptions } from "../preprocess/outputs.ts";
import type { RunSource } from "../preprocess/resolve.ts";
import { PREPROCESS_STAGE, resolveJobInput, type RunContext } from "../preprocess/stage.ts";
import { checkMethodApplies, estimateOrder, type OrderEstimate } from "./dimest.ts";
import { DIMEST_OPTIONS, type DimestOptions, getDimestParameters } from "./options.ts";
import { formatMelodicCommandForDimest } from "./report/melodic_command.ts";

interface EstimateOptions extends DimestOptions, PreparedOutputOptions {
  /** Adds every other method's estimate, which a report or a store needs anyway. */
  compare?: boolean;
}

type EstimateContext = RunContext<EstimateOptions>;

const { writePrepared, preparedConfounds, writeMask } = definePreparedOutputs<OrderEstimate>(({ analysisMask }) =>
  analysisMask
);

async function renderReport(estimate: OrderEstimate, context: EstimateContext, path: string): Promise<string> {
  const { renderRunReport } = await import("./report/run_report.ts"), { store, source, options } = context;
  const written = {
    report: path,
    writePrepared: context.getPaths("writePrepared")[0],
    writeMask: context.getPaths("writeMask")[0],
  };
  const decomposition = findDecompositionPath(context) ?? store?.findDecomposition?.();
  return await renderRunReport(estimate, {
    title: store?.title ?? [source as string[]].flat().map((bold) => basename(bold)).sort().join(", "),
    command: store?.formatNextCommand?.(estimate.sidecar) ??
      formatMelodicCommandForDimest(estimate, pickOptions(DIMEST_OPTIONS, options), written),
    decomposition: await tryReading(() =>
      decomposition ? getDescribableSidecar(openMelodicDirectory(decomposition)) : undefined
    ),
  });
}

/** In a BIDS dataset the sidecar also gives the head's motion, for the group level. */
async function writeSidecar(
  path: string,
  { sidecar, prepared }: OrderEstimate,
  context: EstimateContext,
): Promise<void> {
  const confounds = context.store?.describeResult && prepared.input.confounds();
  const displacement = confounds && computeMeanDisplacement(confounds, prepared.plan.first);
  const withMotion = { ...sidecar, MeanFramewiseDisplacement: displacement && roundToFloat32Digits(displacement) };
  await writeFileAtomic(path, toJson(await context.completeSidecar(withMotion, prepared.run.grid)));
}

export const DIMEST_STAGE: Stage<RunSource, EstimateOptions, OrderEstimate> = {
  name: "dimest",
  options: DIMEST_OPTIONS as OptionTable<EstimateOptions>,
  outputs: {
    output: { kind: "sidecar", flag: SIDECAR_FLAG, bids: { suffix: "_mask.json" }, write: writeSidecar },
    report: defineReportOutput("write a report, with every method's estimate", renderReport, {
      suffix: "_report.html",
    }),
    writeMask: { ...writeMask, bids: { suffix: "_mask" }, digestKey: "MaskDigest" },
    writePrepared: {
      ...writePrepared,
      bids: { suffix: "_bold", isRequested: ({ writePrepared }) => !!writePrepared, isRefreshed: true },
    },
    preparedConfounds: {
      ...preparedConfounds,
      bids: { suffix: "_timeseries.tsv", ignorePattern: "*_timeseries.tsv", companionOf: "writePrepared" },
    },
    preparedSidecar: {
      kind: "text",
      bids: { suffix: "_bold.json", companionOf: "writePrepared" },
      write(path, { sidecar: { RepetitionTime, SpoiledVolumes, Preprocessing }, prepared }, { store }): Promise<void> {
        const { TaskName, ...imageKeys } = store!.describeSeries!(prepared.run.grid);
        const DroppedVolumeCount = prepared.input.image.volumes - prepared.plan.volumes;
        return writeFileAtomic(
          path,
          toJson({ TaskName, RepetitionTime, ...imageKeys, SpoiledVolumes, DroppedVolumeCount, Preprocessing }),
        );
      },
    },
  },
  getParameters: getDimestParameters,
  listDependencies: () => [PREPROCESS_STAGE],

  async run(context): Promise<OrderEstimate> {
    const { options, store } = context, input = await context.memoize(resolveJobInput);
    checkMethodApplies(input, options);
    const prepared = await context.require(PREPROCESS_STAGE);
    const compare = options.compare || store !== undefined || context.getPaths("report").length > 0;
    context.onProgress(`Estimating the order of ${input.label}`);
    return await withErrorPath(input.image.path, () => estimateOrder(context.getWorkers(), prepared, options, compare));
  },
};
