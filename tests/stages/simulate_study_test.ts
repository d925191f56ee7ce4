import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { simulateStudy } from "../../mod.ts";
import { snapshotDirectory, testInTemporaryDirectory } from "../helpers/common.ts";
import { put } from "../helpers/fmriprep_directory.ts";

const SMALL = { study: 2, grid: [16, 16, 12], volumes: 20 };

testInTemporaryDirectory("simulateStudy is deterministic and never overwrites files", async (directory) => {
  const [first] = await simulateStudy(join(directory, "a"), SMALL),
    [second] = await simulateStudy(join(directory, "b"), SMALL);
  assert.deepEqual(Deno.readFileSync(first), Deno.readFileSync(second));
  put(join(directory, "c/notes.txt"), "mine");
  const before = snapshotDirectory(directory);
  for (const name of ["a", "c"]) await assert.rejects(simulateStudy(join(directory, name), SMALL), /holds other files/);
  assert.deepEqual(snapshotDirectory(directory), before);
});

testInTemporaryDirectory("simulateStudy creates no directory when its options are invalid", async (directory) => {
  for (const invalidOptions of [{ subject: 1 }, { sources: 20 }, { study: 0 }]) {
    await assert.rejects(simulateStudy(join(directory, "study"), { ...SMALL, ...invalidOptions }), { code: "USAGE" });
  }
  assert.deepEqual(readdirSync(directory), []);
});
