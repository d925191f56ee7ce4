// Needs Chromium on the PATH, and a Python with fslpy and nilearn, which PYTHON may name.
import assert from "node:assert/strict";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { dualreg, gica } from "../../mod.ts";
import { execute, ROOT, testInTemporaryDirectory } from "../helpers/common.ts";
import { put } from "../helpers/fmriprep_directory.ts";
import { readAllVolumes, writeTestImage } from "../helpers/moving_runs.ts";
import { mapRunValues } from "../helpers/runs.ts";
import { computeNetworkMaps, simulateSubjects, STUDY_PARAMETERS, writeStudy } from "../helpers/study.ts";
import { withBrowserPage } from "./browser.ts";

async function runPython(code, cwd) {
  const result = await execute([Deno.env.get("PYTHON") ?? "python3", "-c", code], { cwd });
  assert.equal(result.code, 0, result.stderr);
  return result.stdout;
}

const OPEN = `
from fsl.data import melodicanalysis, melodicimage
image = melodicimage.MelodicImage("study.gica")
print(melodicanalysis.isMelodicDir("study.gica"), image.numComponents(), image.getMeanFile() is not None)
image.getComponentTimeSeries(3), image.getComponentPowerSpectrum(3)`;

testInTemporaryDirectory(
  "fslpy opens a group's directory, and its report draws the maps and keeps names as text",
  async (directory) => {
    const runs = simulateSubjects(6), unusualName = "<img src=x>.nii", path = join(directory, "report.html");
    runs[5] = mapRunValues(runs[5], (value) => value && 1000 + 5 * (value - 1000));
    const paths = [
      ...writeStudy(directory, runs.slice(0, 5)),
      writeTestImage(join(directory, unusualName), runs[5].shape, runs[5].data),
    ];
    const { report } = await gica(paths, { output: join(directory, "study.gica") });
    assert.equal(await runPython(OPEN, directory), "True 4 True\n");
    Deno.writeTextFileSync(path, await report());
    await withBrowserPage(async (page) => {
      await page.goto(pathToFileURL(path).href);
      assert.equal(await page.locator("figure").count(), 4);
      await page.locator("figure a rect").last().click();
      await page.locator("#ic4 image").evaluate((image) =>
        Object.assign(new globalThis.Image(), { src: image.href.baseVal }).decode()
      );
      const cells = await page.locator("tr.flagged td").allTextContents();
      assert.deepEqual([cells[0], cells.at(-1).trim()], [unusualName, "loud"]);
    });
  },
);

testInTemporaryDirectory(
  "the manual's nilearn recipe finds where the patients' network is larger, and nowhere else",
  async (directory) => {
    const maps = computeNetworkMaps(),
      [extra] = computeNetworkMaps({ sources: 1, seed: 7 }),
      isPatient = (i) => i % 3 !== 1;
    const peak = maps[0].indexOf(Math.max(...maps[0]));
    const runs = simulateSubjects(14).map((run, i) =>
      mapRunValues(run, (value, t, v) => value + isPatient(i) * extra[v] * (run.data[t * extra.length + peak] - 1000))
    );
    // In another order than the table of participants.
    const paths = writeStudy(directory, runs).reverse();
    const image = writeTestImage(
      join(directory, "maps.nii"),
      [...STUDY_PARAMETERS.grid, maps.length],
      maps.flatMap((map) => [...map]),
    );
    await dualreg(image, paths, { output: join(directory, "study.dr") });
    const rows = runs.map((_, i) => `sub-0${i + 1}\t${isPatient(i) ? "patient" : "control"}\n`);
    put(join(directory, "participants.tsv"), ["participant_id\tgroup\n", ...rows].join(""));
    await runPython(
      /## Statistics across.*?```python\n(.*?)```/s.exec(Deno.readTextFileSync(join(ROOT, "docs/guide/recipes.md")))[1],
      directory,
    );
    const [logP] = await readAllVolumes(join(directory, "ic0000_log_p.nii.gz"));
    const found = Array.from(extra).filter((_, v) => logP[v] > 2);
    assert.ok(found.length > 5 && found.every((height) => height > 0.05), String(found));
  },
);

const COMPARE_MATRICES = `
import numpy as np, pandas as pd
from nilearn.connectome import ConnectivityMeasure
from sklearn.covariance import EmpiricalCovariance
series = [np.loadtxt(f"study.dr/dr_stage1_subject0000{i}.txt")[:, [0, 2, 3, 4]] for i in range(3)]
series[1] = np.delete(series[1], 9, axis=0)
for kind in ("correlation", "partial correlation"):
    expected = ConnectivityMeasure(cov_estimator=EmpiricalCovariance(), kind=kind).fit_transform(series)
    mean = np.tanh(np.arctanh(expected * (1 - np.eye(4))).mean(0)) + np.eye(4)
    for name, matrix in zip(["subject00000", "subject00001", "subject00002", "mean"], [*expected, mean]):
        table = pd.read_csv(f"study.dr/{kind.replace(' ', '_')}_{name}.tsv", sep="\\t", index_col=0)
        np.testing.assert_allclose(table.to_numpy(), matrix, atol=1e-6)
print(*table.index, *table.columns)`;

testInTemporaryDirectory(
  "the network matrices are nilearn's, without noise maps and outlier volumes",
  async (directory) => {
    const runs = simulateSubjects(3, { sources: 5 }), maps = join(directory, "study.gica");
    const paths = writeStudy(directory, runs.with(1, mapRunValues(runs[1], (value, t) => t === 9 ? 0 : value)));
    await gica(paths, { dim: 5, output: maps });
    put(
      join(maps, "hand_labels_noise.txt"),
      ".\n1, Signal, visual, False\n2, Movement, True\n3, Signal, False\n4, Unknown, False\n5, Signal, False\n[2]\n",
    );
    await dualreg(maps, paths, { output: join(directory, "study.dr") });
    assert.equal(
      await runPython(COMPARE_MATRICES, directory),
      "ic_1_visual ic_3 ic_4 ic_5 ic_1_visual ic_3 ic_4 ic_5\n",
    );
  },
);
