import assert from "node:assert/strict";
import jstat from "jstat";
import { createCosineBasis } from "../../lib/compute/linalg/cosines.ts";
import {
  createVector,
  dot,
  fromRows,
  getDiagonal,
  getRow,
  getRows,
  identity,
  transpose,
} from "../../lib/compute/linalg/matrix.ts";
import { applyCongruence, dotRows } from "../../lib/compute/linalg/multiply.ts";
import { mean, range } from "../../lib/compute/linalg/statistics.ts";
import { orthonormaliseRows, residualiseRows } from "../../lib/compute/linalg/subspace.ts";
import { createRandomStream } from "../../lib/random.ts";
import { reml } from "../../mod.ts";
import { assertClose, assertValidSidecar } from "../helpers/common.ts";
import { addDisturbances, createAr1Noise } from "../helpers/denoise.ts";

const T = 160, GRID = [16, 16, 12], V = 16 * 16 * 12;
const SPIKES = { 12: 8, 13: 4, 50: 15, 51: 15, 52: 6, 90: 3, 120: 10, 141: 12 };

function createRun(y) {
  const data = Float32Array.from(y.data, (value) => 1000 + 10 * value);
  return { data, shape: [...GRID, T], mask: new Uint8Array(V).fill(1), voxelSize: [3, 3, 3], repetitionTime: 2 };
}

/** For each of 40 random event designs: the false-positive rate of a t-test at 5%, and the variance of the estimate. */
function testRandomDesigns(y, whitening) {
  const A = fromRows(whitening), drifts = orthonormaliseRows(dotRows(createCosineBasis(T, 6), A));
  const series = residualiseRows(dotRows(transpose(y), A), drifts), { uniform } = createRandomStream(5);
  const designs = fromRows(
    range(40).map(() => {
      const events = createVector(T + 2, () => Number(uniform() < 0.15));
      return createVector(T, (t) => events[t] + events[t + 1] + events[t + 2]);
    }),
  );
  const regressors = residualiseRows(dotRows(designs, A), drifts), products = dotRows(regressors, series);
  const degreesOfFreedom = T - 7, critical = jstat.studentt.inv(0.975, degreesOfFreedom);
  const totals = getRows(series).map((values) => dot(values, values));
  const results = getRows(regressors).map((x, i) => {
    const explained = getRow(products, i).map((value) => value ** 2 / dot(x, x));
    const rate = mean(
      explained.map((value, v) => Number(value * degreesOfFreedom > critical ** 2 * (totals[v] - value))),
    );
    return { rate, variance: mean(explained) / dot(x, x) };
  });
  return { rates: results.map(({ rate }) => rate), variance: mean(results.map(({ variance }) => variance)) };
}

Deno.test("without spikes, volume variances change nothing, and tests are valid", async () => {
  const y = createAr1Noise(T, V, 0.4, 1), run = createRun(y);
  const [serial, robust] = [await reml(run), await reml(run, { volumeVariances: true })];
  assert.deepEqual(robust.sidecar.VolumeVariances, range(T).fill(1));
  assert.deepEqual([robust.covariance(), serial.sidecar.VolumeVariances], [serial.covariance(), undefined]);
  assertClose(mean(testRandomDesigns(y, robust.whitening()).rates), 0.05, 0.06);
});

Deno.test("with spikes, volume variances make each design's test valid, and its estimate more precise", async () => {
  const y = addDisturbances(createAr1Noise(T, V, 0.4, 1), SPIKES, 100), run = createRun(y);
  const [serial, robust] = [await reml(run), await reml(run, { volumeVariances: true })], { sidecar } = robust;
  assertValidSidecar("reml", sidecar);
  assert.ok(sidecar.Converged && sidecar.ResidualAutocorrelation.After.every((rho) => Math.abs(rho) < 0.01));
  // FAST's stationary variance includes an arbitrary part in the span of the drifts.
  assertClose(sidecar.VolumeVariances, createVector(T, (t) => 1 + (SPIKES[t] ?? 0)), 0.2);
  assertClose(sidecar.Autocorrelation.slice(0, 3), [1, 0.4, 0.16], 0.03);
  const covariance = fromRows(robust.covariance());
  assertClose(getDiagonal(covariance), sidecar.VolumeVariances, 1e-6);
  assertClose(applyCongruence(fromRows(robust.whitening()), covariance), identity(T), 1e-4);
  const [before, after] = [serial, robust].map((fit) => testRandomDesigns(y, fit.whitening()));
  assertClose(mean(after.rates), 0.05, 0.06);
  assert.ok(Math.max(...after.rates) < 0.065 && Math.max(...before.rates) > 0.08, `${after.rates} ${before.rates}`);
  assert.ok(after.variance < 0.9 * before.variance, `${after.variance} ${before.variance}`);
});

Deno.test("each session has its own volume variances", async () => {
  const runs = [{ 7: 9 }, { 30: 9 }].map((spikes, i) =>
    createRun(addDisturbances(createAr1Noise(T, V, 0.2, i), spikes, 100))
  );
  const { sidecar } = await reml(runs, { model: "ar1", volumeVariances: true });
  assert.deepEqual(range(2 * T).filter((t) => sidecar.VolumeVariances[t] > 1), [7, T + 30]);
});
