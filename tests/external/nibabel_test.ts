// Needs a Python with nibabel and nilearn, which PYTHON may name.
import assert from "node:assert/strict";
import { join } from "node:path";
import { assertClose, assertSucceeds, execute, ROOT, testInTemporaryDirectory } from "../helpers/common.ts";

async function runPython(directory, code) {
  const { code: status, stdout, stderr } = await execute([Deno.env.get("PYTHON") ?? "python3", "-c", code], {
    cwd: directory,
  });
  assert.equal(status, 0, stderr);
  return stdout && JSON.parse(stdout);
}

const SURFACES = `
import nibabel as nib, numpy as np
y = (100 + np.random.default_rng(1).standard_normal((40, 700))).astype("f4")
y[:, 5] = 0
model = nib.cifti2.BrainModelAxis.from_mask
places = model(np.arange(1000) % 2, "CortexLeft") + model(np.ones((10, 5, 4)), "ThalamusLeft", np.diag([-2.0, 2, 2, 1]))
nib.Cifti2Image(y, (nib.cifti2.SeriesAxis(0, 0.8, 40), places)).to_filename("run.dtseries.nii")
nib.GiftiImage(darrays=[nib.gifti.GiftiDataArray(row) for row in y], meta=nib.gifti.GiftiMetaData(AnatomicalStructurePrimary="CortexRight")).to_filename("run.func.gii")`;

const OPEN_SURFACES = `
import json, nibabel as nib, numpy as np
run, maps, copy = map(nib.load, ["run.dtseries.nii", "dtseries.nii.ica/melodic_IC.dscalar.nii", "copy.dtseries.nii"])
sheet = nib.load("func.gii.ica/melodic_IC.func.gii")
assert all(image.header.get_axis(1) == run.header.get_axis(1) for image in (maps, copy))
assert copy.header.get_axis(0) == run.header.get_axis(0) and np.array_equal(copy.dataobj, run.dataobj)
assert np.array_equal(np.stack(sheet.agg_data()), maps.dataobj)
assert np.array_equal(nib.load("copy.func.gii").agg_data().T, run.dataobj)
print(json.dumps([maps.shape, maps.nifti_header.get_intent()[0], sheet.meta["AnatomicalStructurePrimary"]]))`;

testInTemporaryDirectory(
  "nibabel opens what is written for a surface, with the same brain models",
  async (directory) => {
    await runPython(directory, SURFACES);
    for (const kind of ["dtseries.nii", "func.gii"]) {
      const [run, output, copy] = [`run.${kind}`, `${kind}.ica`, `copy.${kind}`].map((name) => join(directory, name));
      await assertSucceeds("ica", run, "-d", 3, "-o", output, "--write-prepared", copy);
    }
    assert.deepEqual(await runPython(directory, OPEN_SURFACES), [[3, 700], "ConnDenseScalar", "CortexRight"]);
  },
);

// Half of the voxels respond to the task, and a third move with the head.
const TASK_RUN = `
import nibabel as nib, numpy as np, pandas as pd
from scipy import signal
rng = np.random.default_rng(1)
task, motion = np.arange(160) // 10 % 2.0, rng.standard_normal(160)
y = 1000 + 10 * signal.lfilter([0.95], [1, -0.3], rng.standard_normal((12, 12, 12, 160)))
y[:6] += 10 * task
y[:, :4] += 6 * motion
nib.Nifti1Image(y.astype("f4"), np.eye(4)).to_filename("bold.nii.gz")
nib.Nifti1Image(np.ones(y.shape[:3], "u1"), np.eye(4)).to_filename("mask.nii.gz")
pd.DataFrame({"task": task, "trans_x": motion}).to_csv("design.tsv", sep="\\t", index=False)`;

// The F-test is SPM's: every column of the design but the constant, after the high-pass.
const COMPARE = `
import json
from nilearn.glm.first_level import FirstLevelModel
from scipy import stats
theirs = FirstLevelModel(mask_img="mask.nii.gz").fit("bold.nii.gz", design_matrices=X).compute_contrast("task", output_type="stat").get_fdata()
ours = t_map.get_fdata()
rss = lambda design: np.linalg.lstsq(design, Y.astype(float))[1]
freedom = len(X) - X.shape[1]
F = (rss(X.drop(columns=["task", "trans_x"])) / rss(X) - 1) * freedom / 2
print(json.dumps({
    "correlation": np.corrcoef(ours.ravel(), theirs.ravel())[0, 1],
    "active": [ours[:6].mean(), theirs[:6].mean()],
    "nullSd": ours[6:].std(),
    "pooled": int((stats.f.sf(F, 2, freedom) < 0.001).sum()),
}))`;

testInTemporaryDirectory(
  "the manual's recipe reaches nilearn's t-map, and --interest '*' pools as SPM does",
  async (directory) => {
    const manual = Deno.readTextFileSync(join(ROOT, "docs/guide/recipes.md")),
      getPath = (name) => join(directory, name);
    const [, recipe] = /## A t-map.*?```python\n(.*?)```/s.exec(manual);
    await runPython(directory, TASK_RUN);
    const call = [
      "reml",
      getPath("bold.nii.gz"),
      "--mask",
      getPath("mask.nii.gz"),
      "--design",
      getPath("design.tsv"),
      "--tr",
      2,
      "--json",
    ];
    const baseline = await assertSucceeds(
      ...call,
      "--write-design",
      getPath("X.tsv"),
      "--write-whitening",
      getPath("W.tsv"),
    );
    const { correlation, active, nullSd, pooled } = await runPython(directory, recipe + COMPARE);
    assert.ok(correlation > 0.99, `correlates at ${correlation}`);
    assertClose(active[0], active[1], 0.1);
    assertClose(nullSd, 1, 0.08);
    assert.equal(JSON.parse((await assertSucceeds(...call, "--interest", "*")).stdout).VoxelCount, pooled);
    assert.ok(JSON.parse(baseline.stdout).VoxelCount < 0.8 * pooled);
  },
);
