// Public files, which validation/gather.py fetches. Without BOLDRANK_DATA to name their directory, these tests are skipped.
import assert from "node:assert/strict";
import { join } from "node:path";
import { tsvParse } from "d3-dsv";
import { readVolumes } from "../../lib/image/image.ts";
import {
  computeMeanDisplacement,
  countNonSteadyVolumes,
  extractRegressors,
  matchColumns,
} from "../../lib/formats/confounds.ts";
import { openNifti } from "../../lib/formats/nifti.ts";
import { readTable } from "../../lib/formats/table.ts";
import { getRow } from "../../lib/compute/linalg/matrix.ts";
import { mean, range, sum } from "../../lib/compute/linalg/statistics.ts";
import { dimest, reml } from "../../mod.ts";
import { assertClose, assertValidSidecar, readJson, testInTemporaryDirectory } from "../helpers/common.ts";

const DIRECTORY = Deno.env.get("BOLDRANK_DATA"), test = DIRECTORY ? Deno.test : Deno.test.ignore;
const getPublicPath = (...path) => join(DIRECTORY, ...path);
const getRealRunPaths = (name) => [
  getPublicPath("real", `${name}_bold.nii.gz`),
  getPublicPath("real", `${name}_mask.nii.gz`),
];
const FORMATS = DIRECTORY ? readJson(getPublicPath("formats/expected.json")) : { "each public image": {} };

for (const [name, { shape, sum: expected, cifti_shape }] of Object.entries(FORMATS)) {
  test(`${name} loads with its recorded sum, or is named for what it is`, async () => {
    const path = getPublicPath("formats", name), volumes = shape[3] ?? 1;
    if (shape.length > 4) {
      return await assert.rejects(dimest(path), cifti_shape ? /is a CIFTI dconn|has 2 volumes/ : /has 3 volumes/);
    }
    const image = await openNifti(path), read = await Array.fromAsync(readVolumes(image, 0, volumes));
    assertClose(sum(read.map((volume) => sum(volume.filter(Number.isFinite)))), expected, 1e-7);
    if (volumes < 6) await assert.rejects(dimest(path), volumes === 1 ? /3-D/ : /has 2 volumes/);
    else assertValidSidecar("dimest", await dimest(path));
  });
}

for (
  const name of [
    "test-v21_desc-confounds_timeseries",
    "test_desc-confounds_regressors",
    "no_nonsteady_desc-confounds_regressors",
  ]
) {
  test(`every column of ${name} is read`, () => {
    const path = getPublicPath("confounds", `${name}.tsv`),
      table = readTable(path),
      expected = tsvParse(Deno.readTextFileSync(path));
    const names = matchColumns(table, ["*"]),
      values = extractRegressors(table, names, 0),
      getExpectedColumn = (name) => expected.map((cells) => Number(cells[name]));
    assert.deepEqual(names, expected.columns);
    names.forEach((name, i) =>
      getExpectedColumn(name).forEach((value, t) => assert.ok(Number.isNaN(value) || value === getRow(values, i)[t]))
    );
    assert.ok(values.data.every(Number.isFinite));
    assert.equal(countNonSteadyVolumes(table), names.filter((name) => name.startsWith("non_steady_state")).length);
    assertClose(computeMeanDisplacement(table, 0), mean(getExpectedColumn("framewise_displacement").slice(1)));
  });
}

test("a whole brain has tens of components under both presets, and no gap", async () => {
  const [bold, mask] = getRealRunPaths("forrest");
  for (const preset of ["feat", "aroma"]) {
    const sidecar = await dimest(bold, { mask, preset });
    assertValidSidecar("dimest", sidecar);
    assert.ok(
      sidecar.ModelOrder > 20 && sidecar.ModelOrder < 70 && sidecar.Warnings.some(({ Code }) => Code === "NO_GAP"),
    );
  }
});

test("the computed mask of a whole brain is near its own", async () => {
  const [bold, mask] = getRealRunPaths("forrest");
  assertClose((await dimest(bold)).VoxelCount, (await dimest(bold, { mask })).VoxelCount, 0.15);
});

test("a single slice gets an order, and twelve runs of it a higher one, with a warning", async () => {
  const [one, twelve] = await Promise.all(
    ["haxby_slice", "haxby_slice_12runs"].map(getRealRunPaths).map(([bold, mask]) => dimest(bold, { mask })),
  );
  assert.ok(
    one.ModelOrder >= 3 && one.ModelOrder < 35 && twelve.ModelOrder > one.ModelOrder && twelve.ModelOrder < 140,
  );
  assert.ok(twelve.Warnings.some(({ Code }) => Code === "SMALL_RUN"));
});

(DIRECTORY ? testInTemporaryDirectory : test)(
  "both ReML models run on a whole brain, with and without a design from its events",
  async (directory) => {
    const [bold, mask] = getRealRunPaths("forrest"),
      events = tsvParse(Deno.readTextFileSync(getPublicPath("real/forrest_events.tsv")));
    const kinds = [...new Set(events.map((event) => event.trial_type))],
      response = (s) => s > 0 ? s ** 5 * Math.exp(-s) : 0;
    const regressor = (kind, t) =>
      sum(events.filter((event) => event.trial_type === kind).map(({ onset }) => response(2 * t - onset)));
    const rows = range(156).map((t) => [2 * t, ...kinds.map((kind) => regressor(kind, t)), t / 156, 1]),
      design = join(directory, "design.csv");
    Deno.writeTextFileSync(design, [["", ...kinds, "drift_1", "constant"], ...rows].join("\n"));
    const [inside] = await Array.fromAsync(readVolumes(await openNifti(mask), 0, 1));
    for (const model of ["ar1", "fast"]) {
      const [rest, task] = await Promise.all(
        [undefined, design].map(async (design) => (await reml(bold, { mask, model, design })).sidecar),
      );
      assert.deepEqual([rest.VoxelCount, task.EffectsOfInterest], [inside.filter(Boolean).length, kinds]);
      assert.ok(task.VoxelCount > 100 && task.VoxelCount < 20000);
      for (const { Converged, ResidualAutocorrelation: { Before, After } } of [rest, task]) {
        assert.ok(Converged && Math.abs(After[0]) < Math.abs(Before[0]) / 3);
      }
    }
  },
);
