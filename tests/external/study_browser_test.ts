// Needs Chromium on the PATH.
import assert from "node:assert/strict";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { assertSucceeds, boldrank, testInTemporaryDirectory } from "../helpers/common.ts";
import { put } from "../helpers/fmriprep_directory.ts";
import { createGroupDataset, writeGroupSubject } from "../helpers/group_study.ts";
import { withBrowserPage } from "./browser.ts";

testInTemporaryDirectory(
  "the study page leads to the worst run's cleaning and components, and to the group maps",
  async (directory) => {
    const { input, output, participant, group } = createGroupDataset(directory);
    for (const label of ["01", "02", "03", "04", "05", "06"]) {
      writeGroupSubject(input, label, { shift: label === "03" ? 4 : 0, displacement: Number(label) / 50 });
    }
    put(writeGroupSubject(input, "07"), "not an image");
    // The pages of the first call must gain links to those of the second.
    await boldrank(...participant("--ica", "--dim", 4));
    await boldrank(...participant("--clean", "--dim", 4));
    await assertSucceeds(...group("--gica", "--gica-dim", 3, "--exclude", "05"));

    await withBrowserPage(async (page) => {
      const follow = (name, scope = page) => scope.getByRole("link", { name, exact: true }).click();
      const readColumn = (table, index) =>
        page.locator("table").nth(table).locator(`td:nth-child(${index})`).allTextContents();
      await page.goto(pathToFileURL(join(output, "group.html")).href);
      assert.match(await page.locator(".answer").textContent(), /5 of 7 runs \(1 excluded, 1 failed\)/);
      assert.deepEqual(await readColumn(0, 2), ["failed", "excluded"]);
      assert.match((await readColumn(0, 3)).join(), /not a NIfTI.*--exclude 05/s);
      const rows = page.locator("table").nth(1).locator("tbody tr");
      assert.deepEqual(await rows.filter({ hasText: "misregistered" }).count(), 1);

      await follow("Cleaning", rows.first());
      assert.match(await page.title(), /^sub-03_task-rest/);
      assert.match(await page.locator(".answer").textContent(), /^Removed \d of 4 components/);
      await follow("Components");
      assert.match(await page.title(), /^sub-03.*\.ica$/);
      await page.getByRole("button", { name: "Save labels" }).waitFor();
      await follow("Order");
      assert.equal(await page.locator(".answer").textContent(), "ICA took 4 components.");
      await follow("Cleaning");
      await follow("Study");

      await page.getByRole("button", { name: "Mean FD" }).click();
      await follow("Group ICA");
      assert.match(
        await page.locator(".warning", { hasText: "MISREGISTERED" }).textContent(),
        /in sub-03_task-rest \(by about 12 mm\)/,
      );
      assert.match(await page.locator("#ic1").textContent(), /peak Z = .* at \(-?\d+, \d+, \d+\).*z = \d+/s);
      await page.goBack();
      assert.deepEqual((await readColumn(1, 1)).map((text) => text.slice(4, 6)), ["06", "04", "03", "02", "01"]);
      await follow("Label the group maps");
      await page.getByRole("button", { name: "Save labels" }).waitFor();
      await follow("Study");
      assert.equal(await page.locator("#networks ~ .figures figure").count(), 2);
    });
  },
);
