// The identity of a decomposition, which does not depend on its directory's name or location.
import { createHash } from "node:crypto";
import { join } from "node:path";
import { getRows, type Matrix, transpose } from "../../compute/linalg/matrix.ts";
import { convertTableToMatrix, readTable } from "../table.ts";
import { formatRows } from "./encoding.ts";
import { MELODIC } from "./layout.ts";

/**
 * The SHA-256 of the mixing matrix at its stored precision, so it is the same in memory and on disk.
 *
 * @param timeCourses One row for each component.
 */
export function computeMixDigest(timeCourses: Matrix): string {
  return createHash("sha256").update(formatRows(getRows(timeCourses))).digest("hex");
}

/** @param directory Contains melodic_mix. */
export function readMixDigest(directory: string): string {
  return computeMixDigest(transpose(convertTableToMatrix(readTable(join(directory, MELODIC.mix)))));
}
