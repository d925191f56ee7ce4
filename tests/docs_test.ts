import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { listFilesUnder, ROOT } from "./helpers/common.ts";

const under = (...directories) => directories.flatMap((directory) => listFilesUnder(join(ROOT, directory)));
const named = (...names) => names.map((name) => join(ROOT, name));
const prose = (path) => Deno.readTextFileSync(path).replace(/```.*?```/gs, "");

/** As GitHub makes them from the headings. */
const anchorsOf = (path) =>
  Array.from(
    prose(path).matchAll(/^#+ (.*)/gm),
    ([, heading]) => heading.toLowerCase().replace(/[^\p{L}\d _-]/gu, "").replaceAll(" ", "-"),
  );

const PAGES = under("docs").filter((path) => path.endsWith(".md"));

/** Each relative link's file, and any anchor. */
const linksOf = (page) =>
  Array.from(
    prose(page).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g),
    ([, file, anchor]) => ({ page, path: file ? join(dirname(page), file) : page, anchor }),
  );

Deno.test("every relative link in the manual leads to a file, and to a heading that it has", () => {
  const links = [...PAGES, ...named("README.md", "CHANGELOG.md", "validation/README.md")].flatMap(linksOf);
  const isBroken = ({ path, anchor }) => !existsSync(path) || anchor && !anchorsOf(path).includes(anchor);
  assert.deepEqual(links.filter(isBroken), []);
});

Deno.test("the README links every page, and every picture is shown", () => {
  const [readme] = named("README.md"), linked = (pages) => pages.flatMap(linksOf).map(({ path }) => path);
  const fromReadme = linked([readme]), shown = linked([readme, ...PAGES]);
  assert.deepEqual(PAGES.filter((page) => !fromReadme.includes(page)), []);
  assert.deepEqual(under("docs/figures").filter((volumeImage) => !shown.includes(volumeImage)), []);
});

Deno.test("every page that the code names exists", () => {
  const sources = [
    ...under("lib", "scripts", "modules", "schemas"),
    ...under("validation").filter((path) => path.endsWith(".py")),
    ...named("mod.ts", "main.nf", "nextflow.config", "Dockerfile"),
  ];
  const mentions = sources.flatMap((source) =>
    (Deno.readTextFileSync(source).match(/(?<![\w/])docs\/[\w/-]+\.\w+/g) ?? []).map((path) => ({ source, path }))
  );
  assert.ok(mentions.length > 0);
  assert.deepEqual(mentions.filter(({ path }) => !existsSync(join(ROOT, path))), []);
});
