import assert from "node:assert/strict";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { readCgroupLimit } from "../../../lib/io/memory_limit.ts";
import { analyse, dimest, reml, remlMatrices, simulate } from "../../../mod.ts";
import { put } from "../../helpers/fmriprep_directory.ts";
import {
  assertFails,
  COMMAND,
  createNormalSampler,
  execute,
  ROOT,
  testInTemporaryDirectory,
} from "../../helpers/common.ts";
import { encodeTestNifti } from "../../helpers/nifti_files.ts";

const GRID = [20, 20, 16], T = 60;
const { run } = simulate({ grid: GRID, volumes: T, sources: 4, peak: [4, 6] });
const writeRunFile = (path, data = run.data) => put(path, encodeTestNifti(run.shape, data));
const formatTsv = (names, cell) =>
  [names, ...Array.from({ length: T }, (_, t) => names.map((_, i) => cell(t, i)))].map((cells) => cells.join("\t"))
    .join("\n");

Deno.test("the module rejects missing, invalid and unknown options", async () => {
  const { voxelSize: _, ...unmeasured } = run;
  await assert.rejects(dimest(unmeasured, { smooth: 5 }), /smoothing needs the voxel size/);
  const cases = [
    [() => dimest({ ...run, repetitionTime: NaN }, { highPass: 50 }), /repetitionTime must be a number .*, but is NaN/],
    [() => dimest({ ...unmeasured, voxel_size: [2, 2, 2] }), /no option "voxel_size"/],
    [() => dimest({ data: run.data }), /shape is missing/],
    [() => dimest(run, { tr: NaN }), /--tr must be a number/],
    [() => dimest(run, { regress: ["a", 1] }), /each item of --regress must be a name, but is 1/],
    [() => dimest(run, { dummyScans: -1 }), /--dummy-scans must be a whole number/],
    [() => reml(run, { X: [[1]] }), /no option "X"/],
    [() => remlMatrices({ covariance: [[1]], components: [[[1]]], X: [[1]] }), /no option "X"/],
  ];
  for (const [call, message] of cases) await assert.rejects(async () => await call(), { code: "USAGE", message });
});

Deno.test("the module's prepared run and mask repeat its estimate", async () => {
  const { sidecar, prepared, mask } = await analyse(run, { preset: "feat" });
  assert.equal(mask().reduce((a, b) => a + b), sidecar.VoxelCount);
  assert.deepEqual((await dimest(prepared())).Eigenvalues, sidecar.Eigenvalues);
});

testInTemporaryDirectory("the module needs only the permissions that the manual names", async (directory) => {
  const flags = /deno run (--allow.*) main\.ts/.exec(Deno.readTextFileSync(join(ROOT, "docs/guide/install.md")))[1]
    .replaceAll("'", "").split(" ");
  const program = `import { analyse, reml } from ${JSON.stringify(join(ROOT, "mod.ts"))};
    await reml(Deno.args[0]);
    const { sidecar, report } = await analyse(Deno.args[0]);
    console.log(sidecar.ModelOrder, (await report()).length > 1000);`;
  const args = [
    "run",
    "--no-prompt",
    "--config",
    join(ROOT, "deno.json"),
    ...flags,
    put(join(directory, "main.ts"), program),
  ];
  const call = (env) =>
    execute([
      Deno.execPath(),
      ...args,
      put(join(directory, "a.nii"), encodeTestNifti(run.shape, run.data, { step: 2 })),
    ], {
      env,
    });
  const { stdout, stderr } = await call({ NO_COLOR: "1" });
  assert.equal(stdout, `${(await dimest(run)).ModelOrder} true\n`, stderr);
  assert.match((await call({ SLURM_MEM_PER_NODE: "50" })).stderr, /may use 50 MiB/);
});

Deno.test("on a fractional mask, each compared order is the method's own", async () => {
  const fractional = { ...run, mask: Float32Array.from(run.mask, (inside, v) => inside * (v % 20 < 9 ? 0.3 : 1)) },
    expected = {};
  for (const method of ["edge", "melodic", "derived", "matched"]) {
    expected[method] = (await dimest(fractional, { method })).ModelOrder;
  }
  assert.notEqual(expected.melodic, (await dimest(run, { method: "melodic" })).ModelOrder);
  for (const method of ["edge", "melodic"]) {
    assert.deepEqual((await analyse(fractional, { method })).sidecar.Comparison, expected);
  }
});

testInTemporaryDirectory("only fMRIPrep's complete table implies that there are no dummy scans", async (directory) => {
  const normal = createNormalSampler(1), bright = run.data.map((x, i) => i < 2 * run.mask.length ? 1.5 * x : x);
  const bold = writeRunFile(join(directory, "sub-1_desc-preproc_bold.nii"), bright),
    fmriprepPath = join(directory, "sub-1_desc-confounds_timeseries.tsv");
  const confounds = put(join(directory, "own.tsv"), formatTsv(["pulse"], normal));
  const countDroppedVolumes = async () => {
    const { Preprocessing } = await dimest(bold, {
      dummyScans: "auto",
      confounds,
      regress: ["pulse"],
      method: "derived",
    });
    return Preprocessing.find(({ Step }) => Step === "DropVolumes")?.Count ?? 0;
  };
  assert.equal(await countDroppedVolumes(), 2);
  put(fmriprepPath, formatTsv(["trans_x"], normal));
  assert.equal(await countDroppedVolumes(), 2);
  put(fmriprepPath, formatTsv(["non_steady_state_outlier00"], (t) => Number(t === 2)));
  assert.equal(await countDroppedVolumes(), 3);
  put(fmriprepPath, formatTsv(["global_signal", "std_dvars", "framewise_displacement"], normal));
  assert.equal(await countDroppedVolumes(), 0);
});

testInTemporaryDirectory("a condition whose name begins like a nuisance's is of interest", async (directory) => {
  const conditions = ["motion_coherent", "aroma_lemon", "drifting_grating", "constant_tone", "rot_mental", "csf_task"];
  const nuisance = [
    "trans_x_derivative1_power2",
    "a_comp_cor_00",
    "drift_1",
    "cosine00",
    "motion_outlier00",
    "aroma_motion_02",
    "R1",
    "csf",
  ];
  const design = put(join(directory, "design.tsv"), formatTsv([...conditions, ...nuisance], createNormalSampler(2)));
  const { sidecar, mask } = await reml(simulate({ grid: [30, 30, 20], volumes: T, fwhm: 0, sources: 0 }).run, {
    design,
    model: "ar1",
  });
  assert.deepEqual(sidecar.EffectsOfInterest, conditions);
  assert.equal(mask().reduce((a, b) => a + b), sidecar.VoxelCount);
});

testInTemporaryDirectory(
  "no output may replace half of a mask, or another output through a link",
  async (directory) => {
    const bold = writeRunFile(join(directory, "a.nii")),
      [hdr, img] = ["hdr", "img"].map((end) => put(join(directory, `mask.${end}`), end));
    for (const command of ["dimest", "reml"]) {
      await assertFails(1, /also an input/, command, bold, "--mask", hdr, "-o", img);
    }
    Deno.symlinkSync("new", join(directory, "link"));
    await assertFails(
      1,
      /another output/,
      "dimest",
      bold,
      "-o",
      join(directory, "new/x"),
      "--report",
      join(directory, "link/x"),
    );
  },
);

testInTemporaryDirectory("a pipe is rejected as a pipe, even if nothing writes to it", async (directory) => {
  const bold = writeRunFile(join(directory, "a.nii")), fifo = join(directory, "fifo.nii");
  await execute(["mkfifo", fifo]);
  for (const rest of [`<(cat ${bold})`, fifo, `${bold} --mask ${fifo}`]) {
    const { code, stderr } = await execute(["bash", "-c", `exec "$@" dimest ${rest}`, "bash", ...COMMAND], {
      signal: AbortSignal.timeout(60_000),
    });
    assert.deepEqual([code, /is a pipe/.test(stderr)], [1, true], stderr);
  }
});

testInTemporaryDirectory("a file smaller than its header declares is rejected", async (directory) => {
  const bytes = encodeTestNifti([512, 512, 512, 100], new Float32Array(1200));
  for (const content of [bytes, gzipSync(bytes)]) {
    await assert.rejects(dimest(put(join(directory, "a.nii"), content)), /holds at most 0 of its 100 volumes/);
  }
});

testInTemporaryDirectory("the memory limit is the minimum over the cgroup hierarchy", async (directory) => {
  put(join(directory, "slurm/job_1/memory.max"), "2000\n");
  put(join(directory, "slurm/job_1/step_0/memory.max"), "max\n");
  assert.equal(readCgroupLimit("0::/slurm/job_1/step_0/task_0\n", directory), 2000);
  put(join(directory, "memory/job_2/memory.limit_in_bytes"), "3000\n");
  put(join(directory, "memory/job_2/step_0/memory.limit_in_bytes"), "9223372036854771712\n");
  assert.equal(readCgroupLimit("5:cpu:/slurm/job_1\n4:memory:/job_2/step_0\n0::/\n", directory), 3000);
  assert.equal(readCgroupLimit("0::/other\n", directory), Infinity);
  await assert.rejects(dimest(run, { memMb: 10 }), { code: "OUT_OF_MEMORY", message: /may use 10 MiB/ });
});
