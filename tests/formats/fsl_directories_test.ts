import assert from "node:assert/strict";
import { cpSync, existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { readDesignFilters, readDesignRepetitionTime } from "../../lib/formats/fsl/design.ts";
import { computeFlirtMatrices, convertFlirtToWorld } from "../../lib/formats/fsl/flirt.ts";
import { openMelodicDirectory } from "../../lib/formats/fsl/melodic_directory.ts";
import { findDecomposedRun, readRecordedRuns } from "../../lib/formats/fsl/recorded_runs.ts";
import { createDefaultGrid } from "../../lib/image/grid.ts";
import { readDisplacements } from "../../lib/stages/preprocess/motion.ts";
import { resolveInput } from "../../lib/stages/preprocess/resolve.ts";
import { range } from "../../lib/compute/linalg/statistics.ts";
import { dimest, ica, readDecomposition, readLabels } from "../../mod.ts";
import {
  assertClose,
  assertFails,
  assertSucceeds,
  assertValidSidecar,
  COMMAND,
  DATA,
  execute,
  snapshotDirectory,
  testInTemporaryDirectory,
} from "../helpers/common.ts";
import { addFeat, addImages, addMix, formatDesign } from "../helpers/feat_directories.ts";
import { getMotionRow, put, RUNS, VOLUMES, writeFmriprepDirectoryForFix } from "../helpers/fmriprep_directory.ts";
import { formatTestGifti, simulateSurfaceRows } from "../helpers/surface_files.ts";

Deno.test("a directory written by MELODIC opens", async () => {
  const directory = openMelodicDirectory(join(DATA, "ica"));
  assert.deepEqual([directory.components, directory.sidecar, (await directory.maps()).volumes], [15, undefined, 15]);
  assert.equal(directory.spectra().rows, Math.ceil(directory.volumes / 2));
  assert.equal(await directory.thresholded(1), undefined);
  assert.throws(() => openMelodicDirectory(DATA), /has no melodic_mix/);
});

testInTemporaryDirectory(
  "a decomposition of joined runs reads back its time courses, runs and motion",
  async (directory) => {
    const input = writeFmriprepDirectoryForFix(directory), output = join(directory, "a/joined.ica");
    const bolds = [RUNS[0], RUNS[2]].map(([stem]) => join(input, `${stem}_desc-preproc_bold.nii.gz`));
    const result = await ica(bolds, { dim: 3, dummyScans: 2, output }), read = readDecomposition(output);
    assertClose(read.mix, result.mix, 1e-9);
    assert.deepEqual([(await read.maps()).data, (await read.maps()).mask], [result.maps().data, result.mask()]);
    const volumes = range(VOLUMES).slice(2),
      motion = volumes.map(getMotionRow).map((row) => [...row.slice(3), ...row.slice(0, 3)]);
    assert.deepEqual(read.motion(), [...motion, ...motion]);
    const opened = openMelodicDirectory(output), runs = readRecordedRuns(opened);
    assert.deepEqual(runs.map(({ files, start, volumes }) => [files, start, volumes]), [
      [[bolds[0]], 0, volumes],
      [[bolds[1]], 58, volumes],
    ]);
    assert.deepEqual([opened.repetitionTime(), findDecomposedRun(opened)], [2, undefined]);
  },
);

testInTemporaryDirectory(
  "a decomposition of two hemispheres opens as one image, and can be audited",
  async (directory) => {
    const pair = ["L", "R"].map((side, seed) =>
      put(
        join(directory, `a.${side}.func.gii`),
        formatTestGifti(simulateSurfaceRows({ side: 20, volumes: 40, sources: 2, peak: [4, 6], seed })),
      )
    );
    const result = await ica(pair, { dim: 3, output: join(directory, "a.ica") }),
      opened = openMelodicDirectory(join(directory, "a.ica"));
    assert.deepEqual((await readDecomposition(opened.path).maps()).data, result.maps().data);
    assert.deepEqual([findDecomposedRun(opened), (await opened.thresholded(3)).grid.shape[0]], [pair, 800]);
    assert.match((await assertSucceeds("audit", opened.path, "-o", join(directory, "out"))).stderr, /1 estimated/);
  },
);

testInTemporaryDirectory("the recorded run takes precedence over another with the same name", async (directory) => {
  const resolvePath = (path) => join(directory, path),
    findRun = (path) => findDecomposedRun(openMelodicDirectory(resolvePath(path)));
  for (const stem of ["data/run", "out/run", "out/data/run"]) addImages(resolvePath(stem), resolvePath("mask"));
  const logs = [
    `-i ${resolvePath("data/run")} -o ${resolvePath("out/x")}`,
    "--in=data/run.nii.gz --outdir=out/x",
    "-i /old/data/run -o /old/out/x",
  ];
  for (const log of logs) {
    put(join(addMix(resolvePath("out/x"), 4), "log.txt"), `/fsl/bin/melodic ${log}\n`);
    assert.deepEqual(findRun("out/x"), [resolvePath("data/run.nii.gz")], log);
  }
  put(resolvePath("out/x/log.txt"), "melodic -i data/run\n");
  assert.throws(() => findRun("out/x"), /could be .* or /);
  await execute([...COMMAND, "ica", "run.nii.gz", "--dim", 2, "-o", "../out/y.ica"], { cwd: resolvePath("data") });
  assert.deepEqual(findRun("out/y.ica"), [resolvePath("data/run.nii.gz")]);
});

testInTemporaryDirectory(
  "audit identifies decompositions by content, including in HCP's directory layout",
  async (directory) => {
    const resolvePath = (path) => join(directory, "in", path),
      expected = ["bold.ica+", "hcp/all_hp0.ica/filtered_func_data.ica", "melodic"];
    for (const stem of ["bold", "hcp/all_hp0"]) addImages(resolvePath(stem), join(directory, "mask"));
    for (const name of expected) addMix(resolvePath(name), 6);
    put(resolvePath("melodic/log.txt"), `melodic -i ${resolvePath("bold")}\n`);
    put(resolvePath(`${expected[1]}/log.txt`), "melodic -i all_hp0_vnts -o all_hp0.ica/filtered_func_data.ica\n");
    put(resolvePath("hcp/run1_hp0.ica/mc/prefiltered_func_data_mcf_conf_hp.nii.gz"), "");
    assert.equal(
      (await assertSucceeds("audit", resolvePath(""), "--dry-run")).stdout,
      expected.map((name) => `${resolvePath(name)}\n`).join(""),
    );
    assert.match(
      (await assertSucceeds("audit", resolvePath(""), "-o", join(directory, "out"), "--no-report")).stdout,
      /3 about right/,
    );
  },
);

testInTemporaryDirectory(
  "labels that name another decomposition are rejected, but those of a copy are accepted",
  (directory) => {
    const [decomposition] = [["a", 4], ["copy", 4], ["other", 5]].map(([name, count]) =>
      openMelodicDirectory(addMix(join(directory, name), count))
    );
    assert.deepEqual(readLabels(put(join(directory, "l.txt"), "copy\n[2]"), decomposition).noise, [2]);
    assert.throws(
      () => readLabels(put(join(directory, "l.txt"), "other\n[2]"), decomposition),
      /labels the components of .*other/,
    );
    assert.throws(() => readLabels(put(join(directory, "l.txt"), " ".repeat(2 ** 21)), decomposition), {
      code: "PAST_LIMIT",
    });
  },
);

testInTemporaryDirectory("a design's TR is parsed or rejected, and never ignored", async (directory) => {
  const feat = addFeat(join(directory, "run.feat")), writeDesign = (text) => put(join(feat, "design.fsf"), text);
  for (const value of ["7.2e-1", '"0.72"', "{.72}", "0,72", "0.72 ;# s", "0.72 # s", `0.72${" ".repeat(300_000)}`]) {
    assert.equal(
      readDesignRepetitionTime(writeDesign(`${" \n".repeat(300_000)}set fmri(tr) 3\nset fmri(tr) ${value}\n`)),
      0.72,
    );
  }
  for (const value of ["2s", "-2", "0", "2000", "", "$tr"]) {
    writeDesign(`set fmri(tr) ${value}\n`);
    await assert.rejects(dimest(feat), /design\.fsf: fmri\(tr\) is .*--tr/);
  }
  assert.equal((await dimest(feat, { tr: 3 })).RepetitionTime, 3);
  assert.deepEqual(readDesignFilters(writeDesign(`set fmri(filtering_yn) 0\n${formatDesign()}`)), {
    smooth: 0,
    highPass: 0,
  });
});

testInTemporaryDirectory("a FEAT directory's motion is read, and ica writes its mask", async (directory) => {
  const feat = addFeat(join(directory, "run.feat")), mask = join(directory, "used.nii.gz");
  put(
    join(feat, "mc/prefiltered_func_data_mcf.par"),
    range(VOLUMES).map((t) => t < 9 ? "0 0 0 0 0 0\n" : "0.01 0 0 0 -1 0\n").join(""),
  );
  assertClose(readDisplacements(await resolveInput(feat), 8).slice(0, 3), [0, 1.5, 0]);
  const { stdout } = await assertSucceeds(
    "ica",
    feat,
    "--dim",
    2,
    "-o",
    join(directory, "a.ica"),
    "--write-mask",
    mask,
    "--json",
  );
  assert.equal((await dimest(feat, { mask })).VoxelCount, JSON.parse(stdout).VoxelCount);
  await assertFails(
    2,
    /name of its own/,
    "ica",
    feat,
    "-o",
    join(directory, "b.ica"),
    "--report",
    join(directory, "b.ica/melodic_mix"),
  );
});

Deno.test("converting a transform to a FLIRT matrix and back is the identity", () => {
  const [a, b] = [createDefaultGrid([9, 8, 7], [1, 2, 3]), {
    ...createDefaultGrid([5, 6, 7], [2, 2, 2]),
    neurological: true,
  }];
  const world = [[0, -1, 0, 4], [1, 0, 0, 5], [0, 0, 1, 6]];
  assertClose(convertFlirtToWorld(a, b, computeFlirtMatrices(a, b, world).toReference), world);
});

testInTemporaryDirectory(
  "--overwrite deletes no foreign files, and keeps labels with their components",
  async (directory) => {
    const feat = addFeat(join(directory, "run.feat")), output = join(feat, "filtered_func_data.ica");
    const rerunIca = (dim) => assertSucceeds("ica", feat, "-o", output, "--overwrite", "--dim", dim);
    await rerunIca(3);
    await rerunIca(4);
    const foreignFiles = [
      "hand_labels_noise.txt",
      "fix/features.csv",
      "filtered_func_data.ica/notes/a",
      "filtered_func_data.ica/stats/b",
    ];
    for (const name of foreignFiles) put(join(feat, name), "[1]");
    const before = snapshotDirectory(feat), labelled = snapshotDirectory(output);
    await rerunIca(4);
    assert.deepEqual(snapshotDirectory(feat), before);
    assert.match((await rerunIca(5)).stderr, /now in .*filtered_func_data\.ica\.old-1/);
    assert.deepEqual(snapshotDirectory(`${output}.old-1`), {
      ...labelled,
      [foreignFiles[0]]: before[foreignFiles[0]],
      [foreignFiles[1]]: before[foreignFiles[1]],
    });
    assert.deepEqual(foreignFiles.filter((name) => existsSync(join(feat, name))), []);
    // A directory that MELODIC wrote must not be deleted either.
    Deno.removeSync(join(output, "boldrank.json"));
    await rerunIca(5);
    assert.equal(readDecomposition(`${output}.old-2`).components, 5);
  },
);

testInTemporaryDirectory("a format 2 result opens completely, and its labels survive a rerun", async (directory) => {
  cpSync(join(DATA, "format2"), directory, { recursive: true });
  const func = join(directory, "out/sub-01/func"),
    feat = join(func, "sub-01_task-rest_space-T1w_desc-boldrankFeat.feat");
  const call = ["bids", join(directory, "fmriprep"), join(directory, "out")],
    read = readDecomposition(feat),
    before = snapshotDirectory(feat);
  assertValidSidecar("ica", read.sidecar);
  assert.deepEqual([(await read.maps()).shape[3], read.motion().length], [4, read.mix.length]);
  assert.deepEqual(readLabels(read.labelFiles[0].path, read).noise, [1, 3]);
  assert.match((await assertSucceeds(...call, "group")).stdout, /for 1 run/);
  await assertSucceeds("audit", feat, "-o", join(directory, "audit"));
  const rerun = [...call, "participant", "--preset", "feat", "--smooth", 0, "--write-feat"];
  await assertSucceeds(...rerun);
  assert.deepEqual(snapshotDirectory(feat), before);
  await assertSucceeds(...rerun, "--overwrite");
  const labelled = readdirSync(func).map((name) => join(func, name)).filter((path) =>
    existsSync(join(path, "hand_labels_noise.txt"))
  );
  assert.deepEqual(labelled.map((path) => readDecomposition(path).mix), [read.mix]);
});
