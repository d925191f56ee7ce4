// Needs a Python with fslpy, which PYTHON may name.
import assert from "node:assert/strict";
import { join, resolve } from "node:path";
import { classify, clean, ica, simulate } from "../../mod.ts";
import { assertClose, execute, testInTemporaryDirectory } from "../helpers/common.ts";
import { put } from "../helpers/fmriprep_directory.ts";
import { formatRows, simulateMovingRun } from "../helpers/moving_runs.ts";

const OPEN_SCRIPT = `
import json, sys
from fsl.data import melodicanalysis, melodicimage
image = melodicimage.MelodicImage(sys.argv[1])
print(json.dumps({
    "isMelodic": melodicanalysis.isMelodicDir(sys.argv[1]),
    "components": image.numComponents(),
    "timeCourse": image.getComponentTimeSeries(1).tolist(),
    "spectrum": image.getComponentPowerSpectrum(1).tolist(),
    "maps": image.data.ravel("F").tolist(),
    "hasMean": image.getMeanFile() is not None,
}))`;

testInTemporaryDirectory("fslpy opens the output directory as a MELODIC analysis", async (directory) => {
  const { run } = simulate({ grid: [16, 14, 12], volumes: 51, sources: 3 }), output = join(directory, "run.ica");
  const { mix, maps } = await ica(run, { dim: 4, output });
  const { code, stdout, stderr } = await execute([Deno.env.get("PYTHON") ?? "python3", "-c", OPEN_SCRIPT, output]);
  assert.equal(code, 0, stderr);
  const opened = JSON.parse(stdout);
  assert.deepEqual([opened.isMelodic, opened.hasMean, opened.components, opened.spectrum.length], [true, true, 4, 26]);
  assertClose(opened.timeCourse, mix.map((values) => values[1]), 1e-9);
  assertClose(opened.maps, maps().data, 0);
});

const LABELS_SCRIPT = `
import json, sys
from fsl.data import fixlabels
directory, labels, noise = fixlabels.loadLabelFile(sys.argv[1], returnIndices=True)
names = [["Signal"], ["Cardiac", "Respiratory"], ["Unknown"], ["White matter"]]
fixlabels.saveLabelFile(names, sys.argv[2], dirname=directory)
fixlabels.saveLabelFile(names, sys.argv[3], dirname="run.ica", probabilities=[0.9, 0.1, 0.5, 0])
print(json.dumps([directory, labels, noise]))`;

testInTemporaryDirectory("fslpy reads the rule's labels, and its own labels clean a run", async (directory) => {
  const { run, mix, motion } = simulateMovingRun(),
    getPath = (name) => join(directory, name),
    fslpyPaths = [getPath("a.txt"), getPath("b.txt")];
  await ica(run, { mix, output: getPath("run.ica") });
  await classify(getPath("run.ica"), {
    motion: [put(getPath("m.par"), formatRows(motion))],
    output: getPath("labels/ours.txt"),
  });
  const { code, stdout, stderr } = await execute([
    Deno.env.get("PYTHON") ?? "python3",
    "-c",
    LABELS_SCRIPT,
    getPath("labels/ours.txt"),
    ...fslpyPaths,
  ]);
  assert.equal(code, 0, stderr);
  const [labelledDirectory, ...read] = JSON.parse(stdout);
  assert.deepEqual(
    [resolve(labelledDirectory), ...read],
    [getPath("run.ica"), [["Movement"], ["Signal"], ["Unclassified noise"], ["Signal"]], [1, 3]],
  );
  for (const labels of fslpyPaths) {
    assert.deepEqual((await clean(run, { ica: getPath("run.ica"), labels })).sidecar.NoiseComponents, [2, 4]);
  }
});
