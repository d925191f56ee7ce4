import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { readMixDigest } from "../../lib/formats/fsl/mix_digest.ts";
import { createMaskVolume } from "../../lib/image/image.ts";
import { dilate } from "../../lib/image/mask.ts";
import { findIndices } from "../../lib/indices.ts";
import { classify, ica, readLabels } from "../../mod.ts";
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
import { formatDesign } from "../helpers/feat_directories.ts";
import { formatItkTransform, put } from "../helpers/fmriprep_directory.ts";
import {
  formatRows,
  GRID,
  KINDS,
  simulateMovingRun,
  writeAnatomy,
  writeCsfMap,
  writeMovingRun,
  writeTestImage,
} from "../helpers/moving_runs.ts";
import { getWarningCodes, mapRunValues } from "../helpers/runs.ts";

const MOVING = simulateMovingRun(), { run, mix, motion } = MOVING, STEM = "sub-01/func/sub-01_task-rest";

async function writeDecomposition(directory) {
  const output = join(directory, "run.ica");
  await ica(run, { mix, output });
  return [output, put(join(directory, "motion.par"), formatRows(motion, "  "))];
}

testInTemporaryDirectory(
  "each kind of noise is found, with fMRIPrep's motion, TR and CSF map, through its transform",
  async (directory) => {
    const bold = writeMovingRun(directory, STEM, MOVING, { space: "", dummies: 2 }),
      output = join(directory, "run.ica");
    writeAnatomy(directory, "sub-01", 20);
    // ITK's first axis points left, and its transforms map from the T1 to the run.
    put(
      join(directory, `${STEM}_from-boldref_to-T1w_mode-image_xfm.txt`),
      formatItkTransform([1, 0, 0, 0, 1, 0, 0, 0, 1, 20, 0, 0]),
    );
    await ica(bold, { preset: "aroma", mix: mix.slice(2), output });
    const { stdout, stderr } = await assertSucceeds("classify", output, "--json"), sidecar = JSON.parse(stdout);
    assert.deepEqual([sidecar.Rules, sidecar.Warnings, sidecar.RepetitionTime], [KINDS, [], 2]);
    assert.match(stderr, /3 of 4 components are noise/);
    assertValidSidecar("classify", sidecar);
    assert.deepEqual(readJson(output, "boldrank_labels.json"), sidecar);
    assert.deepEqual(readLabels(join(output, "boldrank_labels.txt"), { path: output, components: 4 }).noise, [1, 2, 3]);
    assert.match(Deno.readTextFileSync(join(output, "boldrank_labels.tsv")), /\n2\tUnclassified noise\tcsf\t/);
  },
);

testInTemporaryDirectory("a FEAT directory gives its motion, TR, FAST's CSF and its filters", async (directory) => {
  const brain = findIndices(run.mask.length, (v) => run.mask[v]),
    wide = dilate(GRID, brain, [1, 1, 1]),
    normal = createNormalSampler(4);
  writeTestImage(
    join(directory, "filtered_func_data.nii.gz"),
    run.shape,
    mapRunValues(run, (value) => value || 100 + normal()).data,
  );
  writeTestImage(join(directory, "mask.nii.gz"), GRID, createMaskVolume({ shape: GRID }, wide));
  put(join(directory, "design.fsf"), formatDesign());
  put(join(directory, "mc/prefiltered_func_data_mcf.par"), formatRows(motion, "  "));
  for (const name of ["highres", "highres_pve_0"]) writeCsfMap(join(directory, `reg/${name}.nii.gz`), 20);
  // In FLIRT's scaled voxels, the run starts 1.5 mm from the anatomy's last column, whatever their headers say.
  put(join(directory, "reg/highres2example_func.mat"), "1 0 0 -1.5\n0 1 0 0\n0 0 1 0\n0 0 0 1\n");
  await ica(directory, { mix, output: join(directory, "filtered_func_data.ica") });
  const own = (await classify(directory)).sidecar;
  for (const name of ["boldrank.json", "stats", "melodic_FTmix"]) {
    Deno.removeSync(join(directory, "filtered_func_data.ica", name), { recursive: true });
  }
  const bare = (await classify(directory)).sidecar;
  for (const sidecar of [own, bare]) {
    assert.deepEqual(
      [sidecar.Rules, sidecar.RepetitionTime, getWarningCodes(sidecar)[0]],
      [KINDS, 2.5, "NOT_AS_TRAINED"],
    );
    assert.match(sidecar.Warnings[0].Message, /smoothed by 5 mm, and was filtered/);
  }
  assertClose(Object.values(bare.Features), Object.values(own.Features), 0.02);
  // FEAT's mask is wider than the brain, so its edge is deeper.
  const [plain, par] = await writeDecomposition(join(directory, "other"));
  const countInterior = ({ VoxelCounts: { Mask, Edge } }) => Mask - Edge;
  assert.deepEqual(
    [own.VoxelCounts.Mask, countInterior(own)],
    [wide.length, countInterior((await classify(plain, { motion: [par] })).sidecar)],
  );
});

testInTemporaryDirectory(
  "the mask that --preset feat dilated is eroded before the edge is drawn",
  async (directory) => {
    const [plain, par] = await writeDecomposition(directory), output = join(directory, "feat.ica");
    await ica(run, { preset: "feat", mix, output });
    const [expected, actual] = await Array.fromAsync(
      [plain, output],
      async (path) => (await classify(path, { motion: [par] })).sidecar.VoxelCounts,
    );
    assert.ok(actual.Mask > expected.Mask);
    assert.equal(actual.Mask - actual.Edge, expected.Mask - expected.Edge);
  },
);

testInTemporaryDirectory("without CSF it says so, and what it cannot use is refused by name", async (directory) => {
  const [output, par] = await writeDecomposition(directory), call = ["classify", output, "--motion", par];
  const { sidecar } = await classify(output, { motion: [par] });
  assert.deepEqual([sidecar.NoiseComponents, getWarningCodes(sidecar)], [[1, 3], ["NO_CSF", "NOT_AS_TRAINED"]]);
  assert.deepEqual(
    (await classify(output, { motion: [par], csf: writeCsfMap(join(directory, "csf.nii")) })).sidecar.Rules,
    KINDS,
  );
  await assertFails(1, /run\.ica: .*head's motion.*--motion/, "classify", output);
  await assertFails(
    1,
    /short\.par: has 79 rows, but the decomposition has 80/,
    "classify",
    output,
    "--motion",
    put(join(directory, "short.par"), formatRows(motion.slice(1))),
  );
  await assertFails(1, /far\.nii: has no CSF inside/, ...call, "--csf", writeCsfMap(join(directory, "far.nii"), 300));
  await assertFails(
    1,
    /dseg\.nii: has values over 1/,
    ...call,
    "--csf",
    writeTestImage(join(directory, "dseg.nii"), GRID, run.mask.map((x) => 3 * x)),
  );
  await assertFails(1, /need about \d+ MiB/, ...call, "--mem-mb", 50);
  await assertFails(1, /also an input/, ...call, "--report", join(output, "melodic_mix"));
  assert.ok(!existsSync(join(output, "boldrank_labels.txt")));
});

testInTemporaryDirectory("it replaces its own labels, and nobody else's", async (directory) => {
  const [output, par] = await writeDecomposition(directory), labels = join(directory, "labels.txt");
  const write = (options = {}) => classify(output, { motion: [par], output: labels, ...options });
  await write();
  await write({ csf: writeCsfMap(join(directory, "csf.nii")) });
  const text = Deno.readTextFileSync(labels);
  assert.equal(
    text,
    `./run.ica/mix-digest-${readMixDigest(join(directory, "run.ica")).slice(0, 16)}/..\n` +
      "1, Movement, True\n2, Unclassified noise, True\n3, Unclassified noise, True\n4, Signal, False\n[1, 2, 3]\n",
  );
  put(labels, text.replace("Movement", "Cardiac"));
  put(join(directory, "fix.txt"), "[2]");
  put(join(directory, "notes.json"), "{}");
  const before = snapshotDirectory(directory);
  for (const name of ["labels.txt", "fix.txt"]) {
    await assert.rejects(write({ output: join(directory, name) }), /a person or another program/);
  }
  await assert.rejects(write({ output: join(directory, "notes.txt") }), /notes\.json.*did not write it/);
  assert.deepEqual(snapshotDirectory(directory), before);
});

testInTemporaryDirectory("an outlier volume's motion parameters affect no feature", async (directory) => {
  const output = join(directory, "run.ica");
  await ica(mapRunValues(run, (value, t) => t === 30 ? 0 : value), { mix, output });
  const computeFeatures = async (jump) => {
    const par = put(join(directory, "motion.par"), formatRows(motion.with(30, motion[30].map((x) => x + jump))));
    return (await classify(output, { motion: [par] })).sidecar.Features;
  };
  assert.deepEqual(await computeFeatures(40), await computeFeatures(0));
  assert.equal((await computeFeatures(40)).MotionCorrelation[0], 1);
});

testInTemporaryDirectory("a slab that is all edge gets a warning", async (directory) => {
  const output = join(directory, "run.ica"),
    mask = run.mask.map((inside, v) => inside && Math.abs(v / 26 ** 2 - 11) < 2);
  await ica({ ...run, mask }, { mix, output });
  const { sidecar } = await classify(output, { motion: [put(join(directory, "motion.par"), formatRows(motion))] });
  assert.ok(getWarningCodes(sidecar).includes("MOSTLY_EDGE"));
});
