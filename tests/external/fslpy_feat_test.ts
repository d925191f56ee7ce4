// Needs fslpy, from PyPI. PYTHON may name the interpreter that has it.
import assert from "node:assert/strict";
import { join } from "node:path";
import { computeFlirtMatrices } from "../../lib/formats/fsl/flirt.ts";
import { readLabels } from "../../lib/formats/fsl/label_files.ts";
import { openMelodicDirectory } from "../../lib/formats/fsl/melodic_directory.ts";
import { readItkAffine } from "../../lib/formats/itk_transform.ts";
import { openNifti } from "../../lib/formats/nifti.ts";
import { assertClose, assertSucceeds, execute, testInTemporaryDirectory } from "../helpers/common.ts";
import { RUNS, writeFmriprepDirectoryForFix } from "../helpers/fmriprep_directory.ts";

async function runPython(script, ...args) {
  const { code, stdout, stderr } = await execute([Deno.env.get("PYTHON") ?? "python3", "-c", script, ...args]);
  assert.equal(code, 0, stderr);
  return JSON.parse(stdout);
}

// Oblique, anisotropic images of each handedness. nitransforms, which fMRIPrep resamples with, reads the ITK file.
const IMAGE_PAIRS_SCRIPT = `
import itertools, json, sys, nibabel, numpy as np
from fsl.data.image import Image
from fsl.transform import affine, flirt
from nitransforms.linear import load
random, cases = np.random.default_rng(1), []
def write_image(path, shape, handedness):
    sizes = random.uniform(0.8, 3.5, 3) * [handedness, 1, 1]
    oblique = affine.compose(sizes, random.uniform(-90, 90, 3), random.uniform(-0.6, 0.6, 3))
    nibabel.save(nibabel.Nifti1Image(np.zeros(shape, "f4"), oblique), path)
    return Image(path)
for i, handednesses in enumerate(itertools.product([1, -1], repeat=2)):
    t1, run, xfm = (f"{sys.argv[1]}/{i}{name}" for name in ["t1.nii", "run.nii", "xfm.txt"])
    source, reference = write_image(t1, (9, 12, 7), handednesses[0]), write_image(run, (6, 5, 8), handednesses[1])
    numbers = [*affine.axisAnglesToRotMat(*random.uniform(-0.4, 0.4, 3)).ravel(), *random.uniform(-20, 20, 3)]
    with open(xfm, "w") as file:
        print("#Insight Transform File V1.0\\n#Transform 0\\nTransform: AffineTransform_float_3_3", file=file)
        print("Parameters:", *numbers, file=file)
        print("FixedParameters:", *random.uniform(-30, 30, 3), file=file)
    worlds = [np.eye(4), load(xfm, fmt="itk").matrix]
    sameSpace, transformed = (flirt.toFlirt(world, source, reference, "world", "world").tolist() for world in worlds)
    cases.append(dict(t1=t1, run=run, xfm=xfm, sameSpace=sameSpace, transformed=transformed))
print(json.dumps(cases))`;

testInTemporaryDirectory("FLIRT matrices equal fslpy's, on oblique images of both handednesses", async (directory) => {
  const cases = await runPython(IMAGE_PAIRS_SCRIPT, directory), handednesses = new Set();
  for (const { t1, run, xfm, sameSpace, transformed } of cases) {
    const [source, reference] = [(await openNifti(t1)).grid, (await openNifti(run)).grid];
    handednesses.add(`${source.neurological} ${reference.neurological}`);
    assertClose(computeFlirtMatrices(source, reference).toReference, sameSpace, 1e-6);
    assertClose(computeFlirtMatrices(source, reference, readItkAffine(xfm)).toReference, transformed, 1e-6);
  }
  assert.equal(handednesses.size, 4);
});

const OPEN_FEAT_SCRIPT = `
import json, sys
from fsl.data import featanalysis, fixlabels, melodicanalysis
from fsl.data.image import Image
from fsl.transform import flirt
feat = sys.argv[1]
ica = f"{feat}/filtered_func_data.ica"
K = melodicanalysis.getNumComponents(ica)
fixlabels.saveLabelFile([["Movement"], ["Signal"]] + [["Unknown"]] * (K - 2), f"{feat}/labels.txt", ica)
images = [Image(f"{feat}/reg/{name}") for name in ["highres", "example_func"]]
world = flirt.fromFlirt(flirt.readFlirt(f"{feat}/reg/highres2example_func.mat"), *images, "world", "world")
print(json.dumps(dict(K=K, run=melodicanalysis.getDataFile(ica), design=featanalysis.loadSettings(feat), world=world.tolist())))`;

testInTemporaryDirectory("fslpy opens a written .feat directory, and its labels are read back", async (directory) => {
  const output = join(directory, "out"), options = ["--preset", "feat", "--space", "native", "--write-feat"];
  await assertSucceeds("bids", writeFmriprepDirectoryForFix(directory), output, "participant", ...options);
  const feat = join(output, `${RUNS[4][0]}_desc-boldrankFeat.feat`);
  const { K, run, design, world } = await runPython(OPEN_FEAT_SCRIPT, feat);
  assert.deepEqual([run, K], [join(feat, "filtered_func_data.nii.gz"), openMelodicDirectory(feat).components]);
  assert.deepEqual([design.temphp_yn, design.paradigm_hp], ["1", "100"]);
  assertClose(world, [[1, 0, 0, -1], [0, 1, 0, -2], [0, 0, 1, 3], [0, 0, 0, 1]], 1e-6);
  assert.deepEqual(readLabels(join(feat, "labels.txt"), openMelodicDirectory(feat)).noise, [1]);
});
