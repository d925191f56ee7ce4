import { detectDummyScans } from "../../algorithms/filters/dummy_scans.ts";
import { findRequiredVoxels, type SpatialSteps } from "../../algorithms/filters/spatial.ts";
import { createTemporalFilter, type TemporalFilter } from "../../algorithms/filters/temporal.ts";
import type { Matrix } from "../../compute/linalg/matrix.ts";
import { range } from "../../compute/linalg/statistics.ts";
import { BoldrankError, withErrorPath } from "../../errors.ts";
import {
  countNonSteadyVolumes,
  extractRegressors,
  hasDummyScanFlags,
  isCompleteFmriprepTable,
  matchColumns,
} from "../../formats/confounds.ts";
import { checkNotFilteredTwice } from "../../formats/fsl/feat_directory.ts";
import type { Table } from "../../formats/table.ts";
import { getImagePaths } from "../../image/image.ts";
import { checkVolumes, MIN_VOLUMES } from "../../workflow/resources.ts";
import { type Input, requireRepetitionTime } from "./input.ts";
import { joinPlans } from "./joined_plan.ts";
import { computeRunMask, thresholdMask } from "./mask.ts";
import { type PrepareOptions, type PrepareSettings, resolvePrepareSettings } from "./options.ts";
import type { JoinedPlan, Plan } from "./run_plan.ts";

/** Counts the dummy scans. A table without flag columns implies none only if it is fMRIPrep's complete table. */
async function findDummyScans(input: Input): Promise<{ first: number; table?: Table }> {
  const confoundTable = input.confounds();
  const table = confoundTable && hasDummyScanFlags(confoundTable) ? confoundTable : input.fmriprepConfounds();
  if (table && (hasDummyScanFlags(table) || isCompleteFmriprepTable(table))) {
    return { first: countNonSteadyVolumes(table), table };
  }
  return { first: await detectDummyScans(input.image) };
}

function requireConfounds(input: Input): Table {
  const table = input.confounds();
  if (table) return table;
  const cause = "--regress needs a confounds table, but none was given, and fMRIPrep's is not in the run's directory.";
  throw new BoldrankError("FILE_UNREADABLE", cause);
}

function planTemporal(times: Int32Array, settings: PrepareSettings, tr?: number, regressors?: Matrix): TemporalFilter {
  const { highPass, detrend } = settings, T = times.length;
  const cutoff = highPass && highPass / requireRepetitionTime(tr, "the high-pass filter");
  if (highPass && cutoff < 4) {
    throw new BoldrankError(
      "BAD_MODEL",
      `--high-pass is a period in seconds, and ${highPass} s is under 4 volumes. A cut-off of 0.01 Hz is 100 s.`,
    );
  }
  const temporal = createTemporalFilter(times, {
    highPass: cutoff ? { kind: settings.highPassKind, cutoff } : undefined,
    detrend,
    regressors,
  });
  if (T - temporal.basis.rows < MIN_VOLUMES) {
    const cause =
      `filtering and regression would take ${temporal.basis.rows} of the run's ${T} degrees of freedom, and leave too few.`;
    throw new BoldrankError("BAD_MODEL", `${cause} Regress fewer columns.`);
  }
  return temporal;
}

function planSpatial({ image }: Input, { smooth, smoothKind, preset }: PrepareSettings): SpatialSteps {
  if (image.grid.surface && (smooth > 0 || preset === "feat")) {
    const step = smooth > 0 ? `${smoothKind === "susan" ? "SUSAN" : "Gaussian"} smoothing` : "FEAT's mask";
    const cause = `${step} works on a grid of voxels, and a surface file has neither a grid nor a mesh.`;
    throw new BoldrankError("IMAGE_UNSUPPORTED", `${cause} Smooth it beforehand, and use no preset and no --smooth.`);
  }
  if (smooth > 0 && image.grid.sizeUnknown) {
    const advice = image.path ? "Correct the header's pixdim." : "Give the run's voxelSize.";
    throw new BoldrankError("IMAGE_UNSUPPORTED", `smoothing needs the voxel size, which is missing. ${advice}`);
  }
  return { fwhm: smooth, kind: smoothKind, feat: preset === "feat" };
}

async function planEachRun(
  runs: readonly Input[],
  options: PrepareOptions,
  maskThreshold: number,
): Promise<JoinedPlan[]> {
  const plans: JoinedPlan[] = [];
  let start = 0;
  for (const run of runs) {
    plans.push({
      label: run.label,
      start,
      plan: await withErrorPath(run.label, () => planRun(run, options, maskThreshold)),
    });
    start += run.image.volumes;
  }
  return plans;
}

/**
 * Validates `options` against `input`, and resolves the mask, the dummy scans and the filters.
 *
 * @param maskThreshold Voxels of a supplied mask with a greater value are included.
 * @throws BAD_MODEL if the high-pass period is under 4 volumes, or too few degrees of freedom remain.
 * @throws IMAGE_UNSUPPORTED if a spatial step is requested for a surface or without a voxel size.
 */
export async function planRun(input: Input, options: PrepareOptions, maskThreshold: number = 0): Promise<Plan> {
  if (input.runs) return joinPlans(input.image.grid, await planEachRun(input.runs, options, maskThreshold));
  const { image, tr } = input, settings = resolvePrepareSettings(options), { dummyScans, regress } = settings;
  if (image.path) checkNotFilteredTwice(image.path, settings);
  const table = regress.length > 0 ? requireConfounds(input) : undefined;
  const { first, table: flags } = dummyScans === "auto" ? await findDummyScans(input) : { first: dummyScans };
  checkVolumes(image, first);
  const volumes = image.volumes - first, regressed = table ? matchColumns(table, regress) : [];
  const regressors = table && extractRegressors(table, regressed, first);
  const allVolumesFilter = planTemporal(Int32Array.from(range(volumes)), settings, tr, regressors);
  const temporal = (times: Int32Array): TemporalFilter =>
    times.length === volumes ? allVolumesFilter : planTemporal(times, settings, tr, regressors);
  const spatial = planSpatial(input, settings);
  const mask = input.mask ? thresholdMask(input.mask, maskThreshold) : await computeRunMask(image, first);
  const voxels = findRequiredVoxels(image.grid, mask.voxels, spatial);
  const sources = [...new Set([...getImagePaths(image), mask.path, table?.path, flags?.path])].filter((path) =>
    path !== undefined
  );
  return { settings, first, volumes, mask, voxels, regressed, spatial, temporal, sources };
}
