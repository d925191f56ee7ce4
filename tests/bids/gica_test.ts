import assert from "node:assert/strict";
import { existsSync, statSync } from "node:fs";
import { join } from "node:path";
import { range } from "../../lib/compute/linalg/statistics.ts";
import {
  assertFails,
  assertSucceeds,
  assertValidSidecar,
  computeFileDigest,
  listFilesUnder,
  readJson,
  snapshotDirectory,
  testInTemporaryDirectory,
} from "../helpers/common.ts";
import { put } from "../helpers/fmriprep_directory.ts";
import { readAllVolumes, simulateMovingRun, writeMovingRun } from "../helpers/moving_runs.ts";
import { getWarningCodes } from "../helpers/runs.ts";
import { simulateSubjects, writeStudy, writeSubject } from "../helpers/study.ts";

function createDataset(directory) {
  const [input, output] = ["fmriprep", "out"].map((name) => join(directory, name));
  put(join(input, "dataset_description.json"), "{}");
  const level = (name) => (...options) => ["bids", input, output, name, ...options];
  return { input, output, participant: level("participant"), group: level("group") };
}

testInTemporaryDirectory(
  "group --gica does what the two commands do, with the participants' steps, at once or in steps",
  async (directory) => {
    const { input, output, participant, group } = createDataset(directory),
      runs = simulateSubjects(7),
      paths = writeStudy(input, runs.slice(0, 5));
    paths.splice(1, 0, writeSubject(input, "01", runs[5], "task-task_space-MNI152NLin6Asym"));
    writeSubject(input, "01", runs[0], "task-rest_space-T1w");
    await assertSucceeds(...participant("--preset", "none", "--high-pass", 60, "--no-report"));
    await assertSucceeds(...group("--gica"));
    const sidecar = readJson(output, "group.gica/boldrank.json");
    assert.deepEqual(
      [sidecar.ComponentCount, sidecar.SubjectCount, sidecar.StudyRuns.map(({ Quarter }) => Quarter)],
      [4, 5, [1, 1, 2, 3, 4, 1]],
    );
    assert.ok(sidecar.Sources.every((uri) => uri.startsWith("bids:fmriprep:sub-")));
    assertValidSidecar("gica", sidecar);
    assertValidSidecar("dualreg", readJson(output, "group.dr/boldrank.json"));

    await assertSucceeds("gica", ...paths, "--high-pass", 60, "-o", join(directory, "own.gica"));
    await assertSucceeds(
      "dualreg",
      join(directory, "own.gica"),
      ...paths,
      "--high-pass",
      60,
      "-o",
      join(directory, "own.dr"),
    );
    for (const file of ["gica/melodic_IC.nii.gz", "dr/dr_stage2_ic0001.nii.gz"]) {
      assert.deepEqual(
        await readAllVolumes(join(output, `group.${file}`)),
        await readAllVolumes(join(directory, `own.${file}`)),
      );
    }

    const expected = snapshotDirectory(output),
      getInodes = () => ["gica", "dr"].map((kind) => statSync(join(output, `group.${kind}`)).ino);
    const before = getInodes();
    await assertSucceeds(...group("--gica"));
    assert.deepEqual(getInodes(), before);
    for (const kind of ["gica", "dr"]) Deno.removeSync(join(output, `group.${kind}`), { recursive: true });
    for (const [each, all] of [["reduce", "combine"], ["regress", "collect"]]) {
      for (const labels of ["04,05", "01,02,03"]) {
        await assertSucceeds(
          ...group("--gica", "--gica-step", each, "--participant-label", labels),
        );
      }
      await assertSucceeds(...group("--gica", "--gica-step", all));
    }
    // A repeated step rewrites a truncated file, and no other.
    const parts = listFilesUnder(join(output, "group.parts")).filter((path) => path.endsWith(".reduced"));
    const getModificationTime = () => statSync(parts[1]).mtimeMs, modified = getModificationTime();
    const digest = computeFileDigest(parts[0]);
    Deno.truncateSync(parts[0], 1000);
    await assertSucceeds(...group("--gica", "--gica-step", "reduce"));
    assert.deepEqual([computeFileDigest(parts[0]), getModificationTime()], [digest, modified]);
    await assertSucceeds(...group());
    Deno.removeSync(join(output, "group.parts"), { recursive: true });
    assert.deepEqual(snapshotDirectory(output), expected);

    put(join(output, "group.gica/labels.txt"), "[1]");
    writeSubject(input, "06", runs[6]);
    await assertSucceeds(...participant("--preset", "none", "--high-pass", 60, "--no-report"));
    await assertFails(1, /--overwrite/, ...group("--gica", "--gica-step", "combine"));
    await assertSucceeds(...group("--gica", "--overwrite"));
    assert.equal((await readAllVolumes(join(output, "group.dr/dr_stage2_ic0000.nii.gz"))).length, 7);
    assert.ok(existsSync(join(output, "group.gica.old-1/labels.txt")));
  },
);

testInTemporaryDirectory(
  "only cleaned runs are taken where there are any, and they get no further step",
  async (directory) => {
    const { input, output, participant, group } = createDataset(directory), space = "_space-MNI152NLin6Asym";
    for (const i of range(3)) {
      writeMovingRun(input, `sub-0${i}/func/sub-0${i}_task-rest`, simulateMovingRun({ seed: i + 1 }), { space });
    }
    const steps = ["--preset", "feat", "--no-report"];
    await assertSucceeds(...participant(...steps));
    await assertSucceeds(...group("--gica", "--gica-dim", 3));
    assert.equal(readJson(output, "group.gica/boldrank.json").Parameters.Smooth, 5);
    await assertSucceeds(...participant(...steps, "--clean", "--dim", 4, "--participant-label", "00,02"));
    await assertSucceeds(...group("--gica", "--gica-dim", 1, "--overwrite"));
    for (const kind of ["gica", "dr"]) {
      const sidecar = readJson(output, `group.${kind}/boldrank.json`);
      const getCleanedUri = (label) =>
        `bids::sub-${label}/func/sub-${label}_task-rest${space}_desc-boldrankFeatClean_bold.nii.gz`;
      assert.deepEqual(sidecar.StudyRuns.map(({ Source, Preprocessing }) => [Source, Preprocessing]), [
        [getCleanedUri("00"), []],
        [getCleanedUri("02"), []],
      ]);
      assert.equal(getWarningCodes(sidecar)[0], "RUNS_LEFT_OUT");
      assert.match(sidecar.Warnings[0].Message, /sub-01_task-rest\S* \(not cleaned\)/);
    }
  },
);

testInTemporaryDirectory("it needs one template space, and names the choices", async (directory) => {
  const { input, participant, group, output } = createDataset(directory),
    [run] = simulateSubjects(1),
    step = ["--gica", "--gica-step", "combine"];
  for (const space of ["T1w", "MNI152NLin6Asym", "MNI152NLin2009cAsym"]) {
    writeSubject(input, "01", run, `task-rest_space-${space}`);
  }
  await assertSucceeds(...participant("--preset", "none", "--no-report"));
  await assertFails(1, /MNI152NLin2009cAsym with preset none, and for MNI152NLin6Asym.*--space/, ...group(...step));
  await assertFails(1, /no result in a template's space/, ...group(...step, "--space", "T1w"));
  await assertFails(2, /belongs to the group level/, ...participant("--preset", "none", "--gica"));
  await assertFails(2, /--gica-dim needs --gica/, ...group("--gica-dim", 2));
  await assertSucceeds(...group("--gica", "--gica-dim", 2, "--space", "MNI152NLin6Asym"));
  assert.ok(existsSync(join(output, "group_space-MNI152NLin6Asym.dr/runs.tsv")));
});
