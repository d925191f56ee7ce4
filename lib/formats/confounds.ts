// fMRIPrep's confounds table.
import { fromRows, type Matrix } from "../compute/linalg/matrix.ts";
import { mean, range } from "../compute/linalg/statistics.ts";
import { BoldrankError } from "../errors.ts";
import type { Table } from "./table.ts";

/** Returns the column names. A table without a header has the names 1, 2, 3 and so on. */
function getColumnNames({ names, columns }: Pick<Table, "names" | "columns">): readonly string[] {
  return names ?? range(columns).map((i) => String(i + 1));
}

// The first column of each family that fMRIPrep writes only for runs that need it.
const OPTIONAL_COLUMNS = ["motion_outlier00", "non_steady_state_outlier00", "cosine00"];

function compileWildcard(pattern: string): RegExp {
  return new RegExp(`^${pattern.replace(/[^\w*?]/g, "\\$&").replace(/\*+/g, ".*").replaceAll("?", ".")}$`);
}

/**
 * Returns the names of the columns that match any of `patterns`, in which * and ? are wildcards.
 * @throws {BoldrankError} `BAD_TABLE` if a matched name is not unique, or a pattern matches nothing and is not one for
 * columns that a run may lack.
 */
export function matchColumns(table: Pick<Table, "names" | "columns" | "path">, patterns: readonly string[]): string[] {
  const names = getColumnNames(table), matchers = patterns.map(compileWildcard);
  const unmatched = patterns.find((pattern, i) =>
    ![...names, .../[*?]/.test(pattern) ? OPTIONAL_COLUMNS : []].some((name) => matchers[i].test(name))
  );
  if (unmatched !== undefined) {
    const preview = names.slice(0, 6).join(", ") + (names.length > 6 ? ", …" : "");
    throw new BoldrankError("BAD_TABLE", `no column matches "${unmatched}". Its columns are ${preview}.`, table.path);
  }
  const matched = names.filter((name) => matchers.some((pattern) => pattern.test(name)));
  const repeated = matched.find((name, i) => matched.indexOf(name) !== i);
  if (repeated !== undefined) throw new BoldrankError("BAD_TABLE", `two columns are named "${repeated}".`, table.path);
  return matched;
}

/**
 * Returns one row per regressor, from volume `first` on. Missing values, such as a derivative's first, become the
 * column mean.
 */
export function extractRegressors(table: Table, names: readonly string[], first: number): Matrix {
  const filled = names.map((name) => {
    const values = table.column(getColumnNames(table).indexOf(name), NaN).slice(first);
    const centre = mean(values.filter((value) => !Number.isNaN(value)));
    if (Number.isNaN(centre)) throw new BoldrankError("BAD_TABLE", `column ${name} holds no values.`, table.path);
    return values.map((value) => Number.isNaN(value) ? centre : value);
  });
  return fromRows(filled, table.rows - first);
}

const NON_STEADY_PATTERN = /^non_?steady_?state_?outlier/i;

export function hasDummyScanFlags(table: Table): boolean {
  return getColumnNames(table).some((name) => NON_STEADY_PATTERN.test(name));
}

/** Whether the table has the columns that every fMRIPrep release writes. A table reduced to regressors lacks some. */
export function isCompleteFmriprepTable(table: Table): boolean {
  const requiredColumns = [/^std_?dvars$/i, /^framewise_?displacement$/i, /^global_?signal$/i];
  return requiredColumns.every((pattern) => getColumnNames(table).some((name) => pattern.test(name)));
}

/** Returns the number of volumes up to and including the last one that fMRIPrep flagged as non-steady-state. */
export function countNonSteadyVolumes(table: Table): number {
  const flags = getColumnNames(table).flatMap((name, i) => NON_STEADY_PATTERN.test(name) ? [table.column(i, 0)] : []);
  return Math.max(0, ...flags.map((column) => column.findLastIndex((flag) => flag !== 0) + 1));
}

/**
 * Returns the mean framewise displacement in millimetres from volume `first` on, or undefined if the table has none.
 */
export function computeMeanDisplacement(table: Table, first: number): number | undefined {
  const index = table.names?.findIndex((name) => /^framewise_?displacement$/i.test(name)) ?? -1;
  const values = index < 0 ? [] : table.column(index, NaN).slice(first).filter((value) => !Number.isNaN(value));
  return values.length > 0 ? mean(values) : undefined;
}

// In MCFLIRT's order. fMRIPrep releases before 1.2 use names such as RotX and X.
const MOTION_PATTERNS = ["rot_?x", "rot_?y", "rot_?z", "(trans_)?x", "(trans_)?y", "(trans_)?z"];

/** Returns one row per volume: three rotations in radians, then three translations in millimetres. */
export function extractMotionParameters(table: Table): number[][] {
  const indices = MOTION_PATTERNS.map((name) =>
    getColumnNames(table).findIndex((column) => new RegExp(`^${name}$`, "i").test(column))
  );
  if (indices.includes(-1)) {
    const cause =
      "lacks a motion parameter. Its first line must name rot_x, rot_y, rot_z, trans_x, trans_y and trans_z.";
    throw new BoldrankError("BAD_TABLE", cause, table.path);
  }
  const columns = indices.map((index) => table.column(index));
  return range(table.rows).map((t) => columns.map((column) => column[t]));
}
