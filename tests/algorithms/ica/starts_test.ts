import { createSkewnessContrast } from "../../../lib/algorithms/ica/contrast.ts";
import { runStarts } from "../../../lib/algorithms/ica/starts.ts";
import { range, sum } from "../../../lib/compute/linalg/statistics.ts";
import { createRandomStream } from "../../../lib/random.ts";
import { createSeries } from "../../../lib/compute/threads/series.ts";
import { withWorkers } from "../../../lib/compute/threads/workers.ts";
import { assertClose } from "../../helpers/common.ts";

Deno.test("a start prunes its least skewed extra directions, and so finds maps beyond the first K", () => {
  // Each map is a local maximum, which FastICA never leaves. Skewness increases with the map index.
  const [K, D, V] = [8, 12, 40000], scores = createSeries(D, V), { uniform } = createRandomStream(1);
  const fractions = range(D).map((k) => 0.25 - 0.02 * k), getDeviation = (p) => Math.sqrt(p * (1 - p));
  fractions.forEach((p, k) =>
    range(V).forEach((v) => scores.values[k * V + v] = (Number(uniform() < p) - p) / getDeviation(p))
  );
  const expected = sum(fractions.slice(-K).map((p) => (1 - 2 * p) / getDeviation(p)));
  return withWorkers(1, async (workers) => {
    const skewness = await createSkewnessContrast(workers, { scores, means: new Float64Array(D) });
    const solutions = await runStarts(workers, skewness, { components: K, dimensions: D, starts: 4, seed: 1 });
    for (const { contrasts } of solutions) assertClose(sum(contrasts), expected, 0.03);
  });
});
