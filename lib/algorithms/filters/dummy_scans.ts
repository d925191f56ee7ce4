import { type Image, readVolumes } from "../../image/image.ts";
import { mean, median } from "../../compute/linalg/statistics.ts";

const INSPECTED_VOLUME_COUNT = 50;
// Iglewicz and Hoaglin's outlier threshold on the modified z-score, in median absolute deviations.
const OUTLIER_THRESHOLD = 3.5 / 0.6745;

/** Returns the number of initial volumes whose mean intensity is an outlier above the steady state. */
export async function detectDummyScans(image: Image): Promise<number> {
  const means: number[] = [];
  for await (const volume of readVolumes(image, 0, INSPECTED_VOLUME_COUNT)) {
    means.push(mean(volume.map((value) => Number.isFinite(value) ? value : 0)));
  }
  const steadyState = median(means), medianDeviation = median(means.map((value) => Math.abs(value - steadyState)));
  return means.findIndex((value) => value - steadyState <= OUTLIER_THRESHOLD * medianDeviation);
}
