// Whether a run, a decomposition and their companion files belong together.
import assert from "node:assert/strict";
import { dirname, join } from "node:path";
import { classify, clean, ica, simulate } from "../../mod.ts";
import {
  assertClose,
  assertFails,
  listFilesUnder,
  snapshotDirectory,
  testInTemporaryDirectory,
} from "../helpers/common.ts";
import { put } from "../helpers/fmriprep_directory.ts";
import { formatRows, simulateMovingRun, writeMovingRun, writeTestImage } from "../helpers/moving_runs.ts";

const RUNS = [1, 2].map((seed) => simulate({ grid: [20, 20, 16], volumes: 60, sources: 6, peak: [3, 5], seed }).run);
const putRun = (path, { shape, data }) => writeTestImage(path, shape, data);

testInTemporaryDirectory(
  "another run of the same length is rejected by its content, under any name",
  async (directory) => {
    const [first, second] = RUNS.map((run, i) => putRun(join(directory, `scan${i}.nii`), run)),
      options = { ica: join(directory, "a.ica"), labels: [1] };
    await ica(first, { smooth: 6, highPass: 60, dim: 6, output: options.ica });
    await clean(RUNS[0], options);
    await assert.rejects(clean(second, options), /scan1\.nii: is not from the run.*shifted in time/);
    await assert.rejects(clean(RUNS[1], options), /shifted in time/);
  },
);

testInTemporaryDirectory("renamed joined runs get their own time courses", async (directory) => {
  const putRuns = (...names) => names.map((name, i) => putRun(join(directory, `${name}.nii`), RUNS[i]));
  const originals = putRuns("scan1", "scan2"), options = { ica: join(directory, "a.ica"), labels: [1, 2] };
  await ica(originals, { dim: 8, output: options.ica });
  const expected = (await clean(originals, options)).runs(),
    actual = (await clean(putRuns("rest", "motor"), options)).runs();
  assertClose(actual.toReversed(), expected, 1e-4);
});

testInTemporaryDirectory(
  "runs, motion and confounds of another participant are rejected by their paths",
  async (directory) => {
    const { motion, run } = simulateMovingRun(),
      getPath = (subject, name) => join(directory, `sub-0${subject}/rest.feat`, name);
    const [own, other] = [1, 2].map((subject) => putRun(getPath(subject, "filtered_func_data.nii"), run));
    const [ownMotion, otherMotion] = [1, 2].map((subject) => put(getPath(subject, "measured.par"), formatRows(motion)));
    const options = { ica: getPath(1, "run.ica"), labels: getPath(1, "labels.txt") },
      mismatch = /sub-02.*is not from the run.*sub-01/;
    await ica(own, { dim: 4, output: options.ica });
    await assert.rejects(classify(options.ica, { motion: [otherMotion] }), mismatch);
    await classify(options.ica, { motion: [ownMotion], output: options.labels });
    assert.ok(
      (await clean(own, options)).sidecar.DvarsMotionCorrelation,
      "clean finds the motion that classify was given",
    );
    await assert.rejects(clean(other, options), mismatch);
    await assert.rejects(clean(own, { ...options, motion: [otherMotion] }), mismatch);
    await assert.rejects(clean(own, { ...options, confounds: otherMotion, regress: ["1"] }), mismatch);
  },
);

testInTemporaryDirectory("no output of classify replaces the decomposed run or its companions", async (directory) => {
  const bold = writeMovingRun(directory, "sub-01/func/sub-01_task-rest", simulateMovingRun()),
    output = join(directory, "run.ica");
  await ica(bold, { dim: 4, output });
  const before = snapshotDirectory(directory);
  for (const path of listFilesUnder(dirname(bold))) await assertFails(1, /input/, "classify", output, "--report", path);
  await assertFails(1, /also an input/, "classify", output, "-o", bold);
  assert.deepEqual(snapshotDirectory(directory), before);
});
