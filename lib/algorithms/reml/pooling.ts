// SPM12's pooling of voxels into one covariance. See docs/methods/reml.md.
import jstat from "jstat";
import { BoldrankError } from "../../errors.ts";
import type { MeasuredRun } from "../../image/run.ts";
import { type Matrix, pickMatrixColumns, sliceRows, zeros } from "../../compute/linalg/matrix.ts";
import { projectOut } from "../../compute/linalg/subspace.ts";
import { computeColumnEnergy, computeGram } from "../../compute/threads/passes.ts";
import { createScaling, getSeriesRow } from "../../compute/threads/series.ts";
import type { Workers } from "../../compute/threads/workers.ts";

/** Orthonormal rows: any spikes, the drifts, the mean and the nuisance, and last the `effects` of interest. */
export interface PoolingDesign {
  readonly basis: Matrix;
  readonly drifts: number;
  readonly effects: number;
}

const GLOBAL_MEAN_FRACTION = 0.8;
const P_VALUE = 0.001;
// Under this fraction of a voxel's variance, its residual is rounding error.
const MIN_RESIDUAL = 1e-8;

/** The columns that stay above 0.8 of the global mean in every volume. */
function findSuprathresholdColumns({ series, varying }: MeasuredRun, globals: readonly number[]): Int32Array {
  const isBelow = new Uint8Array(series.columns);
  globals.forEach((level, t) => {
    const values = getSeriesRow(series, t);
    for (let v = 0; v < values.length; v++) if (!(values[v] > GLOBAL_MEAN_FRACTION * level)) isBelow[v] = 1;
  });
  return varying.filter((v) => !isBelow[v]);
}

/**
 * `run` holds the volumes at `validIndices`, and the design starts with a spike for each of the others.
 * Without `globals`, or where no voxel has a baseline to compare with them, the whole mask is eligible.
 * `variances` holds each column's residual variance.
 */
export async function poolVoxels(
  workers: Workers,
  run: MeasuredRun,
  validIndices: Int32Array,
  { basis: design, drifts, effects }: PoolingDesign,
  globals?: readonly number[],
): Promise<{ covariance: Matrix; columns: Int32Array; variances: Float64Array }> {
  const { series, moments: { mean, centredSquares } } = run, m = series.rows;
  const basis = pickMatrixColumns(sliceRows(design, design.columns - m), validIndices);
  const scaling = createScaling(mean, (v) => centredSquares[v] > 0 ? 1 / Math.sqrt(centredSquares[v]) : 0);
  const residual = await computeColumnEnergy(workers, { series, scaling, filters: basis, residual: {} });
  const suprathreshold = globals && findSuprathresholdColumns(run, globals);
  let columns = (suprathreshold?.length ? suprathreshold : run.varying).filter((v) => residual[v] > MIN_RESIDUAL);
  if (columns.length === 0) {
    throw new BoldrankError("BAD_MODEL", "the design explains every voxel exactly, and leaves no residual.");
  }
  if (effects > 0) {
    // The F-test, as the fraction of the variance left by the nuisance that the effects explain, which is a Beta variate.
    const critical = jstat.ibetainv(1 - P_VALUE, effects / 2, (m - basis.rows) / 2);
    const explained = await computeColumnEnergy(workers, {
      series,
      scaling,
      filters: sliceRows(basis, basis.rows - effects),
    });
    columns = columns.filter((v) => explained[v] > critical * (explained[v] + residual[v]));
  }
  if (columns.length === 0) {
    const cause = `no voxel responds to the design at p < ${P_VALUE}, so there are none to pool.`;
    throw new BoldrankError("TOO_LITTLE_DATA", `${cause} Check the design, or pool them all with --interest none.`);
  }
  const weights = createScaling(mean, () => 0);
  for (const v of columns) weights.scale[v] = scaling.scale[v] * Math.sqrt((m - basis.rows + drifts) / residual[v]);
  const { products } = await computeGram(workers, { series, scaling: weights });
  const covariance = zeros(design.columns, design.columns), { data } = covariance;
  for (let i = 0; i < m; i++) {
    for (let j = 0; j < m; j++) {
      data[validIndices[i] * design.columns + validIndices[j]] = products.data[i * m + j] / columns.length;
    }
  }
  const variances = centredSquares.map((squares, v) => squares * residual[v] / (m - basis.rows + drifts));
  return { covariance: projectOut(covariance, design), columns, variances };
}
