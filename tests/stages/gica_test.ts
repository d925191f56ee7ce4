import assert from "node:assert/strict";
import { existsSync, readdirSync } from "node:fs";
import { join, relative } from "node:path";
import { range } from "../../lib/compute/linalg/statistics.ts";
import { gica, readDecomposition, simulate } from "../../mod.ts";
import {
  assertFails,
  assertSucceeds,
  assertValidSidecar,
  COMMAND,
  createNormalSampler,
  execute,
  readJson,
  snapshotDirectory,
  testInTemporaryDirectory,
} from "../helpers/common.ts";
import { put } from "../helpers/fmriprep_directory.ts";
import { AFFINE, readAllVolumes, writeTestImage } from "../helpers/moving_runs.ts";
import { getWarningCodes, mapRunValues } from "../helpers/runs.ts";
import {
  computeNetworkMaps,
  computeWorstRecovery,
  simulateSubjects,
  splitVolumes,
  STUDY_PARAMETERS,
  writeStudy,
  writeSubject,
} from "../helpers/study.ts";
import { encodeTestCifti, formatTestGifti, simulateSurfaceRows } from "../helpers/surface_files.ts";

const getFlagsBySource = ({ StudyRuns }) =>
  Object.fromEntries(StudyRuns.flatMap(({ Source, Flags }) => Flags.length ? [[Source, Flags]] : []));

Deno.test("subjects of any length and in any units give the networks that they share", async () => {
  const runs = simulateSubjects(8).map((run, i) => mapRunValues(run, (value) => value * 10 ** (2 * i - 8)));
  const { sidecar, maps } = await gica(runs);
  assert.deepEqual([sidecar.ModelOrder, sidecar.ComponentCount, sidecar.MelodicDim, sidecar.Warnings], [4, 4, 4, []]);
  assert.ok(computeWorstRecovery(computeNetworkMaps(), splitVolumes(maps())) > 0.85);
  assert.ok(sidecar.Components.every(({ Agreement }) => Agreement > 0.8));
  assertValidSidecar("gica", sidecar);
});

testInTemporaryDirectory(
  "smooth noise, and artefacts that no subjects share, give a sidecar and no maps",
  async (directory) => {
    const output = join(directory, "study.gica"),
      own = (seed) => simulate({ ...STUDY_PARAMETERS, sources: 2, seed }).run;
    for (
      const runs of [
        simulateSubjects(8, { sources: 0, fwhm: 4 }),
        simulateSubjects(8, { sources: 0, fwhm: 6, grid: [30, 32, 26] }),
        range(8).map(own),
      ]
    ) {
      const { sidecar, report } = await gica(runs, { output, overwrite: true });
      assert.deepEqual(
        [sidecar.ModelOrder, sidecar.ComponentCount, getWarningCodes(sidecar)],
        [0, 0, ["NO_COMPONENTS"]],
      );
      assert.deepEqual(readdirSync(output), ["boldrank.json"]);
      assert.match(await report(), /share nothing/);
      assertValidSidecar("gica", sidecar);
    }
    const { sidecar } = await gica(range(8).map(own), { dim: 3, output, overwrite: true });
    assert.deepEqual([sidecar.ComponentCount, getWarningCodes(sidecar)[0]], [3, "NO_COMPONENTS"]);
    assert.ok(sidecar.Components.every(({ Agreement }) => Agreement < 0.7));
    await gica(range(8).map(own), { output, overwrite: true });
    assert.deepEqual([readdirSync(directory), readdirSync(output)], [["study.gica"], ["boldrank.json"]]);
  },
);

Deno.test("a high-variance run, a poorly fitting one and a small mask are flagged, and do not bias the maps", async () => {
  const runs = simulateSubjects(10),
    [artefact] = computeNetworkMaps({ seed: 9 }),
    timeCourse = range(50).map(() => 0).map(createNormalSampler(1));
  runs[0] = mapRunValues(runs[0], (value, t, v) => value + 1500 * (timeCourse[t] + 3) * artefact[v]);
  runs[1] = simulate({ ...STUDY_PARAMETERS, seed: 5 }).run;
  runs[2] = { ...runs[2], mask: runs[2].mask.map((inside, v) => v < 22 * 22 * 5 ? 0 : inside) };
  const { sidecar, maps } = await gica(runs), found = maps();
  assert.deepEqual(getFlagsBySource(sidecar), { "run 1": ["loud"], "run 2": ["poor fit"], "run 3": ["small mask"] });
  assert.deepEqual(getWarningCodes(sidecar), ["LOUD_RUN", "POOR_FIT", "MASK_SHRUNK"]);
  assert.deepEqual([sidecar.ComponentCount, found.mask], [4, runs[2].mask]);
  assert.ok(
    computeWorstRecovery(
      computeNetworkMaps().map((map) => map.map((value, v) => value * found.mask[v])),
      splitVolumes(found),
    ) > 0.8,
  );
});

testInTemporaryDirectory(
  "neither the arguments' order, a list of them, nor the threads change a byte",
  async (directory) => {
    const paths = simulateSubjects(6).map((run, i) =>
      writeTestImage(join(directory, `a b/run${i}.nii`), run.shape, run.data)
    );
    const list = put(
      join(directory, "runs.txt"),
      `\uFEFF# Rest\r\n${paths.toReversed().map((path) => relative(directory, path)).join(" \r\n")}\r\n\r\n`,
    );
    const calls = [[...paths, "--threads", 1], [...paths.toReversed(), "--threads", 3], [list]], results = [];
    for (const [i, call] of calls.entries()) {
      await assertSucceeds(
        "gica",
        ...call,
        "-o",
        join(directory, `${i}.gica`),
        "--report",
        join(directory, `${i}.gica/report.html`),
      );
      results.push(snapshotDirectory(join(directory, `${i}.gica`)));
    }
    assert.deepEqual(results, [results[0], results[0], results[0]]);
    assert.equal(readDecomposition(join(directory, "0.gica")).components, 4);
    assert.equal(
      readJson(directory, "0.gica/boldrank.json").Warnings.filter(({ Code }) => Code === "MASK_COMPUTED").length,
      1,
    );
  },
);

testInTemporaryDirectory("a subject's runs stay together, and count once", async (directory) => {
  const runs = simulateSubjects(8), output = join(directory, "study.gica");
  const paths = runs.map((run, i) => writeSubject(directory, `0${i >> 1}`, run, `run-${i % 2}`));
  const { sidecar } = await gica(paths);
  assert.deepEqual(
    [sidecar.SubjectCount, sidecar.StudyRuns.map(({ Quarter }) => Quarter)],
    [4, [
      1,
      1,
      2,
      2,
      3,
      3,
      4,
      4,
    ]],
  );
  await assertFails(1, /takes 4 subjects.*there are 3.*Give --dim/, "gica", ...paths.slice(0, 6), "-o", output);
  const few = (await gica(paths.slice(0, 2), { dim: 4 })).sidecar;
  assert.deepEqual([few.ModelOrder, few.ComponentCount, few.Components[0].Agreement], [null, 4, null]);
  assertValidSidecar("gica", few);
  await assertFails(1, /at most 20 components, and not 30/, "gica", paths[0], "--dim", 30, "-o", output);
  assert.ok(!existsSync(output));
  assert.deepEqual(getWarningCodes((await gica([runs[0], { ...runs[0] }], { dim: 2 })).sidecar), ["REPEATED_RUN"]);
  await assert.rejects(gica([...runs, { ...runs[0] }]), /hold the same data.*Leave one out/);
});

testInTemporaryDirectory("a run that cannot be used is named before anything is written", async (directory) => {
  const runs = simulateSubjects(4), paths = writeStudy(directory, runs), output = join(directory, "results/study.gica");
  const bytes = Deno.readFileSync(paths[0]), other = simulate({ ...STUDY_PARAMETERS, grid: [22, 22, 16] }).run;
  const faults = [
    [join(directory, "z.nii"), /z\.nii: file not found/],
    [
      put(join(directory, "sub-05/func/sub-05_bold.nii.gz"), bytes.subarray(0, bytes.length - 99)),
      /sub-05_bold\.nii\.gz: is truncated/,
    ],
    [writeSubject(directory, "06", other), /sub-06.*has 22×22×16 voxels.*one grid/],
    [
      writeSubject(directory, "07", { ...runs[0], mask: runs[0].mask.map((inside) => 1 - inside) }),
      /sub-07.*no voxel in common/,
    ],
    [put(join(directory, "empty.txt"), "\n"), /lists no run/],
  ];
  for (const [path, message] of faults) await assertFails(1, message, "gica", ...paths, path, "-o", output);
  await assertFails(1, /needs about \d+ MiB/, "gica", ...paths, "-o", output, "--mem-mb", 50);
  await assertFails(2, /given twice/, "gica", ...paths, paths[0], "-o", output);
  await assertFails(2, /name the directory/, "gica", ...paths);
  await assertFails(2, /name of its own/, "gica", ...paths, "-o", output, "--report", join(output, "melodic_mix"));
  assert.ok(!existsSync(join(directory, "results")));
  put(join(directory, "sub/runs.txt"), "run.nii");
  for (const place of ["run.nii", "sub/run.nii"]) put(join(directory, place), "");
  const { stderr } = await execute([...COMMAND, "gica", "sub/runs.txt", "-o", output], { cwd: directory });
  assert.match(stderr, /both in the working directory and in the list's directory/);
});

testInTemporaryDirectory("surfaces are counted and regressed too, smooth or not", async (directory) => {
  const getRows = (subject, options) =>
    simulateSurfaceRows({ side: 60, volumes: 60, sources: 3, peak: [2, 3], subject, ...options });
  const writeCiftiRuns = (options) =>
    range(6).map((i) => put(join(directory, `${i}.dtseries.nii`), encodeTestCifti(getRows(i + 1, options))));
  for (const [options, count] of [[{ fwhm: 0 }, 3], [{ fwhm: 3, sources: 0 }, 0], [{ fwhm: 2 }, 3]]) {
    assert.equal((await gica(writeCiftiRuns(options))).sidecar.ModelOrder, count);
  }
  const giftis = range(4).flatMap((i) =>
    ["R", "L"].map((side, seed) =>
      put(join(directory, `sub-${i}_hemi-${side}.func.gii`), formatTestGifti(getRows(i + 1, { side: 30, seed })))
    )
  );
  for (const [runs, maps] of [[writeCiftiRuns({}), "dscalar.nii"], [giftis, "R.func.gii"]]) {
    const [group, regressed] = ["gica", "dr"].map((kind) => join(directory, `${maps}.${kind}`));
    await assertSucceeds("gica", ...runs, "--dim", 3, "-o", group, "--report", join(directory, "report.html"));
    await assertSucceeds("dualreg", group, ...runs, "-o", regressed);
    await assertSucceeds("dualreg", group, ...runs, "-o", regressed, "--overwrite");
    assert.equal((await readAllVolumes(join(regressed, `dr_stage2_ic0002.${maps}`))).length, runs === giftis ? 4 : 6);
    assert.equal((await readAllVolumes(join(regressed, `dr_stage2_subject00003_Z.${maps}`))).length, 3);
  }
});

Deno.test("masks that each lack other voxels give a warning, though no run is an outlier", async () => {
  const runs = simulateSubjects(5).map((run, i) => ({
    ...run,
    mask: run.mask.map((inside, v) => v % 20 === i ? 0 : inside),
  }));
  const { sidecar } = await gica(runs, { dim: 2 });
  assert.deepEqual([getWarningCodes(sidecar), sidecar.StudyRuns.flatMap(({ Flags }) => Flags)], [["MASK_SHRUNK"], []]);
});

testInTemporaryDirectory("a run that differs only in orientation is rejected for that reason", async (directory) => {
  const affines = [AFFINE, AFFINE.with(0, [3, 0, 0, -63])];
  const paths = simulateSubjects(2).map((run, i) =>
    writeTestImage(join(directory, `${i}.nii`), run.shape, run.data, affines[i])
  );
  await assert.rejects(gica(paths, { dim: 2 }), /1\.nii.*in another orientation/);
});
