/** The category of a `BoldrankError`. The codes are stable. */
export type ErrorCode =
  | "USAGE"
  | "FILE_UNREADABLE"
  | "FILE_UNWRITABLE"
  | "NOT_NIFTI"
  | "IMAGE_DAMAGED"
  | "IMAGE_UNSUPPORTED"
  | "PAST_LIMIT"
  | "OUT_OF_MEMORY"
  | "MASK_MISMATCH"
  | "TOO_LITTLE_DATA"
  | "NO_REPETITION_TIME"
  | "BAD_TABLE"
  | "BAD_JSON"
  | "BAD_MODEL"
  | "BAD_DATASET"
  | "RUN_FAILED";

/**
 * An error that the user can fix. Its message names the file, the cause and the remedy.
 *
 * @example
 * ```ts
 * import { BoldrankError, dimest } from "@boldrank/boldrank";
 * import assert from "node:assert/strict";
 *
 * const error = await dimest("absent.nii.gz").catch((error) => error);
 * assert.ok(error instanceof BoldrankError);
 * assert.equal(error.code, "FILE_UNREADABLE");
 * ```
 */
export class BoldrankError extends Error {
  /** Always "BoldrankError". */
  override readonly name: string = "BoldrankError";
  /** The error category. */
  readonly code: ErrorCode;
  /** The path of the file that caused the error, if any. */
  readonly file?: string;

  /** Prefixes `message` with `file`, if given. */
  constructor(code: ErrorCode, message: string, file?: string) {
    super(file === undefined ? message : `${file}: ${message}`);
    this.code = code;
    this.file = file;
  }
}

/** Runs `callback`, and attaches `file` to any `BoldrankError` that names no file, except usage errors. */
export function withErrorPath<T>(file: string | undefined, callback: () => T): T {
  const rethrow = (error: unknown): never => {
    const needsPath = error instanceof BoldrankError && error.file === undefined && error.code !== "USAGE";
    throw needsPath ? new BoldrankError(error.code, error.message, file) : error;
  };
  try {
    const result = callback();
    return result instanceof Promise ? result.catch(rethrow) as T : result;
  } catch (error) {
    return rethrow(error);
  }
}

/** An error serialised for another thread. Structured cloning of a `BoldrankError` would drop its `code`. */
export type PackedError = { code: ErrorCode; reason: string; file?: string } | { unexpected: unknown };

export function packError(error: unknown): PackedError {
  if (!(error instanceof BoldrankError)) return { unexpected: error };
  const { code, message, file } = error;
  return { code, reason: file === undefined ? message : message.slice(`${file}: `.length), file };
}

export function unpackError(packed: PackedError): unknown {
  return "code" in packed ? new BoldrankError(packed.code, packed.reason, packed.file) : packed.unexpected;
}

export function getErrorMessage(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Returns the result of `callback`, or undefined if it throws `TOO_LITTLE_DATA`. */
export async function tryWithEnoughData<T>(callback: () => T | Promise<T>): Promise<T | undefined> {
  try {
    return await callback();
  } catch (error) {
    if (error instanceof BoldrankError && error.code === "TOO_LITTLE_DATA") return undefined;
    throw error;
  }
}

/** Returns the result of `callback`, or undefined if it throws any `BoldrankError`. Use it for optional inputs. */
export async function tryReading<T>(callback: () => T | Promise<T>): Promise<T | undefined> {
  try {
    return await callback();
  } catch (error) {
    if (error instanceof BoldrankError) return undefined;
    throw error;
  }
}

/** Throws a `USAGE` error. `message` should name options by their command-line flags. */
export function throwUsageError(message: string): never {
  throw new BoldrankError("USAGE", message);
}
