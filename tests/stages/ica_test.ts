import assert from "node:assert/strict";
import { basename, join } from "node:path";
import { findBestCorrelations } from "../../lib/algorithms/ica/unmix.ts";
import { readVolumes } from "../../lib/image/image.ts";
import { openNifti } from "../../lib/formats/nifti.ts";
import { convertTableToMatrix, readTable } from "../../lib/formats/table.ts";
import { writeDirectoryAtomic } from "../../lib/io/atomic_directory.ts";
import { fromRows, getRow, sliceRows, toArrays, transpose } from "../../lib/compute/linalg/matrix.ts";
import { countAbove, range } from "../../lib/compute/linalg/statistics.ts";
import { describeDecomposition } from "../../lib/stages/dimest/methods_text.ts";
import { dimest, ica, simulate } from "../../mod.ts";
import {
  assertClose,
  assertFails,
  assertSucceeds,
  assertValidSidecar,
  createNormalSampler,
  DATA,
  readJson,
  snapshotDirectory,
  testInTemporaryDirectory,
} from "../helpers/common.ts";

const BOLD = join(DATA, "melodic/g11_strong_sources_bold.nii.gz");
const MASK = join(DATA, "melodic/g11_strong_sources_mask.nii.gz");
const REAL = join(DATA, "ica"), RUN = ["ica", BOLD, "--mask", MASK];
const SMALL = simulate({ grid: [24, 24, 20], volumes: 50, sources: 3, peak: [4, 6] });

const readColumns = (...path) => transpose(convertTableToMatrix(readTable(join(...path))));
const readImageVolumes = async (...path) => Array.fromAsync(readVolumes(await openNifti(join(...path)), 0, Infinity));
const listNames = (directory) => Array.from(Deno.readDirSync(directory), ({ name }) => name).sort();

testInTemporaryDirectory("given MELODIC's mixing matrix, the directory matches MELODIC's", async (directory) => {
  const output = join(directory, "run.ica");
  const { stdout } = await assertSucceeds(...RUN, "--mix", join(REAL, "melodic_mix"), "-o", output, "--json");
  assertValidSidecar("ica", JSON.parse(stdout));
  assert.deepEqual(readJson(output, "boldrank.json"), JSON.parse(stdout));
  const stats = range(15).flatMap((
    k,
  ) => [`MMstats_${k + 1}`, `probmap_${k + 1}.nii.gz`, `thresh_zstat${k + 1}.nii.gz`]);
  assert.deepEqual(listNames(join(output, "stats")), [...stats, "stats.log"].sort());
  assert.deepEqual(listNames(output), [
    ..."boldrank.json eigenvalues_percent log.txt mask.nii.gz mean.nii.gz melodic_FTmix melodic_IC.nii.gz".split(" "),
    ..."melodic_ICstats melodic_Tmodes melodic_mix stats".split(" "),
  ]);

  for (const name of ["melodic_mix", "melodic_FTmix"]) {
    assertClose(readColumns(output, name), readColumns(REAL, name), 1e-8);
  }
  assertClose(...[output, REAL].map((at) => sliceRows(readColumns(at, "melodic_ICstats"), 0, 2)), 1e-5);
  for (const [name, tolerance] of [["mask", 0], ["mean", 1e-6], ["melodic_IC", 2e-3]]) {
    assertClose(
      await readImageVolumes(output, `${name}.nii.gz`),
      await readImageVolumes(REAL, `${name}.nii.gz`),
      tolerance,
    );
  }
  for (const [k, real] of (await readImageVolumes(REAL, "thresh_zstat.nii.gz")).entries()) {
    const kept = (await readImageVolumes(output, `stats/thresh_zstat${k + 1}.nii.gz`)).at(-1);
    const [probability] = await readImageVolumes(output, `stats/probmap_${k + 1}.nii.gz`);
    assert.ok(kept.filter((z, v) => !z !== !real[v]).length <= 0.03 * real.filter(Boolean).length);
    assert.ok(kept.every((z, v) => !z === probability[v] < 0.5));
  }
  assertClose(readColumns(output, "eigenvalues_percent").data.at(-1), 1);
});

Deno.test("--method melodic finds MELODIC's time courses, with their signs and in their order", async () => {
  const { mix, sidecar } = await ica(BOLD, { mask: MASK, method: "melodic", dim: 15 });
  assert.deepEqual([sidecar.Decomposition, sidecar.SearchDimensions], ["square", 15]);
  assertClose(transpose(fromRows(mix)), readColumns(REAL, "melodic_mix"), 0.04);
  const options = { method: "melodic" };
  assert.equal((await ica(SMALL.run, options)).sidecar.ComponentCount, (await dimest(SMALL.run, options)).MelodicDim);
});

Deno.test("by default the order is estimated, the sources are recovered, and units do not matter", async () => {
  const { sidecar, mix, maps } = await ica(SMALL.run), found = transpose(fromRows(mix));
  assertValidSidecar("ica", sidecar);
  assert.deepEqual(sidecar.Estimate, await dimest(SMALL.run));
  const truth = fromRows(SMALL.truth.PlantedSources.map(({ TimeCourse }) => TimeCourse));
  assert.equal(countAbove(findBestCorrelations(truth, found), 0.95), 3);
  const rescaled = await ica({ ...SMALL.run, data: SMALL.run.data.map((value) => value * 2 ** -30) });
  assertClose(rescaled.maps().data, maps().data, 1e-3);
});

Deno.test("pure noise converges where full steps would oscillate, and few of its components are stable", async () => {
  const [bold, mask] = ["bold", "mask"].map((part) => join(DATA, `melodic/g01_white_${part}.nii.gz`));
  const { Warnings, StableComponentCount } = (await ica(bold, { mask, dim: 30 })).sidecar;
  assert.deepEqual(Warnings, []);
  assert.ok(StableComponentCount < 10, String(StableComponentCount));
});

Deno.test("outlier volumes do not affect the fit, and keep their rows unless they are dropped", async () => {
  const size = SMALL.run.mask.length, data = SMALL.run.data.map((value, i) => i < size ? 3 * value : value);
  const run = { ...SMALL.run, data: data.fill(NaN, 20 * size, 21 * size) }, isValid = (_, t) => t !== 0 && t !== 20;
  const cut = { ...run, shape: [24, 24, 20, 48], data: data.filter((_, i) => isValid(_, i / size | 0)) };
  const [kept, dropped, clean] = [await ica(run), await ica(run, { dropSpoiled: true }), await ica(cut)];
  assert.deepEqual([kept.sidecar.SpoiledVolumes, kept.sidecar.VolumeCount], [[1, 21], 50]);
  assert.ok([0, 20].every((t) => kept.mix[t].every((value) => value === 0)));
  for (const mix of [kept.mix.filter(isValid), dropped.mix]) assertClose(mix, clean.mix, 1e-3);
  assertClose((await ica(run, { mix: kept.mix })).maps().data, clean.maps().data, 5e-3);
});

Deno.test("ica takes the order that dimest prints, and the methods name the order that was used", async () => {
  const { run } = simulate({ grid: [24, 24, 20], volumes: 80, sources: 14, peak: [0.6, 2] });
  const { ComponentCount, MelodicDim, ModelOrder } = await dimest(run), { sidecar } = await ica(run);
  assert.notEqual(ComponentCount, ModelOrder);
  assert.deepEqual([sidecar.ComponentCount, MelodicDim], [ComponentCount, ComponentCount]);
  assert.match(
    describeDecomposition(sidecar),
    new RegExp(`^Spatial ICA with ${ComponentCount} comp.*count was ${ModelOrder}.*Hyv`),
  );
  const given = describeDecomposition((await ica(run, { dim: 5, method: "melodic" })).sidecar);
  assert.match(given, /^Spatial ICA with 5 comp.*set in advance.*leading principal components/);
});

testInTemporaryDirectory(
  "the per cent signal change is that of the peak voxel, though voxels were dropped",
  async (output) => {
    const V = 1000, T = 40, peak = 600, normal = createNormalSampler(1), timeCourse = range(T).map((t) => t % 2);
    const value = (t, v) => v < 100 ? 7 : v === peak ? 500 + 50 * timeCourse[t] + normal() / 10 : 1000 + normal();
    const data = Float32Array.from({ length: V * T }, (_, i) => value(i / V | 0, i % V));
    await ica(
      { data, shape: [10, 10, 10, T], mask: new Uint8Array(V).fill(1) },
      { mix: timeCourse.map((x) => [x]), output },
    );
    assertClose(getRow(readColumns(output, "melodic_ICstats"), 2), [100 * 50 / 525], 0.01);
  },
);

testInTemporaryDirectory("threads change no byte of the directory, and the seed does", async (directory) => {
  const { run } = simulate({ grid: [30, 30, 24], volumes: 130, sources: 4 });
  const writeSnapshot = async (name, options) => {
    await ica(run, { dim: 10, output: join(directory, name), ...options });
    return snapshotDirectory(join(directory, name));
  };
  const single = await writeSnapshot("a", { threads: 1 });
  assert.deepEqual(await writeSnapshot("b", { threads: 3 }), single);
  assert.notEqual((await writeSnapshot("c", { seed: 2 })).melodic_mix, single.melodic_mix);
});

testInTemporaryDirectory(
  "a decomposition is replaced only when asked, and no other directory ever is",
  async (directory) => {
    const output = join(directory, "deep/run.ica"), other = join(directory, "notes");
    await ica(SMALL.run, { dim: 4, output });
    Deno.mkdirSync(other);
    Deno.writeTextFileSync(join(other, "thesis.txt"), "chapter 1");
    const before = snapshotDirectory(directory);
    await assertFails(1, /give --overwrite/, ...RUN, "-o", output);
    await assertFails(1, /holds other files/, ...RUN, "-o", other, "--overwrite");
    await assertFails(1, /is a file/, ...RUN, "-o", join(other, "thesis.txt/run.ica"));
    await assertFails(1, /holds the input/, ...RUN, "-o", output, "--overwrite", "--mix", join(output, "melodic_mix"));
    await assertFails(1, /at most \d+ components, but 500/, ...RUN, "-o", output, "--overwrite", "--dim", 500);
    assert.deepEqual(snapshotDirectory(directory), before);

    Deno.symlinkSync(output, join(directory, "link"));
    await ica(SMALL.run, { dim: 2, output: join(directory, "link"), overwrite: true });
    assert.equal(listNames(join(output, "stats")).length, 2 * 3 + 1);
    assert.deepEqual(listNames(join(directory, "deep")), [basename(output)]);
  },
);

testInTemporaryDirectory(
  "a failed write leaves no directory, and one that is written concurrently is kept",
  async (directory) => {
    const target = { path: join(directory, "run.ica"), overwrite: false, marker: "mix" };
    const writeMarker = (at, text) => Deno.writeTextFile(join(at, "mix"), text);
    const writeAndFail = (temporaryPath) =>
      writeMarker(temporaryPath, "half").then(() => writeMarker(join(temporaryPath, "absent"), ""));
    await assert.rejects(writeDirectoryAtomic(target, writeAndFail), { code: "FILE_UNWRITABLE" });
    assert.deepEqual(listNames(directory), []);
    const writeConcurrently = (temporaryPath) =>
      writeMarker(temporaryPath, "late").then(() =>
        writeDirectoryAtomic(target, (other) => writeMarker(other, "first"))
      );
    await assert.rejects(writeDirectoryAtomic(target, writeConcurrently), /--overwrite/);
    assert.deepEqual([listNames(directory), Deno.readTextFileSync(join(target.path, "mix"))], [["run.ica"], "first"]);
  },
);

testInTemporaryDirectory(
  "given time courses keep their order, sign and scale, however the table was saved",
  async (directory) => {
    const estimated = await ica(SMALL.run, { dim: 3 }), path = join(directory, "courses.csv");
    const mix = estimated.mix.map(([a, b, c]) => [5 - 100 * c, a, b]);
    Deno.writeTextFileSync(path, "\ufeffc,a,b\r\n" + mix.map((cells) => cells.join(",") + "\r\n").join(""));
    const given = await ica(SMALL.run, { mix: path }), size = 24 * 24 * 20;
    assert.deepEqual(given.mix, mix);
    const [a, b, c] = toArrays({ rows: 3, columns: size, data: estimated.maps().data });
    assertClose(given.maps().data, [c.map((z) => -z), a, b], 2e-3);
    await assert.rejects(
      ica(SMALL.run, { mix: path, dummyScans: 2 }),
      /has 50 rows, but the run has 48 volumes once 2/,
    );
    await assert.rejects(ica(SMALL.run, { mix: mix.map(([x, y]) => [x, y, x + y]) }), /mix: .* a linear combination/);
    await assert.rejects(ica(SMALL.run, { mix: mix.map(([x]) => [x, 1]) }), /is constant/);
  },
);

Deno.test("options that have no effect are rejected", async () => {
  await assertFails(2, /-o run.ica/, ...RUN);
  await assertFails(2, /--dim does nothing with --mix/, ...RUN, "-o", "x", "--dim", 3, "--mix", "m");
  await assertFails(2, /--max-dim does nothing with --dim/, ...RUN, "-o", "x", "--dim", 3, "--max-dim", 3);
  await assertFails(2, /name of its own/, ...RUN, "-o", "x", "--report", "./x");
});

Deno.test("the order is limited to the dimensions that a filter leaves", async () => {
  assert.equal((await ica(SMALL.run, { detrend: 20, dim: 29 })).sidecar.SearchDimensions, 29);
  await assert.rejects(ica(SMALL.run, { detrend: 20, dim: 30 }), /at most 29/);
});

testInTemporaryDirectory("the report shows each component, with head motion where it is known", async (directory) => {
  const prefix = join(directory, "sub-01_task-a"), report = join(directory, "run.ica/report.html");
  await assertSucceeds("simulate", prefix, "--grid", "16,16,12", "--volumes", 40);
  const motion = ["framewise_displacement", "n/a", ...range(39).map((t) => t === 20 ? 1.25 : 0.1)];
  Deno.writeTextFileSync(prefix + "_desc-confounds_timeseries.tsv", motion.join("\n"));
  const bold = prefix + "_desc-preproc_bold.nii.gz";
  await assertSucceeds("ica", bold, "--dim", 4, "-o", join(directory, "run.ica"), "--report", report);
  const parsePageData = (page) => JSON.parse(/"application\/json">(.*?)<\/script>/.exec(page)[1]);
  const { components, time } = parsePageData(Deno.readTextFileSync(report));
  assert.deepEqual([components.length, time.timeCourses[3].length, time.displacement[21]], [4, 40, 1.25]);
  assert.equal(parsePageData(await (await ica(SMALL.run, { dim: 1 })).report()).time.displacement, undefined);
});
