// Helpers shared by the builds of the binary, the container and the npm tarball.
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { computeCodeDigest } from "../lib/workflow/cache_key.ts";

export const ROOT = join(import.meta.dirname!, "..");
export const DIST = join(ROOT, "dist");

export function runDeno(args: string[], cwd: string, executable: string = Deno.execPath()): void {
  const { success } = new Deno.Command(executable, { args, cwd, stdout: "inherit", stderr: "inherit" }).outputSync();
  if (!success) throw new Error(`deno ${args[0]} failed.`);
}

export function withTemporaryDirectory(callback: (directory: string) => void): void {
  const directory = Deno.makeTempDirSync({ prefix: "boldrank-" });
  try {
    callback(directory);
  } finally {
    rmSync(directory, { recursive: true });
  }
}

export function replaceOnce(path: string, from: string, to: string): void {
  const parts = readFileSync(path, "utf8").split(from);
  if (parts.length !== 2) {
    throw new Error(`Expected one occurrence of ${from} in ${path}, but found ${parts.length - 1}.`);
  }
  writeFileSync(path, parts.join(to));
}

/** A build has no sources to hash at run time, so the digest is embedded in it. */
export function embedCodeDigest(path: string): void {
  replaceOnce(path, '"stamped by a build"', JSON.stringify(computeCodeDigest()));
}
