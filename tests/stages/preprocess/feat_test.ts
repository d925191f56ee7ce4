import assert from "node:assert/strict";
import { join } from "node:path";
import { readTable } from "../../../lib/formats/table.ts";
import { dimest, ica, reml } from "../../../mod.ts";
import { addFeat, formatDesign } from "../../helpers/feat_directories.ts";
import { put, VOLUMES } from "../../helpers/fmriprep_directory.ts";
import { assertFails, assertSucceeds, assertValidSidecar, testInTemporaryDirectory } from "../../helpers/common.ts";

testInTemporaryDirectory(
  "a FEAT directory, or a name with no extension, resolves to the run and its mask",
  async (directory) => {
    const feat = addFeat(join(directory, "run.feat")),
      [run, mask] = ["filtered_func_data", "mask"].map((name) => join(feat, name));
    const expected = await dimest(`${run}.nii.gz`, { mask: `${mask}.nii.gz` });
    assert.equal(expected.RepetitionTime, 2.5);
    assert.deepEqual(await dimest(run, { mask }), expected);
    for (const name of [feat, `${feat}/`, run]) {
      assert.deepEqual(await dimest(name), { ...expected, MaskOrigin: "feat" });
    }
    assertValidSidecar("dimest", await dimest(feat));
    assert.deepEqual((await reml(feat, { model: "ar1" })).sidecar.Sources, expected.Sources);
    assert.deepEqual((await ica(feat, { dim: 2 })).sidecar.Sources, expected.Sources);
    await assertFails(1, /is a directory with no filtered_func_data/, "dimest", directory);
    await assertFails(1, /also an input/, "dimest", feat, "--write-mask", `${mask}.nii.gz`);
  },
);

testInTemporaryDirectory("a preset may not repeat what FEAT has done", async (directory) => {
  const feat = addFeat(join(directory, "run.feat")), design = join(feat, "design.fsf");
  await assertFails(2, /--preset feat would smooth it twice/, "dimest", feat, "--preset", "feat");
  await assert.rejects(dimest(feat, { preset: "feat", smooth: 0 }), /high-pass it twice/);
  await dimest(feat, { preset: "none" });
  put(design, formatDesign({ smooth: 0, highPass: 0 }).replaceAll("\n", "\r\n"));
  assert.equal((await dimest(feat, { preset: "feat" })).Preprocessing.length, 3);
  Deno.removeSync(design);
  await assert.rejects(dimest(join(feat, "filtered_func_data.nii.gz"), { preset: "aroma" }), /smooth it twice/);
});

testInTemporaryDirectory("a run that is written with fewer volumes gets confounds to match", async (directory) => {
  const feat = addFeat(join(directory, "run.feat")), times = Array.from({ length: VOLUMES }, (_, t) => t);
  const table = put(join(directory, "table.csv"), `time,wave\n${times.map((t) => `${-t},${Math.sin(t)}\n`).join("")}`);
  const options = [feat, "--confounds", table, "--regress", "wave", "--write-prepared", join(directory, "cut.nii")];
  const readWrittenTimes = () => [...readTable(join(directory, "cut_confounds.tsv")).column(0)].map(Math.abs);
  await assertSucceeds("dimest", ...options, "--dummy-scans", 3);
  assert.deepEqual(readWrittenTimes(), times.slice(3));
  await assertSucceeds("ica", ...options, "--dummy-scans", 5, "-o", join(directory, "run.ica"));
  assert.deepEqual(readWrittenTimes(), times.slice(5));
  await assertSucceeds("dimest", ...options);
  assert.deepEqual(readWrittenTimes(), times);
  assert.equal(readTable(table).formatExcerpt([7, 0, 2]).replace(/\t.*/g, ""), "time\n-7\n0\n-2\n");
});
