import assert from "node:assert/strict";
import { join, relative } from "node:path";
import { tsvParse } from "d3-dsv";
import { assessOrder } from "../../lib/stages/audit/assessment.ts";
import { dimest } from "../../mod.ts";
import {
  assertFails,
  assertSucceeds,
  boldrank,
  readJson,
  snapshotDirectory,
  testInTemporaryDirectory,
} from "../helpers/common.ts";
import { addFeat, addImages, addMix, writeFeatStudy } from "../helpers/feat_directories.ts";
import { put, VOLUMES } from "../helpers/fmriprep_directory.ts";
import { simulateMovingRun, writeMovingRun } from "../helpers/moving_runs.ts";
import { runPrintedCommand } from "../helpers/printed_commands.ts";

const readRows = (output) => tsvParse(Deno.readTextFileSync(join(output, "audit.tsv")));

testInTemporaryDirectory("an audit reads every layout, changes nothing, and resumes", async (directory) => {
  const root = writeFeatStudy(directory), output = join(directory, "out"), before = snapshotDirectory(root);
  const { stdout } = await assertSucceeds("audit", root, join(root, "s1"), "-o", output), rows = readRows(output);
  assert.equal(stdout, "2 too fine, 1 too coarse, 1 about right, 1 with no ICA\n");
  const summariseRow = (
    row,
  ) => [relative(root, row.folder), row.used_dim, row.verdict, row.labelled_by, row.noise_components];
  assert.deepEqual(rows.map(summariseRow), [
    ["s1/fine.feat/filtered_func_data.ica", "30", "too fine", "hand", "3"],
    ["s2/aroma.feat/ICA_AROMA/melodic.ica", "3", "too coarse", "AROMA", "2"],
    ["s3/window.ica/filtered_func_data.ica", "6", "about right", "n/a", "n/a"],
    ["s4/plain.feat", "n/a", "n/a", "n/a", "n/a"],
    ["s5/command.ica", "24", "too fine", "n/a", "n/a"],
  ]);
  assert.equal(rows[0].label_files, "hand_labels_noise.txt:3,fix4melview_Standard_thr20.txt:21");
  assert.equal(Number(rows[0].degrees_of_freedom_cleaned), VOLUMES - 1 - 3);
  for (const row of rows.slice(0, 4)) assert.equal(Number(row.model_order), (await dimest(row.bold)).ModelOrder);
  const direct = await dimest(join(root, "s5/smoothed.nii.gz"), { mask: join(root, "s5/command.ica/mask.nii.gz") });
  assert.deepEqual([rows[4].melodic_dim, rows[4].voxels].map(Number), [direct.MelodicDim, direct.VoxelCount]);
  assert.deepEqual(Object.keys(readJson(output, "audit.json")), rows.columns);
  assert.ok(!Deno.readTextFileSync(join(output, "audit.html")).includes("<b> $tudy"));
  assert.deepEqual(snapshotDirectory(root), before);

  put(join(root, "s1/fine.feat/hand_labels_noise.txt"), "[2]");
  addFeat(join(root, "s4/plain.feat"), 9);
  assert.match(
    (await assertSucceeds("audit", root, "-o", output)).stderr,
    /1 estimated, 4 already up to date, 0 failed/,
  );
  assert.equal(readRows(output)[0].noise_components, "1");
});

testInTemporaryDirectory("the audit's commands redo runs next to their old decompositions", async (directory) => {
  const root = writeFeatStudy(directory), output = join(directory, "out"), before = snapshotDirectory(root);
  const audit = () =>
    assertSucceeds("audit", ...["s1/fine.feat", "s4", "s5"].map((path) => join(root, path)), "-o", output);
  await audit();
  for (const { redo } of readRows(output)) assert.equal((await runPrintedCommand(redo, directory)).code, 0, redo);
  const after = snapshotDirectory(root);
  for (const [path, bytes] of Object.entries(before)) assert.equal(after[path], bytes);
  await audit();
  assert.deepEqual(readRows(output).map((row) => `${relative(root, row.folder)} ${row.verdict}`), [
    "s1/fine.feat/filtered_func_data.ica too fine",
    "s1/fine.feat/filtered_func_data_boldrank.ica about right",
    "s4/plain.feat/filtered_func_data.ica about right",
    "s5/command.ica too fine",
    "s5/command_boldrank.ica about right",
  ]);
});

testInTemporaryDirectory("a bad directory is named, and stops no other", async (directory) => {
  const resolveInputPath = (path) => join(directory, "in", path), output = join(directory, "out");
  addMix(join(addFeat(resolveInputPath("good.feat")), "filtered_func_data.ica"), 8);
  put(resolveInputPath("good.feat/hand_labels_noise.txt"), "[9]");
  put(resolveInputPath("damaged.feat/filtered_func_data.nii.gz"), "text");
  put(resolveInputPath("empty.feat/design.fsf"), "");
  put(resolveInputPath("gave_up.ica/log.txt"), "");
  addMix(resolveInputPath("orphan.ica"), 5);
  addMix(join(addFeat(resolveInputPath("other.feat")), "filtered_func_data.ica"), 8, 50);
  Deno.symlinkSync("absent", resolveInputPath("link.feat"));
  const { code, stderr } = await boldrank("audit", resolveInputPath(""), "-o", output);
  assert.equal(code, 1);
  const causes = [
    /damaged.*not a NIfTI/,
    /empty.*no filtered_func/,
    /gave_up.*did not finish/,
    /orphan.*neither at its recorded path/,
  ];
  for (const cause of [...causes, /other.*50 rows/, /link\.feat: is a link/, /noise\.txt: names component 9/]) {
    assert.match(stderr, cause);
    assert.match(Deno.readTextFileSync(join(output, "audit.html")), cause);
  }
  assert.deepEqual(readRows(output).map((row) => [row.used_dim, row.noise_components]), [["8", "n/a"]]);
  assert.match(readRows(output)[0].flags, /unreadable labels/);
  addImages(resolveInputPath("orphan_bold"), resolveInputPath("orphan.ica/mask"));
  assert.match((await assertSucceeds("audit", resolveInputPath("orphan.ica"), "-o", output)).stderr, /1 estimated/);
  await assertFails(2, /never changes/, "audit", resolveInputPath(""), "-o", resolveInputPath("good.feat/audit"));
  await assertFails(2, /name the directory/, "audit", resolveInputPath(""));
  await assertFails(1, /holds no \.feat/, "audit", output, "-o", output);
});

Deno.test("an assessment allows for the count's range and a tolerance of 10%", () => {
  const assess = (usedOrder, expectedOrder) =>
    assessOrder(usedOrder, expectedOrder, { count: 40, countRange: [30, 45] });
  assert.deepEqual([26, 27, 55, 56].map((used) => assess(used, 45)), [
    "too coarse",
    "about right",
    "about right",
    "too fine",
  ]);
  assert.deepEqual([assess(17, 20), assess(20, 20), assess(10, 10)], ["too coarse", "about right", "about right"]);
});

testInTemporaryDirectory("boldrank's decomposition is assessed with its recorded preprocessing", async (directory) => {
  const bold = writeMovingRun(directory, "sub-01/func/sub-01_task-rest", simulateMovingRun(), { dummies: 2 });
  const output = join(directory, "audit"),
    steps = ["--dummy-scans", 2, "--smooth", 6, "--high-pass", 30, "--regress", "trans_*"];
  await assertSucceeds("ica", bold, ...steps, "-o", join(directory, "results/run.ica"));
  await assertSucceeds("audit", join(directory, "results"), "-o", output, "--no-report");
  const [row] = readRows(output), { Estimate, ComponentCount } = readJson(directory, "results/run.ica/boldrank.json");
  assert.deepEqual(
    [row.verdict, ...[row.used_dim, row.model_order, row.volumes, row.fwhm].map(Number)],
    ["about right", ComponentCount, Estimate.ModelOrder, 78, Number((Estimate.Resels ** (1 / 3)).toPrecision(7))],
  );
  assert.match(row.redo, /--high-pass 30 .*--regress 'trans_\*' .*--smooth 6 /);
});
