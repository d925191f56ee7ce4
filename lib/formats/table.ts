// Parses numeric tables in the formats that programs and spreadsheets export. docs/reference/inputs.md lists them.
// @ts-types="@types/d3-dsv"
import { dsvFormat, tsvFormatRows } from "d3-dsv";
import { BoldrankError } from "../errors.ts";
import { getRows, type Matrix, zeros } from "../compute/linalg/matrix.ts";
import { readText } from "../io/files.ts";

interface Line {
  readonly number: number;
  readonly cells: string[];
}

export interface Table {
  readonly path?: string;
  /** The column names, if the table has a header. */
  readonly names?: readonly string[];
  readonly rows: number;
  readonly columns: number;
  /**
   * Returns a column, with `missing` in place of missing cells. Throws on any other non-numeric cell, and on a missing
   * cell if `missing` is omitted.
   */
  column(index: number, missing?: number): Float64Array;
  /** Formats the given rows as a BIDS table, preserving the original text of each value. */
  formatExcerpt(rows: readonly number[]): string;
}

const NUMBER = /^[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?$/i;
const MISSING = /^(n\/a|na|nan|)$/i;
const DECIMAL_COMMA = /^[+-]?\d+,\d+(e[+-]?\d+)?$/i;
const THOUSANDS = /^[+-]?[1-9]\d{0,2},\d{3}$/;

// Lines to skip: blank lines, comments (but not spreadsheet errors such as #N/A), fields of FSL's design.mat, and
// Excel's sep= line.
const SKIPPED_LINE = /^([\s,;]*$|\s*#(?!N\/A|[A-Z/0]+[!?])|\/[A-Za-z]|sep=.$)/;

function isNumeric(cell: string): boolean {
  return NUMBER.test(cell) || DECIMAL_COMMA.test(cell);
}

/**
 * Whether lines such as 0,1257 are one column with decimal commas (true) or two integer columns (false). Returns
 * undefined if that is ambiguous.
 */
function isDecimalColumn(lines: readonly string[]): boolean | undefined {
  const isDecimalOrMissing = (line: string): boolean =>
    /^[+-]?\d+(,\d+)?(e[+-]?\d+)?$/i.test(line) || MISSING.test(line);
  const body = isDecimalOrMissing(lines[0]) ? lines : lines.slice(1), pairs = body.filter((line) => line.includes(","));
  if (pairs.length === 0 || !body.every(isDecimalOrMissing)) return false;
  if (body !== lines) return !lines[0].replace(/"[^"]*"/g, "").includes(",");
  // Two integer columns would have no -0, leading zero or negative exponent, and no line without a comma.
  if (pairs.length < body.length || pairs.some((line) => /^-0,|,0\d|e-/i.test(line))) return true;
  // Treat indicator columns and 2×2 matrices as two columns.
  return lines.length <= 2 || pairs.every((line) => /,[01]$/.test(line)) ? false : undefined;
}

function splitLines(text: string, throwInvalid: (cause: string) => never): Line[] {
  const lines = text.replaceAll("−", "-").split(/\r\n?|\n/).map((text, i) => ({ number: i + 1, text }))
    .filter(({ text }) => !SKIPPED_LINE.test(text));
  if (lines.length === 0) throwInvalid("holds no table.");
  const decimalColumn = isDecimalColumn(lines.map(({ text }) => text.trim()));
  if (decimalColumn === undefined) {
    const ambiguity = `line ${lines[0].number} could be one number with a decimal comma, or two integers.`;
    throwInvalid(`${ambiguity} Write a decimal point, or put a tab between columns.`);
  }
  if (decimalColumn) {
    return lines.map(({ number, text }) => ({ number, cells: [text.trim().replace(/^"(.*)"$/, "$1")] }));
  }
  const [first, last] = [lines[0], lines.at(-1)].map((line) => line?.text.replace(/"[^"]*"/g, "") ?? "");
  // Between space-separated numbers, a comma is a decimal mark or a typo, and not a delimiter.
  const delimiters = /[\d.] +[-+.\d]/.test(last) ? ["\t", ";"] : ["\t", ";", ","];
  const delimiter = delimiters.find((candidate) => (first + last).includes(candidate)),
    { parseRows } = dsvFormat(delimiter ?? " ");
  // The name of a single column may hold spaces.
  const isSingleColumn = !delimiter && !/\s/.test(last.trim()) && !first.trim().split(/\s+/).every(isNumeric);
  return lines.map(({ number, text }) => {
    if (isSingleColumn && !text.includes('"')) return { number, cells: [text.trim()] };
    const [cells] = parseRows(delimiter ? text : text.trim().replace(/\s+/g, " "));
    return { number, cells: cells.map((cell) => cell.trim()) };
  });
}

/** Removes the empty columns that result from a trailing delimiter on every line. */
function trimEmptyColumns(lines: Line[]): void {
  while (lines.every(({ cells }) => cells.length > 1 && cells.at(-1) === "")) lines.forEach(({ cells }) => cells.pop());
}

/** Integers can be condition names, but text among non-integer numbers is a typo in a data row. */
function isHeader(cells: readonly string[]): boolean {
  const numberedByPandas = cells.length > 1 && cells.every((cell, i) => cell === (i ? String(i - 1) : ""));
  const words = cells.filter((cell) =>
    !isNumeric(cell) && !MISSING.test(cell) && !/^([+-]?inf(inity)?$|#)/i.test(cell)
  );
  const numbers = cells.filter(isNumeric), hasName = words.some((word) => /^[\p{L}_]/u.test(word));
  return numberedByPandas ||
    words.length > 0 && (numbers.length === 0 || hasName && numbers.every((cell) => /^\d+$/.test(cell)));
}

export function parseTable(text: string, path?: string): Table {
  const throwInvalid = (cause: string): never => {
    throw new BoldrankError("BAD_TABLE", cause, path);
  };
  const lines = splitLines(text, throwInvalid);
  trimEmptyColumns(lines);
  const first = lines[0].cells, hasHeader = isHeader(first);
  let names = hasHeader ? lines.shift()!.cells : undefined;
  if (lines.length === 0) throwInvalid("holds a header and no rows.");

  // pandas and R write row labels in the first column, under an empty or missing name.
  const unnamed = names !== undefined && /^(Unnamed: 0)?$/.test(names[0]);
  const labelColumnCount =
    unnamed || names && names.length > 1 && lines.every(({ cells }) => cells.length === names!.length + 1) ? 1 : 0;
  if (unnamed) names = names!.slice(1);
  const columns = names?.length ?? first.length;
  const ragged = lines.find(({ cells }) => cells.length !== columns + labelColumnCount);
  if (ragged) {
    const found = ragged.cells.length - labelColumnCount;
    throwInvalid(
      `line ${ragged.number} has ${found} values, but the first line has ${columns}. Every line needs the same number.`,
    );
  }
  // One comma that cannot be a thousands separator shows that all commas in the table are decimal marks.
  let decimalCommas: boolean | undefined;
  const usesDecimalCommas = (): boolean =>
    decimalCommas ??= lines.every(({ cells }) => cells.every((cell) => !cell.includes("."))) &&
      lines.some(({ cells }) => cells.some((cell) => DECIMAL_COMMA.test(cell) && !THOUSANDS.test(cell)));

  function parseCell({ number, cells }: Line, index: number, missing?: number): number {
    const cell = cells[index + labelColumnCount];
    if (NUMBER.test(cell) && Number.isFinite(Number(cell))) return Number(cell);
    if (missing !== undefined && MISSING.test(cell)) return missing;
    if (DECIMAL_COMMA.test(cell) && usesDecimalCommas()) return Number(cell.replace(",", "."));
    const found = cell === "" ? "is empty" : `holds ${JSON.stringify(cell.slice(0, 40))}`;
    const advice = cell.includes(",")
      ? "Write numbers with a decimal point and no commas."
      : "It must be a finite number.";
    return throwInvalid(`line ${number}, column ${names?.[index] ?? index + 1} ${found}. ${advice}`);
  }

  const column = (index: number, missing?: number): Float64Array =>
    Float64Array.from(lines, (line) => parseCell(line, index, missing));
  const formatExcerpt = (rows: readonly number[]): string =>
    formatTable(names, rows.map((row) => lines[row].cells.slice(labelColumnCount)));
  return { path, names, rows: lines.length, columns, column, formatExcerpt };
}

export function readTable(path: string): Table {
  return parseTable(readText(path), path);
}

export function convertTableToMatrix({ rows, columns, column }: Table): Matrix {
  const result = zeros(rows, columns);
  for (let j = 0; j < columns; j++) column(j).forEach((value, i) => result.data[i * columns + j] = value);
  return result;
}

export function formatMatrix(a: Matrix): string {
  return getRows(a).map((values) => values.join("\t") + "\n").join("");
}

export type Cell = string | number | null | undefined;

/** Prefixes an apostrophe to text that a spreadsheet would evaluate as a formula. */
function formatCell(cell: Cell): string {
  if (typeof cell === "number" || cell && isNumeric(cell)) return String(cell);
  return (cell || "n/a").replace(/[\t\r\n]/g, " ").replace(/^[=+\-@]/, "'$&");
}

/** Formats a BIDS TSV table. Empty cells become n/a. */
export function formatTable(names: readonly string[] | undefined, rows: readonly Cell[][]): string {
  return tsvFormatRows([...names ? [names] : [], ...rows].map((cells) => cells.map(formatCell))) + "\n";
}
