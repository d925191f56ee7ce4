import { BoldrankError } from "../errors.ts";
import { convertTableToMatrix, readTable } from "./table.ts";
import { fromRows, type Matrix } from "../compute/linalg/matrix.ts";

/** The path of a table, or an array of rows. */
export type MatrixSource = string | readonly ArrayLike<number>[];

export interface NamedMatrix extends Matrix {
  /** The name used in error messages: the path, or else the matrix's role. */
  readonly label: string;
  readonly path?: string;
  readonly names?: readonly string[];
}

export function loadMatrix(source: MatrixSource, role: string): NamedMatrix {
  if (typeof source === "string") {
    const table = readTable(source);
    return { ...convertTableToMatrix(table), label: source, path: source, names: table.names };
  }
  const isRectangular = source.length > 0 &&
    source.every((values) => values.length > 0 && values.length === source[0].length);
  const matrix = isRectangular ? fromRows(source) : undefined;
  if (matrix?.data.every(Number.isFinite)) return { ...matrix, label: role };
  throw new BoldrankError("BAD_TABLE", "must be rows of equal length, of finite numbers.", role);
}

export function throwMatrixError({ label }: NamedMatrix, cause: string): never {
  throw new BoldrankError("BAD_MODEL", cause, label);
}
