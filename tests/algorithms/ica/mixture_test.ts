import assert from "node:assert/strict";
import * as fc from "fast-check";
import { computeHistogram } from "../../../lib/algorithms/ica/mixture/histogram.ts";
import { fitMixture, getClassesInMapUnits, rescaleToNull } from "../../../lib/algorithms/ica/mixture/mixture.ts";
import { computeProbabilityMap, thresholdMap } from "../../../lib/algorithms/ica/mixture/threshold.ts";
import { dot } from "../../../lib/compute/linalg/matrix.ts";
import { mean, standardDeviation, sum } from "../../../lib/compute/linalg/statistics.ts";
import { createRandomStream } from "../../../lib/random.ts";
import { assertClose } from "../../helpers/common.ts";

function drawMap(count, value, seed = 1) {
  const random = createRandomStream(seed);
  return Float32Array.from({ length: count }, (_, i) => value(random, i / count));
}

const assertNear = (value, expected, tolerance) =>
  assert.ok(Math.abs(value - expected) <= tolerance, `${value} is not ${expected} ± ${tolerance}`);
const gamma = ({ normal }, shape) => sum(Array.from({ length: 2 * shape }, () => normal() ** 2)) / 2;

Deno.test("a histogram preserves the count, the mean and the variance", () => {
  const z = drawMap(20000, ({ normal }) => 5 + Math.exp(normal()));
  const { values, counts, total } = computeHistogram(z, mean(z), standardDeviation(z));
  assert.deepEqual([sum(counts), total], [20000, 20000]);
  assertNear(dot(values, counts), 0, 1e-6);
  assertNear(dot(values.map((x) => x * x), counts) / 19999, 1, 2e-4);
});

Deno.test("the mixture recovers a simulated null and gamma, and their posterior", () => {
  const z = drawMap(60000, (random, position) => 3 + 2 * (position < 0.9 ? random.normal() : gamma(random, 6)));
  const mixture = fitMixture(z), [noise, positive, negative] = getClassesInMapUnits(mixture);
  assertNear(noise.mean, 3, 0.06);
  assertNear(noise.variance, 4, 0.2);
  assertNear(positive.mean, 15, 0.5);
  assertNear(positive.weight, 0.1, 0.01);
  assertNear(negative.weight, 0, 0.01);

  rescaleToNull(z, mixture);
  assertNear(standardDeviation(z.subarray(0, 54000)), 1, 0.03);
  const probability = computeProbabilityMap(z, mixture), [kept, ...others] = thresholdMap(z, mixture, probability);
  const posterior = (x) => 1 / (1 + 9 * Math.exp(-x * x / 2) / Math.sqrt(2 * Math.PI) / (x ** 5 * Math.exp(-x) / 120));
  z.forEach((x, v) => x > 0 && assertNear(probability[v], posterior(x), 0.1));
  assert.deepEqual([kept, others], [z.map((x, v) => probability[v] >= 0.5 ? x : 0), []]);
});

Deno.test("fallback Gaussians are converted to the map's units once", () => {
  const z = drawMap(30000, ({ normal }, position) => 50 + (position < 0.7 ? 30 : 1) * normal());
  const mixture = fitMixture(z), classes = getClassesInMapUnits(mixture);
  assert.deepEqual(classes.map(({ shape }) => shape), ["gaussian", "gaussian"]);
  assertNear(classes[0].mean, 50, 0.5);
  assertNear(classes[0].variance, 900, 30);
  rescaleToNull(z, mixture);
  assertNear(standardDeviation(z.subarray(0, 21000)), 1, 0.03);
});

Deno.test("if the model finds no signal, the map is thresholded by two-sided tests", () => {
  const z = drawMap(40000, ({ normal }) => normal());
  const getRetainedFractions = (classes, probability) =>
    thresholdMap(z, { centre: 0, spread: 1, classes }, new Float32Array(z.length).fill(probability))
      .map((volume) => volume.filter(Boolean).length / z.length);
  const noise = { shape: "gaussian", mean: 0, variance: 1 };
  assertClose(getRetainedFractions([{ ...noise, weight: 1 }], 0.6), [0.05, 0.01], 0.05);
  assertClose(getRetainedFractions([{ ...noise, weight: 0.9 }], 0.1), [0, 0.05], 0.05);
});

Deno.test("any map gets finite Z values, and probabilities from 0 to 1", () => {
  const values = fc.oneof(fc.integer({ min: -2, max: 2 }), fc.integer({ min: -1e6, max: 1e6 }), fc.constant(0));
  const check = (list) => {
    const z = Float32Array.from(list), mixture = fitMixture(z);
    rescaleToNull(z, mixture);
    assert.ok(z.every(Number.isFinite) && computeProbabilityMap(z, mixture).every((p) => p >= 0 && p <= 1));
  };
  fc.assert(fc.property(fc.array(values, { minLength: 2, maxLength: 300, size: "max" }), check));
  check([0, 0, 0]);
  check([...new Array(50000).fill(0), 1]);
});
