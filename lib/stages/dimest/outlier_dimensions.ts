import type { PreparedRun } from "../preprocess/prepared.ts";
import { solveEigensystem } from "../../compute/linalg/eigen.ts";
import { countAbove } from "../../compute/linalg/statistics.ts";
import { computeGram } from "../../compute/threads/passes.ts";
import { createScaling } from "../../compute/threads/series.ts";
import type { Workers } from "../../compute/threads/workers.ts";

// Relative to a valid volume's variance. A weaker outlier ranks below every source.
const MIN_OUTLIER_VARIANCE_RATIO = 2;

/** Counts the MELODIC components that the outlier volumes would take. Collinear outlier volumes share one. */
export async function countOutlierDimensions(workers: Workers, { run, fullRun }: PreparedRun): Promise<number> {
  const { series: { rows: T, columns }, moments: { mean, centredSquares }, varying } = run,
    rows = fullRun.series.rows - T;
  if (rows === 0) return 0;
  const series = { rows, columns, values: fullRun.series.values.subarray(T * columns) };
  const scaling = createScaling(mean, (v) => centredSquares[v] > 0 ? Math.sqrt(T / centredSquares[v]) : 0);
  const { products } = await computeGram(workers, { series, scaling });
  // Corrupt values can overflow float32.
  if (!products.data.every(Number.isFinite)) return rows;
  return countAbove(solveEigensystem(products).values, MIN_OUTLIER_VARIANCE_RATIO * varying.length);
}
