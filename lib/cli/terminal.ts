// Results go to standard output, and everything else to standard error.
import { BoldrankError } from "../errors.ts";
import { describeSystemError } from "../io/files.ts";
import { filterActionableWarnings, type Warning } from "../warnings.ts";

const ERASE_LINE = "\r\x1b[K";
let progressShown = false;

function writeAll(stream: { writeSync(bytes: Uint8Array): number }, text: string): void {
  const bytes = new TextEncoder().encode(text);
  for (let written = 0; written < bytes.length;) written += stream.writeSync(bytes.subarray(written));
}

/**
 * Writes `text` to standard output. A closed pipe is not an error.
 *
 * @throws FILE_UNWRITABLE if the write fails for another reason.
 */
export function printToStdout(text: string): void {
  showProgress("");
  try {
    writeAll(Deno.stdout, text);
  } catch (error) {
    if (error instanceof Deno.errors.BrokenPipe) return;
    throw new BoldrankError("FILE_UNWRITABLE", `cannot be written: ${describeSystemError(error)}.`, "standard output");
  }
}

function writeToStderr(text: string): void {
  try {
    writeAll(Deno.stderr, text);
  } catch {
    // A failure of standard error cannot be reported.
  }
}

/** Replaces control characters, which a file name may contain and a terminal would interpret. */
function replaceControlCharacters(text: string): string {
  return text.replace(/[^\P{Cc}\n]/gu, "?");
}

export function logToStderr(line: string): void {
  // Always erase the progress line, because another thread may have written it.
  writeToStderr((Deno.stderr.isTerminal() ? ERASE_LINE : "") + replaceControlCharacters(line) + "\n");
}

/** Replaces the progress line with `line`, if standard error is a terminal. */
export function showProgress(line: string): void {
  if (!line && !progressShown || !Deno.stderr.isTerminal()) return;
  progressShown = line !== "";
  writeToStderr(ERASE_LINE + replaceControlCharacters(line).slice(0, 79));
}

export function logWarnings(warnings: readonly Warning[]): void {
  for (const { Code, Message } of filterActionableWarnings(warnings)) logToStderr(`warning: ${Message} [${Code}]`);
}
