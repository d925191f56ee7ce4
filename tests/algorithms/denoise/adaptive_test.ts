import assert from "node:assert/strict";
import { createCosineBasis } from "../../../lib/compute/linalg/cosines.ts";
import {
  addScaled,
  dot,
  fromRows,
  getRow,
  getRows,
  pickMatrixColumns,
  sliceRows,
  stack,
  tabulate,
  transpose,
  zeros,
} from "../../../lib/compute/linalg/matrix.ts";
import { multiply } from "../../../lib/compute/linalg/multiply.ts";
import { mean, range } from "../../../lib/compute/linalg/statistics.ts";
import { assertClose, createRandomMatrix } from "../../helpers/common.ts";
import { addDisturbances, createAr1Noise, denoiseMatrix } from "../../helpers/denoise.ts";

const T = 120, V = 2400, RHO = 0.5, DISTURBANCES = { 0: 9, 30: 25, 31: 4, 77: 400 };
const NO_NOISE = { timeCourses: zeros(0, T), noiseIndices: [], strategy: "adaptive" };

const computePower = (values) => dot(values, values) / values.length;
const computeMeans = (y) => getRows(transpose(y)).map(mean);
const getDrift = (t, v) => 1000 + v % 7 + 10 * Math.cos(Math.PI * (t + 0.5) / T);
const addDrift = (y, sign = 1) => addScaled(y, sign, tabulate(y.rows, y.columns, getDrift));
const findDisturbed = (weights) => range(weights.length).filter((t) => weights[t] < 1);

Deno.test("a run with no noise component and no disturbed volume is unchanged", async () => {
  for (const [seed, [coefficient, voxelCount]] of [[0, V], [0.5, V], [0.95, V], [0.5, 30], [-0.4, 12]].entries()) {
    const y = addDrift(createAr1Noise(T, voxelCount, coefficient, seed));
    const result = await denoiseMatrix(y, { ...NO_NOISE, timeCourses: createRandomMatrix(4, T, 9) });
    assert.deepEqual(result.cleaned.data, y.data.map(Math.fround));
    assert.deepEqual([result.responseReduction, findDisturbed(result.volumeWeights)], [0, []]);
  }
});

Deno.test("disturbed volumes get the stationary variance, and the means and drifts are preserved", async () => {
  const y = addDrift(addDisturbances(createAr1Noise(T, V, RHO, 1), DISTURBANCES, 100));
  const { cleaned, volumeWeights, lostDegreesOfFreedom } = await denoiseMatrix(y, NO_NOISE);
  assert.deepEqual(findDisturbed(volumeWeights), [0, 30, 31, 77]);
  assertClose(computeMeans(cleaned), computeMeans(y), 1e-7);
  // The preserved mean includes the disturbances' own, which shifts all volumes alike.
  const noise = addDrift(cleaned, -1), offsets = computeMeans(noise);
  for (const [t, variance] of Object.entries(DISTURBANCES)) {
    assertClose(volumeWeights[t], 1 / (1 + variance), 0.2);
    assertClose(computePower(getRow(noise, +t).map((value, v) => value - offsets[v])), 1, 0.12);
  }
  const changes = addScaled(cleaned, -1, y);
  assertClose(getRow(changes, 10), getRow(changes, 100), 1e-3);
  assert.ok(lostDegreesOfFreedom[0] > 3 && lostDegreesOfFreedom[0] < 3.6);
  assert.deepEqual((await denoiseMatrix(y, NO_NOISE, { threads: 3 })).cleaned, cleaned);
});

Deno.test("a noise component is removed where it is present, with its own slow part", async () => {
  const noise = createAr1Noise(T, V, 0, 1),
    timeCourses = createRandomMatrix(3, T, 2),
    cosines = createCosineBasis(T, 4);
  const artefact = getRow(timeCourses, 0).map((value, t) => Math.sign(value) + 10 * getRow(cosines, 1)[t]);
  timeCourses.data.set(artefact);
  const y = tabulate(T, V, (t, v) => 50 + noise.data[t * V + v] + (v % 24 < 6 ? artefact[t] : 0));
  for (const aggressive of [false, true]) {
    const options = { timeCourses, noiseIndices: [0], strategy: "adaptive", aggressive };
    const { cleaned, lostDegreesOfFreedom } = await denoiseMatrix(y, options);
    const affected = range(V).filter((v) => v % 24 < 5), residual = addScaled(cleaned, -1, noise);
    const errors = affected.flatMap((v) => range(T).map((t) => residual.data[t * V + v] - 50 - mean(artefact)));
    // The coefficient's error has variance 1/T, and multiplies the whole time course.
    assert.ok(computePower(errors) < 1.3 * computePower(artefact) / T && lostDegreesOfFreedom[2] > 0.95);
    assert.ok(mean(range(V).filter((v) => v % 24 > 14).map((v) => lostDegreesOfFreedom[v])) < 0.01);
  }
});

Deno.test("a noise component that is almost pure drift does not amplify its coefficient's error", async () => {
  const noise = createAr1Noise(T, V, 0, 1),
    timeCourses = createRandomMatrix(3, T, 2),
    fast = getRow(timeCourses, 0).slice();
  const y = tabulate(T, V, (t, v) => noise.data[t * V + v] + 0.2 * fast[t]), drift = getRow(createCosineBasis(T, 4), 1);
  timeCourses.data.set(fast.map((value, t) => value + 1e4 * drift[t]));
  const { cleaned } = await denoiseMatrix(y, { timeCourses, noiseIndices: [0], strategy: "adaptive" });
  assert.ok(computePower(cleaned.data) < 1.2 * computePower(y.data));
});

Deno.test("aggressive also removes what a noise component shares with a signal component", async () => {
  const timeCourses = multiply(fromRows([[1, 0], [1, 1]]), createRandomMatrix(2, T, 2)),
    noise = createAr1Noise(T, V, 0, 1);
  const y = tabulate(T, V, (t, v) => noise.data[t * V + v] + (v % 24 < 3 ? 0.5 * getRow(timeCourses, 1)[t] : 0));
  const computeLoss = async (aggressive) => {
    const options = { timeCourses, noiseIndices: [0], strategy: "adaptive", aggressive };
    return (await denoiseMatrix(y, options)).lostDegreesOfFreedom[1];
  };
  assert.ok(await computeLoss(true) > 0.8 && await computeLoss(false) < 0.1);
});

Deno.test("the cleaned run is orthogonal to the confounds, which may be indicators of disturbed volumes", async () => {
  const confounds = stack(createRandomMatrix(2, T, 5), tabulate(1, T, (_, t) => Number(t === 77)));
  const y = addScaled(createAr1Noise(T, V, RHO, 1), 1, multiply(transpose(confounds), createRandomMatrix(3, V, 6)));
  addDisturbances(y, DISTURBANCES, 100);
  const { cleaned, volumeWeights, lostDegreesOfFreedom } = await denoiseMatrix(y, { ...NO_NOISE, confounds });
  const means = computeMeans(y), centred = tabulate(T, V, (t, v) => cleaned.data[t * V + v] - means[v]);
  assert.ok(computePower(multiply(confounds, centred).data) < 1e-8);
  assert.deepEqual(findDisturbed(volumeWeights), [0, 30, 31]);
  assert.ok(computePower(getRow(centred, 30)) < 1.3 && Math.abs(lostDegreesOfFreedom[0] - 5.3) < 0.3);
});

Deno.test("each joined run has its own stationary covariance", async () => {
  const loud = createAr1Noise(T, V, 0.8, 2);
  const y = stack(addDisturbances(createAr1Noise(T, V, 0, 1), { 50: 9 }, 100), addScaled(loud, 4, loud));
  const options = { ...NO_NOISE, timeCourses: zeros(0, 2 * T - 1), volumeCounts: [T, T] };
  const { cleaned, volumeWeights } = await denoiseMatrix(y, options, { excluded: [T] });
  assert.deepEqual([findDisturbed(volumeWeights), volumeWeights[T]], [[50, T], 0]);
  assert.deepEqual(sliceRows(cleaned, T + 1).data, sliceRows(y, T + 1).data.map(Math.fround));
  assertClose(computePower(getRow(addScaled(cleaned, -1, y), T)), 25 * (1 - 0.8 ** 2), 0.15);
});

Deno.test("both strategies fill excluded volumes with the conditional mean", async () => {
  const excluded = [0, 1, 60, ...range(3).map((i) => 95 + i)], truth = addDrift(createAr1Noise(T, V, 0.8, 1));
  const y = tabulate(T, V, (t, v) => excluded.includes(t) ? NaN : v === 5 ? 3 : truth.data[t * V + v]), results = [];
  for (const strategy of ["adaptive", "regfilt"]) {
    const options = { timeCourses: zeros(0, T - excluded.length), noiseIndices: [], strategy };
    const { cleaned } = await denoiseMatrix(y, options, { excluded });
    const errors = pickMatrixColumns(addScaled(cleaned, -1, truth), range(V).slice(6));
    // The conditional variances of AR(1) noise, given both neighbours and given one.
    assertClose(computePower(getRow(errors, 60)), (1 - 0.8 ** 2) / (1 + 0.8 ** 2), 0.2);
    assertClose(computePower(getRow(errors, 1)), 1 - 0.8 ** 2, 0.2);
    assert.ok(computePower(getRow(errors, 96)) < 1 && cleaned.data[60 * V + 5] === 3);
    results.push(cleaned);
  }
  assert.deepEqual(results[0], results[1]);
});

Deno.test("the estimated reduction is that of a weak response", async () => {
  const variances = Object.fromEntries(range(15).map((i) => [8 * i + 3, 10])), responses = createRandomMatrix(T, V, 7);
  const y = addDisturbances(createAr1Noise(T, V, RHO, 1), variances, 100);
  const [without, withResponse] = [
    await denoiseMatrix(y, NO_NOISE),
    await denoiseMatrix(addScaled(y, 0.01, responses), NO_NOISE),
  ];
  const retained = dot(addScaled(withResponse.cleaned, -1, without.cleaned).data, responses.data) / (0.01 * T * V);
  assertClose(without.responseReduction, 1 - retained, 0.1);
});

Deno.test("an excess that a noise component holds is not removed twice", async () => {
  const timeCourses = tabulate(1, T, (_, t) => t === 40 ? 5 : t === 90 ? -5 : 0);
  const y = addScaled(createAr1Noise(T, V, 0, 1), 1, multiply(transpose(timeCourses), createRandomMatrix(1, V, 3)));
  addDisturbances(y, { 40: 2, 90: 2 }, 100);
  const { cleaned, volumeWeights } = await denoiseMatrix(y, { timeCourses, noiseIndices: [0], strategy: "adaptive" });
  assert.deepEqual(findDisturbed(volumeWeights), [40, 90]);
  assertClose(computePower(getRow(cleaned, 40)), 1, 0.2);
});
