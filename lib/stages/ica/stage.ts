// The order is unknown until the run has been read. Few runs need more than this fraction of their volumes.
import { estimateDecompositionBytes } from "../../algorithms/ica/decompose.ts";
import { solveLeastSquares, standardiseRows } from "../../algorithms/ica/regression.ts";
import { transpose } from "../../compute/linalg/matrix.ts";
import { withErrorPath } from "../../errors.ts";
import { loadMatrix, type MatrixSource, type NamedMatrix } from "../../formats/named_matrix.ts";
import { openNifti } from "../../formats/nifti.ts";
import { countVoxels } from "../../image/grid.ts";
import type { OptionTable } from "../../options.ts";
import { defineReportOutput, type Stage } from "../../workflow/stage.ts";
import { DIMEST_STAGE } from "../dimest/stage.ts";
import { definePreparedOutputs } from "../preprocess/outputs.ts";
import type { RunSource } from "../preprocess/resolve.ts";
import { planJobInput, PREPROCESS_STAGE } from "../preprocess/stage.ts";
import {
  checkDirectoryOutput,
  findFeatAnatomy,
  type IcaContext,
  isDirectoryCached,
  listAnatomyFiles,
  readJobFeatInputs,
  writeDirectoryOutput,
} from "./directory_output.ts";
import { type DecomposedRun, decomposeRun } from "./ica.ts";
import { getIcaParameters, ICA_OPTIONS, type IcaOptions } from "./options.ts";

const EXPECTED_ORDER_FRACTION = 1 / 3;

/** The order to assume in a memory estimate. */
export function predictOrder(
  { dim, maxDim = Infinity }: Pick<IcaOptions, "dim" | "maxDim">,
  volumeCount: number,
): number {
  return dim ?? Math.min(maxDim, Math.ceil(EXPECTED_ORDER_FRACTION * volumeCount));
}

/** @throws BAD_MODEL if the time courses are linearly dependent. */
function loadTimeCourses(source: MatrixSource): NamedMatrix {
  const mix = loadMatrix(source, "mix");
  withErrorPath(mix.label, () => solveLeastSquares(standardiseRows(transpose(mix))));
  return mix;
}

export const ICA_STAGE: Stage<RunSource, IcaContext["options"], DecomposedRun> = {
  name: "ica",
  options: ICA_OPTIONS as OptionTable<IcaContext["options"]>,
  outputs: {
    output: {
      kind: "directory",
      bids: { suffix: ".ica", ignorePattern: "*.ica", isRequested: ({ writeFeat }) => !writeFeat },
      write: writeDirectoryOutput,
    },
    feat: {
      kind: "directory",
      bids: { suffix: ".feat", ignorePattern: "*.feat", isRequested: ({ writeFeat }) => !!writeFeat },
      write: writeDirectoryOutput,
    },
    report: defineReportOutput(
      "write a page on which to inspect and label each component",
      async (decomposed, { options }) =>
        (await import("../classify/report/ica_report.ts")).renderIcaReport(decomposed, options.output),
    ),
    ...definePreparedOutputs<DecomposedRun>(({ voxelSet }) => voxelSet.voxels),
  },
  getParameters: getIcaParameters,
  listDependencies: ({ dim, mix }) => dim || mix ? [PREPROCESS_STAGE] : [PREPROCESS_STAGE, DIMEST_STAGE],
  listSourceFiles: listAnatomyFiles,
  validate: checkDirectoryOutput,
  isCached: isDirectoryCached,

  async estimateMemoryBytes(context): Promise<number> {
    const { voxels, volumes } = await context.memoize(planJobInput), anatomy = context.memoize(findFeatAnatomy);
    const anatomyBytes = anatomy ? 12 * countVoxels((await openNifti(anatomy.image)).grid.shape) : 0;
    return estimateDecompositionBytes(voxels.length, volumes, predictOrder(context.options, volumes)) + anatomyBytes;
  },

  async run(context): Promise<DecomposedRun> {
    const { options } = context, fixed = options.mix ? loadTimeCourses(options.mix) : options.dim;
    await context.memoize(readJobFeatInputs);
    // The estimate's report describes the decomposition too, so it is redrawn even where `dim` sets the order.
    const estimate = !fixed || context.getPaths("report", "dimest").length > 0
      ? await context.require(DIMEST_STAGE)
      : undefined;
    const prepared = estimate?.prepared ?? await context.require(PREPROCESS_STAGE);
    return await withErrorPath(
      prepared.input.image.path,
      () => decomposeRun(context.getWorkers(), prepared, fixed ?? estimate!.sidecar, options, context.onProgress),
    );
  },
};
