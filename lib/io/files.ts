// File reading and path resolution, with errors that name the cause.
import { basename, dirname, join, relative, resolve } from "node:path";
import { BoldrankError, getErrorMessage } from "../errors.ts";

/** Returns the operating system's error text, without the errno or the failed call. */
export function describeSystemError(error: unknown): string {
  return getErrorMessage(error).replace(/ \(os error.*/s, "").toLowerCase();
}

/** Returns the file information, or undefined if `path` cannot be accessed. */
export function tryStat(path: string, followLinks: boolean = true): Deno.FileInfo | undefined {
  try {
    return followLinks ? Deno.statSync(path) : Deno.lstatSync(path);
  } catch {
    return undefined;
  }
}

export function createReadError(path: string, error: unknown): BoldrankError {
  const cause = !(error instanceof Deno.errors.NotFound)
    ? `cannot be read: ${describeSystemError(error)}.`
    : tryStat(path, false)
    ? "is a link to content that is not here. In a DataLad or git-annex dataset, run `datalad get` on it."
    : "file not found.";
  return new BoldrankError("FILE_UNREADABLE", cause, path);
}

// Below V8's maximum string length.
const MAX_TEXT_MIB = 500;

export function readText(path: string, maxMiB: number = MAX_TEXT_MIB): string {
  if ((tryStat(path)?.size ?? 0) > maxMiB * 2 ** 20) {
    throw new BoldrankError("PAST_LIMIT", `is larger than the limit of ${maxMiB} MiB for a file of its kind.`, path);
  }
  let text: string;
  try {
    text = new TextDecoder().decode(Deno.readFileSync(path));
  } catch (error) {
    throw createReadError(path, error);
  }
  if (text.includes("\0")) throw new BoldrankError("FILE_UNREADABLE", "is not UTF-8 text. Save it as UTF-8.", path);
  return text;
}

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

export function readJsonObject(path: string): Record<string, unknown> {
  const text = readText(path);
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch (error) {
    throw new BoldrankError("BAD_JSON", `is not valid JSON: ${getErrorMessage(error).replace(/\s+/g, " ")}`, path);
  }
  if (!isRecord(value)) throw new BoldrankError("BAD_JSON", "must hold a JSON object, in braces.", path);
  return value;
}

/** Returns the sorted names in `directory`, excluding hidden entries. */
export function listDirectory(directory: string): string[] {
  try {
    return Array.from(Deno.readDirSync(directory), ({ name }) => name).filter((name) => !name.startsWith(".")).sort();
  } catch (error) {
    throw createReadError(directory, error);
  }
}

// The maximum number of symbolic links that Linux follows in one path.
const MAX_LINKS = 40;

/** Resolves symbolic links in `path`, which need not exist. `linkCount` counts the links followed so far. */
export function resolveRealPath(path: string, linkCount: number = 0): string {
  try {
    return Deno.realPathSync(path);
  } catch {
    if (dirname(path) === path) return resolve(path);
    const directory = resolveRealPath(dirname(path), linkCount),
      isLink = tryStat(path, false)?.isSymlink && linkCount < MAX_LINKS;
    return isLink
      ? resolveRealPath(resolve(directory, Deno.readLinkSync(path)), linkCount + 1)
      : join(directory, basename(path));
  }
}

/** Whether `path` resolves to one of `directories` or to a descendant of one. */
export function isInside(path: string, ...directories: string[]): boolean {
  const real = resolveRealPath(path);
  return directories.some((directory) => !/^\.\.(\/|$)/.test(relative(resolveRealPath(directory), real)));
}
