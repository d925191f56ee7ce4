import assert from "node:assert/strict";
import { createCosineBasis } from "../../../lib/compute/linalg/cosines.ts";
import {
  addScaled,
  createVector,
  fromRows,
  identity,
  scaleAxes,
  sliceRows,
  tabulate,
  transpose,
} from "../../../lib/compute/linalg/matrix.ts";
import { multiply } from "../../../lib/compute/linalg/multiply.ts";
import { range } from "../../../lib/compute/linalg/statistics.ts";
import { createResidualProjector, orthonormaliseRows } from "../../../lib/compute/linalg/subspace.ts";
import { createRunningLineMatrix } from "../../../lib/algorithms/filters/temporal.ts";
import { dimest, simulate } from "../../../mod.ts";
import { assertClose, assertValidSidecar, createNormalSampler, createRandomMatrix } from "../../helpers/common.ts";
import { BASE_PARAMETERS, countComponents } from "../../helpers/edge.ts";
import { applyTemporalMatrix, createButterworthMatrix, getUncensoredIndices } from "../../helpers/filters.ts";
import { addRunSources, mapRunValues } from "../../helpers/runs.ts";

const T = BASE_PARAMETERS.volumes;

/** Returns a resonator applied forwards and backwards from zero state, which rings at both ends as filtfilt does. */
function createRingingBandPass() {
  const impulse = [0.3, 0.36];
  for (let t = 2; t < T; t++) impulse[t] = 1.2 * impulse[t - 1] - 0.45 * impulse[t - 2] - (t === 2 ? 0.3 : 0);
  const forwards = tabulate(T, T, (i, j) => impulse[i - j] ?? 0);
  return multiply(transpose(forwards), forwards);
}

const retainedVolumes = getUncensoredIndices(T);
const drawVolumeScales = (normal) => createVector(T, () => Math.exp(0.2 * normal()));

const PIPELINES = {
  "no filter": identity(T),
  "a cosine high-pass": createResidualProjector(createCosineBasis(T, 6)),
  "FEAT's high-pass": addScaled(identity(T), -1, createRunningLineMatrix(range(T), 25)),
  "a steep high-pass": createButterworthMatrix(T, 5),
  "a ringing band-pass": createRingingBandPass(),
  "an ideal band-pass": tabulate(
    T,
    T,
    (i, j) => createVector(28, (k) => 2 / T * Math.cos(2 * Math.PI * (k + 3) * (i - j) / T)).reduce((a, b) => a + b),
  ),
  "confound regression": createResidualProjector(orthonormaliseRows(createRandomMatrix(24, T, 5))),
  "censoring": fromRows(retainedVolumes.map((t) => sliceRows(identity(T), t, t + 1).data)),
  "replacing censored volumes by the previous one": tabulate(
    T,
    T,
    (i, j) => Number(j === retainedVolumes.findLast((t) => t <= i)),
  ),
  "scaling each volume": scaleAxes(identity(T), { left: drawVolumeScales(createNormalSampler(3)) }),
};

const NOISE_RUNS = [0, 2].map((fwhm) => simulate({ ...BASE_PARAMETERS, fwhm }).run);
const SOURCE_RUN = simulate({ ...BASE_PARAMETERS, sources: 6, seed: 2 }).run;

for (const [name, matrix] of Object.entries(PIPELINES)) {
  Deno.test(`after ${name}, noise gives 0 and sources are counted`, async () => {
    for (const run of NOISE_RUNS) assert.equal(await countComponents(applyTemporalMatrix(run, matrix)), 0);
    assert.equal(await countComponents(applyTemporalMatrix(SOURCE_RUN, matrix)), 6);
  });
}

const NOISES = {
  "heavy smoothing": { fwhm: 4 },
  "smoothing in the plane": { fwhm: [3, 3, 0] },
  "a mixture of smooth and white noise": { fwhm: 2.5, white: 0.6, ar: 0 },
  "a single slice": { grid: [64, 64, 1], fwhm: 1.5 },
  "a short run": { volumes: 30 },
  "more volumes than voxels": { grid: [10, 10, 10], fwhm: 0, volumes: 300 },
  "more volumes than independent samples": { grid: [20, 20, 20], fwhm: 4, volumes: 250 },
};

for (const [name, recipe] of Object.entries(NOISES)) {
  Deno.test(`noise gives 0 with ${name}`, async () =>
    assert.equal(await countComponents(simulate({ ...BASE_PARAMETERS, ...recipe }).run), 0));
}

Deno.test("noise gives 0 where its smoothness varies across the brain", async () => {
  for (const seed of [0, 2, 6]) {
    const [reducedPrecision, smooth] = [1.5, 3].map((fwhm, i) =>
        simulate({ ...BASE_PARAMETERS, fwhm, seed: seed + i }).run
      ),
      fraction = (i) => i % 30 / 29;
    assert.equal(
      await countComponents({
        ...reducedPrecision,
        data: reducedPrecision.data.map((x, i) => x + fraction(i) * (smooth.data[i] - x)),
      }),
      0,
    );
  }
});

Deno.test("noise gives 0 where one region has much higher autocorrelation than the rest", async () => {
  for (const seed of [1, 2, 3]) {
    const { run } = simulate({ ...BASE_PARAMETERS, fwhm: 0, ar: 0, seed }), size = run.mask.length;
    const data = run.data.map((x) => x && x - 1000);
    for (let v = 0; v < size; v++) {
      const distance = Math.hypot(v % 30 - 15, Math.floor(v / 30) % 30 - 15, Math.floor(v / 900) - 12);
      const rho = 0.2 + 0.65 * Math.exp(-((distance / 8) ** 2));
      for (let i = v + size; i < data.length; i += size) {
        data[i] = rho * data[i - size] + Math.sqrt(1 - rho ** 2) * data[i];
      }
    }
    assert.equal(await countComponents({ ...run, data }), 0, `seed ${seed}`);
  }
});

Deno.test("with fewer voxels than volumes, a filter is detected, and rank deficiency is not mistaken for one", async () => {
  for (const fwhm of [0, 2]) {
    const { run } = simulate({
      ...BASE_PARAMETERS,
      grid: [11, 11, 10],
      volumes: 500,
      fwhm,
      sources: 4,
      course: "broadband",
    });
    const { ModelOrder, NoiseModel } = await dimest(run, { highPass: 128, highPassKind: "cosine" });
    // The mean, and the 15 cosines below the cut-off.
    assert.deepEqual([ModelOrder, NoiseModel.WhitenedEigenvalues.length], [4, 500 - 16]);
  }
});

Deno.test("strong sources that fill a small mask do not inflate the measured noise smoothness", async () => {
  const { run } = simulate({ grid: [20, 20, 16], volumes: 156, fwhm: 1, peak: [4, 6], sources: 30, seed: 2 });
  assertClose(await countComponents(run), 30, 0.07);
});

for (const course of ["block", "slow", "broadband"]) {
  Deno.test(`${course} sources are counted`, async () =>
    assert.equal(await countComponents(simulate({ ...BASE_PARAMETERS, sources: 4, course }).run), 4));
}

Deno.test("sources whose maps are Gaussian fields are counted, after a projection or a filter too", async () => {
  const { run } = simulate(BASE_PARAMETERS),
    { data } = simulate({ ...BASE_PARAMETERS, volumes: 6, ar: 0, seed: 2 }).run;
  const maps = tabulate(5, run.mask.length, (k, v) => (data[k * run.mask.length + v] - 1000) / 50);
  const planted = addRunSources(run, createRandomMatrix(T, 5, 1), maps);
  for (const options of [{}, { detrend: 1 }, { highPass: 100 }]) {
    assert.equal(await countComponents(planted, options), 5);
  }
});

Deno.test("the edge transients of FEAT's high-pass are not counted among sources of similar variance", async () => {
  for (const seed of [1, 2, 3]) {
    const { run } = simulate({ ...BASE_PARAMETERS, fwhm: 0, sources: 12, peak: [0.8, 2], seed });
    assert.equal(await countComponents(run, { highPass: 100 }), 12);
  }
});

Deno.test("strong sources in a small mask add no false components", async () => {
  for (const [fwhm, seed] of [[1, 1], [1, 2], [2, 1], [2, 3]]) {
    assert.equal(
      await countComponents(simulate({ grid: [20, 20, 16], volumes: 60, fwhm, sources: 3, peak: [4, 6], seed }).run),
      3,
    );
  }
});

Deno.test("with about as few voxels as volumes, the noise of single voxels is not counted", async () => {
  const recipe = { grid: [9, 9, 8], maskShape: "box", ar: 0.3 };
  for (const fwhm of [0, 1]) {
    assert.equal(await countComponents(simulate({ ...recipe, volumes: 500, fwhm, sources: 8 }).run), 8);
  }
  assert.equal(await countComponents(simulate({ ...recipe, volumes: 1000, fwhm: 1, sources: 0 }).run), 0);
});

Deno.test("the noise model recovers the redundancy and the dimension of a known field", async () => {
  for (const [fwhm, d] of [[[2.5, 2.5, 2.5], 3], [[3, 3, 0], 2]]) {
    const { NoiseModel } = await dimest(simulate({ ...BASE_PARAMETERS, maskShape: "box", fwhm }).run);
    assertClose(NoiseModel.Redundancy, fwhm.reduce((r, width) => r * Math.max(1, 1.0645 * width), 1), 0.15);
    assertClose(NoiseModel.SmoothDimensions, d, 0.25);
  }
});

Deno.test("an eigengap gives a narrow range, and a valid sidecar", async () => {
  const sidecar = await dimest(simulate({ ...BASE_PARAMETERS, sources: 8 }).run);
  assert.deepEqual([sidecar.ModelOrder, sidecar.ModelOrderRange[0], sidecar.Warnings], [8, 8, []]);
  assert.ok(sidecar.ModelOrderRange[1] <= 10);
  assert.equal(sidecar.DegreesOfFreedom, T - 1 - 8);
  assertValidSidecar("dimest", sidecar);
});

Deno.test("MelodicDim exceeds the count only if slow noise outranks the sources", async () => {
  // The sources are high-frequency, and far above the whitened edge, so the near-edge term is 0.
  const normal = createNormalSampler(2), timeCourses = tabulate(T, 4, (t) => (t % 2 ? 1 : -1) * normal());
  const maps = tabulate(4, 30 * 30 * 24, (k, v) => Number(Math.abs(v - 9450 - 900 * k) < 300));
  const estimate = (ar) => dimest(addRunSources(simulate({ ...BASE_PARAMETERS, fwhm: 0, ar }).run, timeCourses, maps));
  const [coloured, white] = [await estimate(0.85), await estimate(0)];
  assert.deepEqual([coloured.ModelOrder, white.ModelOrder, white.MelodicDim], [4, 4, 4]);
  assert.ok(coloured.MelodicDim > 7, `-d ${coloured.MelodicDim}`);
});

Deno.test("MelodicDim exceeds the count if many sources are near the edge", async () => {
  const { ModelOrder, MelodicDim } = await dimest(
    simulate({ ...BASE_PARAMETERS, ar: 0, sources: 25, peak: [0.4, 1] }).run,
  );
  assert.ok(ModelOrder < 22 && MelodicDim > ModelOrder + 3, `${ModelOrder}, and -d ${MelodicDim}`);
});

Deno.test("the count is invariant to axis flips, axis permutations, rescaling and time reversal", async () => {
  const n = 26,
    { run } = simulate({ ...BASE_PARAMETERS, grid: [n, n, n], sources: 20, peak: [1, 3] }),
    expected = await countComponents(run);
  const permute = (from) => {
    const source = (i) =>
      from(i % n, Math.floor(i / n) % n, Math.floor(i / n ** 2) % n, Math.floor(i / n ** 3)).reduceRight((at, x) =>
        at * n + x
      );
    return { ...run, data: run.data.map((_, i) => run.data[source(i)]) };
  };
  const variants = [
    permute((x, y, z, t) => [n - 1 - x, y, n - 1 - z, t]),
    permute((x, y, z, t) => [z, x, y, t]),
    permute((x, y, z, t) => [x, y, z, T - 1 - t]),
    ...[1e-30, -3, 1e25].map((unit) => ({ ...run, data: run.data.map((x) => x * unit) })),
  ];
  for (const variant of variants) assert.ok(Math.abs(await countComponents(variant) - expected) <= 1);
});

Deno.test("spikes in single slices are counted", async () => {
  const { run } = simulate({ ...BASE_PARAMETERS, sources: 4 }), slice = (t) => [20, 50, 90].indexOf(t) * 3 + 9;
  const spiked = mapRunValues(
    run,
    (x, t, v) => x && x + 90 * Math.cos(v) * (slice(t) > 6 && (v / 900 | 0) === slice(t)),
  );
  const { ModelOrder, NoiseModel } = await dimest(spiked);
  assert.deepEqual([ModelOrder, NoiseModel.TransientCount], [7, 3]);
});

Deno.test("a pass band above rounding noise is not counted as sources", async () => {
  const run = applyTemporalMatrix(simulate(BASE_PARAMETERS).run, PIPELINES["an ideal band-pass"]),
    normal = createNormalSampler(7);
  assert.equal(await countComponents(mapRunValues(run, (x) => x && x + 2 * normal())), 0);
});

Deno.test("two alternating image contrasts add exactly one component", async () => {
  const { run } = simulate({ ...BASE_PARAMETERS, sources: 8 });
  assert.equal(
    await countComponents(mapRunValues(run, (x, t, v) => t % 2 ? x : x && x - 400 + 100 * Math.sin(v / 50))),
    9,
  );
});
