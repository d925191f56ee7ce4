import assert from "node:assert/strict";
import { dirname, join, relative } from "node:path";
import { listFilesUnder, readJson, ROOT } from "./helpers/common.ts";

// From the top down. The other files directly in lib/ lie below them all.
const LAYERS = [
  "entry",
  "bids",
  "stages",
  "report",
  "cli",
  "workflow",
  "formats",
  "io",
  "algorithms",
  "image",
  "compute",
  ".",
];
const NUMERICAL = ["algorithms", "image", "compute"];

const LIB = join(ROOT, "lib"), WORKER = join(LIB, "worker.ts");
const layerOf = (path) =>
  [WORKER, join(LIB, "main.ts")].includes(path) ? "entry" : dirname(relative(LIB, path)).split("/")[0];
const sources = listFilesUnder(LIB).map((path) => ({ path, layer: layerOf(path), text: Deno.readTextFileSync(path) }));
const importsOf = ({ path, text }) =>
  Array.from(text.matchAll(/(?:from |import\()"(\.[^"]*\.ts)"/g), ([, to]) => join(dirname(path), to));
const importedLayers = (source) => importsOf(source).map(layerOf);

Deno.test("imports point down the layers", () => {
  for (const source of sources) {
    assert.ok(LAYERS.includes(source.layer), source.path);
    for (const layer of importedLayers(source)) {
      assert.ok(LAYERS.indexOf(layer) >= LAYERS.indexOf(source.layer), `${source.path} imports ${layer}`);
    }
  }
});

Deno.test("no files import each other in a circle, not even for types", () => {
  const imports = new Map(sources.map((source) => [source.path, importsOf(source)])), cleared = new Set();
  const visit = (path, trail) => {
    assert.ok(!trail.includes(path), [...trail.slice(trail.indexOf(path)), path].join(" imports "));
    if (!cleared.has(path)) imports.get(path)?.forEach((next) => visit(next, [...trail, path]));
    cleared.add(path);
  };
  for (const path of imports.keys()) visit(path, []);
});

Deno.test("the numerical layers touch neither files nor the terminal", () => {
  for (const source of sources.filter(({ layer }) => NUMERICAL.includes(layer))) {
    assert.ok(!/\b(Deno|console)\.\w|"node:/.test(source.text), source.path);
  }
});

Deno.test("the worker lists every module that defines a task", () => {
  const listed = Array.from(Deno.readTextFileSync(WORKER).matchAll(/import[ (]"(.*?)"/g), ([, to]) => join(LIB, to));
  assert.deepEqual(
    listed.sort(),
    sources.filter(({ text }) => /= defineTask\b/.test(text)).map(({ path }) => path).sort(),
  );
});

Deno.test("the manual explains every warning", () => {
  const manual = Deno.readTextFileSync(join(ROOT, "docs/reference/sidecars.md"));
  assert.deepEqual(
    readJson(ROOT, "schemas/dimest.schema.json").definitions.WarningCode.enum.filter((code) => !manual.includes(code)),
    [],
  );
});
