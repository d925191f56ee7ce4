// Needs Chromium on the PATH.
import assert from "node:assert/strict";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { assertSucceeds, testInTemporaryDirectory } from "../helpers/common.ts";
import { writeFeatStudy } from "../helpers/feat_directories.ts";
import { writeFmriprepDirectory } from "../helpers/fmriprep_directory.ts";
import { withBrowserPage } from "./browser.ts";

testInTemporaryDirectory("the reports draw, sort and link in a browser, and load nothing", async (directory) => {
  const input = writeFmriprepDirectory(directory), output = join(directory, "out #1");
  await assertSucceeds("bids", input, output, "participant", "--preset", "none", "--space", "MNI152NLin6Asym");
  await assertSucceeds("bids", input, output, "group");
  await withBrowserPage(async (page) => {
    const countCharts = () =>
      page.$$eval("figure > svg", (all) => all.filter((svg) => svg.getBBox().width > 100).length);
    const readOrders = () => page.locator("table").last().locator("td:nth-child(2)").allTextContents();

    await page.goto(pathToFileURL(join(output, "group.html")).href);
    assert.equal(await countCharts(), 3);
    await page.getByRole("button", { name: "Order" }).click();
    assert.deepEqual(await readOrders(), ["4", "3", "2"]);
    await page.getByRole("button", { name: "Order" }).click();
    assert.deepEqual(await readOrders(), ["2", "3", "4"]);

    await page.getByRole("row", { name: "go+stop" }).getByRole("link", { name: "Order" }).click();
    assert.match(await page.locator(".answer").textContent(), /^Take 4 components\.$/);
    assert.equal(await countCharts(), 8);

    await assertSucceeds("audit", writeFeatStudy(directory), "-o", join(directory, "audit"));
    await page.goto(pathToFileURL(join(directory, "audit/audit.html")).href);
    assert.equal(await countCharts(), 3);
    await page.getByRole("button", { name: "Used" }).click();
    assert.deepEqual(await page.locator("tbody td:nth-child(3)").allTextContents(), ["30", "24", "6", "3", ""]);
    await page.getByRole("link", { name: "fine.feat" }).click();
    assert.match(await page.locator(".answer").textContent(), /^Take \d+ components\.$/);
  });
});
