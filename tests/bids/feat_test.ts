import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { basename, dirname, join, relative } from "node:path";
import { gzipSync } from "node:zlib";
import { tsvParse } from "d3-dsv";
import { openFeatDirectory } from "../../lib/formats/fsl/feat_directory.ts";
import { readVolumes } from "../../lib/image/image.ts";
import { readDesignFilters, readDesignRepetitionTime } from "../../lib/formats/fsl/design.ts";
import { openNifti } from "../../lib/formats/nifti.ts";
import { range, standardDeviation } from "../../lib/compute/linalg/statistics.ts";
import { convertTableToMatrix, readTable } from "../../lib/formats/table.ts";
import {
  addT1,
  COREGISTRATION,
  formatItkTransform,
  getMotionRow,
  put,
  RUNS,
  VOLUMES,
  writeFmriprepDirectoryForFix,
} from "../helpers/fmriprep_directory.ts";
import {
  assertClose,
  assertFails,
  assertSucceeds,
  assertValidSidecar,
  boldrank,
  createNormalSampler,
  readJson,
  snapshotDirectory,
  testInTemporaryDirectory,
} from "../helpers/common.ts";
import { encodeTestNifti } from "../helpers/nifti_files.ts";

function testOnStudy(name, body) {
  testInTemporaryDirectory(name, (directory) => {
    const input = writeFmriprepDirectoryForFix(directory), output = join(directory, "out put");
    const call = ["bids", input, output, "participant", "--preset", "feat", "--no-report"];
    const only = (i) => [...call, "--only", `${RUNS[i][0]}_desc-preproc_bold.nii.gz`];
    return body({ directory, input, output, call, only, stem: (i) => join(output, `${RUNS[i][0]}_desc-boldrankFeat`) });
  });
}

const readMatrix = (...path) => convertTableToMatrix(readTable(join(...path)));

async function readImageVolumes(...path) {
  const image = await openNifti(join(...path));
  return await Array.fromAsync(readVolumes(image, 0, image.volumes));
}

testOnStudy("--write-feat writes what FIX reads, for every kind of space", async ({ input, call, stem }) => {
  const before = snapshotDirectory(input), kept = Array.from({ length: VOLUMES - 2 }, (_, t) => t + 2);
  await assertSucceeds(...call, "--write-feat", "--dummy-scans", "auto", "--high-pass", 60);
  for (const [i, base] of [2000, 1000, 2000, 4000, 3000].entries()) {
    const feat = `${stem(i)}.feat`, tr = i === 3 ? 1.5 : 2;
    const run = await openNifti(join(feat, "filtered_func_data.nii.gz"));
    assert.deepEqual([run.volumes, run.repetitionTime], [kept.length, tr]);
    assert.deepEqual(readDesignFilters(join(feat, "design.fsf")), { smooth: 5, highPass: 60 });
    assert.equal(readDesignRepetitionTime(join(feat, "design.fsf")), tr);
    const rotationsFirst = kept.map(getMotionRow).map((row) => [...row.slice(3), ...row.slice(0, 3)]);
    assertClose(readMatrix(feat, "mc/prefiltered_func_data_mcf.par"), rotationsFirst);
    const mix = readMatrix(feat, "filtered_func_data.ica/melodic_mix");
    const sidecar = readJson(feat, "filtered_func_data.ica/boldrank.json");
    assert.deepEqual([mix.rows, mix.columns], [kept.length, sidecar.ComponentCount]);
    assert.equal(sidecar.Estimate.MelodicDim, readJson(`${stem(i)}_mask.json`).MelodicDim);
    assertValidSidecar("ica", sidecar);
    assert.deepEqual([...(await readImageVolumes(feat, "reg/highres.nii.gz"))[0].slice(0, 4)], [base, 0, base + 2, 0]);
  }
  const feat = `${stem(1)}.feat`, volumes = await readImageVolumes(feat, "filtered_func_data.nii.gz");
  const mean = volumes[0].map((_, v) => volumes.reduce((sum, volume) => sum + volume[v], 0) / volumes.length);
  for (const name of ["mean_func", "reg/example_func"]) {
    assertClose(await readImageVolumes(feat, `${name}.nii.gz`), mean, 1e-6);
  }
  assert.deepEqual(await readImageVolumes(feat, "mask.nii.gz"), [mean.map((value) => Number(value !== 0))]);
  // The T1's last column is at x = −8, which is 8 mm along the run's. The native run's transform adds (−1, −2, 3).
  const createTranslation = ([x, y, z]) => [[1, 0, 0, x], [0, 1, 0, y], [0, 0, 1, z], [0, 0, 0, 1]];
  assertClose(readMatrix(feat, "reg/highres2example_func.mat"), createTranslation([8, 6, 4]));
  assertClose(readMatrix(feat, "reg/example_func2highres.mat"), createTranslation([-8, -6, -4]));
  assertClose(readMatrix(`${stem(4)}.feat`, "reg/highres2example_func.mat"), createTranslation([9, 4, 7]));
  assert.deepEqual(snapshotDirectory(input), before);
});

testOnStudy("--ica writes what boldrank ica does, and confounds that match the run", async (study) => {
  const { directory, input, only, stem } = study, options = ["--dummy-scans", 3, "--seed", 5];
  await assertSucceeds(...only(1), "--ica", "--write-prepared", ...options);
  const bold = join(input, `${RUNS[1][0]}_desc-preproc_bold.nii.gz`), direct = join(directory, "direct.ica");
  await assertSucceeds("ica", bold, "--preset", "feat", ...options, "-o", direct);
  const withoutSidecar = (path) => ({ ...snapshotDirectory(path), "boldrank.json": null });
  assert.deepEqual(withoutSidecar(`${stem(1)}.ica`), withoutSidecar(direct));
  const [fullRun, cut] = [join(dirname(bold), RUNS[1][2]), `${stem(1)}_timeseries.tsv`]
    .map((path) => [...tsvParse(Deno.readTextFileSync(path))]);
  assert.deepEqual(cut, fullRun.slice(3));
  await assertSucceeds("dimest", `${stem(1)}_bold.nii.gz`, "--regress", "framewise_displacement");
  await assertSucceeds(...only(1));
  assert.ok(!existsSync(`${stem(1)}_timeseries.tsv`));
});

testOnStudy(
  "with or without its outlier volumes, a run and its tables have the same rows",
  async ({ input, only, stem }) => {
    const bold = join(input, `${RUNS[1][0]}_desc-preproc_bold.nii.gz`),
      volumes = await readImageVolumes(bold),
      outliers = 20;
    volumes[outliers].fill(0);
    put(bold, gzipSync(encodeTestNifti([20, 20, 16, VOLUMES], volumes.flatMap((volume) => [...volume]))));
    for (const drop of [[], ["--drop-spoiled"]]) {
      await assertSucceeds(...only(1), "--write-feat", "--write-prepared", "--overwrite", "--dummy-scans", 1, ...drop);
      const kept = volumes.map((_, t) => t).filter((t) => t > 0 && (t !== outliers || drop.length === 0)),
        feat = `${stem(1)}.feat`;
      const firstMotion = kept.map((t) => getMotionRow(t)[0]);
      assertClose(readTable(openFeatDirectory(feat).motion).column(3), firstMotion);
      assertClose(readTable(`${stem(1)}_timeseries.tsv`).column(0), firstMotion);
      assert.equal(readMatrix(feat, "filtered_func_data.ica/melodic_mix").rows, kept.length);
      assert.equal((await openNifti(join(feat, "filtered_func_data.nii.gz"))).volumes, kept.length);
    }
  },
);

testOnStudy(
  "a decomposition and its labels are replaced only with --overwrite",
  async ({ input, output, only, stem }) => {
    const call = [...only(1), "--write-feat"],
      sidecar = join(`${stem(1)}.feat`, "filtered_func_data.ica/boldrank.json");
    await assertSucceeds(...call);
    const labels = put(join(`${stem(1)}.feat`, "hand_labels_noise.txt"), "[1]");
    assert.match((await assertSucceeds(...call, "--overwrite")).stderr, /0 done, 1 already/);
    put(sidecar, JSON.stringify({ ...readJson(sidecar), InputDigest: "of another release" }));
    const before = snapshotDirectory(output);
    assert.match((await assertSucceeds(...call)).stderr, /0 done, 1 already/);
    await assertFails(1, /other inputs or settings.*--overwrite/, ...call, "--smooth", 3);
    addT1(input, "sub-01/anat/sub-01", 7);
    await assertFails(1, /other inputs or settings/, ...call);
    const { [relative(output, `${stem(1)}_status.json`)]: statusDigest, ...after } = snapshotDirectory(output);
    assert.ok(statusDigest, "a failed run gets a status record");
    assert.deepEqual(after, before);
    assert.match(
      (await assertSucceeds(...call, "--overwrite", "--dim", 2)).stderr,
      /now in .*\.feat\.old-1.*\[PUT_ASIDE\]/,
    );
    assert.deepEqual([existsSync(labels), readJson(sidecar).ComponentCount], [false, 2]);
    assert.ok(!existsSync(`${stem(1)}_status.json`));
    const backupPath = `${stem(1)}.feat.old-1`;
    for (const [name, digest] of Object.entries(snapshotDirectory(backupPath))) {
      assert.equal(digest, before[relative(output, join(`${stem(1)}.feat`, name))]);
    }
    assert.equal(Deno.readTextFileSync(join(backupPath, "hand_labels_noise.txt")), "[1]");
    await assertFails(2, /--seed needs --ica/, ...only(1), "--seed", 2);
  },
);

testOnStudy("what FIX needs and fMRIPrep did not write is named", async ({ input, call, only, stem }) => {
  addT1(input, "sub-02/ses-c/anat/sub-02_ses-c", 5000);
  await assertFails(1, /could be sub-02_ses-a_desc-preproc_T1w.nii.gz or sub-02_ses-c/, ...only(4), "--write-feat");
  Deno.removeSync(join(input, "sub-02/ses-c"), { recursive: true });
  Deno.removeSync(join(input, COREGISTRATION));
  Deno.removeSync(join(input, "sub-02/ses-a/anat/sub-02_ses-a_space-MNI152NLin6Asym_desc-preproc_T1w.nii.gz"));
  Deno.removeSync(join(input, "sub-01/anat/sub-01_desc-brain_mask.nii.gz"));
  put(join(input, "sub-01/func", RUNS[2][2]), "trans_x\n" + "0\n".repeat(VOLUMES));
  const { code, stderr } = await boldrank(...call, "--write-feat"), lines = stderr.split("\n");
  assert.equal(code, 1);
  const causes = [
    /desc-brain_mask beside/,
    /lacks a motion/,
    /Add MNI152NLin6Asym to its --output-spaces/,
    /from-boldref/,
  ];
  causes.forEach((cause, i) => assert.match(lines.find((line) => line.includes(basename(RUNS[i + 1][0]))), cause));
  assert.deepEqual(RUNS.map((_, i) => existsSync(`${stem(i)}.feat`)), [true, false, false, false, false]);
});

testOnStudy("FIX's motion has had the run's own temporal steps", async ({ input, output, call }) => {
  // One voxel of each run follows the head, which jumps between the runs and drifts in each.
  const normal = createNormalSampler(2), voxel = 10 + 20 * (10 + 20 * 8);
  for (const [i, [stem, _, table]] of [RUNS[0], RUNS[2]].entries()) {
    const shift = range(VOLUMES).map((t) => normal() + 9 * i + t / 10),
      bold = join(input, `${stem}_desc-preproc_bold.nii.gz`);
    const rows = shift.map((x) => [x, ...range(5).map(() => normal())].join("\t"));
    put(join(input, dirname(stem), table), ["trans_x\ttrans_y\ttrans_z\trot_x\trot_y\trot_z", ...rows].join("\n"));
    const volumes = await readImageVolumes(bold);
    volumes.forEach((volume, t) => i === 1 && t === 7 ? volume.fill(0) : volume[voxel] = 1000 + 20 * shift[t]);
    put(bold, gzipSync(encodeTestNifti([20, 20, 16, VOLUMES], volumes.flatMap((volume) => [...volume]))));
  }
  const selection = [
    "--write-feat",
    "--dim",
    3,
    "--overwrite",
    "--smooth",
    0,
    "--participant-label",
    "01",
    "--space",
    "MNI152NLin6Asym",
  ];
  const cases = [
    ["run-1_", ["--high-pass", 40, "--high-pass-kind", "cosine"]],
    ["run-10_", ["--high-pass", 0, "--detrend", 2, "--dummy-scans", 2]],
    ["", ["--join", "session", "--high-pass", 50]],
  ];
  for (const [run, options] of cases) {
    await assertSucceeds(...call, ...selection, ...options);
    const feat = join(output, `sub-01/func/sub-01_task-rest_${run}space-MNI152NLin6Asym_res-2_desc-boldrankFeat.feat`);
    const timeCourse = (await readImageVolumes(feat, "filtered_func_data.nii.gz")).map((volume) => volume[voxel]);
    const parameter = readTable(join(feat, "mc/prefiltered_func_data_mcf.par")).column(3);
    const regressor = (await readImageVolumes(feat, "mc/prefiltered_func_data_mcf_conf_hp.nii.gz")).map((volume) =>
      volume[3]
    );
    for (const other of [parameter, regressor]) {
      const [a, b] = [timeCourse, other].map((x) => Array.from(x, (value) => value / standardDeviation(x)));
      const r = 1 - standardDeviation(a.map((value, t) => value - b[t])) ** 2 / 2;
      // Joined runs are scaled apart, by their noise.
      assert.ok(r > (run ? 0.9999 : 0.98), `${options}: ${r}`);
    }
    assert.match(Deno.readTextFileSync(join(feat, "design.fsf")), /temphp_yn\) 0/);
    assert.equal(readDesignFilters(join(feat, "design.fsf")).highPass, options[options.indexOf("--high-pass") + 1]);
  }
});

testOnStudy("the anatomy and its transform may have other names, and be chained", async ({ input, only, stem }) => {
  Deno.removeSync(join(input, COREGISTRATION));
  Deno.removeSync(join(input, "sub-02/ses-a/anat"), { recursive: true });
  const anat = join(input, "sub-02/ses-b/anat/sub-02_ses-b"), t1 = addT1(input, "sub-02/ses-b/anat/sub-02_ses-b", 500);
  Deno.renameSync(t1, `${anat}_desc-preproc_T2w.nii.gz`);
  Deno.renameSync(`${anat}_desc-brain_mask.nii.gz`, `${anat}_space-T2w_desc-brain_mask.nii.gz`);
  // A quarter turn, and a shift with a quarter turn back. In the wrong order they would shift along another axis.
  const writeTransform = (name, values) =>
    put(join(input, `sub-02/ses-b/func/sub-02_ses-b_${name}_mode-image_xfm.txt`), formatItkTransform(values));
  writeTransform("task-rest_from-run_to-session", [0, -1, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0]);
  writeTransform("from-session_to-T2w", [0, 1, 0, -1, 0, 0, 0, 0, 1, 2, -1, 3]);
  writeTransform("task-other_from-run_to-T2w", [1, 0, 0, 0, 1, 0, 0, 0, 1, 50, 50, 50]);
  await assertSucceeds(...only(4), "--write-feat", "--dim", 2);
  const matrix = readMatrix(`${stem(4)}.feat`, "reg/highres2example_func.mat");
  assertClose(matrix, [[1, 0, 0, 9], [0, 1, 0, 4], [0, 0, 1, 7], [0, 0, 0, 1]]);
  assert.equal((await readImageVolumes(`${stem(4)}.feat`, "reg/highres.nii.gz"))[0][0], 500);
});
