import assert from "node:assert/strict";
import { join } from "node:path";
import { tsvParse } from "d3-dsv";
import { dimest } from "../../mod.ts";
import {
  assertFails,
  assertSucceeds,
  assertValidSidecar,
  boldrank,
  readJson,
  snapshotDirectory,
  testInTemporaryDirectory,
} from "../helpers/common.ts";
import { addRun, put, RUNS, VOLUMES, writeFmriprepDirectory } from "../helpers/fmriprep_directory.ts";

function testOnStudy(name, body) {
  testInTemporaryDirectory(name, (directory) => {
    const input = writeFmriprepDirectory(directory), output = join(directory, "out put");
    return body({ directory, input, output, getArguments: (name) => ["bids", input, output, name] });
  });
}

const readGroupTable = (output) => tsvParse(Deno.readTextFileSync(join(output, "group.tsv")));

testOnStudy("a study runs end to end, and its input is unchanged", async ({ input, output, getArguments }) => {
  const before = snapshotDirectory(input);
  await assertSucceeds(
    ...getArguments("participant"),
    "--preset",
    "none",
    "--dummy-scans",
    "auto",
    "--regress",
    "trans_?,cosine*",
    "--reml",
    "fast",
  );
  RUNS.forEach(([stem, sources], i) => {
    const sidecar = readJson(output, `${stem}_desc-boldrank_mask.json`);
    assertValidSidecar("dimest", sidecar);
    assertValidSidecar("reml", readJson(output, `${stem}_desc-reml_mask.json`));
    const { ModelOrder, VolumeCount, MaskOrigin, RepetitionTime, MeanFramewiseDisplacement, Preprocessing } = sidecar;
    assert.deepEqual(
      [ModelOrder, VolumeCount, MaskOrigin, RepetitionTime, MeanFramewiseDisplacement],
      [sources, VOLUMES - 2, "fmriprep", i === 3 ? 1.5 : 2, 0.125],
    );
    assert.deepEqual(Preprocessing.at(-1).Columns, ["trans_x", "cosine00"]);
    assert.equal(sidecar.Sources[0], `bids:fmriprep:${stem}_desc-preproc_bold.nii.gz`);
  });
  const { stdout } = await assertSucceeds(...getArguments("group")), rows = readGroupTable(output);
  assert.match(stdout, /^MNI152NLin6Asym:res-2, preset none, method edge: -d 4 for 3 runs/);
  assert.deepEqual(
    rows.map((row) => `${row.space} ${row.model_order}`),
    [2, 3, 4].map((k) => `MNI152NLin6Asym:res-2 ${k}`).concat("T1w 3", "native 2"),
  );
  assert.deepEqual(Object.keys(readJson(output, "group.json")), rows.columns);
  assert.deepEqual(snapshotDirectory(input), before);
});

testOnStudy("the prepared run and its mask repeat the estimate", async ({ output, getArguments }) => {
  await assertSucceeds(...getArguments("participant"), "--preset", "feat", "--write-prepared", "--space", "T1w");
  const stem = join(output, `${RUNS[1][0]}_desc-boldrankFeat`),
    sidecar = readJson(`${stem}_mask.json`),
    mask = `${stem}_mask.nii.gz`;
  assert.deepEqual((await dimest(`${stem}_bold.nii.gz`, { mask })).Eigenvalues, sidecar.Eigenvalues);
  assert.equal(
    (await dimest(`${stem}_bold.nii.gz`, { mask, method: "melodic" })).ModelOrder,
    sidecar.Comparison.melodic,
  );
});

testOnStudy("runs are selected by label, space and filter", async ({ directory, output, getArguments }) => {
  const filter = (
    query,
  ) => [
    "--bids-filter-file",
    put(join(directory, `${crypto.randomUUID()}.json`), JSON.stringify({ t1w: {}, bold: query })),
  ];
  const cases = [
    [["--participant-label", "sub-02"], [3, 4]],
    [["--participant_label", "02", "01", "--session-label", "ses-b"], [4]],
    [["--task-id", "go+stop"], [3]],
    [["--space", "MNI152NLin6Asym:res-2", "native"], [0, 2, 3, 4]],
    [filter({ run: 1, suffix: "bold" }), [0, 1]],
    [filter({ session: null, run: ["010"] }), [2]],
    [filter({ echo: 1, subject: "02" }), [3, 4]],
    [filter({ echo: 2, subject: "02" }), [3]],
  ];
  for (const [options, expected] of cases) {
    const { stdout } = await assertSucceeds(
      ...getArguments("participant"),
      "--preset",
      "none",
      "--dry-run",
      ...options,
    );
    assert.deepEqual(
      stdout.trim().split("\n").sort(),
      expected.map((i) => `${RUNS[i][0]}_desc-preproc_bold.nii.gz`).sort(),
    );
  }
  await assertFails(
    1,
    /has no sub-03/,
    ...getArguments("participant"),
    "--preset",
    "none",
    "--participant-label",
    "03",
  );
  await assertFails(
    1,
    /"tsak" is not an entity/,
    ...getArguments("participant"),
    "--preset",
    "none",
    ...filter({ tsak: "rest" }),
  );
  await assertFails(
    1,
    /no preprocessed run matches/,
    ...getArguments("participant"),
    "--preset",
    "none",
    "--task-id",
    "nap",
  );
  assert.throws(() => Deno.statSync(output));
});

testOnStudy("bad runs are named at the end, and stop no other", async ({ input, output, getArguments }) => {
  Deno.removeSync(join(input, ".git"), { recursive: true });
  put(join(input, "sub-02/ses-a/func", RUNS[3][2]), "trans_x\n1\n");
  const { code, stderr } = await boldrank(...getArguments("participant"), "--preset", "aroma", "--no-report");
  assert.equal(code, 1);
  assert.match(
    stderr,
    /3 done, 0 already up to date, 2 failed\.\n.*run-1_.*datalad get.*\n.*go\+stop.*has 1 rows, but the run has 60/,
  );
  await assertSucceeds(...getArguments("group"));
  assert.deepEqual(readGroupTable(output).map(({ status }) => status), ["done", "done", "done", "failed", "failed"]);
  assert.match(readGroupTable(output)[4].reason, /has 1 rows, but the run has 60/);
});

testOnStudy("a second call redoes only what has changed", async ({ input, output, getArguments }) => {
  const call = async (...options) =>
    (await assertSucceeds(...getArguments("participant"), "--preset", "none", ...options)).stderr.match(
      /(\d+) done/,
    )[1];
  assert.deepEqual([await call(), await call("--nprocs", 1)], ["5", "0"]);
  addRun(input, RUNS[2], 99);
  Deno.removeSync(join(output, `${RUNS[3][0]}_desc-boldrank_report.html`));
  put(join(output, `${RUNS[4][0]}_desc-boldrank_mask.nii.gz`), "damaged");
  assert.equal(await call(), "3");
  put(join(input, "task-rest_bold.json"), '{"RepetitionTime": 3}');
  assert.equal(await call(), "4");
  assert.equal(await call("--max-dim", 2, "--no-report"), "5");
  assert.deepEqual(Object.keys(snapshotDirectory(output)).filter((path) => path.endsWith(".html")), []);
});

testOnStudy("group pools neither presets nor settings, and flags outliers", async ({ input, output, getArguments }) => {
  for (const n of [3, 4, 5, 6, 7]) {
    addRun(
      input,
      [
        `sub-0${n}/func/sub-0${n}_task-rest_space-T1w`,
        n === 7 ? 9 : 3,
        `sub-0${n}_task-rest_desc-confounds_timeseries.tsv`,
      ],
      n,
      n === 6 ? 0.9 : 0.125,
    );
  }
  const participant = (...options) => assertSucceeds(...getArguments("participant"), "--no-report", ...options);
  await participant("--preset", "none", "--space", "T1w", "MNI152NLin6Asym");
  await participant("--preset", "none", "--task-id", "go+stop", "--detrend", 1);
  await participant("--preset", "feat", "--space", "T1w", "--participant-label", "01");
  await assertSucceeds(...getArguments("group"));
  const rows = readGroupTable(output), flagged = rows.filter((row) => /high (order|motion)/.test(row.flags));
  assert.equal(new Set(rows.filter(({ status }) => status === "done").map((row) => row.pool)).size, 4);
  assert.deepEqual(flagged.map((row) => [row.participant_id, row.flags.split(",")[0]]), [
    ["sub-06", "high motion"],
    ["sub-07", "high order"],
  ]);
});

testOnStudy("wrong directories and missing options are explained", async ({ directory, input, getArguments }) => {
  const minimal = join(directory, "minimal");
  put(join(minimal, "sub-01/func/sub-01_task-rest_desc-hmc_boldref.nii.gz"), "");
  await assertFails(1, /--level minimal/, "bids", minimal, join(directory, "out"), "participant", "--preset", "none");
  await assertFails(2, /needs --preset/, ...getArguments("participant"));
  await assertFails(2, /never changes/, "bids", input, join(input, "boldrank"), "participant", "--preset", "none");
  await assertFails(1, /another program's dataset/, "bids", minimal, input, "participant", "--preset", "none");
  await assertFails(1, /Run the participant level first/, ...getArguments("group"));
});
