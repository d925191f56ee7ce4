import { BoldrankError } from "../errors.ts";
import { readJsonObject } from "../io/files.ts";

/** Reads the JSON object at `path`. Returns undefined unless boldrank generated it and it contains `key`. */
export function readOwnSidecar(path: string, key: string): Record<string, unknown> | undefined {
  try {
    const sidecar = readJsonObject(path);
    return key in sidecar && JSON.stringify(sidecar.GeneratedBy ?? "").includes('"boldrank"') ? sidecar : undefined;
  } catch (error) {
    if (error instanceof BoldrankError) return undefined;
    throw error;
  }
}
