// Takes a screenshot of each report that docs/guide/walk.md refers to.
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";
import { REPORTS, runWalkthrough } from "../walk.ts";

interface View {
  readonly size: [width: number, height: number];
  /** CSS selectors of the elements to hide, and of the element to scroll to. */
  readonly hidden?: string;
  readonly top?: string;
}

const VIEWS: Partial<Record<keyof typeof REPORTS, View>> = {
  // The command in this report contains the temporary directory's path.
  order: { size: [1000, 590], hidden: "pre, p:has(+ pre)" },
  components: { size: [1280, 735] },
  cleaning: { size: [1000, 795] },
  networks: { size: [1000, 880], top: "#ic1" },
};
// The labelling page decodes and draws its thumbnails after the load event.
const RENDER_DELAY_MS = 3000;

const directory = await runWalkthrough();
const executablePath = new TextDecoder().decode(new Deno.Command("which", { args: ["chromium"] }).outputSync().stdout);
const browser = await chromium.launch({ executablePath: executablePath.trim() });
try {
  for (const [name, { size: [width, height], hidden, top }] of Object.entries(VIEWS)) {
    const page = await browser.newPage({ viewport: { width, height } });
    const path = join(directory, REPORTS[name as keyof typeof REPORTS]);
    await page.goto(pathToFileURL(path).href);
    if (hidden) await page.addStyleTag({ content: `${hidden} { display: none }` });
    if (top) await page.locator(top).evaluate((element) => element.scrollIntoView());
    await page.waitForTimeout(RENDER_DELAY_MS);
    await page.screenshot({ path: `docs/figures/${name}.png` });
  }
} finally {
  await browser.close();
  Deno.removeSync(directory, { recursive: true });
}
