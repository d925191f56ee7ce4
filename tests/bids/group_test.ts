// The group level: which runs a study includes, and that its steps never use stale or mixed results.
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { describeCostAgainstMotion } from "../../lib/bids/group/figures.ts";
import { listRunFlags } from "../../lib/bids/group/flags.ts";
import {
  assertFails,
  assertSucceeds,
  boldrank,
  listFilesUnder,
  readJson,
  snapshotDirectory,
  testInTemporaryDirectory,
} from "../helpers/common.ts";
import { put } from "../helpers/fmriprep_directory.ts";
import { createGroupDataset, getRunStem, writeGroupSubject } from "../helpers/group_study.ts";
import { simulateSubjects, writeStudy } from "../helpers/study.ts";

const CLEAN = ["--clean", "--dim", 4, "--no-report"], GICA = ["--gica", "--gica-dim", 3, "--no-report"];

function writeSubjects(directory, labels) {
  const dataset = createGroupDataset(directory);
  return { ...dataset, bolds: labels.map((label) => writeGroupSubject(dataset.input, label)) };
}

const getOutputPath = (output, label, suffix) =>
  join(output, `${getRunStem(label)}_space-MNI152NLin6Asym_desc-boldrank${suffix}`);
const listGroupSubjects = (output) =>
  readJson(output, "group.gica/boldrank.json").StudyRuns.map(({ Subject }) => Subject);

testInTemporaryDirectory(
  "every run is done, failed, excluded or missing, and only done runs are analysed",
  async (directory) => {
    const { input, output, participant, group, readRows, bolds } = writeSubjects(directory, [
      "01",
      "02",
      "03",
      "04",
      "05",
    ]);
    writeGroupSubject(input, "06", { displacement: 0.8 });
    put(bolds[1], "not an image");
    await assertFails(1, /no run matches --exclude 7\./, ...participant("--exclude", "03", "7"));
    assert.equal((await boldrank(...participant("--no-report", "--exclude", "sub-03_task-rest"))).code, 1);
    writeGroupSubject(input, "07");
    writeGroupSubject(input, "08", { displacement: 0.6 });

    const { stderr } = await assertSucceeds(...group(...GICA, "--exclude", "04", "--max-mean-fd", 0.5));
    assert.match(stderr, /failed, and are not included: sub-02.*\n.*no result, and are not included: sub-07/);
    assert.deepEqual(readRows().map((row) => `${row.participant_id} ${row.status}`), [
      "sub-01 done",
      "sub-05 done",
      "sub-02 failed",
      "sub-03 excluded",
      "sub-04 excluded",
      "sub-06 excluded",
      "sub-07 missing",
      "sub-08 excluded",
    ]);
    const reasons = [
      /not a NIfTI/,
      /--exclude sub-03_task-rest/,
      /--exclude 04/,
      /0\.8\d\d mm, exceeds --max-mean-fd 0\.5/,
      /no result/,
      /0\.6\d\d mm/,
    ];
    reasons.forEach((pattern, i) => assert.match(readRows()[2 + i].reason, pattern));
    assert.deepEqual(listGroupSubjects(output), ["01", "05"]);

    writeGroupSubject(input, "02");
    await assertSucceeds(...participant("--no-report", "--participant-label", "02", "03"));
    assert.deepEqual(listFilesUnder(output).filter((path) => path.endsWith("_status.json")), []);
    await assertSucceeds(...group());
    assert.equal(readRows().filter(({ status }) => status === "done").length, 6);
    assert.match(Deno.readTextFileSync(join(output, "group.html")), /6 of 8 runs.*group ICA is stale/s);
    await assertFails(1, /no run matches --exclude 9\./, ...group("--exclude", "9"));
  },
);

testInTemporaryDirectory(
  "a step rejects the intermediate files of earlier data, maps or options",
  async (directory) => {
    const { output, participant, group } = writeSubjects(directory, ["01", "02"]);
    const step = (name, ...options) => group(...GICA, "--overwrite", "--gica-step", name, ...options);
    await assertSucceeds(...participant(...CLEAN));
    for (const name of ["reduce", "combine", "regress"]) await assertSucceeds(...step(name));
    await assertFails(
      1,
      /sub-01.* and sub-02.*--gica-step reduce again/,
      ...group("--gica", "--gica-dim", 200, "--overwrite", "--gica-step", "combine"),
    );

    put(getOutputPath(output, "02", ".ica/hand_labels_noise.txt"), "[]");
    await assertSucceeds(...participant(...CLEAN));
    await assertFails(1, /options of sub-02\S*\. Run --gica-step reduce again/, ...step("combine"));
    await assertFails(1, /made from other runs.*combine again/, ...step("collect"));
    for (const name of ["reduce", "regress"]) {
      await assertSucceeds(...step(name, "--participant-label", "02"));
      if (name === "reduce") await assertSucceeds(...step("combine"));
    }
    // The data of sub-01 are unchanged, but its regression was on the earlier maps.
    await assertFails(1, /options of sub-01\S*\. Run --gica-step regress again/, ...step("collect"));
  },
);

testInTemporaryDirectory("runs with different cleaning settings are flagged, and are not pooled", async (directory) => {
  const { output, participant, group, readRows } = writeSubjects(directory, ["01", "02", "03"]);
  const recleanLast = (...options) =>
    assertSucceeds(...participant(...CLEAN, "--overwrite", "--participant-label", "03", ...options));
  async function assertRejected(pattern) {
    const { code, stderr } = await boldrank(...group(...GICA));
    assert.match(stderr, new RegExp(`different settings: 2 runs.*; 1 run, such as sub-03.*${pattern}`));
    assert.deepEqual(
      [code, ...readRows().map(({ flags }) => flags.includes("other cleaning settings"))],
      [1, false, false, true],
    );
  }
  await assertSucceeds(...participant(...CLEAN, "--strategy", "regfilt"));
  for (const options of [
    ["--strategy", "adaptive"],
    ["--strategy", "regfilt", "--aggressive"],
    ["--strategy", "regfilt", "--shrink"],
  ]) {
    await recleanLast(...options);
    await assertRejected(options.at(-1));
  }
  await recleanLast("--strategy", "regfilt", "--smooth", 10);
  await assertSucceeds(...participant("--no-report"));
  await assertRejected("--smooth 10");

  await recleanLast("--strategy", "regfilt");
  const path = getOutputPath(output, "03", "Clean_bold.json"), sidecar = readJson(path);
  put(
    path,
    JSON.stringify({ ...sidecar, Runs: sidecar.Runs.map(({ VolumeWeights: _, Preprocessing: __, ...run }) => run) }),
  );
  await assertRejected("release 0.3.0");
});

testInTemporaryDirectory(
  "labelling the group maps changes the network matrices, and no regression",
  async (directory) => {
    const { output, participant, group } = writeSubjects(directory, ["01", "02"]);
    await assertSucceeds(...participant("--no-report"));
    await assertSucceeds(...group("--gica", "--gica-dim", 3));
    const before = snapshotDirectory(join(output, "group.dr"));
    put(
      join(output, "group.gica/hand_labels_noise.txt"),
      ".\n1, Movement, True\n2, Signal, <b>visual, False\n3, Signal, False\n[1]\n",
    );
    await assertSucceeds(...group("--gica", "--gica-dim", 3));
    const after = snapshotDirectory(join(output, "group.dr"));
    assert.deepEqual(
      Object.keys(after).filter((name) => (before[name] !== after[name]) !== name.includes("correlation")),
      [],
    );
    assert.match(
      Deno.readTextFileSync(join(output, "group.dr/correlation_subject00001.tsv")),
      /^network\tic_2_<b>visual\tic_3\n/,
    );
    const page = Deno.readTextFileSync(join(output, "group.html"));
    assert.match(page, /omit the 1 map labelled as noise/);
    assert.ok(page.includes("visual") && !page.includes("<b>visual"));

    await assertSucceeds("classify", join(output, "group.gica"), "--report", join(directory, "labels.html"));
    for (const path of [join(output, "group.gica/labelling.html"), join(directory, "labels.html")]) {
      assert.match(Deno.readTextFileSync(path), /visual/);
    }
    await assertFails(2, /is a group ICA.*--report/, "classify", join(output, "group.gica"));
    await assertFails(
      2,
      /name of its own/,
      "classify",
      join(output, "group.gica"),
      "--report",
      join(output, "group.gica/melodic_mix"),
    );
  },
);

testInTemporaryDirectory(
  "a group ICA with no maps moves the earlier dual regression to a backup",
  async (directory) => {
    const { input, output, participant, group } = createGroupDataset(directory);
    writeStudy(input, simulateSubjects(4, { sources: 0 }));
    await assertSucceeds(...participant("--no-report"));
    await assertSucceeds(...group(...GICA));
    assert.match(
      (await assertSucceeds(...group("--gica", "--overwrite"))).stderr,
      /group\.dr\.old-1.*Give --gica-dim/s,
    );
    assert.deepEqual(["group.dr", "group.dr.old-1/runs.tsv"].map((path) => existsSync(join(output, path))), [
      false,
      true,
    ]);
  },
);

testInTemporaryDirectory(
  "a run's report keeps its ICA without --ica, and gives the figures of that order",
  async (directory) => {
    const { output, participant, group, readRows } = writeSubjects(directory, ["01", "02"]);
    const { stderr } = await assertSucceeds(...participant("--clean", "--dim", 9));
    assert.deepEqual(
      [stderr.match(/NO_CSF/g).length, /1 other run has/.test(stderr), /--csf/.test(stderr)],
      [1, true, false],
    );
    const path = getOutputPath(output, "01", "_report.html"), before = Deno.readTextFileSync(path);
    const explained = Math.round(100 * readJson(getOutputPath(output, "01", ".ica/boldrank.json")).VarianceExplained);
    // Of 50 volumes, the mean takes one degree of freedom.
    assert.match(
      before,
      new RegExp(`ICA took <b>9 components.*at order 9, ${explained}% of the variance explained and 40 degrees`, "s"),
    );
    Deno.removeSync(path);
    await assertSucceeds(...participant());
    assert.equal(Deno.readTextFileSync(path), before);
    await assertSucceeds(...group());
    assert.equal(readRows()[0].degrees_of_freedom, "40");

    await assertSucceeds(...participant("--smooth", 6));
    assert.doesNotMatch(Deno.readTextFileSync(path), /ICA took/);
  },
);

Deno.test("remaining motion is flagged by an absolute threshold, however many runs have it", () => {
  const results = [0.79, 0.67, 0.45, 0.3, 0.1, -0.6].map((motionAfter) => ({
    count: 20,
    order: 20,
    volumeCount: 100,
    warningCodes: [],
    cleaning: { motionAfter, removedCount: 5, lostDegreesOfFreedom: 5, settings: "" },
  }));
  assert.deepEqual(listRunFlags(results), [["motion not removed"], ["motion not removed"], [], [], [], []]);
});

Deno.test("the report states how the cost of cleaning correlates with motion", () => {
  const runs = [2, 1, 4, 3, 5].map((lostDegreesOfFreedom, i) => ({
    meanDisplacement: i / 10,
    cleaning: { lostDegreesOfFreedom },
  }));
  assert.match(describeCostAgainstMotion(runs), /Across 5 runs.*r = 0\.80/);
  assert.equal(describeCostAgainstMotion(runs.slice(1)), "");
});
