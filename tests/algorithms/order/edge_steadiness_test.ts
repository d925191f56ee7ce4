// Stability of `edge` without an eigengap, and its multithreaded and subsampled code paths.
import assert from "node:assert/strict";
import { getSubsampleSize } from "../../../lib/compute/threads/subsample.ts";
import { analyse, dimest, simulate } from "../../../mod.ts";
import { assertClose, createNormalSampler, createRandomMatrix } from "../../helpers/common.ts";
import { countComponents } from "../../helpers/edge.ts";
import { addMotion, addRunSources, mapRunValues, selectVolumes, simulateGaplessRun } from "../../helpers/runs.ts";

const RUN = simulateGaplessRun(),
  RESULT = await analyse(RUN),
  { ModelOrder: COUNT, NoiseModel: MODEL } = RESULT.sidecar;

Deno.test("without an eigengap, the fitted redundancy is at its bound, and the report states that", async () => {
  assert.equal(MODEL.Bounded, true);
  assertClose(RESULT.sidecar.Discount / MODEL.Redundancy, 2.3, 1e-5);
  assert.equal(MODEL.Rules.length, MODEL.WhitenedEigenvalues.filter((value) => value > MODEL.Threshold).length);
  const report = await RESULT.report();
  assert.match(report, /held at 2\.3 times/);
  assert.doesNotMatch(report, /Tracy/);
  const withGap = await analyse(simulate({ grid: [20, 20, 16], volumes: 60, sources: 3 }).run);
  assert.match(await withGap.report(), /Tracy–Widom/);
});

/** Returns copies of the run without its first 1, 2 and 3 volumes, and one with 0.4% more noise variance. */
function createPerturbedRuns(run) {
  const normal = createNormalSampler(4), truncated = [1, 2, 3].map((first) => selectVolumes(run, (t) => t >= first));
  return [...truncated, mapRunValues(run, (x) => x && x + normal())];
}

Deno.test("small perturbations leave the planted count, above a continuum of undetectable sources", async () => {
  const parameters = { grid: [28, 28, 24], volumes: 100, fwhm: 1, ar: 0.2 };
  const strong = simulate({ ...parameters, sources: 25, peak: [2, 6] }).run;
  const weak = simulate({ ...parameters, sources: 99, peak: [0.1, 0.4], seed: 101 }).run;
  const run = { ...strong, data: strong.data.map((x, i) => x && x + weak.data[i] - 1000) };
  for (const perturbed of [run, ...createPerturbedRuns(run)]) assert.equal(await countComponents(perturbed), 25);
});

Deno.test("without an eigengap, small perturbations change the count by at most 8%, within its range", async () => {
  const [low, high] = RESULT.sidecar.ModelOrderRange;
  for (const run of createPerturbedRuns(RUN)) {
    const count = await countComponents(run);
    assertClose(count, COUNT, 0.08);
    assert.ok(low < count && count < high);
  }
});

Deno.test("without an eigengap, the run's length limits the order, and the sidecar and report state that", async () => {
  const { ComponentCount, MelodicDim, OrderReason } = RESULT.sidecar;
  assert.deepEqual([ComponentCount, MelodicDim], [35, 35]);
  assert.match(OrderReason, /the run's length limits it: more would cost too many of its 99 degrees of freedom/);
  assert.match(await RESULT.report(), /Take <b>35 components/);
});

Deno.test("more structure does not lower the count by over a tenth", async () => {
  const normal = createNormalSampler(5), shifts = Array.from({ length: 100 }, (_, t) => (t % 20 < 10) * normal());
  const runs = [
    addRunSources(RUN, createRandomMatrix(100, 5, 1), createRandomMatrix(5, RUN.mask.length, 2)),
    addMotion(RUN, (t) => shifts[t]),
  ];
  const counts = [];
  for (const run of runs) counts.push(await countComponents(run));
  assert.ok(Math.min(...counts) >= 0.9 * COUNT, `${counts} against ${COUNT}`);
});

Deno.test("sources that fill over a third of the dimensions are all counted", async () => {
  const { run } = simulate({
    grid: [24, 24, 20],
    volumes: 60,
    fwhm: 0,
    sources: 22,
    peak: [4, 6],
    course: "broadband",
  });
  assert.equal(await countComponents(run), 22);
});

Deno.test("a run long enough for multithreaded products gives the same sidecar on 1 and 2 threads", async () => {
  const { run } = simulate({ grid: [22, 22, 20], volumes: 420, fwhm: 1, ar: 0.4, sources: 7, peak: [2, 4] });
  const singleThreaded = await dimest(run, { threads: 1 });
  assert.equal(singleThreaded.ModelOrder, 7);
  assert.deepEqual(await dimest(run, { threads: 2 }), singleThreaded);
});

Deno.test("a large mask, which rounds 1 and 2 subsample, gives the same count in any orientation", async () => {
  const n = 56,
    { run } = simulate({ grid: [n, n, n], maskShape: "box", volumes: 40, fwhm: 1, sources: 5, peak: [8, 12] });
  assert.ok(getSubsampleSize(n ** 3, 40) < n ** 3 / 2);
  const rotated = mapRunValues(
    run,
    (_, t, v) => run.data[t * n ** 3 + n * (v % n ** 2) + n - 1 - Math.floor(v / n ** 2)],
  );
  const [first, second] = [await dimest(run), await dimest(rotated)];
  assert.deepEqual([first.ModelOrder, second.ModelOrder], [5, 5]);
  assertClose(second.NoiseModel.Threshold, first.NoiseModel.Threshold, 1e-4);
});

Deno.test("MelodicDim gains one component per two high-variance volumes", async () => {
  const { run } = simulate({ grid: [24, 24, 20], volumes: 80, fwhm: 1, sources: 4, peak: [8, 10] }),
    normal = createNormalSampler(6);
  const { ModelOrder, MelodicDim } = await dimest(mapRunValues(run, (x, t) => x && x + 32 * (t % 20 < 8) * normal()));
  assert.equal(ModelOrder, 4);
  assert.ok(MelodicDim >= 4 + 32 / 2 && MelodicDim <= 8 + 32 / 2, `-d ${MelodicDim}`);
});
