// Needs Chromium on the PATH, and a Python with fslpy, which PYTHON may name.
import assert from "node:assert/strict";
import { join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { readMixDigest } from "../../lib/formats/fsl/mix_digest.ts";
import { openMelodicDirectory } from "../../lib/formats/fsl/melodic_directory.ts";
import { renderDirectoryReport } from "../../lib/stages/classify/report/ica_report.ts";
import { classify, clean, gica, ica, simulate } from "../../mod.ts";
import { execute, testInTemporaryDirectory } from "../helpers/common.ts";
import { put } from "../helpers/fmriprep_directory.ts";
import { simulateMovingRun, writeAnatomy, writeMovingRun } from "../helpers/moving_runs.ts";
import { simulateSubjects } from "../helpers/study.ts";
import { encodeTestCifti, simulateSurfaceRows } from "../helpers/surface_files.ts";
import { withBrowserPage } from "./browser.ts";

const MOVING_RUN = simulateMovingRun();

const writePage = (directory, content) => pathToFileURL(put(join(directory, "report.html"), content)).href;
const writeClassifiedPage = async (output) => writePage(output, await (await classify(output)).report());
const writeDirectoryPage = async (output, options) =>
  writePage(output, await renderDirectoryReport(openMelodicDirectory(output), undefined, options));

/** Every subject's decomposition is named run.ica. */
async function decomposeSubject(directory, mix = MOVING_RUN.mix, subject = "sub-01") {
  const bold = writeMovingRun(directory, `${subject}/func/${subject}_task-rest`, MOVING_RUN);
  const output = join(directory, subject, "run.ica");
  writeAnatomy(directory, subject);
  await ica(bold, { mix, output });
  return { bold, output, url: await writeClassifiedPage(output), labelsPath: join(output, "hand_labels_noise.txt") };
}

const waitForText = (page, text) => page.getByText(text).first().waitFor({ timeout: 20_000 });
const getAssignedLabels = (page) => page.locator("#rows .labelled").evaluateAll((tags) => tags.map((tag) => tag.title));

async function openPage(page, url) {
  await page.goto("about:blank");
  await page.goto(url);
  await waitForText(page, /\d+ of \d+ labelled/);
}

async function pressKeys(page, ...keys) {
  for (const key of keys) await page.keyboard.press(key);
}

async function saveLabels(page, path) {
  const [download] = await Promise.all([page.waitForEvent("download"), page.click("#save")]);
  assert.equal(download.suggestedFilename(), "hand_labels_noise.txt");
  await download.saveAs(path);
  return Deno.readTextFileSync(path).trim().split("\n");
}

async function readWithFslpy(path) {
  const script = `import json, sys
from fsl.data import fixlabels
*result, probabilities = fixlabels.loadLabelFile(sys.argv[1], returnIndices=True, returnProbabilities=True)
print(json.dumps([*result, [str(value) for value in probabilities]]))`;
  const { code, stdout, stderr } = await execute([Deno.env.get("PYTHON") ?? "python3", "-c", script, path]);
  assert.equal(code, 0, stderr);
  const [directory, names, noise, probabilities] = JSON.parse(stdout);
  return { directory: resolve(directory), names, noise, probabilities };
}

testInTemporaryDirectory("saved labels clean the run, and open in a fresh browser profile", async (directory) => {
  const { bold, output, url, labelsPath } = await decomposeSubject(directory);
  await withBrowserPage(async (page) => {
    await openPage(page, url);
    await waitForText(page, "0 of 4 labelled · 3 noise");
    await waitForText(page, "Labels from ICA-AROMA's rule");
    await pressKeys(page, "Space", "s", "c", "n", "z");
    assert.deepEqual(await getAssignedLabels(page), ["Movement", "Signal", "Cardiac"]);
    await page.reload();
    await waitForText(page, "3 of 4 labelled · 2 noise");
    await waitForText(page, "Component 4");
    assert.deepEqual(await saveLabels(page, labelsPath), [
      `../run.ica/mix-digest-${readMixDigest(output).slice(0, 16)}/..`,
      "1, Movement, True",
      "2, Signal, False",
      "3, Cardiac, True",
      "4, Signal, False",
      "[1, 3]",
    ]);
    assert.doesNotMatch(await page.textContent("#message"), /saved/i);
    await waitForText(page, "2 components changed in this browser");
  });
  assert.deepEqual((await clean(bold, { ica: output, labels: labelsPath })).sidecar.NoiseComponents, [1, 3]);
  await withBrowserPage(async (page) => {
    await openPage(page, await writeClassifiedPage(output));
    await waitForText(page, "Labels from run.ica/hand_labels_noise.txt");
    await pressKeys(page, "r");
    assert.deepEqual(
      (await saveLabels(page, labelsPath)).slice(1),
      ["1, Respiratory, True", "2, Signal, False", "3, Cardiac, True", "4, Signal, False", "[1, 3]"],
    );
  });
});

testInTemporaryDirectory(
  "loading checks the digest, and keeps multiple labels and probabilities",
  async (directory) => {
    const first = await decomposeSubject(directory);
    const second = await decomposeSubject(directory, MOVING_RUN.mix.map((row) => row.toReversed()), "sub-02");
    await withBrowserPage(async (page) => {
      await openPage(page, first.url);
      await pressKeys(page, "s");
      await saveLabels(page, first.labelsPath);
      await openPage(page, second.url);
      await page.setInputFiles("#file", first.labelsPath);
      await waitForText(page, /Not loaded.*another decomposition/);
      await page.setInputFiles("#file", put(join(directory, "many.txt"), "[2, 7]"));
      await waitForText(page, /Not loaded.*names component 7/);
      assert.deepEqual(await getAssignedLabels(page), []);
      await page.setInputFiles(
        "#file",
        put(join(directory, "fix.txt"), "a.ica\n2, MRI, <i>Eyes</i>, True, 0.25\n[2, 4]"),
      );
      await waitForText(page, "4 of 4 labelled · 2 noise");
      await waitForText(page, "<i>Eyes</i>");
      await pressKeys(page, "Shift+C", "Shift+R", "Shift+M", "Shift+M");
      await saveLabels(page, second.labelsPath);
    });
    assert.deepEqual(await readWithFslpy(second.labelsPath), {
      directory: second.output,
      names: [["Cardiac", "Respiratory"], ["MRI", "<i>Eyes</i>"], ["Signal"], ["Unclassified noise"]],
      noise: [1, 2, 4],
      probabilities: ["nan", "0.25", "nan", "nan"],
    });
  },
);

testInTemporaryDirectory("stored edits are offered, and not applied, after the file changes", async (directory) => {
  const { output, url, labelsPath } = await decomposeSubject(directory);
  await withBrowserPage(async (page) => {
    await openPage(page, url);
    await pressKeys(page, "c");
    await saveLabels(page, labelsPath);
    await openPage(page, await writeDirectoryPage(output));
    assert.equal(await page.isVisible("#conflict"), false);
    await pressKeys(page, "r");
    put(labelsPath, "[4]");
    await openPage(page, await writeDirectoryPage(output));
    assert.deepEqual(await getAssignedLabels(page), ["Signal", "Signal", "Signal", "Unclassified noise"]);
    await waitForText(page, "other labels for 1 component,");
    await page.click("#restore");
    assert.deepEqual(await getAssignedLabels(page), ["Respiratory", "Signal", "Signal", "Unclassified noise"]);
    assert.equal(await page.isVisible("#conflict"), false);
    await page.click("#revert");
    assert.equal((await getAssignedLabels(page))[0], "Signal");

    await page.evaluate(
      (digest) => localStorage.setItem(`boldrank labels ${digest}`, '{"labels":[null,"MRI",null,null],"unsaved":true}'),
      readMixDigest(output),
    );
    await page.reload();
    await page.click("#restore");
    assert.equal((await getAssignedLabels(page))[1], "MRI", "edits stored by release 0.3.0");
  });
});

testInTemporaryDirectory("undo keeps another tab's labels", async (directory) => {
  const { url } = await decomposeSubject(directory);
  await withBrowserPage(async (page) => {
    const secondTab = await page.context().newPage();
    await openPage(page, url);
    await pressKeys(page, "c", "c");
    await openPage(secondTab, `${url}#ic2`);
    await pressKeys(secondTab, "r", "w");
    await waitForText(page, "3 of 4 labelled");
    await pressKeys(page, "z", "z");
    await waitForText(secondTab, "2 of 4 labelled");
    assert.deepEqual(await getAssignedLabels(secondTab), ["Respiratory", "White matter"]);
  });
});

testInTemporaryDirectory(
  "Space on a button, key repeat and a key after the last row assign no label",
  async (directory) => {
    const { url } = await decomposeSubject(directory);
    await withBrowserPage(async (page) => {
      await openPage(page, url);
      await page.focus("#save");
      await Promise.all([page.waitForEvent("download"), pressKeys(page, "Space")]);
      assert.deepEqual(await getAssignedLabels(page), []);
      for (let count = 0; count < 3; count++) await page.keyboard.down("c");
      await page.keyboard.up("c");
      assert.deepEqual(await getAssignedLabels(page), ["Cardiac"]);
      await page.click("#labels [value=MRI]");
      await pressKeys(page, "Space", "s", "n");
      assert.deepEqual(await getAssignedLabels(page), ["Cardiac", "MRI", "Unclassified noise", "Signal"]);
    });
  },
);

testInTemporaryDirectory("the overview sorts, and the viewer shows a map at its coordinates", async (directory) => {
  const { url } = await decomposeSubject(directory);
  /** The count of the axial plane's positive pixels, and their centroid as fractions of its width and height. */
  const measurePositivePixels = (page) =>
    page.locator("#planes canvas").last().evaluate((canvas) => {
      const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
      copy.drawImage(canvas, 0, 0);
      const { data, width, height } = copy.getImageData(0, 0, canvas.width, canvas.height), sums = [0, 0, 0];
      for (let i = 0; i < width * height; i++) {
        if (data[4 * i] === 255 && data[4 * i + 2] === 0) {
          [1, i % width / width, i / width / height].forEach((x, j) => sums[j] += x);
        }
      }
      return { count: sums[0], x: sums[1] / sums[0], y: sums[2] / sums[0] };
    });
  await withBrowserPage(async (page) => {
    await openPage(page, `${url}#ic4`);
    // The source is at voxel (16, 17, 11), left of and anterior to the brain's centre.
    await waitForText(page, "Cursor -48, 51, 33 mm");
    await waitForText(page, /Peak Z [\d.]+ at -48, 51, 33 mm/);
    assert.deepEqual(await page.locator("#planes small").allTextContents(), ["x = -48 mm", "y = 51 mm", "z = 33 mm"]);
    const before = await measurePositivePixels(page);
    assert.ok(before.x < 0.42 && before.y < 0.42, JSON.stringify(before));
    await page.locator("#threshold").fill("10");
    assert.ok((await measurePositivePixels(page)).count < 0.6 * before.count);
    await pressKeys(page, "PageUp");
    await waitForText(page, "-48, 51, 36 mm");
    await page.locator("#planes canvas").last().click();
    await waitForText(page, /-3[69], 3[69], 36 mm/);
    assert.deepEqual(await page.locator("#background option").allTextContents(), ["T1", "Mean image"]);
    assert.ok(await page.locator("#motion polyline").evaluate((line) => line.getBoundingClientRect().width > 200));
    for (const [heading, firstNumber] of [["Freq.", "3"], ["CSF", "2"], ["Edge", "1"]]) {
      await page.getByRole("button", { name: heading, exact: true }).click();
      assert.equal(await page.locator("#rows td").first().textContent(), firstNumber);
    }
  });
});

testInTemporaryDirectory(
  "at 1366 × 650 the charts fit, and sorting keeps the selected row visible",
  async (directory) => {
    const { run } = simulate({ grid: [16, 20, 14], volumes: 70, sources: 3 }), output = join(directory, "run.ica");
    await ica(run, { dim: 24, tr: 0.4, dummyScans: 5, method: "melodic", output });
    await withBrowserPage(async (page) => {
      await page.setViewportSize({ width: 1366, height: 650 });
      await openPage(page, await writeDirectoryPage(output));
      await page.getByRole("button", { name: "IC", exact: true }).click({ clickCount: 2 });
      assert.equal(await page.locator("#rows td").first().textContent(), "24");
      for (const selector of ["#planes", "#time-course", "#spectrum", "#rows [aria-current]"]) {
        const { x, y, width, height } = await page.locator(selector).boundingBox();
        assert.ok(y >= 0 && y + height <= 650 && x + width <= 1366 && height > 40, `${selector}: ${y} + ${height}`);
      }
      assert.ok((await page.locator("#spectrum .x-tick").allTextContents()).includes("0.1"));
      assert.equal(await page.locator("#time-course .x-tick").first().textContent(), "6");
    });
  },
);

testInTemporaryDirectory(
  "the names of group maps survive saving and reopening, and fslpy reads them",
  async (directory) => {
    const output = join(directory, "group.gica"), labelsPath = join(output, "hand_labels_noise.txt");
    await gica(simulateSubjects(4), { dim: 3, output });
    const expected = [["Signal", "Default mode"], ["Movement"], ["Unknown"]];
    await withBrowserPage(async (page) => {
      await openPage(page, await writeDirectoryPage(output, { links: [{ text: "<b>Study", href: "../group.html" }] }));
      assert.equal(await page.getByRole("link", { name: "<b>Study" }).getAttribute("href"), "../group.html");
      assert.equal(await page.locator("#charts").count(), 0);
      await page.fill("#name", "DMN #2");
      await pressKeys(page, "Enter");
      await waitForText(page, "cannot hold the name DMN #2");
      await pressKeys(page, "e");
      await page.keyboard.type("Default mode");
      await pressKeys(page, "Enter", "s", "m");
      await saveLabels(page, labelsPath);
    });
    assert.deepEqual((await readWithFslpy(labelsPath)).names, expected);
    await withBrowserPage(async (page) => {
      await openPage(page, await writeDirectoryPage(output));
      assert.equal(await page.inputValue("#name"), "Default mode");
      assert.deepEqual(await getAssignedLabels(page), expected.map((names) => names.join(", ")));
    });
  },
);

testInTemporaryDirectory("a surface's page has no maps, and can be labelled", async (directory) => {
  const { report } = await ica(
    put(join(directory, "a.dtseries.nii"), encodeTestCifti(simulateSurfaceRows({ side: 30 }))),
    { dim: 2 },
  );
  await withBrowserPage(async (page) => {
    await openPage(page, writePage(directory, await report()));
    await pressKeys(page, "n", "+", "a");
    await waitForText(page, "1 of 2 labelled · 1 noise");
  });
});
