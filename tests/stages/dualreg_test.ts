import assert from "node:assert/strict";
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { inverse, Matrix, solve } from "ml-matrix";
import { convertTToZ } from "../../lib/algorithms/group/dual_regression.ts";
import { range } from "../../lib/compute/linalg/statistics.ts";
import { dualreg, gica } from "../../mod.ts";
import {
  assertClose,
  assertFails,
  assertSucceeds,
  assertValidSidecar,
  createNormalSampler,
  snapshotDirectory,
  testInTemporaryDirectory,
} from "../helpers/common.ts";
import { put } from "../helpers/fmriprep_directory.ts";
import { readAllVolumes, writeTestImage } from "../helpers/moving_runs.ts";
import { getWarningCodes, mapRunValues, selectVolumes } from "../helpers/runs.ts";
import { computeNetworkMaps, simulateSubjects, splitVolumes, STUDY_PARAMETERS, writeStudy } from "../helpers/study.ts";

const MAPS = computeNetworkMaps();
const writeMapsImage = (path, maps = MAPS, grid = STUDY_PARAMETERS.grid) =>
  writeTestImage(path, [...grid, maps.length], maps.flatMap((map) => [...map]));
const pickVoxels = (volumes, voxels) => volumes.map((volume) => voxels.map((voxel) => volume[voxel]));
const readRows = (path) =>
  Deno.readTextFileSync(path).trim().split("\n").map((line) => line.trim().split(/ +/).map(Number));

/** FSL's two fits, by another library's least squares. */
function computeReferenceFit(run, voxels) {
  const Y = new Matrix(pickVoxels(splitVolumes(run), voxels)),
    G = new Matrix(pickVoxels(MAPS, voxels)).center("row").transpose();
  const timeCourses = solve(G, Y.clone().center("row").transpose()).transpose(),
    A = timeCourses.clone().center("column").scale("column");
  const centred = Y.clone().center("column"), B = solve(A, centred), degreesOfFreedom = Y.rows - A.columns - 1;
  const variances = centred.sub(A.mmul(B)).pow(2).sum("column"), sizes = inverse(A.transpose().mmul(A)).diag();
  const z = B.to2DArray().map((map, k) =>
    map.map((b, v) => convertTToZ(b / Math.sqrt(sizes[k] * variances[v] / degreesOfFreedom), degreesOfFreedom))
  );
  return { timeCourses: timeCourses.to2DArray(), maps: B.to2DArray(), z };
}

async function assertMatchesReference(output, number, run, voxels) {
  const { timeCourses, maps, z } = computeReferenceFit(run, voxels),
    stem = join(output, `dr_stage2_subject0000${number}`);
  assertClose(readRows(join(output, `dr_stage1_subject0000${number}.txt`)), timeCourses, 1e-5);
  assertClose(pickVoxels(await readAllVolumes(`${stem}.nii.gz`), voxels), maps, 1e-5);
  assertClose(pickVoxels(await readAllVolumes(`${stem}_Z.nii.gz`), voxels), z, 1e-4);
  assertClose(pickVoxels(await readAllVolumes(join(output, "dr_stage2_ic0003.nii.gz")), voxels)[number], maps[3], 1e-5);
}

testInTemporaryDirectory(
  "both stages are FSL's, numbered in the order given, on any number of threads",
  async (directory) => {
    const runs = simulateSubjects(3),
      paths = writeStudy(directory, runs).reverse(),
      maps = writeMapsImage(join(directory, "maps.nii.gz"));
    const [output, other] = ["one", "three"].map((name) => join(directory, name));
    const { sidecar } = await dualreg(maps, paths, { output, threads: 1 });
    assertValidSidecar("dualreg", sidecar);
    const voxels = range(runs[0].mask.length).filter((voxel) => runs[0].mask[voxel]);
    for (const number of range(3)) await assertMatchesReference(output, number, runs[2 - number], voxels);
    assert.equal(
      Deno.readTextFileSync(join(output, "runs.tsv")).split("\n")[1],
      `0\tsubject00000\tsub-03\t50\t${paths[0]}`,
    );
    assert.equal(readdirSync(output).filter((name) => name.endsWith(".txt")).length, 3);
    await assertSucceeds("dualreg", maps.replace(".nii.gz", ""), ...paths, "-o", other, "--threads", 3);
    assert.deepEqual(snapshotDirectory(other), snapshotDirectory(output));
  },
);

testInTemporaryDirectory(
  "with no mask, it takes every voxel that varies in all runs, as FSL does",
  async (directory) => {
    const normal = createNormalSampler(3), constantVoxel = 11 + 22 * (11 + 22 * 9), output = join(directory, "dr");
    const runs = simulateSubjects(2).map((run, i) =>
      mapRunValues(run, (value, _, v) => i && v === constantVoxel ? 7 : value || (v < 99 ? 20 + normal() : 0))
    );
    const paths = runs.map((run, i) => writeTestImage(join(directory, `${i}.nii`), run.shape, run.data));
    const { sidecar } = await dualreg(writeMapsImage(join(directory, "maps.nii")), paths, { output });
    const voxels = range(runs[0].mask.length).filter((voxel) =>
      voxel !== constantVoxel && (voxel < 99 || runs[0].mask[voxel])
    );
    assert.deepEqual([sidecar.VoxelCount, getWarningCodes(sidecar)[0]], [voxels.length, "MASK_SHRUNK"]);
    for (const number of range(2)) await assertMatchesReference(output, number, runs[number], voxels);
  },
);

testInTemporaryDirectory("an outlier volume keeps its row, and is excluded from the fit", async (directory) => {
  const [run] = simulateSubjects(1), output = join(directory, "dr"), maps = writeMapsImage(join(directory, "maps.nii"));
  const paths = writeStudy(directory, [
    mapRunValues(run, (value, t) => t === 9 ? 0 : value),
    selectVolumes(run, (t) => t !== 9),
  ]);
  const { sidecar } = await dualreg(maps, paths, { output });
  assert.deepEqual([getWarningCodes(sidecar), sidecar.StudyRuns[0].SpoiledVolumes], [["SPOILED_VOLUMES"], [10]]);
  const [outliers, truncated] = range(2).map((number) => readRows(join(output, `dr_stage1_subject0000${number}.txt`)));
  assert.deepEqual(outliers.toSpliced(9, 1), truncated);
  assertClose(outliers[9], new Matrix(truncated).mean("column"), 1e-8);
  assert.deepEqual(...await readAllVolumes(join(output, "dr_stage2_ic0000.nii.gz")));
});

testInTemporaryDirectory(
  "maps that cannot be fitted are rejected, and earlier statistics are kept in a backup",
  async (directory) => {
    const runs = simulateSubjects(2),
      paths = writeStudy(directory, [runs[0], selectVolumes(runs[1], (t) => t < 7)]),
      output = join(directory, "dr");
    const call = (name, ...rest) => [
      "dualreg",
      writeMapsImage(join(directory, `${name}.nii`), ...rest),
      ...paths,
      "-o",
      output,
    ];
    await assertFails(
      1,
      /sub-02.*7 volumes to fit, which allows 5 maps, and there are 6/,
      ...call("many", computeNetworkMaps({ sources: 6 })),
    );
    await assertFails(
      1,
      /twice\.nii: a map is constant.*or is a sum/,
      ...call("twice", [...MAPS, MAPS[0].map((x) => 3 * x)]),
    );
    await assertFails(1, /flat\.nii: a map is constant/, ...call("flat", [MAPS[0], MAPS[0].map(() => 0.1)]));
    await assertFails(1, /grid\.nii: the maps have 22×18×22.*Resample/, ...call("grid", MAPS, [22, 18, 22]));
    assert.ok(!existsSync(output));

    await assertSucceeds(...call("maps"));
    put(join(output, "dr_stage3_ic0000_tstat1.nii.gz"), "randomise's");
    await assertFails(1, /--overwrite/, ...call("maps"));
    assert.match((await assertSucceeds(...call("fewer", MAPS.slice(1)), "--overwrite")).stderr, /now in .*dr\.old-1/);
    assert.deepEqual(
      ["dr", "dr.old-1"].map((name) => existsSync(join(directory, name, "dr_stage3_ic0000_tstat1.nii.gz"))),
      [
        false,
        true,
      ],
    );
  },
);

testInTemporaryDirectory(
  "the runs of a group ICA get its preprocessing, unless options override it",
  async (directory) => {
    const paths = writeStudy(directory, simulateSubjects(2)),
      maps = join(directory, "study.gica"),
      steps = { highPass: 40, smooth: 5 };
    await gica(paths, { ...steps, dim: 4, output: maps });
    let count = 0;
    async function timeCourses(runs, options) {
      const output = join(directory, `dr${count++}`);
      await dualreg(maps, runs, { ...options, output });
      return readRows(join(output, "dr_stage1_subject00000.txt"));
    }
    const inherited = await timeCourses(paths), unprocessed = await timeCourses(paths, { preset: "none" });
    assert.deepEqual(inherited, await timeCourses(paths, steps));
    assert.notDeepEqual(inherited, unprocessed);
    // Under another name, a run may have been filtered since.
    const renamed = paths[0].replace(/\.nii/, "_filtered.nii");
    Deno.copyFileSync(paths[0], renamed);
    assert.deepEqual(await timeCourses([renamed]), unprocessed);
  },
);

testInTemporaryDirectory("new runs get a warning if they lack the maps' preprocessing or voxels", async (directory) => {
  const runs = simulateSubjects(3), maps = join(directory, "study.gica"), output = join(directory, "study.dr");
  const cropped = { ...runs[2], mask: runs[2].mask.map((inside, v) => v < 22 * 22 * 9 ? 0 : inside) };
  const paths = writeStudy(directory, [...runs, cropped]);
  await gica(paths.slice(0, 2), { highPass: 40, dim: 4, output: maps });
  const listCodes = async (source, runPaths, options) =>
    getWarningCodes((await dualreg(source, runPaths, { ...options, output, overwrite: true })).sidecar);
  assert.deepEqual(await listCodes(maps, [paths[2]]), ["STEPS_NOT_APPLIED"]);
  assert.deepEqual(await listCodes(maps, [paths[2]], { highPass: 40 }), []);
  assert.deepEqual(await listCodes(maps, [paths[3]], { preset: "none" }), ["MASK_SHRUNK"]);
  assert.deepEqual(await listCodes(join(maps, "melodic_IC"), paths.slice(1)), ["MASK_SHRUNK"]);
});
