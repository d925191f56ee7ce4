import assert from "node:assert/strict";
import { chromium } from "playwright-core";
import { execute } from "../helpers/common.ts";

/** Lends `use` a page of Chromium, which must raise no error, log nothing, and load only local pages. */
export async function withBrowserPage(use) {
  const executablePath = (await execute(["which", "chromium"])).stdout.trim();
  const browser = await chromium.launch({ executablePath, args: ["--disable-background-networking"] });
  try {
    const page = await (await browser.newContext()).newPage(), faults = [];
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("console", (message) => faults.push(message.text()));
    page.on("request", (request) => /^(file:.*\.html$|data:)/.test(request.url()) || faults.push(request.url()));
    await use(page);
    assert.deepEqual(faults, []);
  } finally {
    await browser.close();
  }
}
