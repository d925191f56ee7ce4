import { decompose, type Decomposition, estimateDecompositionBytes } from "../../algorithms/ica/decompose.ts";
import { STABILITY_THRESHOLD } from "../../algorithms/ica/unmix.ts";
import { type Matrix, transpose } from "../../compute/linalg/matrix.ts";
import type { Workers } from "../../compute/threads/workers.ts";
import { type NamedMatrix, throwMatrixError } from "../../formats/named_matrix.ts";
import { countVoxels } from "../../image/grid.ts";
import type { VoxelSet } from "../../image/grid_geometry.ts";
import { GENERATED_BY } from "../../version.ts";
import { warnIf } from "../../warnings.ts";
import { roundToFloat32Digits } from "../../workflow/provenance.ts";
import { requireMemory } from "../../workflow/resources.ts";
import type { DimestSidecar } from "../dimest/sidecar.ts";
import type { PreparedRun } from "../preprocess/prepared.ts";
import { getIcaParameters, type IcaOptions, SEARCH_DEFAULTS } from "./options.ts";
import type { IcaSidecar } from "./sidecar.ts";

/** The result of the ICA stage. */
export interface DecomposedRun {
  readonly prepared: PreparedRun;
  readonly sidecar: IcaSidecar;
  readonly decomposition: Decomposition;
  /** The voxels that the maps cover. */
  readonly voxelSet: VoxelSet;
  /** The temporal mean of every voxel of the grid. */
  readonly mean: Float32Array;
}

export type OnProgress = (stage: string) => void;

/** Returns the prepared mean inside the mask. Outside it is the raw mean, or 0 after FEAT's masking. */
function computeMeanImage(
  { run: { grid, voxels, varying, moments }, plan, fullRun, rawMean }: PreparedRun,
): Float32Array {
  const mean = rawMean && !plan.spatial.feat ? rawMean.slice() : new Float32Array(countVoxels(grid.shape));
  for (const column of varying) mean[voxels[column]] = (fullRun.baseline ?? moments.mean)[column];
  return mean;
}

function buildSidecar(
  { input: { tr }, plan, steps, warnings, outliers, runs }: PreparedRun,
  options: IcaOptions,
  { components, kept, explained, dimensions, unconvergedCount }: Decomposition,
  estimate?: DimestSidecar,
): IcaSidecar {
  const { mix, method } = options, K = components.length;
  const unconvergedMessage =
    `${unconvergedCount} of the ${K} components had not converged at the last iteration, which is usual for those that fit noise.`;
  return {
    ComponentCount: K,
    StableComponentCount: mix ? null : components.filter(({ stability }) => stability! > STABILITY_THRESHOLD).length,
    Decomposition: mix ? "given" : method === "melodic" ? "square" : "wide",
    SearchDimensions: dimensions ?? null,
    VarianceExplained: roundToFloat32Digits(explained),
    Warnings: [...estimate?.Warnings ?? warnings, ...warnIf(unconvergedCount > 0, "NOT_CONVERGED", unconvergedMessage)],
    VoxelCount: kept.length,
    MaskOrigin: plan.mask.origin,
    VolumeCount: plan.volumes,
    SpoiledVolumes: outliers,
    ...tr && { RepetitionTime: tr },
    Preprocessing: steps,
    ...runs && { Runs: runs },
    Sources: typeof mix === "string" ? [...plan.sources, mix] : plan.sources,
    GeneratedBy: GENERATED_BY,
    Parameters: getIcaParameters(options),
    Components: components.map(({ chosenFor, stability, fraction }, k) => ({
      Number: k + 1,
      ChosenFor: chosenFor,
      Stability: stability === undefined ? null : roundToFloat32Digits(stability),
      Share: roundToFloat32Digits(fraction),
    })),
    Estimate: estimate ?? null,
  };
}

/** An order estimate, a component count, or a mixing matrix with one column per component. */
export type ComponentRequest = DimestSidecar | number | NamedMatrix;

/** Checks the row count here because the retained volume count is known only after outlier detection. */
function transposeMixingMatrix(mix: NamedMatrix, { plan: { volumes }, input: { image } }: PreparedRun): Matrix {
  if (mix.rows === volumes) return transpose(mix);
  const dropped = volumes < image.volumes ? ` once ${image.volumes - volumes} are dropped` : "";
  throwMatrixError(mix, `has ${mix.rows} rows, but the run has ${volumes} volumes${dropped}. Give one row per volume.`);
}

/**
 * Decomposes `prepared`. `options` must have been validated.
 *
 * @throws OUT_OF_MEMORY if the decomposition exceeds the memory limit.
 */
export async function decomposeRun(
  workers: Workers,
  prepared: PreparedRun,
  requested: ComponentRequest,
  options: IcaOptions,
  onProgress?: OnProgress,
): Promise<DecomposedRun> {
  const { run, fullRun } = prepared, { method, starts = SEARCH_DEFAULTS.starts, seed = SEARCH_DEFAULTS.seed } = options;
  const estimate = typeof requested === "object" && "ModelOrder" in requested ? requested : undefined;
  const components = typeof requested === "number"
    ? requested
    : "ModelOrder" in requested
    ? requested.ComponentCount!
    : transposeMixingMatrix(requested, prepared);
  const { columns, rows } = fullRun.series, K = typeof components === "number" ? components : components.rows;
  requireMemory(columns, rows, workers.threads, options, estimateDecompositionBytes(columns, rows, K));
  const outliers = [...fullRun.outliers ?? []];
  const request = { components, asMelodic: method === "melodic", outliers, starts, seed, onProgress };
  const decomposition = await decompose(workers, run, request),
    sidecar = buildSidecar(prepared, options, decomposition, estimate);
  const voxelSet = { grid: run.grid, voxels: decomposition.kept.map((column) => run.voxels[column]) };
  return { prepared, sidecar, decomposition, voxelSet, mean: computeMeanImage(prepared) };
}
