// Atomic file writes: content goes to a hidden sibling file, which is then renamed.
import { BoldrankError } from "../errors.ts";
import type { Chunks } from "./bytes.ts";
import { removeStaleTemporariesOf, withTemporaryPath } from "./temporary_paths.ts";
import { describeSystemError, resolveRealPath, tryStat } from "./files.ts";

/** Text, or a function that returns a new iterator over the bytes on each call, so that a write can be retried. */
export type Content = string | (() => Chunks);

export function removeFile(path: string): void {
  try {
    Deno.removeSync(path);
  } catch {
    // The file does not exist.
  }
}

async function writeContent(path: string, content: Content): Promise<void> {
  const file = await Deno.open(path, { write: true, create: true, append: true });
  try {
    for await (const chunk of typeof content === "string" ? [new TextEncoder().encode(content)] : content()) {
      for (let written = 0; written < chunk.length;) written += await file.write(chunk.subarray(written));
    }
  } finally {
    file.close();
  }
}

/** Returns false if another process removed the temporary file before the rename. */
function writeThroughTemporaryPath(path: string, content: Content): Promise<boolean> {
  return withTemporaryPath(path, async (temporaryPath) => {
    try {
      await writeContent(temporaryPath, content);
      await Deno.rename(temporaryPath, path);
      return true;
    } catch (error) {
      if (error instanceof Deno.errors.NotFound) return false;
      throw error;
    }
  });
}

export function createWriteError(path: string, cause: string): BoldrankError {
  return new BoldrankError("FILE_UNWRITABLE", `cannot be written: ${cause}.`, path);
}

export async function writeFileAtomic(path: string, content: Content): Promise<void> {
  try {
    // A device or pipe is written directly, because a rename would replace it.
    if (/^\/dev\/(std|fd\/)/.test(path) || tryStat(path)?.isFile === false) return await writeContent(path, content);
    for (let attempt = 0; attempt < 20; attempt++) {
      if (await writeThroughTemporaryPath(path, content)) return removeStaleTemporariesOf(path);
    }
  } catch (error) {
    throw error instanceof BoldrankError ? error : createWriteError(path, describeSystemError(error));
  }
  throw createWriteError(path, "its temporary file was repeatedly removed from the directory");
}

export function toJson(value: unknown): string {
  return JSON.stringify(value, null, 2) + "\n";
}

/**
 * Validates output paths before any computation. Undefined entries are ignored.
 * @throws {BoldrankError} `FILE_UNWRITABLE` if an output is a directory, an input or another output.
 */
export function checkOutputs(outputs: readonly (string | undefined)[], inputs: readonly (string | undefined)[]): void {
  const getFileIdentity = (path: string): string => {
    const info = tryStat(path);
    return info?.isFile && info.ino ? `${info.dev}:${info.ino}` : resolveRealPath(path);
  };
  const usedIdentities = new Set(inputs.flatMap((path) => path === undefined ? [] : getFileIdentity(path)));
  for (const path of outputs) {
    if (path === undefined) continue;
    if (path === "" || tryStat(path)?.isDirectory) {
      throw createWriteError(path, "it is a directory. Give a file's name");
    }
    if (usedIdentities.has(getFileIdentity(path))) {
      throw createWriteError(path, "it is also an input, or another output. Choose another name");
    }
    usedIdentities.add(getFileIdentity(path));
  }
}
