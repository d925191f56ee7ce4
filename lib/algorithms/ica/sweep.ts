// Runs ICA at several orders, and scores each against known time courses. All orders share one third-moment tensor.
import type { Matrix } from "../../compute/linalg/matrix.ts";
import { countAbove } from "../../compute/linalg/statistics.ts";
import type { Normalisation } from "../order/criteria/spectrum.ts";
import { createSeries, type Series } from "../../compute/threads/series.ts";
import type { Workers } from "../../compute/threads/workers.ts";
import { createSearchSpace, unmixAnchored } from "./anchored_ica.ts";
import { standardiseRows } from "./regression.ts";
import type { Search } from "./starts.ts";
import { findBestCorrelations, STABILITY_THRESHOLD, unmix } from "./unmix.ts";

export interface Trial {
  /** Each known time course's correlation with its best-matching component. */
  readonly matches: Float64Array;
  /** Number of stable components. */
  readonly stable: number;
  /** Number of components that match no known time course. */
  readonly others: number;
}

/** Correlation above which a time course is recovered: about half of its variance is then explained. */
export const RECOVERY_THRESHOLD = 0.7;

/**
 * Returns one trial per search.
 *
 * @param onSearch Called with the index of each search before it starts.
 */
export async function evaluateOrders(
  workers: Workers,
  { series, normalisation, known }: { series: Series; normalisation: Normalisation; known: Matrix },
  searches: readonly Search[],
  onSearch?: (index: number) => void,
): Promise<Trial[]> {
  const dimensions = Math.max(...searches.map((search) => search.dimensions)), truth = standardiseRows(known);
  const space = await createSearchSpace(workers, series, normalisation, { dimensions, centred: true }),
    trials: Trial[] = [];
  const outputBuffer = createSeries(Math.max(...searches.map(({ components }) => components)), series.columns).values;
  for (const search of searches) {
    onSearch?.(trials.length);
    const { timeCourses, stability } = search.dimensions > search.components
      ? await unmixAnchored(workers, space, search, outputBuffer)
      : await unmix(workers, space.whitened, space.skewness, { ...search, asMelodic: true });
    const others = timeCourses.rows - countAbove(findBestCorrelations(timeCourses, truth), RECOVERY_THRESHOLD);
    trials.push({
      matches: findBestCorrelations(truth, timeCourses),
      stable: countAbove(stability, STABILITY_THRESHOLD),
      others,
    });
  }
  return trials;
}
