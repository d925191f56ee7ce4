// The passes that modify a series in place.
import type { MeasuredGridRun } from "../../image/run.ts";
import { sliceRows, transpose } from "../../compute/linalg/matrix.ts";
import { storeView } from "../../compute/threads/passes.ts";
import { type Scaling, type Series, sliceSeries, type View } from "../../compute/threads/series.ts";
import { defineTask } from "../../compute/threads/task.ts";
import { TILE_WIDTH, withTiles } from "../../compute/threads/tiles.ts";
import type { Workers } from "../../compute/threads/workers.ts";
import type { CleaningModel, LowRankUpdate } from "./model.ts";
import { shrinkMaps } from "./shrink.ts";

const SUBTRACT = defineTask("subtract", ({ view, target }: { view: View; target: Series }, part) => {
  withTiles(view, part, {}, ({ tiles }) => {
    const { rows, columns, values: output } = target;
    for (const { values, start, width } of tiles) {
      for (let t = 0; t < rows; t++) {
        for (let i = 0, index = t * columns + start; i < width; i++) output[index + i] -= values[t * TILE_WIDTH + i];
      }
    }
  });
});

/**
 * Applies an update to each column of `view.series` whose scale is not 0.
 * @param modifyMaps May change the fitted coefficients in place, before they are subtracted.
 */
export async function subtractFit(
  workers: Workers,
  view: View,
  { filters, timeCourses }: LowRankUpdate,
  modifyMaps?: (maps: Series) => Promise<void>,
): Promise<void> {
  if (filters.rows === 0) return;
  await workers.withPooledSeries(filters.rows, view.series.columns, async (maps) => {
    await storeView(workers, { ...view, filters }, maps);
    await modifyMaps?.(maps);
    await workers.run(SUBTRACT, { view: { series: maps, filters: transpose(timeCourses) }, target: view.series });
  });
}

/**
 * Removes the noise components and the confounds.
 * @param scaling Centres the columns, with a scale of 1 for each that is to be cleaned and 0 for the others.
 * @param shrinkThreshold See `shrinkMaps`. Without it, the maps are removed in full.
 * @returns The degrees of freedom that each column lost.
 */
export async function removeNoise(
  workers: Workers,
  run: MeasuredGridRun,
  scaling: Scaling,
  model: CleaningModel,
  shrinkThreshold?: number,
): Promise<Float32Array> {
  const { filters, confoundCount, fitted } = model, view = { series: run.series, scaling };
  let weightSums: Float32Array | undefined;
  await subtractFit(workers, view, model, async (allMaps) => {
    if (shrinkThreshold === undefined) return;
    const maps = sliceSeries(allMaps, confoundCount, allMaps.rows);
    const fit = { view, maps, filters: sliceRows(filters, confoundCount), fitted };
    weightSums = await shrinkMaps(workers, run, fit, shrinkThreshold);
  });
  const getLoss = (v: number): number => weightSums ? confoundCount + weightSums[v] : filters.rows;
  return Float32Array.from(scaling.scale, (scale, v) => scale && getLoss(v));
}
