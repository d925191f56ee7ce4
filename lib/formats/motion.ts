// Reads the head motion parameters of MCFLIRT, SPM, AFNI and fMRIPrep. docs/reference/inputs.md lists the formats.
import { basename } from "node:path";

import { standardDeviation } from "../compute/linalg/statistics.ts";
import { BoldrankError } from "../errors.ts";
import { extractMotionParameters } from "./confounds.ts";
import { readTable, type Table } from "./table.ts";

interface MotionFormat {
  readonly program: string;
  readonly fileNamePattern: RegExp;
  /** The column indices of the rotations about x, y and z, and then of the translations along them. */
  readonly columnIndices: readonly number[];
  readonly radiansPerUnit: number;
}

const DEGREES_PER_RADIAN = 180 / Math.PI;

const MCFLIRT = {
  program: "MCFLIRT",
  fileNamePattern: /\.par$/i,
  columnIndices: [0, 1, 2, 3, 4, 5],
  radiansPerUnit: 1,
};
const SPM = { program: "SPM", fileNamePattern: /^rp_/i, columnIndices: [3, 4, 5, 0, 1, 2], radiansPerUnit: 1 };
// 3dvolreg's roll, pitch and yaw are about z, x and y, and its dS, dL and dP are along the same axes.
const AFNI = {
  program: "AFNI",
  fileNamePattern: /\.1D$/i,
  columnIndices: [1, 2, 0, 4, 5, 3],
  radiansPerUnit: 1 / DEGREES_PER_RADIAN,
};
const AFNI_COLUMN_NAMES = ["roll", "pitch", "yaw", "ds", "dl", "dp"];
// `3dvolreg -dfile` puts the volume's index before the parameters, and two residuals after them.
const AFNI_DFILE_COLUMN_COUNT = 9;

// A head's rotations in degrees are about as large as its translations in mm, so in radians they are 57 times smaller.
// The geometric mean of 1 and 57 separates the two cases.
const MIN_RADIAN_RATIO = Math.sqrt(DEGREES_PER_RADIAN);

const HEADER_ADVICE = "or add a header that names the columns rot_x, rot_y, rot_z (radians), trans_x, trans_y and " +
  "trans_z (mm).";

/** MCFLIRT or SPM if the magnitudes show which three of the six `columns` are radians. */
function inferFormatFromValues(columns: readonly Float64Array[]): MotionFormat | undefined {
  const deviations = columns.map((column) => standardDeviation(column));
  const [first, second] = [deviations.slice(0, 3), deviations.slice(3)].map((triple) => Math.hypot(...triple));
  if (first === 0 || second === 0) return undefined;
  return second > MIN_RADIAN_RATIO * first ? MCFLIRT : first > MIN_RADIAN_RATIO * second ? SPM : undefined;
}

function identifyFormat(columns: readonly Float64Array[], path: string): MotionFormat {
  const byName = [MCFLIRT, AFNI, SPM].find(({ fileNamePattern }) => fileNamePattern.test(basename(path)));
  const byValues = inferFormatFromValues(columns), format = byName ?? byValues;
  if (format && (byValues ?? format) === format) return format;
  const cause = format
    ? `is named like ${format.program}'s motion parameters, but its values have ${
      byValues!.program
    }'s column order and units.`
    : "has six columns of motion parameters, but neither its name nor its values show their order and units.";
  const advice = `Name it NAME.par (MCFLIRT), rp_NAME.txt (SPM) or NAME.1D (AFNI), ${HEADER_ADVICE}`;
  throw new BoldrankError("BAD_TABLE", `${cause} ${advice}`, path);
}

/** The indices of AFNI's six columns, if the header or the layout of `3dvolreg -dfile` identifies them. */
function findAfniColumns(table: Table): number[] | undefined {
  if (table.names) {
    const indices = AFNI_COLUMN_NAMES.map((name) => table.names!.findIndex((other) => other.toLowerCase() === name));
    return indices.includes(-1) ? undefined : indices;
  }
  const isDfile = table.columns === AFNI_DFILE_COLUMN_COUNT && table.column(0).every(Number.isInteger);
  return isDfile ? [1, 2, 3, 4, 5, 6] : undefined;
}

/**
 * Reads a file of motion parameters. Signs are left as they are, since no measure of motion depends on them.
 *
 * @returns A row for each volume: rotations about x, y and z in radians, and then translations along them in mm.
 * @throws {BoldrankError} `BAD_TABLE` if the format is unknown or ambiguous, or if the file's name contradicts its values.
 */
export function readMotion(path: string): number[][] {
  const table = readTable(path), afniIndices = findAfniColumns(table);
  if (table.names && !afniIndices) return extractMotionParameters(table);
  if (!afniIndices && table.columns !== 6) {
    const cause = `has ${table.columns} columns and no header. Give the six parameters of MCFLIRT, SPM or AFNI,`;
    throw new BoldrankError("BAD_TABLE", `${cause} ${HEADER_ADVICE}`, path);
  }
  const columns = (afniIndices ?? [0, 1, 2, 3, 4, 5]).map((index) => table.column(index));
  const { columnIndices, radiansPerUnit } = afniIndices ? AFNI : identifyFormat(columns, path);
  return Array.from(
    { length: table.rows },
    (_, row) => columnIndices.map((index, axis) => columns[index][row] * (axis < 3 ? radiansPerUnit : 1)),
  );
}
