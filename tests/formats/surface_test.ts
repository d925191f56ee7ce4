import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { openImage } from "../../lib/formats/images.ts";
import { concatenateImages } from "../../lib/image/compose.ts";
import { readRun, readVolumes } from "../../lib/image/image.ts";
import { analyse, dimest, ica, reml, sweep } from "../../mod.ts";
import {
  assertClose,
  assertFails,
  assertSucceeds,
  assertValidSidecar,
  testInTemporaryDirectory,
} from "../helpers/common.ts";
import { put } from "../helpers/fmriprep_directory.ts";
import { encodeTestCifti, formatTestGifti, simulateSurfaceRows } from "../helpers/surface_files.ts";

const SMALL = simulateSurfaceRows({ side: 12, volumes: 30 });

async function readRows(path) {
  const image = await openImage(path);
  return await Array.fromAsync(readVolumes(image, 0, image.volumes));
}

testInTemporaryDirectory("every surface encoding decodes to the same values and TR", async (directory) => {
  const external = (bytes) => put(join(directory, "data.bin"), bytes);
  const kinds = [{}, { little: false }, { order: "RowMajorOrder" }, { order: "ColumnMajorOrder" }];
  for (const encoding of ["ASCII", "Base64Binary", "GZipBase64Binary", "ExternalFileBinary"]) {
    for (const kind of kinds) {
      const path = put(join(directory, "a.func.gii"), formatTestGifti(SMALL, { encoding, external, ...kind }));
      assert.deepEqual(await readRows(path), SMALL);
    }
  }
  const zipped = put(join(directory, "a.func.gii.gz"), gzipSync(formatTestGifti(SMALL)));
  assert.deepEqual([await readRows(zipped), (await openImage(zipped)).repetitionTime], [SMALL, 2]);
  for (const kind of [{}, { little: false }, { kinds: ["BRAIN_MODELS", "SERIES"] }]) {
    const path = put(join(directory, "a.dtseries.nii"), encodeTestCifti(SMALL, kind));
    assert.deepEqual([await readRows(path), (await openImage(path)).repetitionTime], [SMALL, 0.72]);
  }
});

testInTemporaryDirectory(
  "the smoothness and order of a surface run do not depend on the vertex order",
  async (directory) => {
    for (const [fwhm, sources] of [[0, 0], [3, 0], [2, 5]]) {
      const saveCifti = (shuffle) =>
        put(
          join(directory, "a.dtseries.nii"),
          encodeTestCifti(simulateSurfaceRows({ side: 70, fwhm, sources, peak: [3, 5], ar: 0.3, shuffle })),
        );
      const one = await dimest(saveCifti(1)), other = await dimest(saveCifti(2));
      assert.deepEqual([one.ModelOrder, other.ModelOrder], [sources, sources]);
      assertClose(other.NoiseModel.Redundancy, one.NoiseModel.Redundancy, 0.01);
      // The sum of a Gaussian field's squared correlations, in two dimensions.
      assertClose(one.NoiseModel.Redundancy, Math.max(1, Math.PI / (4 * Math.LN2) * fwhm ** 2), 0.2);
      // A surface's neighbours are learned from correlations, so white noise leaves none to measure.
      if (fwhm === 0) assert.deepEqual(one.FWHM, [null, null]);
      else assertClose(one.FWHM, [fwhm, fwhm], 0.2);
      assertValidSidecar("dimest", one);
    }
  },
);

testInTemporaryDirectory("two hemispheres are read as one run, and written as two files", async (directory) => {
  const rows = simulateSurfaceRows({ side: 40, volumes: 60, fwhm: 1.5, sources: 3, peak: [4, 6] });
  const [left, right] = [rows.map((row) => row.slice(0, 700)), rows.map((row) => row.slice(700))];
  const names = ["a.L.func.gii", "a.R.func.gii"].map((name, i) =>
    put(join(directory, name), formatTestGifti([left, right][i]))
  );
  const marked = [[right, "Right"], [left, "Left"]].map(([half, side], i) =>
    put(join(directory, `${i}.gii`), formatTestGifti(half, { structure: `Cortex${side}` }))
  );
  const { Eigenvalues } = await dimest(put(join(directory, "whole.func.gii"), formatTestGifti(rows)));
  for (const pair of [names, marked]) assert.deepEqual((await dimest(pair)).Eigenvalues, Eigenvalues);
  await assertSucceeds(
    "dimest",
    ...names,
    "--write-prepared",
    join(directory, "b.func.gii"),
    "--write-mask",
    join(directory, "m.func.gii"),
  );
  assert.deepEqual(await readRows(join(directory, "b.R.func.gii")), right);
  await assertFails(1, /also an input/, "dimest", ...names, "--write-prepared", join(directory, "a.func.gii"));
  await assertFails(2, /must end in \.func\.gii/, "dimest", ...names, "--write-prepared", join(directory, "b.nii.gz"));
  const { maps } = await ica(names, { dim: 3, output: join(directory, "a.ica") });
  assertClose((await readRows(join(directory, "a.ica/melodic_IC.R.func.gii")))[2], maps().data.slice(-900), 0);
  assert.ok(existsSync(join(directory, "a.ica/stats/thresh_zstat3.L.func.gii")));
  const unmarked = ["x", "y"].map((name) => put(join(directory, `${name}.func.gii`), formatTestGifti(left)));
  await assert.rejects(dimest(unmarked), /does not say which hemisphere/);
  const short = put(join(directory, "rh.short.gii"), formatTestGifti(right.slice(1)));
  await assert.rejects(dimest([names[0], short]), /has 60 volumes, but its other hemisphere.* has 59/);
});

testInTemporaryDirectory("surface runs support masks, joining, ReML and reports", async (directory) => {
  const saveCifti = (name, rows, kind) => put(join(directory, `${name}.nii`), encodeTestCifti(rows, kind));
  const [a, b] = [0.2, 0.5].map((ar, seed) =>
    saveCifti(`${seed}.dtseries`, simulateSurfaceRows({ side: 40, fwhm: 0, ar, seed }))
  );
  const half = Float32Array.from({ length: 1600 }, (_, v) => v % 2);
  const mask = saveCifti("m.dscalar", [half], { kinds: ["SCALARS", "BRAIN_MODELS"] });
  const { sidecar, report } = await analyse([a, b], { mask });
  assert.deepEqual([sidecar.VoxelCount, sidecar.VolumeCount, sidecar.Comparison], [800, 200, { edge: 0 }]);
  assert.match(await report(), /800 vertices/);
  assertClose((await reml(b, { highPass: 0 })).sidecar.Autocorrelation[1], 0.5, 0.1);
  assert.match(await (await ica(a, { dim: 2 })).report(), /no mesh/);
  const moved = saveCifti("c.dtseries", simulateSurfaceRows({ side: 40 }), {
    edit: (xml) => xml.replace(">0 2 ", ">1 2 "),
  });
  await assert.rejects(dimest([a, moved]), /c\.dtseries\.nii: has 1600 CIFTI grayordinates, but .* has others/);
});

testInTemporaryDirectory(
  "options that need a grid, and unsupported surface files, are rejected with the cause",
  async (directory) => {
    const run = put(join(directory, "a.dtseries.nii"), encodeTestCifti(SMALL));
    await assert.rejects(dimest(run, { preset: "aroma" }), /SUSAN smoothing works on a grid/);
    await assert.rejects(dimest(run, { preset: "feat", smooth: 0 }), /FEAT's mask works on a grid/);
    await assert.rejects(dimest(run, { method: "melodic" }), /resels/);
    await assert.rejects(sweep(run), /plants networks/);
    assert.equal((await dimest(run, { method: "derived", discount: 2 })).EffectiveSamples, 72);
    const gifti = formatTestGifti(SMALL);
    const cases = [
      ["nii", encodeTestCifti(SMALL, { kinds: ["SCALARS", "BRAIN_MODELS"] }), /dscalar/],
      ["nii", encodeTestCifti(SMALL, { kinds: ["BRAIN_MODELS", "BRAIN_MODELS"] }), /dconn/],
      ["nii", encodeTestCifti(SMALL, { kinds: ["SERIES", "PARCELS"] }), /parcellated/],
      ["nii", encodeTestCifti(SMALL, { version: "1.0" }), /not CIFTI-2/],
      ["nii", encodeTestCifti(SMALL).slice(0, -9), /truncated/],
      ["gii", gifti.slice(0, -900), /truncated or malformed/],
      ["gii", gifti.replace('Arrays="30"', 'Arrays="31"'), /31 volumes/],
      ["gii", gifti.replace("TIME_SERIES", "POINTSET"), /a mesh/],
      ["gii", formatTestGifti(SMALL, { encoding: "ExternalFileBinary" }), /data\.bin/],
    ];
    for (const [extension, content, cause] of cases) {
      await assert.rejects(dimest(put(join(directory, `b.${extension}`), content)), cause);
    }
  },
);

testInTemporaryDirectory("a CIFTI file's time step is scaled by its exponent", async (directory) => {
  for (const [step, exponent] of [[72, -2], [0.072, 1]]) {
    const edit = (xml) => xml.replace('"-3"', `"${exponent}"`).replace('Step="720"', `Step="${step}"`);
    assert.equal(
      (await openImage(put(join(directory, "a.dtseries.nii"), encodeTestCifti(SMALL, { edit })))).repetitionTime,
      0.72,
    );
  }
});

testInTemporaryDirectory(
  "a CIFTI file of several blocks yields every volume, and readRun reads it once",
  async (directory) => {
    const [T, N] = [4200, 4100], value = (t, v) => (t * N + v) % 16_777_213;
    const rows = Array.from({ length: T }, (_, t) => new Float32Array(N).map((_, v) => value(t, v)));
    const path = put(join(directory, "a.dtseries.nii"), encodeTestCifti(rows)), image = await openImage(path);
    let t = 0;
    for await (const volume of image.stream()) assert.deepEqual(volume, rows[t++]);
    assert.equal(t, T);

    const { readSync } = Deno.FsFile.prototype, voxels = Int32Array.from({ length: 150 }, (_, i) => 27 * i + 1);
    let bytes = 0;
    Deno.FsFile.prototype.readSync = function (buffer) {
      const count = readSync.call(this, buffer);
      bytes += count;
      return count;
    };
    const { series } = await readRun(concatenateImages([image, image]), voxels, { first: 2, skipped: [T, T + 5] })
      .finally(() => Deno.FsFile.prototype.readSync = readSync);
    assertClose(bytes, 2 * Deno.statSync(path).size, 0.01);
    const kept = [...rows.slice(2), ...rows.filter((_, t) => t !== 0 && t !== 5)];
    assert.deepEqual(series.values, Float32Array.from(kept.flatMap((row) => Array.from(voxels, (v) => row[v]))));
  },
);

testInTemporaryDirectory("each hemisphere uses its own mask, from --mask or from fMRIPrep", async (directory) => {
  const name = (kind, side, rest) => join(directory, `sub-1/${kind}/sub-1_hemi-${side}_${rest}.gii`);
  const pair = ["L", "R"].map((side, seed) =>
    put(
      name("func", side, "space-fsnative_bold.func"),
      formatTestGifti(simulateSurfaceRows({ side: 12, volumes: 30, seed })),
    )
  );
  assert.equal((await dimest(pair)).VoxelCount, 288);
  const masks = ["L", "R"].map((side, i) =>
    put(name("anat", side, "desc-cortex_mask.label"), formatTestGifti([SMALL[0].map((_, v) => v >= 10 * (i + 1))]))
  );
  const actual = await dimest(pair), written = join(directory, "m.func.gii"), prepared = join(directory, "p.func.gii");
  assert.deepEqual([actual.VoxelCount, actual.MaskOrigin, (await dimest(pair[1])).VoxelCount], [258, "fmriprep", 124]);
  await assertSucceeds("dimest", ...pair, "--write-mask", written, "--write-prepared", prepared);
  for (const mask of [...masks, written]) {
    assert.deepEqual((await dimest(pair, { mask })).Eigenvalues, actual.Eigenvalues);
  }
  await assertFails(1, /also an input/, "dimest", ...pair, "--mask", written, "--write-mask", written);
  assert.match(Deno.readTextFileSync(join(directory, "p.L.func.gii")), /TimeStep<\/Name><Value>2000</);
});

testInTemporaryDirectory(
  "XML with unbounded nesting or text is rejected",
  async (directory) => {
    const [head] = formatTestGifti(SMALL).split("<Data>");
    for (const text of ["<a>".repeat(1e6), "<a/>".repeat(4e6), `<!--${" ".repeat(2e7)}`, `<Data>${"A".repeat(2e7)}`]) {
      const path = put(join(directory, "a.func.gii.gz"), gzipSync(head + text));
      await assert.rejects(dimest(path), { code: "PAST_LIMIT" });
    }
    const edit = (xml) => xml.replace("<Matrix>", "<a>".repeat(1e5));
    await assert.rejects(dimest(put(join(directory, "a.dtseries.nii"), encodeTestCifti(SMALL, { edit }))), {
      code: "PAST_LIMIT",
    });
  },
);

testInTemporaryDirectory("duplicate vertices that fill a hole are not counted as a source", async (directory) => {
  const rows = simulateSurfaceRows({ side: 70, fwhm: 2, sources: 0 }).map((row) =>
    row.map((x, v) => v < 600 ? row[v - v % 60] : x)
  );
  assert.equal((await dimest(put(join(directory, "a.func.gii"), formatTestGifti(rows)))).ModelOrder, 0);
});

testInTemporaryDirectory("very smooth noise plus white noise gives order 0 on a surface", async (directory) => {
  const rows = simulateSurfaceRows({ side: 70, volumes: 400, fwhm: 5, white: 0.4, sources: 0 });
  assert.equal((await dimest(put(join(directory, "a.dtseries.nii"), encodeTestCifti(rows)))).ModelOrder, 0);
});
