import assert from "node:assert/strict";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { createDefaultGrid } from "../../lib/image/grid.ts";
import { readVolumes } from "../../lib/image/image.ts";
import { openNifti, writeNifti } from "../../lib/formats/nifti.ts";
import { parseHeader } from "../../lib/formats/nifti_header.ts";
import { dimest, simulate } from "../../mod.ts";
import { testInTemporaryDirectory } from "../helpers/common.ts";
import { encodeTestNifti, TYPE_NAMES } from "../helpers/nifti_files.ts";

const SHAPE = [3, 4, 5, 6], VALUES = Array.from({ length: 360 }, (_, i) => i % 100);

function saveFile(directory, name, bytes) {
  Deno.writeFileSync(join(directory, name), /\.gz$/i.test(name) ? gzipSync(bytes) : bytes);
  return join(directory, name);
}

async function readValues(path) {
  const image = await openNifti(path);
  return (await Array.fromAsync(readVolumes(image, 0, image.volumes))).flatMap((volume) => [...volume]);
}

testInTemporaryDirectory(
  "every NIfTI version, byte order and data type decodes to the same values",
  async (directory) => {
    for (const version of [1, 2]) {
      for (const little of [true, false]) {
        for (const type of TYPE_NAMES) {
          const bytes = encodeTestNifti(SHAPE, VALUES, {
            version,
            little,
            type,
            slope: 0.5,
            intercept: -3,
            extension: 48,
          });
          assert.deepEqual(
            await readValues(saveFile(directory, little ? "a.nii" : "a.NII.GZ", bytes)),
            VALUES.map((x) => x / 2 - 3),
          );
        }
      }
    }
  },
);

testInTemporaryDirectory("a .hdr/.img pair opens from either path", async (directory) => {
  const [header, data] = encodeTestNifti(SHAPE, VALUES, { pair: true });
  for (const path of [saveFile(directory, "a.hdr", header), saveFile(directory, "a.img.gz", data)]) {
    assert.deepEqual(await readValues(path), VALUES);
  }
});

testInTemporaryDirectory("a written image reads back with the same values and space", async (directory) => {
  const image = await openNifti(
    saveFile(directory, "a.nii", encodeTestNifti(SHAPE, VALUES, { version: 2, sform: 4, step: 0.8 })),
  );
  await writeNifti(join(directory, "b.nii.gz"), image);
  const { grid, repetitionTime } = await openNifti(join(directory, "b.nii.gz"));
  assert.deepEqual([grid, repetitionTime, await readValues(join(directory, "b.nii.gz"))], [image.grid, 0.8, VALUES]);
});

Deno.test("the time step is read in seconds", () => {
  const cases = [
    [2, 8, 2],
    [720, 16, 0.72],
    [2e6, 24, 2],
    [2000, 8, 2],
    [2, 16, 2],
    [1.5, 0, 1.5],
    [1, 0, undefined],
    [0, 8, undefined],
  ];
  for (const [step, units, seconds] of cases) {
    assert.equal(parseHeader(encodeTestNifti(SHAPE, [], { step, units })).repetitionTime, seconds);
  }
});

Deno.test("an image is neurological only if every transform that is set is right-handed", () => {
  const isNeurological = (options) => parseHeader(encodeTestNifti(SHAPE, [], options)).grid.neurological,
    affine = [[2, 0, 0, 0], [0, 2, 0, 0], [0, 0, 2, 0]];
  const cases = [
    { affine },
    { sform: 0, qform: 1 },
    { affine, qform: 1, qfac: -1 },
    { qform: 2 },
    { affine, sform: 0 },
  ];
  assert.deepEqual(cases.map(isNeurological), [true, true, false, false, false]);
});

testInTemporaryDirectory("a run with time on the fifth axis is read", async (directory) => {
  const path = join(directory, "run.nii");
  Deno.writeFileSync(path, encodeTestNifti([3, 4, 5, 1, 6], VALUES));
  const volumes = await Array.fromAsync(readVolumes(await openNifti(path), 0, Infinity));
  assert.deepEqual(volumes.map((volume) => volume[0]), [0, 1, 2, 3, 4, 5].map((t) => VALUES[60 * t]));
});

testInTemporaryDirectory(
  "each kind of corrupt or unsupported file gets an error that names the cause",
  async (directory) => {
    const valid = encodeTestNifti(SHAPE, VALUES), compressed = gzipSync(valid);
    const cases = [
      [new Uint8Array(), /empty/],
      [new TextEncoder().encode("onset\tduration\n".repeat(50)), /not a NIfTI/],
      [valid.subarray(0, 100), /truncated/],
      [valid.subarray(0, 1000), /truncated: it holds at most 2 of its 6/],
      [compressed.subarray(0, -10), /truncated/],
      [compressed.map((byte, i) => i === compressed.length - 6 ? ~byte : byte), /corrupt/],
      [encodeTestNifti([3, 4, 5, 2, 3], VALUES), /5-D/],
      [encodeTestNifti([1, 1, 1, 1, 6, 60], VALUES, { version: 2, intent: 3002 }), /CIFTI/],
      [encodeTestNifti(SHAPE, VALUES, { datatype: 32 }), /data type 32/],
      [encodeTestNifti([3, 4, 5], VALUES), /3-D/],
      [encodeTestNifti([600, 600, 600, 10], []), /limit/],
      [encodeTestNifti([2, 2, 2, 10001], []), /limit of 10000/],
      [encodeTestNifti(SHAPE, VALUES.map(() => 7)), /varies|vary/],
    ];
    for (const [bytes, message] of cases) {
      const path = saveFile(directory, "a.nii", bytes);
      await assert.rejects(dimest(path), { name: "BoldrankError", file: path, message });
    }
    Deno.symlinkSync("annexed", join(directory, "link.nii.gz"));
    await assert.rejects(dimest(join(directory, "link.nii.gz")), /datalad get/);
  },
);

testInTemporaryDirectory("a mask is found, reoriented, computed or rejected", async (directory) => {
  const { run } = simulate({ grid: [12, 14, 10], volumes: 30, sources: 2, peak: [5, 6] });
  const asymmetricMask = run.mask.map((inside, i) => i % 12 < 5 ? 0 : inside);
  const bold = saveFile(
    directory,
    "sub-1_task-a_space-T1w_desc-preproc_bold.nii",
    encodeTestNifti(run.shape, run.data),
  );
  const computed = await dimest(bold);
  assert.deepEqual([computed.MaskOrigin, computed.VoxelCount], ["computed", run.mask.filter(Boolean).length]);

  // Stored with x reversed and swapped with y.
  const stored = asymmetricMask.map((_, i) =>
    asymmetricMask[11 - Math.floor(i / 14) % 12 + 12 * (i % 14) + 168 * Math.floor(i / 168)] * 255
  );
  const affine = [[0, 2, 0, -22], [2, 0, 0, 0], [0, 0, 2, 0]];
  saveFile(directory, "sub-1_task-a_desc-brain_mask.nii", encodeTestNifti([12, 14, 10], run.mask));
  saveFile(
    directory,
    "sub-1_task-a_space-T1w_desc-brain_mask.nii.gz",
    encodeTestNifti([14, 12, 10], stored, { affine, type: "Uint8" }),
  );
  const actual = await dimest(bold);
  assert.equal(actual.MaskOrigin, "fmriprep");
  assert.deepEqual(actual.Eigenvalues, (await dimest({ ...run, mask: asymmetricMask })).Eigenvalues);

  const shifted = saveFile(
    directory,
    "other.nii",
    encodeTestNifti([12, 14, 10], run.mask, { affine: [[-2, 0, 0, 1], [0, 2, 0, 0], [0, 0, 2, 0]] }),
  );
  await assert.rejects(dimest(bold, { mask: shifted }), /mask has 12×14×10 .* from \(1, 0, 0\), and the run 12×14×10/);
});

Deno.test("constant and non-finite voxels are dropped and counted", async () => {
  const { run } = simulate({ grid: [12, 12, 12], volumes: 40, sources: 2, maskShape: "box", peak: [5, 6] });
  const data = run.data.map((x, i) => i % 1728 === 5 ? 3 : i === 9 ? NaN : i === 1728 + 20 ? Infinity : x);
  for (const method of ["edge", "derived"]) {
    const sidecar = await dimest({ ...run, data }, { method });
    assert.match(sidecar.Warnings[0].Message, /1 voxels that are constant, and 2 that are not finite/);
    assert.deepEqual([sidecar.VoxelCount, sidecar.Eigenvalues.every(Number.isFinite)], [1725, true]);
  }
});

testInTemporaryDirectory(
  "--tr takes precedence over the BIDS sidecar, and the sidecar over the header",
  async (directory) => {
    const { run } = simulate({ grid: [10, 10, 10], volumes: 30, sources: 0 });
    const bold = saveFile(directory, "run.nii", encodeTestNifti(run.shape, run.data)),
      withoutTr = saveFile(directory, "b.nii", encodeTestNifti(run.shape, run.data, { step: 0 }));
    assert.equal((await dimest(bold)).RepetitionTime, 2);
    Deno.writeTextFileSync(join(directory, "run.json"), '\ufeff{"RepetitionTime": 1.5}');
    assert.deepEqual([(await dimest(bold)).RepetitionTime, (await dimest(bold, { tr: 3 })).RepetitionTime], [1.5, 3]);
    await assert.rejects(dimest(withoutTr, { highPass: 50 }), { code: "NO_REPETITION_TIME" });
  },
);

testInTemporaryDirectory("writeNifti keeps the values of a one-volume image, and a mask's bytes", async (directory) => {
  const path = join(directory, "a.nii"), grid = createDefaultGrid([2, 2, 1], [1, 1, 1]);
  const cases = [
    [Float32Array.of(-1.5, 0.25, 300, 0), undefined, [-1.5, 0.25, 300, 0], 4],
    [Uint8Array.of(0, 1, 2, 3), { slope: 0.5, intercept: -1 }, [-1, -0.5, 0, 0.5], 4],
    [Uint8Array.of(0, 1, 1, 0), undefined, [0, 1, 1, 0], 1],
  ];
  for (const [volume, calibration, expected, bytesPerVoxel] of cases) {
    await writeNifti(path, { grid, volumes: 1, calibration, stream: () => [volume] });
    assert.deepEqual([...(await readVolumes(await openNifti(path), 0, 1).next()).value], expected);
    assert.equal(Deno.statSync(path).size, 352 + 4 * bytesPerVoxel);
  }
});
