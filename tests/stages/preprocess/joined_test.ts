import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { getRowsInTimeOrder, readVolumes } from "../../../lib/image/image.ts";
import { openNifti } from "../../../lib/formats/nifti.ts";
import { convertTableToMatrix, readTable } from "../../../lib/formats/table.ts";
import { mean, median, standardDeviation } from "../../../lib/compute/linalg/statistics.ts";
import { planRun } from "../../../lib/stages/preprocess/plan.ts";
import { withPreparedRun } from "../../../lib/stages/preprocess/prepare.ts";
import { resolveInput } from "../../../lib/stages/preprocess/resolve.ts";
import { getSubsampleSize } from "../../../lib/compute/threads/subsample.ts";
import { analyse, dimest, ica, simulate, sweep } from "../../../mod.ts";
import {
  addRun,
  addT1,
  getMotionRow,
  put,
  RUNS,
  VOLUMES,
  writeFmriprepDirectoryForFix,
} from "../../helpers/fmriprep_directory.ts";
import {
  assertClose,
  assertFails,
  assertSucceeds,
  assertValidSidecar,
  createNormalSampler,
  readJson,
  testInTemporaryDirectory,
} from "../../helpers/common.ts";
import { encodeTestNifti } from "../../helpers/nifti_files.ts";
import { encodeTestCifti, formatTestGifti, simulateSurfaceRows } from "../../helpers/surface_files.ts";

const GRID = [20, 20, 16], SIZE = 6400;

/** One simulated run cut into several, each with its own baseline and its own gain across the brain. */
function simulateRuns(lengths, options, gain = (i, v) => (1 + i) * Math.exp(0.03 * (i - 1) * (v % 20))) {
  const { run } = simulate({ grid: GRID, volumes: lengths.reduce((a, b) => a + b), fwhm: 1, peak: [4, 6], ...options });
  let end = 0;
  return lengths.map((T, i) => {
    const data = run.data.slice(end, end += T * SIZE).map((value, at) => gain(i, at % SIZE) * (value + 300 * i));
    return { ...run, data, shape: [...GRID, T] };
  });
}

const writeRunFile = (path, { shape, data }, header) => put(path, encodeTestNifti(shape, data, header));
const getTimeCourse = (data, v, [first, last]) =>
  Array.from({ length: last - first + 1 }, (_, t) => data[(first - 1 + t) * SIZE + v]);

Deno.test("runs too short for their sources give the count together, in any order", async () => {
  const simulateShortRuns = (seed) => simulateRuns([20, 24, 20, 22, 20], { sources: 20, peak: [2, 3], seed }),
    orders = [];
  for (const seed of [1, 2, 3, 4, 5]) orders.push((await dimest(simulateShortRuns(seed))).ModelOrder);
  // An SD from 20 volumes is imprecise, so the residual of a strong map can just exceed the threshold.
  assert.ok(median(orders) === 20 && orders.every((order) => order === 20 || order === 21), String(orders));
  const runs = simulateShortRuns(1), sidecar = await dimest(runs);
  assert.deepEqual((await dimest(runs.toReversed())).Eigenvalues, sidecar.Eigenvalues);
  assertValidSidecar("dimest", sidecar);
});

Deno.test("each run has its own noise autocorrelation", async () => {
  const runs = [0, 0.6].map((ar, seed) => simulate({ grid: GRID, volumes: 80, fwhm: 2, sources: 0, ar, seed }).run);
  assert.equal((await dimest(runs, { highPass: 60 })).ModelOrder, 0);
});

Deno.test("the joined run has no mean, and the average of the runs' noise, even where gains differ by voxel", async () => {
  const normal = createNormalSampler(1),
    gains = [0, 1].map((i) => Float64Array.from({ length: SIZE }, () => (1 + i) * Math.exp(normal() / 2)));
  const runs = simulateRuns([150, 120], { sources: 0 }, (i, v) => gains[i][v]),
    { sidecar, prepared, report } = await analyse(runs);
  const { data, mask } = prepared(), brain = [...mask.keys()].filter((v) => mask[v]);
  for (const { Rows } of sidecar.Runs) {
    const errors = brain.map((v) => {
      const expected = mean(runs.map((run) => standardDeviation(getTimeCourse(run.data, v, [1, run.shape[3]]))));
      assert.ok(Math.abs(mean(getTimeCourse(data, v, Rows))) < 1e-3 * expected);
      return Math.abs(standardDeviation(getTimeCourse(data, v, Rows)) / expected - 1);
    });
    assert.ok(median(errors) < 0.02, `off by ${median(errors)}`);
  }
  assert.match(await report(), /joining 2 runs/);
});

testInTemporaryDirectory("the sidecar gives each run's rows, and each run is screened alone", async (directory) => {
  const runs = simulateRuns([50, 40], { sources: 3 }), output = join(directory, "joined.nii");
  runs[1].data.fill(0, 9 * SIZE, 10 * SIZE);
  const paths = ["run-2.nii", "run-10.nii"].map((name, i) => writeRunFile(join(directory, name), runs[i]));
  const options = {
    mask: writeRunFile(join(directory, "mask.nii"), { shape: GRID, data: runs[0].mask }),
    dummyScans: 2,
  };
  const call = ["--mask", options.mask, "--dummy-scans", 2, "--write-prepared", output, "--json"];
  const [first, second] = [
    await assertSucceeds("dimest", ...paths, ...call),
    await assertSucceeds("dimest", ...paths.toReversed(), ...call),
  ];
  assert.equal(first.stdout, second.stdout);
  const { Runs, SpoiledVolumes, ModelOrder, VolumeCount } = JSON.parse(first.stdout);
  const records = Runs.map(({ Source, Rows, SpoiledVolumes }) => [Source, Rows, SpoiledVolumes]);
  assert.deepEqual(records, [[paths[0], [1, 48], []], [paths[1], [49, 86], [10]]]);
  assert.deepEqual([SpoiledVolumes, ModelOrder, VolumeCount], [[60], 3, 85]);
  const written = await Array.fromAsync(readVolumes(await openNifti(output), 0, 86)),
    deviations = written.map(standardDeviation);
  assert.deepEqual(deviations.flatMap((sd, t) => sd < 0.01 ? [t] : []), [48 + 7]);
  const { sidecar, mix } = await ica(paths, { ...options, dim: 3 });
  assert.deepEqual([sidecar.Runs, mix.length, mix[55], sidecar.StableComponentCount], [Runs, 86, [0, 0, 0], 3]);
  assertValidSidecar("ica", sidecar);
  assert.deepEqual((await dimest(paths, { ...options, dropSpoiled: true })).Runs[1].Rows, [49, 85]);
});

Deno.test("sweep recovers networks that are planted across joined runs", async () => {
  const runs = simulateRuns([50, 40], { sources: 0 }, () => 1);
  const { sidecar } = await sweep(runs, { networks: 3, orders: [6], highPass: 80, dummyScans: 1 });
  assert.ok(sidecar.Points.some(({ Matches }) => Math.max(...Matches) > 0.95), JSON.stringify(sidecar.Points));
  assertValidSidecar("sweep", sidecar);
});

Deno.test("a joined sweep does not depend on the runs' gains", async () => {
  const [unscaled, scaled] = await Promise.all([1, 64].map(async (gain) => {
    const runs = simulateRuns([50, 40], { sources: 0 }, (i) => i ? gain : 1);
    const { Points } = (await sweep(runs, { networks: 3, orders: [3], starts: 2 })).sidecar;
    return Points.filter(({ ComponentCount }) => ComponentCount === 3).map(({ Matches }) => Matches.at(-1));
  }));
  assertClose(scaled, unscaled, 0.005);
});

Deno.test("the joined mask is what all the runs' masks share", async () => {
  const runs = simulateRuns([30, 30], { sources: 0 }), { mask } = runs[0];
  const masks = [mask.map((flag, v) => v % 5 ? flag : 0), mask.map((flag, v) => v % 7 ? flag : 0)];
  const { mask: analysisMask } = await analyse(runs.map((run, i) => ({ ...run, mask: masks[i] })));
  assert.deepEqual(analysisMask(), masks[0].map((flag, v) => flag & masks[1][v]));
});

Deno.test("each joined run can be restored to its own units", async () => {
  const runs = simulateRuns([30, 24], { sources: 2 }), input = await resolveInput(runs);
  const { fullRun, runs: records } = await withPreparedRun(
    input,
    await planRun(input, {}),
    {},
    (_, prepared) => prepared,
  );
  records.forEach(({ Source, Rows: [first, last] }, i) => {
    const { mean, scale } = fullRun.units[i], { data } = runs[Number(Source.slice(4)) - 1];
    const rows = getRowsInTimeOrder(fullRun).slice(first - 1, last);
    const expected = rows.map((_, t) => Array.from(fullRun.voxels, (voxel) => data[t * SIZE + voxel]));
    assertClose(rows.map((values) => values.map((value, v) => value * scale[v] + mean[v])), expected, 1e-6);
  });
});

testInTemporaryDirectory("different people, and sessions with different T1s, are not joined", async (directory) => {
  const stems = ["sub-01/ses-a", "sub-01/ses-b", "sub-02/ses-a"].map((at) => [at, at.replace("/", "_")]);
  const [a, b, other] = stems.map(([at, name], i) =>
    addRun(directory, [`${at}/func/${name}_task-x_space-T1w`, 2, "c.tsv"], i)
  );
  await assert.rejects(dimest([a, other]), /is of sub-02, but .* is of sub-01/);
  addT1(directory, "sub-01/anat/sub-01", 1);
  assert.equal((await dimest([a, b])).Runs.length, 2);
  for (const [at, name] of stems) addT1(directory, `${at}/anat/${name}`, 1);
  await assert.rejects(dimest([a, b]), /ses-b_desc-preproc_T1w.nii.gz, but .*ses-a_desc-preproc_T1w/);
});

testInTemporaryDirectory("runs that do not belong together are named", async (directory) => {
  const [run] = simulateRuns([12], { sources: 0 }), a = writeRunFile(join(directory, "a.nii"), run, { step: 2 });
  const slow = writeRunFile(join(directory, "slow.nii"), run, { step: 3 });
  const other = writeRunFile(join(directory, "other.nii"), { ...run, shape: [16, 20, 20, 12] }, { step: 2 });
  await assertFails(1, /slow\.nii: has a repetition time of 3 s, but .*a\.nii has 2 s/, "dimest", a, slow);
  await assertFails(1, /other\.nii: has 16×20×20 .*a\.nii has 20×20×16/, "dimest", a, other);
  await assertFails(2, /given twice/, "dimest", a, a);
  await assert.rejects(dimest([a, slow], { confounds: "c.tsv", regress: ["*"] }), /one run's table/);
});

testInTemporaryDirectory(
  "bids joins a session's runs or a participant's, with a directory for FIX",
  async (directory) => {
    const input = writeFmriprepDirectoryForFix(directory),
      output = join(directory, "out"),
      space = "space-MNI152NLin6Asym_res-2";
    const call = [
      "bids",
      input,
      output,
      "participant",
      "--preset",
      "none",
      "--space",
      "MNI152NLin6Asym",
      "--no-report",
    ];
    addRun(input, [`sub-02/ses-b/func/sub-02_ses-b_task-rest_${space}`, 2, RUNS[4][2]], 7);
    const listJobs = async (level) =>
      JSON.parse((await assertSucceeds(...call, "--join", level, "--dry-run", "--json")).stdout);
    assert.equal((await listJobs("session")).length, 3);
    const sidecars = (await listJobs("participant")).map(({ Sidecar }) => Sidecar);
    const stems = [`sub-01/func/sub-01_task-rest_${space}`, `sub-02/func/sub-02_task-go+stop+rest_${space}`];
    assert.deepEqual(sidecars, stems.map((stem) => `${stem}_desc-boldrank_mask.json`));
    const one = [...call, "--participant-label", "01", "--join", "session", "--write-feat", "--dummy-scans", "auto"];
    await assertSucceeds(...one, "--reml", "ar1", "--write-prepared");
    const { Runs } = readJson(output, sidecars[0]), feat = join(output, `${stems[0]}_desc-boldrank.feat`);
    assert.deepEqual(
      [Runs[1].Source, Runs[1].Rows],
      [`bids:fmriprep:${RUNS[2][0]}_desc-preproc_bold.nii.gz`, [59, 116]],
    );
    const motion = Array.from({ length: VOLUMES - 2 }, (_, t) => getMotionRow(t + 2)).map((
      row,
    ) => [...row.slice(3), ...row.slice(0, 3)]);
    assertClose(convertTableToMatrix(readTable(join(feat, "mc/measured.par"))), [...motion, ...motion]);
    for (const name of ["filtered_func_data", "mean_func"]) {
      const [volume] = await Array.fromAsync(readVolumes(await openNifti(join(feat, `${name}.nii.gz`)), 0, 1));
      assert.ok(median(volume.filter(Boolean)) > 500);
    }
    assert.equal(readTable(join(output, `${stems[0]}_desc-boldrank_timeseries.tsv`)).rows, 116);
    assert.match((await assertSucceeds(...one)).stderr, /1 already up to date/);
    assert.match((await assertSucceeds("bids", input, output, "group")).stdout, /joined/);
    await assertFails(1, /has a repetition time/, ...call, "--participant-label", "02", "--join", "participant");
  },
);

testInTemporaryDirectory("bids takes surfaces when --space asks for them", async (directory) => {
  const input = writeFmriprepDirectoryForFix(directory),
    output = join(directory, "out"),
    stem = "sub-01/func/sub-01_task-rest_run-1";
  const rows = (seed) => simulateSurfaceRows({ side: 30, volumes: VOLUMES, fwhm: 1.5, sources: 2, peak: [4, 6], seed });
  put(join(input, `${stem}_space-fsLR_den-91k_bold.dtseries.nii`), encodeTestCifti(rows(1)));
  ["L", "R"].forEach((side, i) =>
    put(join(input, `${stem}_hemi-${side}_space-fsaverage5_bold.func.gii`), formatTestGifti(rows(i + 1)))
  );
  const call = ["bids", input, output, "participant", "--preset", "none", "--regress", "trans_x"];
  assert.doesNotMatch((await assertSucceeds(...call, "--dry-run")).stdout, /space-fs/);
  const surfaces = [...call, "--space", "fsLR", "fsaverage5", "--ica", "--write-prepared"];
  assert.match((await assertSucceeds(...surfaces)).stderr, /2 done/);
  const [cifti, gifti] = ["fsLR_den-91k", "fsaverage5"].map((space) =>
    join(output, `${stem}_space-${space}_desc-boldrank`)
  );
  assert.deepEqual([cifti, gifti].map((name) => readJson(`${name}_mask.json`).VoxelCount), [900, 1800]);
  assert.ok(
    [`${cifti}.ica/melodic_IC.dscalar.nii`, `${gifti.replace("_space-", "_hemi-R_space-")}_bold.func.gii`].every((
      path,
    ) => existsSync(path)),
  );
  assert.match(
    (await assertSucceeds(...call, "--space", "fsaverage:den-10k", "--dry-run")).stdout,
    /^[^\n]*fsaverage5[^\n]*\n$/,
  );
  await assertFails(1, /no preprocessed run matches/, ...call, "--space", "fsaverage:den-41k");
  // As release 0.2.0 named it.
  Deno.renameSync(`${gifti.replace("_space-", "_hemi-R_space-")}_bold.func.gii`, `${gifti}_bold.R.func.gii`);
  assert.match((await assertSucceeds(...surfaces)).stderr, /2 already up to date/);
  assert.match(
    (await assertSucceeds("bids", input, output, "group")).stdout,
    /fsaverage5.*\n.*fsLR|fsLR.*\n.*fsaverage5/,
  );
});

Deno.test("long runs, which take the early rounds one by one, count sources that only show together", async () => {
  const runs = simulateRuns([620, 600, 640], { sources: 6, peak: [0.11, 1.5], ar: 0.3, course: "broadband" });
  const { ModelOrder, NoiseModel } = await dimest(runs);
  assert.deepEqual([ModelOrder, NoiseModel.WhitenedEigenvalues.length], [6, 1860 - 3]);
  assert.ok((await dimest(runs[1])).ModelOrder < 6);
});

Deno.test("in a large mask, whose sources are looked for among some voxels, runs are still scaled by their noise", async () => {
  const n = 44, size = n ** 3, recipe = { grid: [n, n, n], maskShape: "box", volumes: 80, sources: 3, peak: [8, 12] };
  assert.ok(getSubsampleSize(size, 80) < size / 2);
  const { run } = simulate(recipe), noise = simulate({ ...recipe, sources: 0 }).run;
  // The sources are only in the first run, and must not inflate its noise estimate.
  const runs = [run, noise].map(({ data }, i) => ({
    ...run,
    shape: [n, n, n, 40],
    data: data.slice(40 * i * size, 40 * (i + 1) * size),
  }));
  const { sidecar, prepared } = await analyse(runs), { data } = prepared();
  const computeVoxelSd = (values, v, first) =>
    standardDeviation(Array.from({ length: 40 }, (_, t) => values[(first + t) * size + v]));
  const highVarianceVoxels = [...run.mask.keys()].filter((v) =>
    computeVoxelSd(run.data, v, 0) > 3 * computeVoxelSd(noise.data, v, 0)
  );
  const ratios = highVarianceVoxels.map((v) => computeVoxelSd(data, v, 0) / computeVoxelSd(data, v, 40));
  assert.ok(highVarianceVoxels.length > 20 && median(ratios.map((ratio) => Math.max(ratio, 1 / ratio))) > 2.5);
  assert.equal(sidecar.ModelOrder, 3);
});
