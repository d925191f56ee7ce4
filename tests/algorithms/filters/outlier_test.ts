import assert from "node:assert/strict";
import * as fc from "fast-check";
import { describeVolumes } from "../../../lib/stages/preprocess/screen.ts";
import { analyse, dimest, reml, simulate } from "../../../mod.ts";
import { assertClose, assertValidSidecar, createNormalSampler } from "../../helpers/common.ts";
import { addMotion, getVolumeSize, getWarningCodes, mapRunValues, selectVolumes } from "../../helpers/runs.ts";

const T = 70, SOURCES = 4;
const { run } = simulate({ grid: [20, 20, 16], volumes: T, fwhm: 1, ar: 0.3, sources: SOURCES, peak: [3, 4] });
const normal = createNormalSampler(1);

const CORRUPTIONS = {
  "too bright": (value) => 1.3 * value,
  "too dim": (value) => 0.7 * value,
  "zeroed": () => 0,
  "NaN": () => NaN,
  "noise alone": () => 15 * Math.hypot(normal(), normal()),
  "half written": (value, v) => Math.floor(v / 400) % 2 ? 0 : value,
  "garbled": (value) => value + 400 * normal(),
};
const corruptVolumes = (corrupt, volumes, base = run) =>
  mapRunValues(base, (x, t, v) => volumes.includes(t) ? corrupt(x, v) : x);

Deno.test("outlier volumes of any kind and position are reported, and give the same estimate as the run without them", () => {
  const volumes = fc.uniqueArray(fc.nat(T - 1), { minLength: 1, maxLength: 10 }).map((list) =>
    list.sort((a, b) => a - b)
  );
  return fc.assert(
    fc.asyncProperty(fc.constantFrom(...Object.keys(CORRUPTIONS)), volumes, async (kind, volumes) => {
      const actual = await dimest(corruptVolumes(CORRUPTIONS[kind], volumes));
      const expected = await dimest(selectVolumes(run, (t) => !volumes.includes(t)));
      assert.deepEqual(actual.SpoiledVolumes, volumes.map((t) => t + 1));
      assert.deepEqual([actual.ModelOrder, actual.Eigenvalues], [SOURCES, expected.Eigenvalues]);
      assert.ok(getWarningCodes(actual).includes("SPOILED_VOLUMES"));
      assertValidSidecar("dimest", actual);
    }),
    { numRuns: 20, endOnFailure: true },
  );
});

Deno.test("padding volumes are detected even when they are the majority", async () => {
  const size = getVolumeSize(run), { Eigenvalues } = await dimest(run), { mask: _, ...unmasked } = run;
  const paddings = [() => 0, () => NaN, () => 1000, (v) => run.data[(T - 1) * size + v]];
  const createPadding = (value) => Array.from({ length: 2 * T * size }, (_, i) => value(i % size));
  for (const value of paddings) {
    const actual = await dimest({ ...run, shape: [20, 20, 16, 3 * T], data: [...run.data, ...createPadding(value)] });
    assert.deepEqual(
      [actual.SpoiledVolumes[0], actual.SpoiledVolumes.length, actual.Eigenvalues],
      [T + 1, 2 * T, Eigenvalues],
    );
  }
  const frontPadded = await dimest({
    ...unmasked,
    shape: [20, 20, 16, 3 * T],
    data: [...createPadding(() => 0), ...run.data],
  });
  assert.deepEqual([frontPadded.SpoiledVolumes.at(-1), frontPadded.Eigenvalues], [2 * T, Eigenvalues]);
});

Deno.test("presets scale, smooth and filter as if the outlier volumes were absent", async () => {
  for (const options of [{ preset: "feat" }, { smooth: 4, highPass: 50, highPassKind: "cosine", detrend: 2 }]) {
    const actual = await dimest(corruptVolumes(CORRUPTIONS["noise alone"], [0, T - 2, T - 1]), options);
    const expected = await dimest(selectVolumes(run, (t) => t > 0 && t < T - 2), options);
    assert.deepEqual([actual.Eigenvalues, actual.Preprocessing], [expected.Eigenvalues, expected.Preprocessing]);
  }
});

Deno.test("censored volumes keep the other volumes' time indices, so that drift is still removed", async () => {
  const drifting = mapRunValues(run, (x, t) => x && x + t), gap = [30, 31, 32, 33, 34, 35];
  for (const options of [{ detrend: 1 }, { highPass: 60 }]) {
    const [steady, drift] = await Promise.all(
      [run, drifting].map((base) => dimest(corruptVolumes(() => 0, gap, base), options)),
    );
    assertClose(drift.Eigenvalues, steady.Eigenvalues, 1e-3);
  }
});

Deno.test("the prepared run keeps its length and MelodicDim counts the outliers, unless they are dropped", async () => {
  const outliers = corruptVolumes(CORRUPTIONS.garbled, [9], corruptVolumes(() => 0, [20, 21, 40])),
    { MelodicDim } = await dimest(run);
  const kept = await analyse(outliers), dropped = await analyse(outliers, { dropSpoiled: true });
  const applyMask = (volumes) => mapRunValues(volumes, (x, _, v) => run.mask[v] && x).data;
  const valid = [...Array(T).keys()].filter((t) => ![9, 20, 21, 40].includes(t)), size = getVolumeSize(run);
  const getValidMean = (v) => valid.reduce((sum, t) => sum + run.data[t * size + v], 0) / valid.length;
  assertClose(
    kept.prepared().data,
    applyMask(mapRunValues(run, (x, t, v) => valid.includes(t) ? x : getValidMean(v))),
    1e-6,
  );
  assert.deepEqual(dropped.prepared().data, selectVolumes(run, (t) => ![9, 20, 21, 40].includes(t)).data);
  // The three zeroed volumes share a component.
  assert.deepEqual([kept.sidecar.MelodicDim, dropped.sidecar.MelodicDim], [MelodicDim + 2, MelodicDim]);
  assert.deepEqual(dropped.sidecar.Preprocessing, [{ Step: "DropSpoiled", Volumes: [10, 21, 22, 41] }]);
  assert.match(await kept.report(), /excluding outlier volumes 10, 21 to 22 and 41/);
  const melodic = await dimest(outliers, { method: "melodic" });
  assert.deepEqual([melodic.VolumeCount, melodic.ModelOrder], [T, kept.sidecar.Comparison.melodic]);
});

Deno.test("outlier volumes are numbered as in the input file, and do not affect a computed mask", async () => {
  const { mask: _, ...unmasked } = corruptVolumes(() => NaN, [3], corruptVolumes(() => 0, [4])),
    actual = await dimest(unmasked, { dummyScans: 2 });
  assert.deepEqual([actual.SpoiledVolumes, actual.VoxelCount], [[4, 5], run.mask.filter(Boolean).length]);
  assert.equal(describeVolumes([7]), "volume 7");
});

Deno.test("head motion, drift and a global signal produce no outlier volumes", async () => {
  const runs = [
    addMotion(run, (t) => t === 30 ? 0.5 : 0),
    addMotion(run, (t) => t > 55 ? 0.5 : 0),
    addMotion(run, (t) => Math.sin(t / 3)),
    mapRunValues(run, (x, t) => x * (1 + 0.002 * t + 0.02 * Math.sin(t))),
  ];
  for (const variant of runs) assert.deepEqual((await dimest(variant)).SpoiledVolumes, []);
});

Deno.test("voxels that overflow or that motion zeroes are reported and excluded", async () => {
  const inside = run.mask.filter(Boolean).length, lowest = Math.floor(run.mask.indexOf(1) / 400);
  const slice = run.mask.filter((flag, v) => flag && v < 400 * (lowest + 1)).length;
  const zeroed = await dimest(mapRunValues(run, (x, t, v) => v < 400 * (lowest + 1) && t % 7 < 3 ? 0 : x));
  assert.deepEqual(
    [zeroed.ModelOrder, zeroed.VoxelCount, getWarningCodes(zeroed)],
    [SOURCES, inside - slice, [
      "IMPOSSIBLE_VALUES",
    ]],
  );
  const wrapped = await dimest(mapRunValues(run, (x, _, v) => v % 50 === 0 && x > 1005 ? x - 2010 : x));
  assert.equal(wrapped.ModelOrder, SOURCES);
  assert.match(wrapped.Warnings[0].Message, /turn negative/);
  assert.deepEqual(getWarningCodes(await dimest(mapRunValues(run, (x) => x && Math.round((x - 1000) / 10)))), []);
});

Deno.test("resampling round-off outside a mask is not counted as inside", async () => {
  const mask = Float32Array.from(run.mask, (flag) => flag + 1e-15),
    everywhere = mapRunValues(run, (x) => x || normal());
  assert.equal((await dimest({ ...everywhere, mask })).VoxelCount, run.mask.filter(Boolean).length);
  assert.ok(getVolumeSize(run) > run.mask.filter(Boolean).length);
});

Deno.test("reml fits the noise of the valid volumes, and whitens the full-length run", async () => {
  const noise = simulate({ grid: [20, 20, 16], volumes: T, fwhm: 0, ar: 0.3, sources: 0 }).run;
  const { sidecar, whitening } = await reml(corruptVolumes(CORRUPTIONS["noise alone"], [0, 33, T - 1], noise));
  assertClose(sidecar.Autocorrelation[1], 0.3, 0.05);
  assert.deepEqual([sidecar.SpoiledVolumes, whitening().length], [[1, 34, T], T]);
  assert.equal(sidecar.EffectiveDegreesOfFreedom, (await reml(noise)).sidecar.EffectiveDegreesOfFreedom - 3);
});
