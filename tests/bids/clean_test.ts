import assert from "node:assert/strict";
import { cpSync, existsSync } from "node:fs";
import { join } from "node:path";
import { range } from "../../lib/compute/linalg/statistics.ts";
import { readTable } from "../../lib/formats/table.ts";
import { classify, clean } from "../../mod.ts";
import {
  assertClose,
  assertSucceeds,
  assertValidSidecar,
  boldrank,
  DATA,
  listFilesUnder,
  readJson,
  snapshotDirectory,
  testInTemporaryDirectory,
} from "../helpers/common.ts";
import { put } from "../helpers/fmriprep_directory.ts";
import { readAllVolumes, simulateMovingRun, writeAnatomy, writeMovingRun } from "../helpers/moving_runs.ts";
import { getWarningCodes, mapRunValues } from "../helpers/runs.ts";
import { formatTestGifti, simulateSurfaceRows } from "../helpers/surface_files.ts";

const STEPS = ["--preset", "aroma", "--dim", 4];

/** Writes an fMRIPrep directory. `runs` maps each file stem to a result of `simulateMovingRun`. */
function writeDataset(directory, runs) {
  const input = join(directory, "fmriprep"), output = join(directory, "out");
  put(join(input, "dataset_description.json"), "{}");
  for (const [stem, run] of Object.entries(runs)) {
    writeMovingRun(input, stem, run, { dummies: 2 });
    writeAnatomy(input, stem.slice(0, 6));
  }
  return {
    input,
    output,
    call: (...options) => ["bids", input, output, "participant", ...STEPS, "--clean", ...options],
  };
}

async function readGroupRows({ input, output }) {
  await assertSucceeds("bids", input, output, "group");
  const [names, ...rows] = Deno.readTextFileSync(join(output, "group.tsv")).trimEnd().split("\n").map((line) =>
    line.split("\t")
  );
  return rows.map((cells) => Object.fromEntries(names.map((name, i) => [name, cells[i]])));
}

testInTemporaryDirectory(
  "a run is cleaned as the commands clean it, and new hand labels redo only the cleaning",
  async (directory) => {
    const moving = simulateMovingRun(),
      outliers = { ...moving, run: mapRunValues(moving.run, (value, t) => t === 30 ? 0 : value) };
    const dataset = writeDataset(directory, { "sub-01/func/sub-01_task-rest": outliers }), { output, call } = dataset;
    const stem = join(output, "sub-01/func/sub-01_task-rest_space-T1w_desc-boldrankAroma"),
      hand = `${stem}.ica/hand_labels_noise.txt`;
    await assertSucceeds(...call("--write-prepared"));
    const sidecar = readJson(`${stem}Clean_bold.json`), cleaned = await readAllVolumes(`${stem}Clean_bold.nii.gz`);
    assertValidSidecar("clean", sidecar);
    assert.match(Deno.readTextFileSync(`${stem}.ica/report.html`), /"name":"T1".*is in CSF/);
    assert.match(
      Deno.readTextFileSync(`${stem}Clean_report.html`),
      /Spatial ICA with 4 components.*were classified.*The cleaning cost an average of/,
    );
    assert.deepEqual(readJson(`${stem}_labels.json`).Rules.toSorted(), ["csf", "frequency", "motion", null]);
    const [direct] = (await clean(`${stem}_bold.nii.gz`, { ica: `${stem}.ica`, labels: `${stem}_labels.txt` })).runs();
    const size = cleaned[0].length;
    assertClose(
      cleaned.slice(2).toSpliced(28, 1),
      range(78).map((t) => direct.data.subarray(t * size, (t + 1) * size)).toSpliced(28, 1),
      1e-6,
    );
    assertClose(cleaned[30], cleaned[29], 0.15);
    assert.deepEqual(["Clean_timeseries", "_mixing", "_labels"].map((name) => readTable(`${stem}${name}.tsv`).rows), [
      80,
      80,
      4,
    ]);
    assert.match((await assertSucceeds(...call())).stderr, /1 already up to date/);

    const before = snapshotDirectory(output),
      sumModificationTimes = () =>
        Deno.statSync(`${stem}_mask.json`).mtime.getTime() + Deno.statSync(`${stem}.ica/melodic_mix`).mtime.getTime();
    const initialTimes = sumModificationTimes();
    put(hand, "[4]");
    assert.match((await readGroupRows(dataset))[0].flags, /stale cleaning/);
    await assertSucceeds(...call("--strategy", "regfilt"));
    const after = snapshotDirectory(output),
      redone = Object.keys(before).filter((path) => before[path] !== after[path]);
    assert.deepEqual(redone.map((path) => path.split("Aroma")[1]), [
      ".ica/report.html",
      "Clean_bold.json",
      "Clean_bold.nii.gz",
      "Clean_dof.nii.gz",
      "Clean_report.html",
    ]);
    const [row] = await readGroupRows(dataset);
    assert.deepEqual(
      [sumModificationTimes(), row.order, row.components_removed, row.labelled_by, row.degrees_of_freedom_spent],
      [initialTimes, "4", "1", "hand", "1"],
    );
    const links = Array.from(
      Deno.readTextFileSync(join(output, "group.html")).matchAll(/<a href="(.*?)"/g),
      ([, path]) => path,
    );
    assert.deepEqual(links.map((path) => existsSync(join(output, path))), [true, true, true]);

    put(hand, "../sub-02_task-rest_space-T1w_desc-boldrankAroma.ica\n[4]");
    assert.match((await boldrank(...call())).stderr, /labels the components of .*sub-02/);
    Deno.renameSync(hand, hand.replace(".txt", " (1).txt"));
    assert.match((await assertSucceeds(...call())).stderr, /not hand_labels_noise \(1\)\.txt.*LABELS_UNUSED/);
    assert.deepEqual(await readAllVolumes(`${stem}Clean_bold.nii.gz`), cleaned);
    put(`${stem}_labels.txt`, "[2]");
    assert.match((await boldrank(...call())).stderr, /has been changed.*move it to .*hand_labels_noise\.txt/);
  },
);

testInTemporaryDirectory(
  "joined sessions are written under their own names, also with --write-feat",
  async (directory) => {
    const stems = ["a", "b"].map((session) => `sub-01/ses-${session}/func/sub-01_ses-${session}_task-rest`);
    const second = simulateMovingRun({ volumes: 60, seed: 2 }),
      runs = [simulateMovingRun(), { ...second, run: mapRunValues(second.run, (value) => 3 * value) }];
    const dataset = writeDataset(directory, { [stems[0]]: runs[0], [stems[1]]: runs[1] });
    await assertSucceeds(...dataset.call("--join", "participant", "--strategy", "regfilt", "--shrink", "--write-feat"));
    for (const [i, stem] of stems.entries()) {
      const name = join(dataset.output, `${stem}_space-T1w_desc-boldrankAromaJoinedClean`),
        volumes = await readAllVolumes(`${name}_bold.nii.gz`);
      assert.deepEqual(
        [volumes.length, readTable(`${name}_timeseries.tsv`).rows, existsSync(`${name}_dof.nii.gz`)],
        [80 - 20 * i, 80 - 20 * i, true],
      );
      assertClose(volumes[9][13 + 26 * (13 + 26 * 14)], 1000 * 3 ** i, 0.05);
    }
    const [row] = await readGroupRows(dataset);
    assert.ok(row.components_removed === "3" && Number(row.degrees_of_freedom_spent) < 3);
  },
);

testInTemporaryDirectory("the group flags a run that lost far more than the others", async (directory) => {
  const moving = simulateMovingRun({ volumes: 40 }),
    stems = range(5).map((i) => `sub-01/func/sub-01_task-rest_run-${i + 1}`);
  const dataset = writeDataset(directory, Object.fromEntries(stems.map((stem) => [stem, moving])));
  await assertSucceeds(...dataset.call("--no-report").filter((word) => word !== "--clean"), "--ica");
  stems.forEach((stem, i) =>
    put(join(dataset.output, `${stem}_space-T1w_desc-boldrankAroma.ica/hand_labels_noise.txt`), i ? "[4]" : "[2, 3, 4]")
  );
  await assertSucceeds(...dataset.call("--no-report", "--strategy", "regfilt"));
  assert.deepEqual((await readGroupRows(dataset)).map(({ flags }) => /high share removed,high cost/.test(flags)), [
    true,
    false,
    false,
    false,
    false,
  ]);
});

testInTemporaryDirectory("a surface is cleaned by hand labels, and says that it needs them", async (directory) => {
  const input = join(directory, "in"),
    output = join(directory, "out"),
    name = (side) => `sub-01/func/sub-01_task-rest_${side}space-fsaverage5`;
  for (const [seed, side] of ["hemi-L_", "hemi-R_"].entries()) {
    put(
      join(input, `${name(side)}_bold.func.gii`),
      formatTestGifti(simulateSurfaceRows({ side: 20, volumes: 40, sources: 2, seed })),
    );
  }
  const call = [
    "bids",
    input,
    output,
    "participant",
    "--preset",
    "none",
    "--space",
    "fsaverage5",
    "--tr",
    2,
    "--dim",
    3,
    "--clean",
    "--shrink",
  ];
  assert.match((await boldrank(...call)).stderr, /needs a volume.*by hand/);
  put(join(output, `${name("")}_desc-boldrank.ica/hand_labels_noise.txt`), "[1]");
  await assertSucceeds(...call);
  assert.equal((await readAllVolumes(join(output, `${name("hemi-R_")}_desc-boldrankClean_bold.func.gii`))).length, 40);
  assert.match((await assertSucceeds(...call)).stderr, /1 already up to date/);
  assert.equal((await readGroupRows({ input, output }))[0].components_removed, "1");
});

testInTemporaryDirectory("a directory of release 0.2.0 is cleaned by the labels in it", async (directory) => {
  cpSync(join(DATA, "format2"), directory, { recursive: true });
  const feat = listFilesUnder(directory).find((path) => path.endsWith("hand_labels_noise.txt")).replace(/\/[^/]*$/, "");
  const before = snapshotDirectory(feat), [input, output] = [join(directory, "fmriprep"), join(feat, "../../..")];
  const { sidecar } = await clean(feat, {
    ica: feat,
    labels: join(feat, "hand_labels_noise.txt"),
    strategy: "regfilt",
  });
  await assertSucceeds(
    "bids",
    input,
    output,
    "participant",
    "--preset",
    "feat",
    "--smooth",
    0,
    "--write-feat",
    "--clean",
    "--strategy",
    "regfilt",
    "--no-report",
  );
  const written = readJson(feat.replace(/\.feat$/, "Clean_bold.json"));
  assertClose(written.VarianceLeft, sidecar.VarianceLeft, 1e-4);
  assert.deepEqual([written.NoiseComponents, snapshotDirectory(feat)], [sidecar.NoiseComponents, before]);
  for (const each of [sidecar, written, (await classify(feat)).sidecar]) {
    assert.equal(getWarningCodes(each)[0], "OUTDATED_ICA");
  }
  assert.doesNotMatch(await (await classify(feat)).report(), /Spatial ICA with/);
});
