import assert from "node:assert/strict";
import * as fc from "fast-check";
import { orthonormaliseSymmetric } from "../../../lib/algorithms/ica/fast_ica.ts";
import { averageOverVoxels } from "../../../lib/algorithms/ica/contrast.ts";
import { decompose } from "../../../lib/algorithms/ica/decompose.ts";
import { computePowerSpectra } from "../../../lib/algorithms/ica/power_spectra.ts";
import { solveLeastSquares, standardiseRows } from "../../../lib/algorithms/ica/regression.ts";
import { rotateSymmetricMaps } from "../../../lib/algorithms/ica/symmetric_maps.ts";
import { computeThirdMoments, contractMoments } from "../../../lib/algorithms/ica/third_moments.ts";
import { findBestCorrelations } from "../../../lib/algorithms/ica/unmix.ts";
import { computeVoxelStatistics } from "../../../lib/image/run.ts";
import {
  addScaled,
  fromRows,
  getRow,
  identity,
  scaleAxes,
  scaleMatrix,
  sliceRows,
  stack,
  tabulate,
  transpose,
} from "../../../lib/compute/linalg/matrix.ts";
import { dotRows, multiply } from "../../../lib/compute/linalg/multiply.ts";
import { findExtreme } from "../../../lib/compute/linalg/statistics.ts";
import { computeMelodicSpectrum } from "../../../lib/algorithms/order/criteria/spectrum.ts";
import { createImpulses } from "../../../lib/algorithms/order/transients.ts";
import { createRandomStream } from "../../../lib/random.ts";
import { createSeries } from "../../../lib/compute/threads/series.ts";
import { withWorkers } from "../../../lib/compute/threads/workers.ts";
import { assertClose, createRandomMatrix } from "../../helpers/common.ts";

function convertToSeries({ rows, columns, data }) {
  const series = createSeries(rows, columns);
  series.values.set(data);
  return series;
}

Deno.test("updates from the third moments and from the scores equal their defining mean", async () => {
  const sizes = fc.tuple(...[[1, 14], [1, 53], [0, 3], [20, 1200]].map(([min, max]) => fc.integer({ min, max })));
  const check = ([K, D, unused, V]) =>
    withWorkers(1, async (workers) => {
      const all = createRandomMatrix(D + unused, V, 1), w = createRandomMatrix(K, D, 2);
      all.data.forEach((x, i) => all.data[i] = Math.exp(x / 2));
      const b = sliceRows(all, 0, D), u = multiply(w, b);
      const expected = (power) => dotRows({ ...u, data: u.data.map((x) => x ** power / V) }, b);
      assertClose(contractMoments(await computeThirdMoments(workers, convertToSeries(all)), w), expected(2), 3e-3);
      for (const power of [2, 3]) assertClose(averageOverVoxels(convertToSeries(all), w, power), expected(power), 1e-5);
    });
  await fc.assert(fc.asyncProperty(sizes, check), { numRuns: 20 });
});

const T = 60, V = 8000;

/** Returns maps that equal `height` in a random `fraction` of the voxels, and 0 elsewhere. */
function drawSparseMaps(count, { fraction, height }, seed) {
  const { uniform } = createRandomStream(seed);
  return tabulate(count, V, () => uniform() < fraction ? height : 0);
}

/** Decomposes white noise plus the maps. `match` has each planted time course's best correlation. */
function decomposePlanted(maps, request, threads = 1) {
  const timeCourses = standardiseRows(createRandomMatrix(maps.rows, T, 3));
  const y = addScaled(createRandomMatrix(T, V, 4), 1, multiply(transpose(timeCourses), maps));
  if (request.added) addScaled(y, 1, request.added, y);
  return withWorkers(threads, async (workers) => {
    const run = await computeVoxelStatistics(workers, convertToSeries(y));
    const result = await decompose(workers, run, { asMelodic: false, outliers: [], starts: 3, seed: 1, ...request });
    const estimated = fromRows(result.components.map(({ timeCourse }) => timeCourse));
    const { scale } = (await computeMelodicSpectrum(workers, run)).scaling, normalised = scaleAxes(y, { right: scale });
    return {
      ...result,
      timeCourses: estimated,
      normalised,
      match: request.outliers ? [] : Array.from(findBestCorrelations(timeCourses, estimated)),
    };
  });
}

const NETWORKS = drawSparseMaps(4, { fraction: 0.02, height: 1.2 }, 5);

Deno.test("the extended search finds networks that rank below the leading principal components", async () => {
  const broad = tabulate(8, V, (k, v) => 0.3 * Math.sin((k + 1) * v)), maps = stack(NETWORKS, broad);
  const extended = await decomposePlanted(maps, { components: 8 }),
    standard = await decomposePlanted(maps, { components: 8, asMelodic: true });
  assert.deepEqual([extended.dimensions, standard.dimensions], [16, 8]);
  assert.ok(Math.min(...extended.match.slice(0, 4)) > 0.95, String(extended.match));
  assert.ok(Math.min(...standard.match.slice(0, 4)) < 0.7, String(standard.match));
});

Deno.test("strong unskewed artefacts are recovered as separate components", async () => {
  const rims = tabulate(2, V, (k, v) => (v >> 1) % 5 !== k ? 0 : v % 2 ? 2 : -2);
  const { match, components } = await decomposePlanted(stack(NETWORKS, rims), { components: 6 });
  assert.ok(Math.min(...match) > 0.9, String(match));
  assert.equal(components.filter(({ chosenFor }) => chosenFor === "variance").length, 2);
});

Deno.test("mixed stripes are separated when the kurtosis rotation subsamples the voxels", async () => {
  const K = 130, voxels = 40_000, scores = createRandomMatrix(K, voxels, 1), { normal } = createRandomStream(2);
  // Each stripe is one voxel in 16, which a regular subsample would alias.
  for (const k of [0, 1]) getRow(scores, k).forEach((x, v, map) => map[v] = v % 16 === k ? 3.9 * normal() : 0.2 * x);
  const directions = identity(K), half = Math.SQRT1_2;
  directions.data.set([half, half]);
  directions.data.set([half, -half], K);
  const solution = { directions: orthonormaliseSymmetric(addScaled(directions, 0.01, createRandomMatrix(K, K, 3))) };
  const [rotated] = await withWorkers(
    1,
    (workers) =>
      rotateSymmetricMaps(workers, convertToSeries(scores), [{ ...solution, contrasts: new Float64Array(K) }]),
  );
  for (const k of [0, 1]) assert.ok(Math.abs(findExtreme(getRow(transpose(rotated.directions), k))) > 0.97);
});

Deno.test("regression on the time courses gives uncorrelated maps, so cleaning removes no other component", async () => {
  // Many more sources than components, as in a real run.
  const maps = stack(NETWORKS, drawSparseMaps(30, { fraction: 0.03, height: 0.7 }, 6));
  const { timeCourses, normalised } = await decomposePlanted(maps, { components: 12 });
  const estimated = standardiseRows(multiply(solveLeastSquares(timeCourses).pseudoinverse, normalised));
  assertClose(scaleMatrix(dotRows(estimated, estimated), 1 / (V - 1)), identity(12), 0.01);
});

Deno.test("a flat map, such as the global signal's, is a separate component", async () => {
  const { match } = await decomposePlanted(stack(NETWORKS, tabulate(1, V, () => 0.5)), { components: 5 });
  assert.ok(Math.min(...match) > 0.9, String(match));
});

Deno.test("each spike is a separate component, and the networks keep their values in its volume", async () => {
  const times = [9, 30, 44], stripes = tabulate(3, V, (k, v) => (v / 400 | 0) === 3 * k ? 6 * Math.cos(v + k) : 0);
  const spikes = createImpulses(times, T), added = multiply(transpose(spikes), stripes);
  const { timeCourses, match } = await decomposePlanted(NETWORKS, { components: 7, added });
  assertClose(findBestCorrelations(standardiseRows(spikes), timeCourses), [1, 1, 1], 1e-6);
  assert.ok(Math.min(...match) > 0.97, String(match));
});

// Unlike scattered maps, these overlap the stripes unevenly.
const COMPACT_NETWORKS = tabulate(4, V, (k, v) => 2 * Math.exp(-(((v - 1000 - 1700 * k) / 70) ** 2)));
const createSinusoid = (phase) => tabulate(T, 1, (t) => Math.SQRT2 * Math.sin(1.3 * t + phase));
const createStripes = (phase) => tabulate(1, V, (_, v) => 3 * Math.cos(v / 40 + phase));
const NARROW_BAND_ARTEFACTS = {
  "oscillating stripes": [[createSinusoid(0), createStripes(0)]],
  "a travelling wave": [0, Math.PI / 2].map((phase) => [createSinusoid(phase), createStripes(phase)]),
  "a global oscillation that is strongest in a network": [[
    createSinusoid(0),
    tabulate(1, V, (_, v) => 1.5 + 0.5 * COMPACT_NETWORKS.data[v]),
  ]],
};

for (const [name, parts] of Object.entries(NARROW_BAND_ARTEFACTS)) {
  Deno.test(`the networks' time courses are free of ${name}`, async () => {
    const added = parts.map((part) => multiply(...part)).reduce((a, b) => addScaled(a, 1, b));
    const { match } = await decomposePlanted(COMPACT_NETWORKS, { components: 4 + parts.length, added });
    assert.ok(Math.min(...match) > 0.9, String(match));
  });
}

Deno.test("a narrow-band network, as in a block task, is still estimated by ICA", async () => {
  const added = multiply(createSinusoid(0), drawSparseMaps(1, { fraction: 0.1, height: 2 }, 7));
  const { components } = await decomposePlanted(NETWORKS, { components: 5, added });
  assert.deepEqual(components.map(({ chosenFor }) => chosenFor), Array(5).fill("skewness"));
});

Deno.test("components that only fit the noise are less stable than networks", async () => {
  const { components } = await decomposePlanted(NETWORKS, { components: 20 });
  const stability = components.map((component) => component.stability);
  assert.ok(Math.min(...stability.slice(0, 4)) > 0.99 && Math.min(...stability.slice(4)) < 0.9, String(stability));
});

Deno.test("a decomposition is bit-identical on 1 and 3 threads", async () => {
  assert.deepEqual(
    await decomposePlanted(NETWORKS, { components: 9 }, 3),
    await decomposePlanted(NETWORKS, { components: 9 }),
  );
});

Deno.test("outlier volumes get zeros, and change nothing else", async () => {
  const baseline = await decomposePlanted(NETWORKS, { components: 4 });
  const { components } = await decomposePlanted(NETWORKS, { components: 4, outliers: [0, 7] });
  components.forEach(({ timeCourse, map }, k) => {
    const valid = baseline.components[k].timeCourse;
    assert.deepEqual([...timeCourse], [0, ...valid.subarray(0, 6), 0, ...valid.subarray(6)]);
    assert.deepEqual(map, baseline.components[k].map);
  });
});

Deno.test("an order above the maximum throws, and is not lowered", async () => {
  await assert.rejects(decomposePlanted(NETWORKS, { components: T - 1 }), /at most 58 components, but 59/);
});

Deno.test("a sinusoid's power is at its frequency, and an odd length is zero-padded", () => {
  assertClose(computePowerSpectra(tabulate(1, 10, (_, t) => Math.sin(2 * Math.PI * 3 * t / 10 + 1))), [0, 0, 25, 0, 0]);
  const high = tabulate(2, 600, (k, t) => k * Math.cos(2 * Math.PI * 200 * t / 600));
  assertClose(computePowerSpectra(high), tabulate(2, 300, (k, f) => k && f === 199 ? 300 ** 2 : 0));
  assertClose(computePowerSpectra(fromRows([[1, 2, 4]])), [13, 9]);
});
