import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import {
  assertCleans,
  assertWorks,
  assertWritesFeat,
  DENO,
  ROOT,
  run,
  runTask,
  test,
  TOOLS,
  tryCommand,
} from "./support.ts";

test("the binary works from another directory, with no environment and no network", (directory) => {
  const binary = runTask("compile", "--out", join(directory, "bin"), "--compiler", join(TOOLS, "deno-1.37.2/bin/deno"));
  const boldrank = (...args: string[]) => run(["unshare", "--net", "env", "-i", binary, ...args], { cwd: "/" });
  assertWorks(boldrank, directory);
  assertWritesFeat(boldrank, directory);
  assertCleans(boldrank, directory);
});

test("a build that is plain Deno is rejected and removed", (directory) => {
  const { log } = tryCommand(["env", `DENORT_BIN=${DENO}`, DENO, "task", "compile", "--out", directory], { cwd: ROOT });
  assert.match(log, /did not answer --version/);
  assert.deepEqual(readdirSync(directory), []);
});
