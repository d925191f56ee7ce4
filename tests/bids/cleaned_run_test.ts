// The cleaned run as the next tool sees it.
import assert from "node:assert/strict";
import { cpSync } from "node:fs";
import { join } from "node:path";
import { tsvParse } from "d3-dsv";
import { getRows, transpose } from "../../lib/compute/linalg/matrix.ts";
import { mean, range, sum } from "../../lib/compute/linalg/statistics.ts";
import { convertTableToMatrix, readTable } from "../../lib/formats/table.ts";
import { clean, readDecomposition } from "../../mod.ts";
import {
  assertClose,
  assertFails,
  assertSucceeds,
  assertValidSidecar,
  computeFileDigest,
  DATA,
  readJson,
  snapshotDirectory,
  testInTemporaryDirectory,
} from "../helpers/common.ts";
import { put } from "../helpers/fmriprep_directory.ts";
import { readAllVolumes, simulateMovingRun, writeMovingRun } from "../helpers/moving_runs.ts";
import { getVolumeSize, mapRunValues } from "../helpers/runs.ts";
import { encodeTestCifti } from "../helpers/surface_files.ts";

const STEM = "sub-01/func/sub-01_task-rest", MOVING = simulateMovingRun();
const METADATA = {
  RepetitionTime: 2,
  StartTime: 0.96,
  SliceTimingCorrected: true,
  DelayTime: 0.1,
  TaskName: "resting state",
};

function createStudy(directory, runs = { [STEM]: MOVING }) {
  const input = join(directory, "fmriprep"), output = join(directory, "out");
  put(join(input, "dataset_description.json"), "{}");
  put(join(input, "task-rest_bold.json"), JSON.stringify({ EchoTime: 0.03, StartTime: 0 }));
  for (const [stem, run] of Object.entries(runs)) {
    writeMovingRun(input, stem, run, { dummies: 2 });
    put(
      join(input, `${stem}_space-T1w_desc-preproc_bold.json`),
      JSON.stringify({ ...METADATA, Sources: ["bids:raw:x"] }),
    );
  }
  const getArguments = (...options) => [
    "bids",
    input,
    output,
    "participant",
    "--preset",
    "aroma",
    "--dim",
    4,
    "--no-report",
    ...options,
  ];
  return { input, output, getArguments, stem: join(output, `${STEM}_space-T1w_desc-boldrankAroma`) };
}

testInTemporaryDirectory(
  "the cleaned run has its source's volumes and metadata, and lists its steps",
  async (directory) => {
    const { input, output, getArguments, stem } = createStudy(directory, {
      [STEM]: { ...MOVING, run: mapRunValues(MOVING.run, (value, t) => t === 30 ? 0 : t < 2 ? 2 * value : value) },
    });
    const options = [
      "--clean",
      "--strategy",
      "regfilt",
      "--regress",
      "rot_?,motion_outlier*",
      "--drop-spoiled",
      "--write-prepared",
    ];
    assert.match(
      (await assertSucceeds(...getArguments(...options))).stderr,
      /lacks 3 of the source's 80 volumes.*VOLUMES_DROPPED/,
    );
    const sidecar = readJson(`${stem}Clean_bold.json`),
      [run] = sidecar.Runs,
      volumes = await readAllVolumes(`${stem}Clean_bold.nii.gz`);
    assert.partialDeepStrictEqual(sidecar, { ...METADATA, EchoTime: 0.03, Confounds: ["rot_x", "rot_y", "rot_z"] });
    assert.equal(sidecar.DegreesOfFreedomSpent, sidecar.NoiseComponents.length + 3);
    assert.ok(!sidecar.Sources.includes("bids:raw:x"));
    assert.deepEqual(
      [volumes.length, run.UncleanedVolumes, run.Preprocessing.map(({ Step }) => Step)],
      [80, [1, 2, 31], ["Smooth", "Regress"]],
    );
    for (const t of [0, 1, 30]) assertClose(mean(volumes[t]), mean(volumes[50]), 0.01);
    assert.equal(readJson(`${stem}_bold.json`).DroppedVolumeCount, 3);

    const listMarked = (path) =>
      getRows(transpose(convertTableToMatrix(readTable(path)))).map((
        column,
      ) => [column.indexOf(1), sum(column), column.length]);
    const sharedTable = join(output, `${STEM}_desc-confounds_timeseries.tsv`);
    assert.deepEqual(listMarked(`${stem}Clean_timeseries.tsv`), [[0, 1, 80], [1, 1, 80], [30, 1, 80]]);
    assert.deepEqual(listMarked(sharedTable), [[0, 1, 80], [1, 1, 80]]);

    const original = Deno.readTextFileSync(join(input, `${STEM}_desc-confounds_timeseries.tsv`));
    put(sharedTable, original);
    assert.match((await assertSucceeds(...getArguments(...options, "--shrink"))).stderr, /FOREIGN_CONFOUNDS/);
    assert.equal(Deno.readTextFileSync(sharedTable), original);
  },
);

testInTemporaryDirectory("every removal option is in the cache key, and changes the cleaned run", async (directory) => {
  const { getArguments, stem } = createStudy(directory), digests = new Set();
  const variants = [
    [],
    ["--aggressive"],
    ["--strategy", "regfilt"],
    ["--strategy", "regfilt", "--aggressive"],
    ["--strategy", "regfilt", "--aggressive", "--shrink"],
  ];
  for (const options of variants) {
    assert.match((await assertSucceeds(...getArguments("--clean", ...options))).stderr, /1 done/);
    digests.add(computeFileDigest(`${stem}Clean_bold.nii.gz`));
  }
  assert.equal(digests.size, variants.length);
});

testInTemporaryDirectory(
  "--clean-space cleans the unsmoothed run and a surface with the same decomposition",
  async (directory) => {
    const { input, output, getArguments, stem } = createStudy(directory), { run } = MOVING, size = getVolumeSize(run);
    const voxels = range(size).filter((v) => run.mask[v]).filter((_, i) => i % 4 === 0);
    put(
      join(input, `${STEM}_space-fsLR_den-91k_bold.dtseries.nii`),
      encodeTestCifti(range(80).map((t) => Float32Array.from(voxels, (v) => run.data[t * size + v]))),
    );
    const call = getArguments("--strategy", "regfilt", "--clean-space", "T1w", "fsLR");
    await assertSucceeds(...call);
    const options = { ica: `${stem}.ica`, labels: `${stem}_labels.txt`, strategy: "regfilt" };
    const [expected] = (await clean(join(input, `${STEM}_space-T1w_desc-preproc_bold.nii.gz`), options)).runs();
    const unsmoothed = await readAllVolumes(`${stem}UnsmoothedClean_bold.nii.gz`);
    assertClose(unsmoothed, expected, 0);
    assert.deepEqual(readJson(`${stem}UnsmoothedClean_bold.json`).Runs[0].Preprocessing, []);
    const surface = await readAllVolumes(
      join(output, `${STEM}_space-fsLR_den-91k_desc-boldrankAromaUnsmoothedClean_bold.dtseries.nii`),
    );
    assertClose(surface.slice(2), unsmoothed.slice(2).map((volume) => voxels.map((v) => volume[v])), 1e-6);

    assert.match((await assertSucceeds(...call)).stderr, /1 already up to date/);
    put(`${stem}.ica/hand_labels_noise.txt`, "[2]");
    await assertSucceeds(...call);
    assert.partialDeepStrictEqual(readJson(`${stem}UnsmoothedClean_bold.json`), {
      NoiseComponents: [2],
      LabelOrigin: "hand",
    });
    await assertFails(1, /no such run for --clean-space MNI305/, ...getArguments("--clean-space", "MNI305"));
    writeMovingRun(input, STEM, MOVING, { space: "_space-MNI305", dummies: 2 });
    await assertFails(2, /one decomposition for each run.*--space/, ...call);
  },
);

testInTemporaryDirectory("--join --clean leaves the cleaning of each single run alone", async (directory) => {
  const { output, getArguments } = createStudy(directory, {
    [`${STEM}_run-2`]: MOVING,
    [`${STEM}_run-10`]: simulateMovingRun({ volumes: 60, seed: 2 }),
  });
  await assertSucceeds(...getArguments("--clean"));
  const before = snapshotDirectory(output);
  await assertSucceeds(...getArguments("--clean", "--join", "session"));
  assert.partialDeepStrictEqual(snapshotDirectory(output), before);
  assert.equal(
    (await readAllVolumes(join(output, `${STEM}_run-10_space-T1w_desc-boldrankAromaJoinedClean_bold.nii.gz`))).length,
    60,
  );
});

testInTemporaryDirectory(
  "format 3 opens whole, and is cleaned again with its decompositions and hand labels",
  async (directory) => {
    cpSync(join(DATA, "format3"), directory, { recursive: true });
    const [input, output] = ["fmriprep", "out"].map((name) => join(directory, name));
    const readRows = () => tsvParse(Deno.readTextFileSync(join(output, "group.tsv"))),
      released = readRows(),
      before = snapshotDirectory(output);
    const stem = join(output, `${STEM}_space-MNI152NLin6Asym_desc-boldrankAroma`),
      columns = ["name", "order", "components_removed", "labelled_by", "degrees_of_freedom_spent"];
    assertValidSidecar("clean", readJson(`${stem}Clean_bold.json`));
    assert.equal(readDecomposition(join(output, "group.gica")).components, 3);
    await assertSucceeds("bids", input, output, "group", "--no-report");
    assert.deepEqual(...[readRows(), released].map((rows) => rows.map((row) => columns.map((key) => row[key]))));
    await assertSucceeds(
      "dualreg",
      join(output, "group.gica"),
      `${stem}Clean_bold.nii.gz`,
      "-o",
      join(directory, "study.dr"),
    );
    const shorter = await readAllVolumes(`${stem}Clean_bold.nii.gz`);

    await assertSucceeds(
      "bids",
      input,
      output,
      "participant",
      "--preset",
      "aroma",
      "--dummy-scans",
      2,
      "--clean",
      "--strategy",
      "regfilt",
      "--no-report",
    );
    const after = snapshotDirectory(output);
    assert.deepEqual(
      Object.keys(before).filter((path) => !after[path] || path.includes(".ica/") && after[path] !== before[path]),
      [],
    );
    assert.deepEqual([shorter.length, readJson(`${stem}Clean_bold.json`).NoiseComponents], [38, [1, 3]]);
    assertClose((await readAllVolumes(`${stem}Clean_bold.nii.gz`)).slice(2), shorter, 1e-6);
  },
);
