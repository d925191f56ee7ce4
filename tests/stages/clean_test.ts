import assert from "node:assert/strict";
import { join } from "node:path";
import { computeCorrelation } from "../../lib/algorithms/denoise/quality.ts";
import { mean, range, standardDeviation } from "../../lib/compute/linalg/statistics.ts";
import { classify, clean, ica } from "../../mod.ts";
import {
  assertClose,
  assertFails,
  assertSucceeds,
  assertValidSidecar,
  createNormalSampler,
  readJson,
  snapshotDirectory,
  testInTemporaryDirectory,
} from "../helpers/common.ts";
import { put } from "../helpers/fmriprep_directory.ts";
import {
  formatRows,
  GRID,
  readAllVolumes,
  simulateMovingRun,
  writeMovingRun,
  writeTestImage,
} from "../helpers/moving_runs.ts";
import { getVolumeSize, getWarningCodes, mapRunValues, selectVolumes } from "../helpers/runs.ts";
import { encodeTestCifti, formatTestGifti } from "../helpers/surface_files.ts";

const MOVING = simulateMovingRun(),
  { run, mix, motion } = MOVING,
  SIZE = getVolumeSize(run),
  STEM = "sub-01/func/sub-01_task-rest";
// The centres of the fast source, and of the signal.
const [FAST, SIGNAL] = [[16, 8, 10], [16, 17, 11]].map(([x, y, z]) => x + 26 * (y + 26 * z));
const getVoxelSeries = ({ data }, voxel) => Float64Array.from(range(data.length / SIZE), (t) => data[t * SIZE + voxel]);
const getTimeCourse = (rows, k) => Float64Array.from(rows, (row) => row[k]);

async function writeDecomposition(directory, source = run, options = { mix }) {
  await ica(source, { ...options, output: join(directory, "run.ica") });
  return join(directory, "run.ica");
}

testInTemporaryDirectory(
  "the command writes a run without its noise, a sidecar, a map and a report, on any threads",
  async (directory) => {
    const bold = writeMovingRun(directory, STEM, MOVING),
      getPath = (name) => join(directory, "out", name),
      output = await writeDecomposition(directory, bold);
    await classify(output, { output: getPath("labels.txt") });
    const call = [
      "clean",
      bold,
      "--ica",
      output,
      "--labels",
      getPath("labels.txt"),
      "-o",
      getPath("clean.nii.gz"),
      "--strategy",
      "regfilt",
    ];
    const { stderr } = await assertSucceeds(...call, "--shrink", "--report", getPath("clean.html"), "--threads", 1),
      before = snapshotDirectory(directory);
    const sidecar = readJson(getPath("clean.json")), [map] = await readAllVolumes(getPath("clean_dof.nii.gz"));
    assertValidSidecar("clean", sidecar);
    assert.match(stderr, /Removed 2 of 4 components, at a cost of 0\.\d degrees of freedom on average/);
    assertClose(mean(map.filter((_, v) => run.mask[v])), sidecar.DegreesOfFreedomSpent, 1e-5);
    assert.ok(map[FAST] > 0.95 && map[SIGNAL] < 0.5 && sidecar.LabelledBy === "rule" && sidecar.DvarsMotionCorrelation);
    const page = Deno.readTextFileSync(getPath("clean.html"));
    assert.equal(page.match(/data:image\/png/g).length, 2);
    assert.match(page, /Head motion.*DVARS.*Pruim/s);
    await assertSucceeds(...call, "--shrink", "--report", getPath("clean.html"), "--threads", 3);
    assert.deepEqual(snapshotDirectory(directory), before);

    await assertSucceeds(...call);
    const volumes = await readAllVolumes(getPath("clean.nii.gz")),
      series = (voxel) => Float64Array.from(volumes, (volume) => volume[voxel]);
    assert.ok(
      Math.abs(computeCorrelation(series(FAST), getTimeCourse(mix, 2))) < 0.05 &&
        computeCorrelation(series(SIGNAL), getTimeCourse(mix, 3)) > 0.9,
    );
    assertClose(mean(series(FAST)), mean(getVoxelSeries(run, FAST)), 1e-6);
    assert.ok(!("out/clean_dof.nii.gz" in snapshotDirectory(directory)));
  },
);

testInTemporaryDirectory(
  "dropped and outlier volumes are interpolated, and do not affect the fit",
  async (directory) => {
    const uncleaned = [0, 1, 30],
      outliers = mapRunValues(run, (value, t) => t === 30 ? NaN : t < 2 ? 3 * value : value);
    const isValid = (t) => !uncleaned.includes(t), valid = selectVolumes(run, isValid);
    const referenceIca = await writeDecomposition(join(directory, "plain"), valid, {
      mix: mix.filter((_, t) => isValid(t)),
    });
    const [expected] = (await clean(valid, { ica: referenceIca, labels: [1, 3], strategy: "regfilt" })).runs();
    for (const dropSpoiled of [false, true]) {
      const rows = mix.filter((_, t) => t > 1 && (t !== 30 || !dropSpoiled));
      const options = {
        ica: await writeDecomposition(join(directory, `${dropSpoiled}`), outliers, {
          mix: rows,
          dummyScans: 2,
          dropSpoiled,
        }),
        labels: [1, 3],
        strategy: "regfilt",
      };
      const { sidecar, runs } = await clean(outliers, options), [fullRun] = runs();
      assert.deepEqual(sidecar.Runs[0].UncleanedVolumes, [1, 2, 31]);
      assertClose(selectVolumes(fullRun, isValid).data, expected.data, 1e-6);
      // The noise has an SD of 15, around 1000. These volumes held 3000 and NaN.
      assertClose(uncleaned.map((t) => fullRun.data[t * SIZE + FAST]), [1000, 1000, 1000], 0.05);
      const [cut] = (await clean(selectVolumes(outliers, (t) => t > 1 && (t !== 30 || !dropSpoiled)), options)).runs();
      assertClose(selectVolumes(cut, (t) => dropSpoiled || t !== 28).data, expected.data, 1e-6);
    }
  },
);

testInTemporaryDirectory("a volume's decomposition cleans a surface", async (directory) => {
  const options = { ica: await writeDecomposition(directory), labels: [1, 3], strategy: "regfilt" },
    voxelSet = range(SIZE).filter((v) => run.mask[v]).slice(1000, 1600);
  const getRows = ({ data }, voxels) => range(80).map((t) => Float32Array.from(voxels, (v) => data[t * SIZE + v]));
  const expected = getRows((await clean(run, options)).runs()[0], voxelSet);
  const cifti = put(join(directory, "a.dtseries.nii"), encodeTestCifti(getRows(run, voxelSet)));
  await clean(cifti, { ...options, output: join(directory, "b.dtseries.nii") });
  assertClose(await readAllVolumes(join(directory, "b.dtseries.nii")), expected, 1e-6);
  const halves = ["L", "R"].map((side, i) =>
    put(join(directory, `a.${side}.func.gii`), formatTestGifti(getRows(run, voxelSet.slice(300 * i, 300 * i + 300))))
  );
  await clean(halves, { ...options, output: join(directory, "b.func.gii") });
  assertClose(await readAllVolumes(join(directory, "b.R.func.gii")), expected.map((row) => row.slice(300)), 1e-6);
  const { sidecar } = await clean(cifti, { ...options, shrink: true, output: join(directory, "c.dtseries.nii") });
  assertClose(
    mean((await readAllVolumes(join(directory, "c_dof.dscalar.nii")))[0]),
    sidecar.DegreesOfFreedomSpent,
    1e-5,
  );
  assert.ok(sidecar.DegreesOfFreedomSpent > 0.1 && sidecar.DegreesOfFreedomSpent < 1.5);
});

testInTemporaryDirectory("joined runs are written separately, each in its own units", async (directory) => {
  const second = simulateMovingRun({ volumes: 60, seed: 2 }),
    larger = { ...second, run: mapRunValues(second.run, (value) => 7 * value) };
  const bolds = [MOVING, larger].map((each, i) => writeMovingRun(directory, `${STEM}_run-${i + 1}`, each));
  const output = await writeDecomposition(directory, bolds, { mix: [...mix, ...second.mix] }),
    out = join(directory, "out");
  assert.deepEqual((await classify(output)).sidecar.NoiseComponents, [1, 3]);
  const { sidecar, runs } = await clean(bolds.toReversed(), {
    ica: output,
    labels: [1, 3],
    regress: ["rot_x"],
    strategy: "regfilt",
    output: out,
  });
  assert.equal(sidecar.DegreesOfFreedomSpent, 4);
  [MOVING, larger].forEach((source, i) => {
    const fast = getVoxelSeries(runs()[i], FAST);
    assertClose(mean(fast), mean(getVoxelSeries(source.run, FAST)), 1e-6);
    assertClose(standardDeviation(fast), 15 * 7 ** i, 0.3);
    assertClose(
      standardDeviation(getVoxelSeries(runs()[i], SIGNAL)),
      standardDeviation(getVoxelSeries(source.run, SIGNAL)),
      0.05,
    );
  });
  assert.deepEqual(
    (await readAllVolumes(join(out, "sub-01_task-rest_run-2_space-T1w_desc-clean_bold.nii.gz")))[5],
    runs()[1].data.slice(5 * SIZE, 6 * SIZE),
  );
  await assert.rejects(clean(bolds[0], { ica: output, labels: [1] }), /joins 2 runs.* 1 was given/);
  const another = writeMovingRun(directory, `${STEM}_run-3`, larger);
  await assert.rejects(
    clean([bolds[0], another], { ica: output, labels: [1] }),
    /run-3.*is not from the run that .* made from: .*run-2/,
  );
});

testInTemporaryDirectory("confounds get the filter that the run has had, and no other", async (directory) => {
  const normal = createNormalSampler(3),
    jitter = range(80).map(() => normal()),
    drift = (t) => Math.cos(Math.PI * (t + 0.5) / 80);
  const confounds = put(join(directory, "c.tsv"), formatRows([["a"], ...jitter.map((x, t) => [x + 5 * drift(t)])]));
  const raw = mapRunValues(run, (value, t) => value && value + 20 * (jitter[t] + 5 * drift(t)));
  const measureResidualSd = async (source, options) => {
    const { sidecar, runs } = await clean(source, {
      labels: [],
      strategy: "regfilt",
      confounds,
      regress: ["a"],
      ...options,
    });
    return { sidecar, sd: standardDeviation(getVoxelSeries(runs()[0], 13 + 26 * (13 + 26 * 17))) };
  };
  for (const steps of [{ highPass: 100 }, { highPass: 100, highPassKind: "cosine" }, { detrend: 2 }]) {
    const output = join(directory, Object.values(steps).join()),
      prepared = (await ica(raw, { ...steps, dim: 4, output })).prepared();
    const [filtered, unfiltered] = [
      await measureResidualSd(prepared, { ica: output }),
      await measureResidualSd(raw, { ica: output }),
    ];
    assert.deepEqual(
      [filtered, unfiltered].map(({ sidecar }) => [sidecar.ConfoundFilter.length, sidecar.DegreesOfFreedomSpent]),
      [[1, 1], [0, 1]],
    );
    // The noise has an SD of 15, and the confound would add 20.
    assert.ok(filtered.sd < 18 && unfiltered.sd < 18, `${filtered.sd} and ${unfiltered.sd}`);
    if (Object.keys(steps).join() !== "highPass") continue;
    Deno.removeSync(join(output, "boldrank.json"));
    const [unknown, explicit] = [
      await measureResidualSd(prepared, { ica: output }),
      await measureResidualSd(prepared, { ica: output, highPass: 100 }),
    ];
    assert.deepEqual([getWarningCodes(unknown.sidecar), explicit.sd], [["FILTER_UNKNOWN"], filtered.sd]);
    assert.ok(unknown.sd > 22);
  }
});

testInTemporaryDirectory(
  "labels and runs that do not belong to the directory are rejected, and nothing is lost",
  async (directory) => {
    const getPath = (name) => join(directory, name),
      bold = writeTestImage(getPath("a.nii"), run.shape, run.data),
      output = await writeDecomposition(directory);
    const assertCleanFails = (pattern, labels, run = bold, out = "b.nii", ...more) =>
      assertFails(1, pattern, "clean", run, "--ica", output, "--labels", labels, "-o", getPath(out), ...more);
    const par = put(getPath("m.par"), formatRows(motion)), good = put(getPath("good.txt"), "[1]");
    await classify(output, { motion: [par], output: getPath("stale.txt") });
    await classify(await writeDecomposition(getPath("other"), run, { dim: 4 }), {
      motion: [par],
      output: getPath("others.txt"),
    });
    await ica(run, { mix: mix.map((row) => row.toReversed()), output, overwrite: true });
    put(getPath("many.txt"), "[1, 9]");
    put(getPath("few.txt"), "x.ica\n1, Signal, False\n2, Movement, True\n[2]\n");
    put(getPath("mine.json"), "{}");
    writeTestImage(getPath("short.nii"), [...GRID, 79], run.data.subarray(SIZE));
    const before = snapshotDirectory(directory);
    await assertCleanFails(/many\.txt: names component 9/, getPath("many.txt"));
    await assertCleanFails(/few\.txt: labels components 1 to 2, but the decomposition has 4/, getPath("few.txt"));
    await assertCleanFails(/others\.txt: .*labels the components of .*other/, getPath("others.txt"));
    await assertCleanFails(/stale\.txt: was written for another decomposition/, getPath("stale.txt"));
    await assertCleanFails(/short\.nii: has 79 volumes, but the decomposition has 80/, good, getPath("short.nii"));
    await assertCleanFails(/a\.nii: .*also an input/, good, bold, "a.nii");
    await assertCleanFails(/mask\.nii\.gz: .*also an input/, good, bold, "run.ica/mask.nii.gz");
    await assertCleanFails(/mine\.json: .*not the sidecar of a cleaning/, good, bold, "mine.nii");
    await assertCleanFails(/need about \d+ MiB/, good, bold, "b.nii", "--mem-mb", 60);
    await assertFails(2, /name the labels/, "clean", bold, "--ica", output, "-o", getPath("b.nii"));
    assert.deepEqual(snapshotDirectory(directory), before);
  },
);
