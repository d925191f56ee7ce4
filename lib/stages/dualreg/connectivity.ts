// Each run's network matrices: the correlations among the time courses of the maps that are not labelled as noise.
import { standardiseRows } from "../../algorithms/ica/regression.ts";
import { factoriseCholesky, invertLower } from "../../compute/linalg/cholesky.ts";
import {
  getDiagonal,
  getRow,
  type Matrix,
  pickRows,
  scaleMatrix,
  tabulate,
  toArrays,
  transpose,
  zeros,
} from "../../compute/linalg/matrix.ts";
import { dotRowsSymmetric } from "../../compute/linalg/multiply.ts";
import { range } from "../../compute/linalg/statistics.ts";
import {
  getMatrixPath,
  getTimeCoursePath,
  MATRIX_KINDS,
  type MatrixKind,
} from "../../formats/fsl/dual_regression_directory.ts";
import { type Labels, listCustomLabels } from "../../formats/fsl/labels.ts";
import { type Cell, convertTableToMatrix, formatTable, readTable } from "../../formats/table.ts";
import { writeFileAtomic } from "../../io/write.ts";
import { roundToFloat32Digits } from "../../workflow/provenance.ts";

export interface Network {
  /** The zero-based index of its map. */
  readonly index: number;
  /** Its row name: `ic_`, the one-based number of its map, and any name that it has in the labels. */
  readonly name: string;
}

/** @param labels The hand labels of the maps. Without them, every map is a network. */
export function listNetworks(mapCount: number, labels?: Labels): Network[] {
  return range(mapCount).filter((index) => !labels?.noise.includes(index + 1))
    .map((index) => ({ index, name: [`ic_${index + 1}`, ...listCustomLabels(labels?.names[index] ?? [])].join("_") }));
}

/** Scales a covariance or precision matrix to a unit diagonal, and multiplies the other entries by `sign`. */
function normaliseMatrix(matrix: Matrix, sign: number): Matrix {
  const scales = getDiagonal(matrix).map(Math.sqrt);
  return tabulate(
    matrix.rows,
    matrix.rows,
    (i, j) => i === j ? 1 : sign * getRow(matrix, i)[j] / (scales[i] * scales[j]),
  );
}

/**
 * @param timeCourses One row for each network.
 * @returns The partial correlations are not regularised, and are NaN if the time courses are linearly dependent.
 */
export function computeConnectivity(timeCourses: Matrix): Record<MatrixKind, Matrix> {
  const correlation = normaliseMatrix(dotRowsSymmetric(standardiseRows(timeCourses)), 1);
  const factor = factoriseCholesky(correlation);
  const precision = factor ? dotRowsSymmetric(transpose(invertLower(factor))) : scaleMatrix(correlation, NaN);
  return { correlation, partial_correlation: normaliseMatrix(precision, -1) };
}

function formatNetworkTable(networks: readonly Network[], matrix: Matrix): string {
  const names = networks.map(({ name }) => name);
  const formatCell = (value: number): Cell => Number.isNaN(value) ? undefined : roundToFloat32Digits(value);
  return formatTable(["network", ...names], toArrays(matrix).map((row, i) => [names[i], ...row.map(formatCell)]));
}

/**
 * Writes each run's matrices, and their mean over the runs by Fisher's z, from the time courses in a dual regression's
 * `directory`. An outlier volume's row holds the means, and so changes no correlation.
 */
export async function writeNetworkMatrices(
  directory: string,
  runCount: number,
  networks: readonly Network[],
): Promise<void> {
  const size = networks.length, sums = { correlation: zeros(size, size), partial_correlation: zeros(size, size) };
  for (const number of range(runCount)) {
    const timeCourses = transpose(convertTableToMatrix(readTable(getTimeCoursePath(directory, number))));
    const matrices = size > 0 ? computeConnectivity(pickRows(timeCourses, networks.map(({ index }) => index))) : sums;
    for (const kind of MATRIX_KINDS) {
      await writeFileAtomic(getMatrixPath(directory, kind, number), formatNetworkTable(networks, matrices[kind]));
      matrices[kind].data.forEach((r, i) => sums[kind].data[i] += Math.atanh(r));
    }
  }
  for (const kind of MATRIX_KINDS) {
    const mean = { ...sums[kind], data: sums[kind].data.map((z) => Math.tanh(z / runCount)) };
    await writeFileAtomic(getMatrixPath(directory, kind), formatNetworkTable(networks, mean));
  }
}
