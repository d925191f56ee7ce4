import { requirePositiveDefinite } from "../../algorithms/reml/whiteness.ts";
import { fromRows, type Matrix } from "../../compute/linalg/matrix.ts";
import { BoldrankError, throwUsageError } from "../../errors.ts";
import { writeMask } from "../../formats/images.ts";
import { formatMatrix, formatTable } from "../../formats/table.ts";
import { writeFileAtomic } from "../../io/write.ts";
import { defineOption, formatFlag, type OptionTable, PATH, pickOptions } from "../../options.ts";
import { defineSidecarOutput, type OutputSpec, SIDECAR_FLAG, type Stage } from "../../workflow/stage.ts";
import { resolveRuns, type RunSource } from "../preprocess/resolve.ts";
import { listJobRunFiles } from "../preprocess/stage.ts";
import { remlMatrices } from "./matrices.ts";
import { checkRemlOptions, REML_OPTIONS, type RemlOptions } from "./options.ts";
import type { fitRuns } from "./run.ts";
import type { RemlResult } from "./sidecar.ts";

/** The command line's options, which name either runs or matrices. */
export interface RemlStageOptions extends RemlOptions {
  covariance?: string;
  data?: string;
  component?: string[];
}

/** A fit to runs has the keys that a fit to matrices lacks. */
export type RemlOutcome = RemlResult & Partial<Awaited<ReturnType<typeof fitRuns>>>;

type RemlOutput = OutputSpec<RunSource, RemlStageOptions, RemlOutcome>;

function defineMatrixOutput(help: string, getMatrix: (fit: RemlOutcome) => Matrix): RemlOutput {
  return {
    kind: "text",
    flag: defineOption("<tsv>", PATH, help),
    async write(path, fit): Promise<void> {
      if (fit.sidecar.Converged) await writeFileAtomic(path, formatMatrix(getMatrix(fit)));
    },
  };
}

function fitMatrices({ covariance, data, component = [], ...options }: RemlStageOptions): RemlResult {
  const { design, tolerance, maxIterations, samples, ...runOptions } = pickOptions(REML_OPTIONS, options);
  const [misplaced] = Object.keys(runOptions), designs = design as string[] | undefined;
  if (misplaced) throwUsageError(`${formatFlag(misplaced)} needs a run, and does nothing to matrices.`);
  if (designs && designs.length > 1) throwUsageError("matrices take one --design.");
  return remlMatrices(
    { covariance, data, design: designs?.[0], components: component },
    { tolerance, maxIterations, samples },
  );
}

const IN_BIDS = { getDescription: (): string => "reml" };

export const REML_STAGE: Stage<RunSource, RemlStageOptions, RemlOutcome> = {
  name: "reml",
  options: REML_OPTIONS as OptionTable<RemlStageOptions>,
  outputs: {
    output: defineSidecarOutput({ flag: SIDECAR_FLAG, bids: { suffix: "_mask.json", ...IN_BIDS } }, ({ grid }) => grid),
    pooledMask: {
      kind: "map",
      bids: { suffix: "_mask", ...IN_BIDS },
      digestKey: "MaskDigest",
      write: (path, { grid, pooled }) => writeMask(path, grid!, pooled!),
    },
    writeCovariance: defineMatrixOutput(
      "write the fitted covariance V",
      (fit) => requirePositiveDefinite(fromRows(fit.covariance())),
    ),
    writeWhitening: defineMatrixOutput("write the symmetric root of its inverse", (fit) => fromRows(fit.whitening())),
    writeDesign: {
      kind: "text",
      flag: defineOption("<tsv>", PATH, "write the design that was fitted, which is the one to whiten"),
      write(path, { design }): Promise<void> {
        const { names, rows } = design!();
        return writeFileAtomic(path, formatTable(names, rows));
      },
    },
  },

  listSourceFiles(context): string[] {
    const { design, covariance, data, component } = context.options;
    return [
      ...listJobRunFiles(context),
      ...[design, covariance, data, component].flat().filter((path) => typeof path === "string"),
    ];
  },

  validate({ source, options, getPaths }): void {
    const hasRuns = [source].flat().length > 0;
    if (hasRuns && (options.covariance ?? options.data ?? options.component)) {
      throwUsageError("give a run or matrices, and not both.");
    }
    if (!hasRuns && getPaths("writeDesign").length > 0) {
      throwUsageError("--write-design needs a run. Nothing is added to the design of matrices.");
    }
  },

  async run({ source, options, store, onProgress }): Promise<RemlOutcome> {
    if ([source].flat().length === 0) return fitMatrices(options);
    const runOptions = pickOptions(REML_OPTIONS, options), { fitRuns } = await import("./run.ts");
    checkRemlOptions(runOptions);
    const runs = await resolveRuns(source, runOptions);
    onProgress(`Fitting ${runs.map(({ label }) => label).join(", ")}`);
    const fit = await fitRuns(runs, runOptions);
    if (store && !fit.sidecar.Converged) {
      throw new BoldrankError("RUN_FAILED", "the ReML fit did not converge. Try --reml ar1.");
    }
    return fit;
  },
};
