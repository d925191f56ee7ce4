import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { join, relative } from "node:path";
import { fileURLToPath } from "node:url";
import { Ajv } from "ajv";
import * as fc from "fast-check";
import { tabulate } from "../../lib/compute/linalg/matrix.ts";
import { createRandomStream } from "../../lib/random.ts";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));
export const DATA = join(ROOT, "tests/data");
export const COMMAND = [Deno.execPath(), "run", "-A", join(ROOT, "cli.ts")];

fc.configureGlobal({ seed: Number(Deno.env.get("SEED") ?? 1) });

export async function execute([program, ...args], options = {}) {
  const { code, stdout, stderr } = await new Deno.Command(program, { args: args.map(String), ...options }).output();
  return { code, stdout: new TextDecoder().decode(stdout), stderr: new TextDecoder().decode(stderr) };
}

export const boldrank = (...args) => execute([...COMMAND, ...args]);

export async function assertSucceeds(...args) {
  const result = await boldrank(...args);
  assert.equal(result.code, 0, result.stderr);
  return result;
}

/**
 * Asserts that the command exits with `code`, prints no result and no stack trace, and that stderr matches `pattern`.
 */
export async function assertFails(code, pattern, ...args) {
  const result = await boldrank(...args);
  assert.match(result.stderr, pattern);
  assert.doesNotMatch(result.stderr, /^\s+at |unexpectedly/m);
  assert.deepEqual([result.code, result.stdout], [code, ""]);
}

/** Defines a test that receives its own temporary directory. */
export function testInTemporaryDirectory(name, body) {
  Deno.test(name, async (context) => {
    const directory = await Deno.makeTempDir();
    try {
      await body(directory, context);
    } finally {
      await Deno.remove(directory, { recursive: true });
    }
  });
}

export const readJson = (...path) => JSON.parse(Deno.readTextFileSync(join(...path)));

export function listFilesUnder(directory) {
  return Array.from(Deno.readDirSync(directory)).flatMap(({ name, isDirectory }) =>
    isDirectory ? listFilesUnder(join(directory, name)) : join(directory, name)
  ).sort();
}

export const computeFileDigest = (path) => createHash("sha1").update(Deno.readFileSync(path)).digest("hex");

/** Returns the digest of every file under `directory`, including hidden ones, by relative path. */
export function snapshotDirectory(directory) {
  const readDigest = (path) => Deno.lstatSync(path).isSymlink ? Deno.readLinkSync(path) : computeFileDigest(path);
  return Object.fromEntries(listFilesUnder(directory).map((path) => [relative(directory, path), readDigest(path)]));
}

/** Asserts that the largest error is at most `tolerance` times the largest expected magnitude. */
export function assertClose(actual, expected, tolerance = 1e-10) {
  const flatten = (x) => typeof x === "number" ? [x] : Array.from(x.data ?? x).flatMap(flatten);
  const [actualValues, expectedValues] = [flatten(actual), flatten(expected)];
  assert.equal(actualValues.length, expectedValues.length);
  const scale = expectedValues.reduce((maximum, x) => Math.max(maximum, Math.abs(x)), 0) || 1;
  const error = actualValues.reduce((maximum, x, i) => Math.max(maximum, Math.abs(x - expectedValues[i])), 0) / scale;
  assert.ok(error <= tolerance, `relative error ${error} exceeds the tolerance ${tolerance}`);
}

export const createNormalSampler = (seed) => createRandomStream(seed).normal;

export function createRandomMatrix(rows, columns, seed) {
  const normal = createNormalSampler(seed);
  return tabulate(rows, columns, () => normal());
}

export function assertValidSidecar(name, sidecar) {
  const validate = new Ajv({ allowUnionTypes: true }).compile(readJson(ROOT, `schemas/${name}.schema.json`));
  assert.ok(validate(JSON.parse(JSON.stringify(sidecar))), JSON.stringify(validate.errors));
}
