import assert from "node:assert/strict";
import { join } from "node:path";
import * as fc from "fast-check";
import { computePercentiles } from "../../../lib/algorithms/filters/percentiles.ts";
import { smoothGaussian, smoothSusan } from "../../../lib/algorithms/filters/smooth.ts";
import {
  applyTemporalFilter,
  createRunningLineMatrix,
  createTemporalFilter,
} from "../../../lib/algorithms/filters/temporal.ts";
import { addScaled, createVector, dot, tabulate, transpose } from "../../../lib/compute/linalg/matrix.ts";
import { dotRows } from "../../../lib/compute/linalg/multiply.ts";
import { range } from "../../../lib/compute/linalg/statistics.ts";
import { computeColumnMoments } from "../../../lib/compute/threads/passes.ts";
import { createSeries } from "../../../lib/compute/threads/series.ts";
import { Workers } from "../../../lib/compute/threads/workers.ts";
import { openNifti } from "../../../lib/formats/nifti.ts";
import { formatMatrix } from "../../../lib/formats/table.ts";
import { createDefaultGrid } from "../../../lib/image/grid.ts";
import { readRun } from "../../../lib/image/image.ts";
import { dilate } from "../../../lib/image/mask.ts";
import { findIndices } from "../../../lib/indices.ts";
import { DIMEST_STAGE } from "../../../lib/stages/dimest/stage.ts";
import { runStage } from "../../../lib/workflow/runner.ts";
import { dimest, simulate } from "../../../mod.ts";
import { assertClose, createRandomMatrix, DATA, readJson, testInTemporaryDirectory } from "../../helpers/common.ts";

const workers = new Workers(), [FEAT, AROMA, HIGH_PASS] = readJson(DATA, "filters/cases.json");
const getAllIndices = (length) => findIndices(length, () => true);
const readReference = async (name, voxels = getAllIndices(14 * 12 * 8)) =>
  readRun(await openNifti(join(DATA, "filters", name)), voxels);
async function preprocess(source, options) {
  const estimate = await runStage(DIMEST_STAGE, source, options);
  return { sidecar: estimate.sidecar, run: estimate.prepared.fullRun };
}

Deno.test("SUSAN equals FSL's", async () => {
  const run = await readReference("input.nii.gz"), { mean } = await computeColumnMoments(workers, run.series);
  await smoothSusan(workers, run, new Uint8Array(mean.length).fill(1), {
    guide: mean,
    beta: FEAT.Threshold,
    sigma: FEAT.SigmaMm,
  });
  assertClose(run.series.values, (await readReference(FEAT.output)).series.values, 5e-6);
});

Deno.test("the aroma preset matches FSL's SUSAN with fMRIPost-AROMA's parameters", async () => {
  const options = { mask: join(DATA, "filters/mask.nii.gz"), preset: "aroma", dummyScans: 0 };
  const { run, sidecar } = await preprocess(join(DATA, "filters/input.nii.gz"), options);
  assert.deepEqual(sidecar.Preprocessing, [{
    Step: "Smooth",
    Kind: "susan",
    FWHM: 6,
    BrightnessThreshold: AROMA.Threshold,
  }]);
  assertClose(run.series.values, (await readReference(AROMA.output, run.voxels)).series.values, 5e-6);
});

Deno.test("the running-line high-pass matches FSL's, with the mean restored", async () => {
  const { series } = await readReference("input.nii.gz"), { mean } = await computeColumnMoments(workers, series);
  await applyTemporalFilter(
    workers,
    series,
    createTemporalFilter(Int32Array.from(range(30)), {
      highPass: { kind: "line", cutoff: 2 * HIGH_PASS.SigmaVolumes },
      detrend: 0,
    }),
  );
  assertClose(
    series.values,
    (await readReference(HIGH_PASS.output)).series.values.map((x, i) => x + mean[i % mean.length]),
    1e-6,
  );
});

Deno.test("the impulse response of Gaussian smoothing has the requested width in millimetres", async () => {
  const grid = createDefaultGrid([21, 21, 13], [1, 1, 2]),
    series = createSeries(33, 21 * 21 * 13),
    centre = (series.columns - 1) / 2;
  series.values[32 * series.columns + centre] = 1;
  await smoothGaussian(
    workers,
    { grid, voxels: getAllIndices(series.columns), series },
    new Float64Array(series.columns),
    1.2,
  );
  const getValue = (step) => series.values[32 * series.columns + centre + step];
  assertClose(
    [getValue(2) / getValue(0), getValue(21) / getValue(0), getValue(441) / getValue(0)],
    [2, 1, 2].map((mm) => Math.exp(-0.5 * (mm / 1.2) ** 2)),
    1e-5,
  );
  assertClose(series.values.reduce((a, b) => a + b), 1, 1e-5);
});

Deno.test("percentiles equal the sorted values at FSL's ranks", () => {
  const values = fc.array(fc.oneof(fc.float({ noNaN: true }), fc.integer({ min: -3, max: 3 })).map((x) => x + 0), {
    minLength: 1,
    maxLength: 200,
  });
  return fc.assert(
    fc.asyncProperty(values, fc.nat(20), fc.nat(99), async (values, zeros, percent) => {
      const series = createSeries(1, values.length),
        sorted = Float32Array.from([...values, ...Array(zeros).fill(0)]).sort();
      series.values.set(values);
      assert.deepEqual(
        await computePercentiles(new Workers(), series, getAllIndices(values.length), [percent], zeros),
        [
          sorted[Math.floor(sorted.length * percent / 100)],
        ],
      );
    }),
    { numRuns: 150 },
  );
});

Deno.test("the feat preset dilates the mask by one voxel and scales the median to 10,000", async () => {
  const { run } = simulate({ grid: [14, 14, 12], volumes: 60, sources: 0 }),
    mask = findIndices(run.mask.length, (v) => run.mask[v] > 0);
  const { run: result, sidecar } = await preprocess(
    { ...run, data: run.data.map((x, i) => x || 20 + i % 7) },
    { preset: "feat" },
  );
  assert.deepEqual(result.voxels, dilate([14, 14, 12], mask, [1, 1, 1]));
  assert.deepEqual(sidecar.Preprocessing.map(({ Step }) => Step), ["FeatMask", "Smooth", "HighPass"]);
  assertClose([sidecar.Preprocessing[0].ScaleFactor], [10], 2e-3);
  assertClose([sidecar.Preprocessing[1].BrightnessThreshold], [750], 2e-3);
});

Deno.test("smoothing skips non-finite voxels", async () => {
  const { run } = simulate({ grid: [14, 14, 12], volumes: 40, sources: 0 }), data = run.data.map((x) => x || NaN);
  for (const options of [{ smooth: 5 }, { smooth: 5, smoothKind: "gaussian" }, { preset: "feat" }]) {
    assert.equal((await dimest({ ...run, data }, options)).VoxelCount, run.mask.filter(Boolean).length);
  }
});

testInTemporaryDirectory(
  "dummy scans are dropped first, and confounds are filtered like the data before regression",
  async (directory) => {
    const { run } = simulate({ grid: [10, 10, 10], volumes: 83, sources: 0 }),
      confounds = join(directory, "confounds.txt");
    const drifting = addScaled(createRandomMatrix(83, 2, 1), 1, tabulate(83, 2, (t) => 5 * Math.sin(t / 25)));
    Deno.writeTextFileSync(confounds, formatMatrix(drifting));
    const { run: { series }, sidecar } = await preprocess(run, {
      dummyScans: 3,
      highPass: 60,
      detrend: 1,
      confounds,
      regress: ["*"],
    });
    assert.deepEqual(
      [sidecar.VolumeCount, sidecar.Preprocessing.at(-1)],
      [80, { Step: "Regress", Columns: ["1", "2"] }],
    );
    const kept = transpose(tabulate(80, 2, (t, j) => drifting.data[(t + 3) * 2 + j])),
      filtered = addScaled(kept, -1, dotRows(kept, createRunningLineMatrix(range(80), 15)));
    const voxel = createVector(80, (t) => series.values[t * series.columns]),
      voxelMean = voxel.reduce((a, b) => a + b) / 80,
      centred = voxel.map((x) => x - voxelMean);
    for (const removed of [filtered.data.subarray(0, 80), filtered.data.subarray(80), createVector(80, (t) => t)]) {
      assert.ok(Math.abs(dot(centred, removed)) < 1e-4 * Math.sqrt(dot(centred, centred) * dot(removed, removed)));
    }
    assert.ok(Math.abs(voxelMean - 1000) < 20);
  },
);

Deno.test("a high-pass cutoff in hertz is rejected", async () => {
  await assert.rejects(dimest(simulate({ grid: [8, 8, 8], volumes: 20 }).run, { highPass: 0.01 }), /period in seconds/);
});

Deno.test("without confounds, dummy scans are detected as the bright initial volumes", async () => {
  const { run } = simulate({ grid: [10, 10, 10], volumes: 60, sources: 0, fwhm: 0 }),
    gains = { 0: 1.3, 1: 1.1, 2: 1.03, 20: 1.2 };
  const data = run.data.map((x, i) => x * (gains[Math.floor(i / 1000)] ?? 1));
  assert.deepEqual((await dimest({ ...run, data }, { dummyScans: "auto" })).Preprocessing, [{
    Step: "DropVolumes",
    Count: 3,
  }]);
  assert.equal((await dimest(run, { dummyScans: "auto" })).VolumeCount, 60);
});
