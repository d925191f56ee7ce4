import assert from "node:assert/strict";
import { statSync } from "node:fs";
import { join } from "node:path";
import { writeFileAtomic } from "../../lib/io/write.ts";
import {
  asControl,
  asInput,
  defineOption,
  defineSwitch,
  fromParameters,
  numberInRange,
  PATH,
  toParameters,
} from "../../lib/options.ts";
import { DIMEST_OPTIONS } from "../../lib/stages/dimest/options.ts";
import { runStages } from "../../lib/workflow/runner.ts";
import { defineSidecarOutput } from "../../lib/workflow/stage.ts";
import { testInTemporaryDirectory } from "../helpers/common.ts";
import { put } from "../helpers/fmriprep_directory.ts";

/** Two stages that append to a source file's text, in a store under `directory`. `calls` lists the stages that ran. */
function createPipeline(directory) {
  const calls = [], source = put(join(directory, "source.txt"), "x");
  const defineStage = (name, options, dependency) => ({
    name,
    options,
    outputs: {
      sidecar: defineSidecarOutput({}),
      text: { kind: "text", digestKey: "TextDigest", write: (path, { text }) => writeFileAtomic(path, text) },
    },
    listDependencies: () => dependency ? [dependency] : [],
    listSourceFiles: () => dependency ? [] : [source],
    async run(context) {
      const text = dependency ? (await context.require(dependency)).text : Deno.readTextFileSync(source);
      calls.push(name);
      return { sidecar: {}, text: text + name };
    },
  });
  const first = defineStage("first", {
    width: defineOption("<n>", numberInRange(0), ""),
    threads: asControl(defineSwitch("")),
  });
  const second = defineStage("second", { table: asInput(defineOption("<file>", PATH, "")) }, first);
  const store = { listPaths: (stage, name) => [join(directory, `${stage.name}.${name}`)], isRequested: () => true };
  return {
    source,
    second,
    async listCalls(options) {
      calls.length = 0;
      await runStages([first, second], { source, options, store });
      return calls.join();
    },
  };
}

testInTemporaryDirectory(
  "a stage is redone if anything that it was made from changes, and otherwise skipped",
  async (directory) => {
    const { source, listCalls } = createPipeline(directory), table = put(join(directory, "table.tsv"), "1");
    assert.equal(await listCalls({ table }), "first,second");
    assert.equal(await listCalls({ table, threads: true }), "");
    assert.equal(await listCalls({ table, width: 2 }), "first,second");
    put(source, "y");
    assert.equal(await listCalls({ table, width: 2 }), "first,second");
    assert.equal(Deno.readTextFileSync(join(directory, "second.text")), "yfirstsecond");
    put(join(directory, "first.text"), "damaged");
    assert.equal(await listCalls({ table, width: 2 }), "first");
    put(table, "2");
    const { ino } = statSync(join(directory, "first.text"));
    assert.equal(await listCalls({ table, width: 2 }), "first,second");
    assert.equal(statSync(join(directory, "first.text")).ino, ino);
  },
);

testInTemporaryDirectory("an output may not replace the input of a stage or of its dependency", async (directory) => {
  const { source, second } = createPipeline(directory), table = put(join(directory, "table.tsv"), "1");
  for (const text of [source, table]) {
    await assert.rejects(runStages([second], { source, options: { table, text } }), /also an input/);
  }
});

Deno.test("options survive the round trip through Parameters", () => {
  const options = {
    tr: 2,
    preset: "feat",
    smooth: 3,
    dummyScans: "auto",
    regress: ["csf"],
    method: "melodic",
    maxDim: 9,
  };
  assert.deepEqual(fromParameters(DIMEST_OPTIONS, toParameters(DIMEST_OPTIONS, { ...options, threads: 3 })), {
    ...options,
    dropSpoiled: false,
  });
});
