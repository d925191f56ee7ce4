import assert from "node:assert/strict";
import { join } from "node:path";
import { createImageFromArrays } from "../../lib/image/arrays.ts";
import { readRun } from "../../lib/image/image.ts";
import { findIndices } from "../../lib/indices.ts";
import { plantSources } from "../../lib/algorithms/simulation/plant.ts";
import { simulate, sweep } from "../../mod.ts";
import {
  assertClose,
  assertFails,
  assertSucceeds,
  assertValidSidecar,
  readJson,
  testInTemporaryDirectory,
} from "../helpers/common.ts";

const { run: NOISE } = simulate({ grid: [24, 24, 20], volumes: 80, sources: 0, fwhm: 0, ar: 0 });

Deno.test("planted networks have the requested peaks in noise SDs, for any stored units", async () => {
  const stored = { ...createImageFromArrays(NOISE), calibration: { slope: 2, intercept: 5 } };
  const mask = findIndices(NOISE.mask.length, (v) => NOISE.mask[v]);
  const { image, sources: [source] } = await plantSources([{ image: stored, first: 0 }], mask, {
    networks: 1,
    tr: 2,
    seed: 1,
  });
  const [before, after] = [await readRun(stored, mask), await readRun(image, mask)].map(({ series }) => series.values);
  const added = Array.from(source.support, (i) => after[7 * mask.length + i] - before[7 * mask.length + i]);
  // The simulated noise has an SD of 15.
  assertClose(added, source.weights.map((weight) => 2 * 15 * source.timeCourse[7] * weight), 0.02);
});

Deno.test("a sweep recovers at most as many networks as components, and counts the rest as lost degrees of freedom", async () => {
  const { sidecar } = await sweep(NOISE, { networks: 4, orders: [2, 12, 30], highPass: 30, repeats: 1 });
  assertValidSidecar("sweep", sidecar);
  const findPoint = (kind, K) =>
    sidecar.Points.find((point) => point.Decomposition === kind && point.ComponentCount === K);
  assert.ok(findPoint("wide", sidecar.IcaOrder) && findPoint("square", sidecar.MelodicOrder));
  for (const kind of ["wide", "square"]) {
    const [lowOrder, highOrder] = [findPoint(kind, 2), findPoint(kind, 12)];
    assert.deepEqual(
      [lowOrder.RecoveredCount, lowOrder.StableComponentCount, lowOrder.DegreesOfFreedomSpent],
      [2, 2, 0],
      JSON.stringify(lowOrder),
    );
    assert.ok(highOrder.RecoveredCount >= 3 && highOrder.Match > lowOrder.Match);
    // A planted network is found from every start.
    assert.ok(highOrder.StableComponentCount >= highOrder.RecoveredCount, JSON.stringify(highOrder));
    assertClose(highOrder.DegreesOfFreedomSpent, (12 - highOrder.RecoveredCount) / 80);
    // The match is this high only if the planted time course is filtered like the data.
    assert.ok(highOrder.Matches.at(-1) > 0.98, String(highOrder.Matches));
  }
  // The other 26 components span white noise, which has no preferred directions, so most differ between starts.
  const { StableComponentCount, RecoveredCount } = findPoint("square", 30);
  assert.ok(
    StableComponentCount >= RecoveredCount && StableComponentCount < 4 + 26 / 2,
    `${StableComponentCount} stable`,
  );
  await assert.rejects(sweep({ ...NOISE, repetitionTime: undefined }), /Give --tr/);
});

Deno.test("a sweep reports the mean and range over seeds, and suggests the lowest order with an equal match", async () => {
  const options = { networks: 3, orders: [1, 4, 12] },
    findPoint = ({ sidecar }) => sidecar.Points.find((point) => point.ComponentCount === 4);
  const both = await sweep(NOISE, { ...options, repeats: 2 }), singleSeedMatches = [];
  for (const seed of [1, 2]) {
    singleSeedMatches.push(findPoint(await sweep(NOISE, { ...options, seed, repeats: 1 })).Match);
  }
  assertClose(findPoint(both).Match, (singleSeedMatches[0] + singleSeedMatches[1]) / 2, 1e-6);
  assert.deepEqual(findPoint(both).MatchRange, singleSeedMatches.sort());
  assert.ok(both.sidecar.SuggestedOrder > 1 && both.sidecar.SuggestedOrder < 12);
});

Deno.test("time courses are matched over the valid volumes, wherever the outliers are", async () => {
  const size = NOISE.mask.length, run = { ...NOISE, data: NOISE.data.slice().fill(0, 30 * size, 31 * size) };
  for (const dropSpoiled of [false, true]) {
    const { sidecar } = await sweep(run, { networks: 2, orders: [2], dummyScans: 3, highPass: 60, dropSpoiled });
    assert.equal(sidecar.VolumeCount, 76);
    assert.ok(sidecar.Points[0].Matches.at(-1) > 0.98, String(sidecar.Points[0].Matches));
  }
});

testInTemporaryDirectory(
  "the sweep command prints a table, and writes the sidecar and the report",
  async (directory) => {
    const [prefix, json, report] = ["sub-01_task-a", "sweep.json", "sweep.html"].map((name) => join(directory, name));
    await assertSucceeds("simulate", prefix, "--grid", "16,16,12", "--volumes", 40, "--sources", 0);
    const command = ["sweep", `${prefix}_desc-preproc_bold.nii.gz`, "--networks", 3];
    const { stdout } = await assertSucceeds(...command, "-o", json, "--report", report);
    const { Points, IcaOrder, MelodicOrder, SuggestedOrder } = readJson(json), page = Deno.readTextFileSync(report);
    assert.equal(stdout.trimEnd().split("\n").length, Points.length + 3);
    assert.match(stdout, new RegExp(`\\nTake ${SuggestedOrder} components.*\\n$`));
    assert.match(stdout, new RegExp(`^boldrank +${IcaOrder} .*its own order$`, "m"));
    for (const mark of [`boldrank: ${IcaOrder}<`, `MELODIC: ${MelodicOrder}<`]) {
      assert.equal(page.split(mark).length, 4);
    }
    await assertFails(1, /at most 38 components/, ...command, "--orders", "5,39");
  },
);
