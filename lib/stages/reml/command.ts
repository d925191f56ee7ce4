import { defineStageCommand } from "../../cli/stage_command.ts";
import { defineOption, listOf, PATH } from "../../options.ts";
import { REML_OPTIONS } from "./options.ts";
import type { RemlSidecar } from "./sidecar.ts";
import { REML_STAGE } from "./stage.ts";

const { design, tolerance, maxIterations, samples, ...RUN_OPTIONS } = REML_OPTIONS;

export const COMMAND = defineStageCommand(REML_STAGE, {
  summary: "estimate covariance components, as SPM does",
  description: `Prints the hyperparameters h of V = Σ hᵢQᵢ, by restricted maximum likelihood.

Give a run, whose voxels are pooled much as in SPM12 and assumed to share one autocorrelation, or give matrices, as \
to spm_reml. Several runs, or the sessions that a design's constants mark, are each fitted alone. Cite Friston et al. (2002) for the method, Corbin et al. (2018) for FAST, and Diedrichsen and Shadmehr (2005) for --volume-variances.`,
  arguments: { "[bold...]": "NIfTI, CIFTI or GIFTI runs, or FEAT directories" },
  options: {
    "Either way": {
      design: defineOption("<table>", listOf(PATH), `${design.help}; once, or for each run`),
      tolerance,
      maxIterations,
      samples,
    },
    "On a run": RUN_OPTIONS,
    "On matrices": {
      covariance: defineOption("<table>", PATH, "Cy = YYᵀ/N"),
      data: defineOption("<table>", PATH, "Y, with one column per sample, in place of Cy"),
      component: defineOption("<table>", listOf(PATH), "a component Q; repeat for each"),
    },
  },
  summarise: ({ sidecar }) => ({
    message: formatSummary(sidecar),
    stdout: sidecar.Hyperparameters.join("\t") + "\n",
    exitCode: sidecar.Converged ? 0 : 1,
  }),
});

function formatSummary({ Model, Autocorrelation, ResidualAutocorrelation: residual, ...sidecar }: RemlSidecar): string {
  const fitted = `Iterations: ${sidecar.Iterations}. Log-likelihood: ${sidecar.LogLikelihood.toPrecision(8)}.`;
  if (!residual) return fitted;
  const lags = sidecar.Sessions?.map((session) => session.Autocorrelation[1].toFixed(2));
  const sessions = lags ? `${lags.length} sessions, each fitted alone, with lag 1 at ${lags.join(", ")}.\n` : "";
  const disturbedCount = sidecar.VolumeVariances?.filter((variance) => variance > 1).length;
  const disturbed = disturbedCount === undefined ? "" : `Volumes with excess variance: ${disturbedCount}. `;
  return `${sessions}${Model} on ${sidecar.VoxelCount} voxels: autocorrelation ${
    Autocorrelation!.slice(1, 4).map((rho) => rho.toFixed(2)).join(", ")
  }, …; ` +
    `${sidecar.EffectiveDegreesOfFreedom} degrees of freedom. Whitening takes the residuals' lag 1 from ` +
    `${residual.Before[0].toFixed(3)} to ${residual.After[0].toFixed(3)}. ${disturbed}${fitted}`;
}
