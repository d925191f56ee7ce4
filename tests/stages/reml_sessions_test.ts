import assert from "node:assert/strict";
import { join } from "node:path";
import { formatTable, readTable } from "../../lib/formats/table.ts";
import { createVector, fromRows, transpose } from "../../lib/compute/linalg/matrix.ts";
import { orthonormaliseRows } from "../../lib/compute/linalg/subspace.ts";
import { findSessionBounds } from "../../lib/stages/reml/sessions.ts";
import { reml, simulate } from "../../mod.ts";
import { put } from "../helpers/fmriprep_directory.ts";
import { assertClose, assertSucceeds, assertValidSidecar, testInTemporaryDirectory } from "../helpers/common.ts";
import { encodeTestNifti } from "../helpers/nifti_files.ts";

const LENGTHS = [100, 80], SIZE = 2000, OPTIONS = { model: "ar1", interest: ["none"] };
const RUNS = [0.1, 0.3].map((ar, i) => {
  const { run } = simulate({
    grid: [20, 10, 10],
    maskShape: "box",
    volumes: LENGTHS[i],
    fwhm: 0,
    sources: 0,
    ar,
    seed: i,
  });
  return { ...run, data: run.data.map((value) => (1 + i) * value) };
});
RUNS[1].data.fill(0, 4 * SIZE, 5 * SIZE);
const DESIGN = Array.from({ length: 180 }, (_, t) => [Math.floor(t / 10) % 2, Number(t < 100), Number(t >= 100)]);

Deno.test("several runs, or a design's sessions, are each fitted as they would be alone", async () => {
  const joined = {
    ...RUNS[0],
    shape: [20, 10, 10, 180],
    data: Float32Array.from(RUNS.flatMap(({ data }) => [...data])),
  };
  const alone = [];
  for (const [i, design] of [DESIGN.slice(0, 100), DESIGN.slice(100)].entries()) {
    alone.push((await reml(RUNS[i], { ...OPTIONS, design })).sidecar);
  }
  for (const source of [RUNS, joined]) {
    const { sidecar, covariance, design } = await reml(source, { ...OPTIONS, design: DESIGN }), V = covariance();
    assertClose(sidecar.Hyperparameters, alone.flatMap((fit) => fit.Hyperparameters), 1e-6);
    assertClose(sidecar.Sessions.map((session) => session.Autocorrelation[1]), [0.1, 0.3], 0.1);
    assert.deepEqual([sidecar.Sessions[1].Rows, sidecar.SpoiledVolumes, V[99][100]], [[101, 180], [105], 0]);
    assertClose(V[150][150] / V[50][50], 4, 0.05);
    assert.equal(180 - orthonormaliseRows(transpose(fromRows(design().rows))).rows, sidecar.EffectiveDegreesOfFreedom);
    assert.ok(design().names.includes(`spoiled_${source === RUNS ? 5 : 105}_session2`));
    assertValidSidecar("reml", sidecar);
  }
});

Deno.test("only constants that cover the run, or are named for it, mark sessions", () => {
  const block = (start, end) => createVector(120, (t) => Number(t >= start && t < end));
  const bounds = (columns) =>
    findSessionBounds({ ...transpose(fromRows(Object.values(columns))), names: Object.keys(columns) });
  assert.deepEqual(bounds({ c: block(70, 120), mean: block(0, 120), a: block(0, 30), b: block(30, 70) }), [
    0,
    30,
    70,
    120,
  ]);
  assert.deepEqual(bounds({ constant: block(0, 120), run2: block(60, 120) }), [0, 60, 120]);
  for (const name of ["houses", "running", "Sn(1) faces*bf(1)", "constraint", "run_fast", "snakes"]) {
    for (const end of [80, 120]) {
      assert.deepEqual(bounds({ [name]: block(40, end), constant: block(0, 120) }), [0, 120], name);
    }
  }
  assert.deepEqual(bounds({ run: block(40, 80) }), [0, 120]);
  for (const name of ["Sn(2) constant", "ses-post", "session_2"]) {
    assert.deepEqual(bounds({ [name]: block(60, 120) }), [0, 60, 120]);
  }
  // Each of the 40⁶ chains would be tried, without memoisation.
  const repeated = Array.from({ length: 240 }, (_, i) => [`c${i}`, block(20 * (i % 6), 20 * (i % 6) + 20)]);
  assert.deepEqual(bounds(Object.fromEntries(repeated)), [0, 20, 40, 60, 80, 100, 120]);
  assert.deepEqual(bounds({ drug: block(60, 120) }), [0, 120]);
  assert.deepEqual(bounds({ first: block(0, 3), rest: block(3, 120) }), [0, 120]);
});

testInTemporaryDirectory(
  "each run may have its own design, and the one that was fitted is written",
  async (directory) => {
    const bolds = RUNS.map(({ shape, data }, i) =>
      put(join(directory, `${i}.nii`), encodeTestNifti(shape, data, { step: 2 }))
    );
    const designs = ["faces", "houses"].flatMap((name, i) => {
      return [
        "--design",
        put(join(directory, `${i}.tsv`), formatTable([name], DESIGN.slice(0, LENGTHS[i]).map(([x]) => [x]))),
      ];
    });
    await assertSucceeds(
      "reml",
      ...bolds,
      ...designs,
      "--model",
      "ar1",
      "--interest",
      "none",
      "--write-design",
      join(directory, "X.tsv"),
    );
    const { names, rows, column } = readTable(join(directory, "X.tsv"));
    const first = ["faces", "constant", "highpass_1", "highpass_2", "highpass_3"].map((name) => `${name}_session1`);
    assert.deepEqual([rows, names.slice(0, 6)], [180, [...first, "houses_session2"]]);
    assertClose(column(5), createVector(180, (t) => t < 100 ? 0 : DESIGN[t - 100][0]));
  },
);
