// FIX's motion regressors need the same temporal filter as the run, or regressing them reintroduces the filtered
// variance. FIX itself can only apply FEAT's running-line filter, to one contiguous run.
import type { FeatContent } from "../../formats/fsl/feat_writer.ts";
import { getValidVolumeIndices } from "../../image/run.ts";
import type { PreparedRun } from "../preprocess/prepared.ts";
import { getRetainedVolumeIndices } from "../preprocess/run_plan.ts";
import { createCosineBasis } from "../../compute/linalg/cosines.ts";
import { addScaled, fromRows, getRows, type Matrix, stack, toArrays, transpose } from "../../compute/linalg/matrix.ts";
import { dotRows } from "../../compute/linalg/multiply.ts";
import { mean, standardDeviation } from "../../compute/linalg/statistics.ts";
import { orthonormaliseRows, residualiseRows } from "../../compute/linalg/subspace.ts";

function standardiseValues(values: Float64Array): Float64Array {
  const centre = mean(values), deviation = standardDeviation(values) || 1;
  return values.map((value) => (value - centre) / deviation);
}

/** Returns FIX's 24 regressors as rows: the parameters, their backward differences, and the squares of both. */
function expandMotionParameters(parameters: Matrix): Matrix {
  const parameterRows = getRows(parameters),
    differences = parameterRows.map((values) => values.map((value, t) => t && value - values[t - 1]));
  const linear = [...parameterRows, ...differences].map(standardiseValues);
  return fromRows([...linear, ...linear.map((values) => values.map((value) => value * value))]);
}

/**
 * Applies the run's temporal filter to its motion parameters and to FIX's 24 regressors.
 *
 * @param motion One row per volume of the input.
 * @returns Undefined if FIX's own filter is equivalent.
 */
export function filterMotion(
  { plan, fullRun }: PreparedRun,
  motion: readonly number[][],
): FeatContent["filteredMotion"] {
  const { highPassKind, detrend, regress } = plan.settings;
  if (!plan.runs && highPassKind === "line" && detrend === 0 && regress.length === 0 && !fullRun.outliers?.length) {
    return undefined;
  }
  const kept = getRetainedVolumeIndices(plan),
    rows = getValidVolumeIndices(fullRun),
    times = rows.map((row) => kept[row]);
  const measured = Array.from(times, (t) => motion[t]), remaining = [...measured];
  const motionByRun = (fullRun.runLengths ?? [rows.length]).map((length) =>
    transpose(fromRows(remaining.splice(0, length)))
  );
  const { trend, basis } = plan.temporal(times.map((t) => t - plan.first));

  /** `byVolume` has one row per valid volume. Outlier volumes are set to the mean, as in the run. */
  function filterColumns(byVolume: number[][], scale: (values: Float64Array) => Float64Array): number[][] {
    const regressorRows = transpose(fromRows(byVolume)),
      detrended = trend ? addScaled(regressorRows, -1, dotRows(regressorRows, trend)) : regressorRows;
    const columns = getRows(
      residualiseRows(detrended, orthonormaliseRows(stack(createCosineBasis(rows.length, 1), basis), 1e-7)),
    )
      .map(scale);
    const result = kept.map(() => columns.map(() => 0));
    rows.forEach((row, i) => result[row] = columns.map((values) => values[i]));
    return result;
  }

  return {
    parameters: filterColumns(measured, (values) => values),
    regressors: filterColumns(
      motionByRun.flatMap((parameterRows) => toArrays(transpose(expandMotionParameters(parameterRows)))),
      standardiseValues,
    ),
  };
}
