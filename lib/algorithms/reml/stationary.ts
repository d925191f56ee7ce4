// Toeplitz components, with no product or inverse of an m×m matrix. docs/methods/reml.md derives the formulas.
// V⁻¹ is a quadratic function of its first column x. So are its traces against Cy and each Qᵢ, and the traces
// that scoring needs are their derivatives along dxᵢ = −V⁻¹Qᵢx. The design enters through P = V⁻¹ − UᵀU.
import { computeLogDeterminant, factoriseCholesky, invertLower } from "../../compute/linalg/cholesky.ts";
import {
  addScaled,
  apply,
  copy,
  createVector,
  dot,
  fromRows,
  getDiagonal,
  getRow,
  getRows,
  type Matrix,
  scaleMatrix,
  sliceRows,
  stack,
  tabulate,
  transpose,
  zeros,
} from "../../compute/linalg/matrix.ts";
import { dotRows, dotRowsSymmetric, multiply } from "../../compute/linalg/multiply.ts";
import { sum } from "../../compute/linalg/statistics.ts";
import {
  Convolver,
  createToeplitz,
  invertToeplitz,
  reverseAndShift,
  type ToeplitzInverse,
} from "../../compute/linalg/toeplitz.ts";
import { combineComponents } from "./dense.ts";
import type { Score } from "./scoring.ts";
import type { RemlData, Structure } from "./structure.ts";

/** Ĉ, whose entries sum C down the diagonal from there on. Then tr(L(x)·L(x)ᵀ·C) = xᵀĈx. */
function computeDiagonalTails(C: Matrix): Matrix {
  const tails = copy(C), { rows: m, data } = tails;
  for (let i = m - 2; i >= 0; i--) for (let j = 0; j < m - 1; j++) data[i * m + j] += data[(i + 1) * m + j + 1];
  return tails;
}

interface Solver {
  /** V⁻¹ times each row. */
  solve(rows: Matrix): Matrix;
  /** For sets of rows Aᵢ, tr(Aᵢ·V⁻¹·Aⱼᵀ). */
  innerProducts(sets: Matrix[]): Matrix;
}

function createSolver(convolver: Convolver, { x, y }: ToeplitzInverse): Solver {
  const factors = [x, y].map((values) => convolver.kernel(values, "lower"));
  const applyFactors = (rows: Matrix): Matrix[] => {
    const convolve = convolver.prepare(rows);
    return factors.map((factor) => convolve(factor, true));
  };
  const subtractHalves = ([first, second]: Matrix[]): Matrix => scaleMatrix(addScaled(first, -1, second), 1 / x[0]);
  return {
    solve: (rows) => subtractHalves(applyFactors(rows).map((half, i) => convolver.prepare(half)(factors[i]))),
    innerProducts: (sets) => {
      const all = sets.map(applyFactors);
      return subtractHalves([0, 1].map((i) => dotRowsSymmetric(fromRows(all.map((pair) => pair[i].data)))));
    },
  };
}

/** U, where P = V⁻¹ − UᵀU, and the Cholesky factor of X·V⁻¹·Xᵀ. Undefined if that is not positive definite. */
function factoriseDesignTerm({ solve }: Solver, design: Matrix): { U: Matrix; factor: Matrix } | undefined {
  const solved = solve(design), factor = factoriseCholesky(dotRowsSymmetric(solved, design));
  return factor && { U: multiply(invertLower(factor), solved), factor };
}

/** P = V⁻¹ − V⁻¹Xᵀ(XV⁻¹Xᵀ)⁻¹XV⁻¹, for a Toeplitz V. */
export interface ResidualPrecision {
  readonly matrix: Matrix;
  /** rows·P, by FFT. */
  applyTo(rows: Matrix): Matrix;
}

// Rows per batch of FFTs. Their spectra take up to 4 times the memory of the rows.
const BATCH_ROW_COUNT = 128;

/**
 * @param lags The first row of V, which must be positive definite.
 * @param design Orthonormal rows X.
 */
export function createResidualPrecision(lags: Float64Array, design: Matrix): ResidualPrecision {
  const m = lags.length, inverse = invertToeplitz(lags)!, { x, y } = inverse;
  const solver = createSolver(new Convolver(m), inverse), { U } = factoriseDesignTerm(solver, design)!;
  // Trench's recurrence: each entry of V⁻¹ follows from the previous one on its diagonal.
  const matrix = zeros(m, m), { data } = matrix;
  for (let i = 0; i < m; i++) {
    for (let j = 0; j < m; j++) {
      data[i * m + j] = (i && j && data[(i - 1) * m + j - 1]) + (x[i] * x[j] - y[i] * y[j]) / x[0];
    }
  }

  function applyTo(rows: Matrix): Matrix {
    const result = zeros(rows.rows, m);
    for (let start = 0; start < rows.rows; start += BATCH_ROW_COUNT) {
      const [batch, output] = [rows, result].map((a) => sliceRows(a, start, Math.min(start + BATCH_ROW_COUNT, a.rows)));
      addScaled(solver.solve(batch), -1, multiply(dotRows(batch, U), U), output);
    }
    return result;
  }

  return { matrix: addScaled(matrix, -1, dotRowsSymmetric(transpose(U)), matrix), applyTo };
}

export function createToeplitzStructure({ covariance: C, design }: RemlData): Structure {
  const m = C.rows, convolver = new Convolver(m), tails = computeDiagonalTails(C);
  const applyRamp = (values: Float64Array): Float64Array => values.map((value, t) => (m - 2 * t) * value);

  const likelihood: Structure["likelihood"] = (components) => {
    const q = components.rows, spectra = getRows(components).map((lags) => convolver.kernel(lags, "symmetric"));
    return (h) => {
      const inverse = invertToeplitz(combineComponents(components, h));
      if (!inverse) return undefined;
      const { x, y } = inverse, solver = createSolver(convolver, inverse), { solve, innerProducts } = solver;
      const designTerm = factoriseDesignTerm(solver, design);
      if (!designTerm) return undefined;
      const { U, factor } = designTerm, CU = dotRows(U, C), UCU = dotRowsSymmetric(CU, U);
      const tailX = apply(tails, x), tailY = apply(tails, y), trace = (dot(x, tailX) - dot(y, tailY)) / x[0];
      const misfit = trace - sum(getDiagonal(UCU));

      function score(): Score {
        const convolve = convolver.prepare(stack(fromRows([x, applyRamp(x)]), U)),
          images = spectra.map((spectrum) => convolve(spectrum));
        const [Qx, QRamped] = [0, 1].map((i) => fromRows(images.map((image) => getRow(image, i))));
        const QU = images.map((image) => sliceRows(image, 2)), UQU = QU.map((image) => dotRowsSymmetric(image, U));
        const dx = getRows(scaleMatrix(solve(Qx), -1)), solvedCU = solve(CU), reversedTail = reverseAndShift(tailY);
        const traceSlope = createVector(m, (t) => (2 * (tailX[t] - reversedTail[t]) - (t === 0 ? trace : 0)) / x[0]);
        const traces = apply(Qx, applyRamp(x)).map((value) => value / x[0]), crossed = innerProducts(QU);
        const gradient = createVector(q, (i) => {
          const data = -dot(traceSlope, dx[i]) - 2 * dot(solvedCU.data, QU[i].data) + dot(UQU[i].data, UCU.data);
          return (data - traces[i] + sum(getDiagonal(UQU[i]))) / 2;
        });
        const ramped = dx.map(applyRamp);
        const information = tabulate(q, q, (first, second) => {
          const i = Math.max(first, second), j = Math.min(first, second);
          const slope = (dot(ramped[i], getRow(Qx, j)) + dot(dx[i], getRow(QRamped, j)) - traces[j] * dx[i][0]) / x[0];
          return (-slope - 2 * crossed.data[i * q + j] + dot(UQU[i].data, UQU[j].data)) / 2;
        });
        return { gradient, information };
      }

      return { objective: -(inverse.logDeterminant + computeLogDeterminant(factor) + misfit) / 2, misfit, score };
    };
  };
  return { pack: (matrix) => getRow(matrix, 0), unpack: createToeplitz, likelihood };
}
