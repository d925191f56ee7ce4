// What a study must survive: odd names, links, changed inputs, partial calls and earlier releases.
import assert from "node:assert/strict";
import { cpSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync, gzipSync } from "node:zlib";
import { tsvParse } from "d3-dsv";
import { gatherGroup } from "../../lib/bids/group/gather.ts";
import { renderGroupReport } from "../../lib/bids/group/report.ts";
import { groupIntoStrata } from "../../lib/bids/group/stratum.ts";
import { createSelection } from "../../lib/bids/selection.ts";
import { parseName } from "../../lib/formats/bids_names.ts";
import { computeDigest } from "../../lib/workflow/cache_key.ts";
import {
  assertFails,
  assertSucceeds,
  assertValidSidecar,
  boldrank,
  COMMAND,
  DATA,
  execute,
  readJson,
  ROOT,
  snapshotDirectory,
  testInTemporaryDirectory,
} from "../helpers/common.ts";
import { addRun, put } from "../helpers/fmriprep_directory.ts";

const getRunStem = (subject) => `sub-${subject}/func/sub-${subject}_task-rest_space-T1w`;
const getRows = (output, name = "group") => tsvParse(Deno.readTextFileSync(join(output, `${name}.tsv`)));

/** A test on two runs, with the output that format 1 has for them. */
function testOnStudy(name, body) {
  testInTemporaryDirectory(name, (directory) => {
    cpSync(join(DATA, "format1"), directory, { recursive: true });
    const input = join(directory, "fmriprep"), output = join(directory, "out");
    const participant = ["bids", input, output, "participant", "--preset", "none", "--no-report"];
    return body({ directory, input, output, participant, group: ["bids", input, output, "group", "--no-report"] });
  });
}

testOnStudy(
  "format 1 is read completely, and updated without losing a file",
  async ({ output, participant, group }) => {
    const before = snapshotDirectory(output),
      released = getRows(output),
      sidecar = `${getRunStem("01")}_desc-boldrank_mask.json`;
    assertValidSidecar("dimest", readJson(output, sidecar));
    assertValidSidecar("reml", readJson(output, `${getRunStem("01")}_desc-reml_mask.json`));
    assert.match((await assertSucceeds(...group)).stderr, /2 of the results could not be checked/);
    assert.deepEqual(getRows(output).map((row) => Object.fromEntries(released.columns.map((key) => [key, row[key]]))), [
      ...released,
    ]);
    const prepared = put(join(output, `${getRunStem("01")}_desc-boldrank_bold.nii.gz`), "stale");
    assert.match((await assertSucceeds(...participant)).stderr, /2 done/);
    const after = snapshotDirectory(output);
    assert.deepEqual(Object.keys(before).filter((path) => !after[path]), []);
    assert.notEqual(after[sidecar], before[sidecar]);
    assert.ok(gunzipSync(Deno.readFileSync(prepared)).length > 60 * 1104 * 4);
    assert.doesNotMatch((await assertSucceeds(...group)).stderr, /warning/);
  },
);

testOnStudy("every run is done, or named with exit code 1", async ({ input, output, participant }) => {
  const unusualName = ["sub-03/func/sub-03_task-n-back", "sub-03/ses-1.5T/func/sub-03_ses-1.5T_task-rest_acq-1.5mm"];
  for (const stem of unusualName) addRun(input, [stem, 3, "unused.tsv"]);
  put(join(input, "sub-01/func/sub-01_task-go_nogo_desc-preproc_bold.nii.gz"), "");
  for (const link of ["sub-04", "sub-02/ses-b", "sub-04.html"]) Deno.symlinkSync("absent", join(input, link));
  const { code, stderr } = await boldrank(...participant);
  assert.equal(code, 1);
  assert.match(
    stderr,
    /4 done, 0 already up to date, 3 failed\.\n.*go_nogo.*Rename.*\n.*sub-02\/ses-b: is a link.*\n.*sub-04: is a link/,
  );
  for (const stem of unusualName) {
    assert.equal(readJson(output, `${stem}_desc-boldrank_mask.json`).MaskOrigin, "fmriprep");
  }
  assert.match((await assertSucceeds(...participant, "--dry-run")).stdout, /^sub-04$/m);
  await assertFails(1, /sub-04: is a link/, ...participant, "--only", "sub-04");
});

testOnStudy(
  "a part of the study gets a table of its own, and a label must match",
  async ({ output, participant, group }) => {
    const before = snapshotDirectory(output);
    await assertSucceeds(...group, "--participant-label", "01");
    assert.equal(snapshotDirectory(output)["group.tsv"], before["group.tsv"]);
    assert.deepEqual(getRows(output, "group_sub-01").map((row) => row.participant_id), ["sub-01"]);
    await assertFails(1, /no result matches --participant-label 2\./, ...group, "--participant-label", "01", "2");
    await assertFails(1, /matches --task-id nap\./, ...participant, "--task-id", "rest", "nap");
  },
);

testOnStudy(
  "group leaves out and names results whose input has changed or gone",
  async ({ input, output, participant, group }) => {
    addRun(input, [getRunStem("03"), 3, "unused.tsv"]);
    await assertSucceeds(...participant);
    put(join(input, `${getRunStem("01")}_desc-preproc_bold.json`), '{"RepetitionTime": 3}');
    Deno.removeSync(join(input, "sub-02"), { recursive: true });
    const { code, stderr } = await boldrank(...group);
    assert.match(stderr, /sub-01.*has changed.*\n.*sub-02.*no longer in the input/);
    assert.equal(code, 1);
    assert.deepEqual(getRows(output).map((row) => `${row.participant_id} ${row.status} ${row.order}`), [
      "sub-03 done 3",
      "sub-01 stale n/a",
      "sub-02 stale n/a",
    ]);
  },
);

testOnStudy("echoes, versions and runs that differ share no order", async ({ directory, output }) => {
  const sidecar = readJson(output, `${getRunStem("01")}_desc-boldrank_mask.json`);
  const gatherStrata = async (results) => {
    const out = join(directory, crypto.randomUUID());
    for (const [entities, keys] of Object.entries(results)) {
      put(
        join(out, `sub-1/func/sub-1_${entities}_desc-boldrank_mask.json`),
        JSON.stringify({ ...sidecar, VolumeCount: 200, ...keys }),
      );
    }
    return groupIntoStrata(
      (await gatherGroup({ input: join(directory, "absent"), output: out }, createSelection({}))).results,
    );
  };
  const countRuns = async (results) => (await gatherStrata(results)).map(({ runs }) => runs.length);
  assert.deepEqual(await countRuns({ "run-1_echo-1": {}, "run-1_echo-2": {}, "run-2_echo-1": {} }), [2, 1]);
  assert.deepEqual(
    await countRuns({ "run-1": {}, "run-2": { GeneratedBy: [{ Name: "boldrank", Version: "9.0.0" }] } }),
    [1, 1],
  );
  const gatherWithDims = (a, b) => gatherStrata({ "run-1": { MelodicDim: a }, "run-2": { MelodicDim: b } });
  const [spread, close] = [await gatherWithDims(10, 79), await gatherWithDims(40, 48)];
  assert.deepEqual([spread[0].suggestedDim, close[0].suggestedDim], [undefined, 46]);
  // The count is 3 in both runs, so this median can only be of their -d.
  assert.match(renderGroupReport(spread), /its own -d.*not for a group ICA.*The median is 44\.5/s);
});

testInTemporaryDirectory("a change in the middle of a gzip file of several members is seen", (directory) => {
  const member = (value) => gzipSync(new Uint8Array(2 ** 17).fill(value), { level: 0 });
  const computeDigestWith = (value) =>
    computeDigest([put(join(directory, "a.nii.gz"), Uint8Array.from([...member(0), ...member(value), ...member(0)]))]);
  assert.notEqual(computeDigestWith(1), computeDigestWith(2));
});

testOnStudy(
  "a change to the code redoes a run, and a copy of the code does not",
  async ({ directory, participant }) => {
    const clone = join(directory, "clone"), call = [...participant, "--participant-label", "01"];
    for (const path of ["cli.ts", "lib", "schemas", "deno.json", "deno.lock"]) {
      cpSync(join(ROOT, path), join(clone, path), { recursive: true });
    }
    const runClone = async () =>
      (await execute([...COMMAND.slice(0, -1), join(clone, "cli.ts"), ...call], { cwd: clone })).stderr;
    await assertSucceeds(...call);
    assert.match(await runClone(), /0 done, 1 already/);
    Deno.writeTextFileSync(join(clone, "lib/algorithms/order/noise_law.ts"), "\n", { append: true });
    assert.match(await runClone(), /1 done/);
  },
);

testOnStudy("no link leads the output into the input", async ({ directory, input, output, participant }) => {
  Deno.removeSync(join(output, "sub-02"), { recursive: true });
  Deno.symlinkSync(join(input, "sub-02"), join(output, "sub-02"));
  await assertFails(2, /never changes/, ...participant);
  // The same, where the input's own directory is a link to somewhere else.
  Deno.renameSync(join(input, "sub-02"), join(directory, "store"));
  Deno.symlinkSync(join(directory, "store"), join(input, "sub-02"));
  await assertFails(2, /never changes/, ...participant);
});

testOnStudy("what users added to the dataset's description stays", async ({ output, participant }) => {
  const before = readJson(output, "dataset_description.json"), userEntry = { Name: "a wrapper" };
  const DatasetLinks = { raw: "../raw", fmriprep: "../fmriprep" };
  put(
    join(output, "dataset_description.json"),
    JSON.stringify({ ...before, DatasetLinks, GeneratedBy: [...before.GeneratedBy, userEntry] }),
  );
  await assertSucceeds(...participant, "--n_cpus", 1, "--nthreads", 1, "--mem_mb", 4000);
  const after = readJson(output, "dataset_description.json");
  assert.deepEqual([after.DatasetLinks, after.GeneratedBy.slice(1)], [DatasetLinks, [userEntry]]);
});

Deno.test("--space follows fMRIPrep's syntax", () => {
  const spaces = ["", "space-A_", "space-A_res-02_", "space-B_cohort-1_", "space-B_cohort-2_", "space-B_cohort-3_"];
  const names = spaces.map((space) => parseName(`sub-1_${space}desc-preproc_bold.nii.gz`));
  const cases = {
    "B:cohort-1:cohort-2": [3, 4],
    "A:res-2": [2],
    "A:res-native": [1],
    "A:res-native:res-2": [1, 2],
    bold: [0],
    run: [0],
  };
  for (const [space, expected] of Object.entries(cases)) {
    assert.deepEqual(names.filter(createSelection({ space: [space] }).includes), expected.map((i) => names[i]), space);
  }
});

testOnStudy(
  "runs that are processed in parallel give the same files and failures as in sequence",
  async ({ directory, input }) => {
    // Enough runs that the second batch worker has started before the first has taken them all.
    for (let seed = 3; seed < 9; seed++) {
      addRun(input, [
        getRunStem(`0${seed}`),
        3,
        `sub-0${seed}_task-rest_desc-confounds_timeseries.tsv`,
      ], seed);
    }
    const truncated = join(input, `${getRunStem("07")}_desc-preproc_bold.nii.gz`);
    put(truncated, Deno.readFileSync(truncated).subarray(0, 9000));
    const outcomes = [];
    for (const threads of [1, 3]) {
      const output = join(directory, `out${threads}`);
      const { code, stderr } = await boldrank(
        "bids",
        input,
        output,
        "participant",
        "--preset",
        "none",
        "--no-report",
        "--nprocs",
        threads,
      );
      assert.equal(code, 1);
      assert.match(stderr, /7 done, 0 already up to date, 1 failed\.\nerror: .*sub-07/);
      outcomes.push(
        ["01", "02", "03", "04", "05", "06", "08"].map((subject) =>
          readJson(output, `${getRunStem(subject)}_desc-boldrank_mask.json`)
        ),
      );
    }
    assert.deepEqual(outcomes[1], outcomes[0]);
  },
);
