// The estimable combinations of the components, and a starting point among them.
import { BoldrankError } from "../../errors.ts";
import { solveEigensystem } from "../../compute/linalg/eigen.ts";
import {
  addScaled,
  apply,
  createVector,
  dot,
  fromRows,
  getRows,
  identity,
  type Matrix,
  scaleAxes,
  stack,
  tabulate,
  transpose,
} from "../../compute/linalg/matrix.ts";
import { dotRowsSymmetric } from "../../compute/linalg/multiply.ts";
import { countAbove, findExtreme } from "../../compute/linalg/statistics.ts";
import { orthonormaliseRows, projectOut, residualiseRows } from "../../compute/linalg/subspace.ts";
import { combineComponents } from "./dense.ts";
import type { RemlData, Structure } from "./structure.ts";

export interface Estimable {
  /** Rows of weights on the components. Outside the design, the combinations that they make are orthonormal. */
  readonly weights: Matrix;
  /** The coordinates in those combinations of each component, as columns, and of the identity. */
  readonly coordinates: Matrix;
  readonly nearestToIdentity: Float64Array;
  /** u: orthonormal rows that span the directions of h that the data constrain. */
  readonly basis: Matrix;
  /** Removes each row's projection on the null space. */
  solveMinimumNorm(rows: Matrix): Matrix;
}

const MIN_EIGENVALUE = 1e-10;

export function computeFrobeniusNorms({ unpack }: Structure, components: Matrix): Float64Array {
  return Float64Array.from(getRows(components).map(unpack), ({ data }) => Math.sqrt(dot(data, data)) || 1);
}

function normaliseSigns(basis: Matrix): Matrix {
  return scaleAxes(basis, { left: Float64Array.from(getRows(basis), (values) => Math.sign(findExtreme(values))) });
}

/** Tests each component relative to its own norm, so that units do not matter. */
export function findEstimable(structure: Structure, m: number, components: Matrix, norms: Float64Array): Estimable {
  // At V = I, twice the information is tr(RQᵢRQⱼ).
  const q = components.rows, inverseNorms = norms.map((norm) => 1 / norm);
  const all = stack(fromRows([structure.pack(identity(m))]), scaleAxes(components, { left: inverseNorms }));
  const { data } = structure.likelihood(all)(createVector(q + 1, (i) => Number(i === 0)))!.score().information;
  const { values, vectors } = solveEigensystem(tabulate(q, q, (i, j) => 2 * data[(i + 1) * (q + 1) + j + 1]));
  const count = countAbove(values, MIN_EIGENVALUE * Math.max(values[0], 1e-3));
  if (count === 0) {
    throw new BoldrankError("BAD_MODEL", "no component is estimable: each is zero, or lies in the design's span.");
  }
  const estimableVectors = vectors(0, count), roots = values.slice(0, count).map(Math.sqrt);
  const inverseRoots = roots.map((root) => 1 / root),
    nullSpace = orthonormaliseRows(scaleAxes(vectors(count), { right: inverseNorms }), 0);
  const coordinates = scaleAxes(estimableVectors, { left: roots, right: norms });
  return {
    weights: scaleAxes(estimableVectors, { left: inverseRoots, right: inverseNorms }),
    coordinates,
    nearestToIdentity: apply(estimableVectors, data.subarray(1, q + 1)).map((value, i) => 2 * value * inverseRoots[i]),
    basis: count === q ? identity(q) : normaliseSigns(orthonormaliseRows(coordinates, 0)),
    solveMinimumNorm: (rows) => residualiseRows(rows, nullSpace),
  };
}

const MAX_PERCEPTRON_STEPS = 50;

/**
 * A positive definite combination near `initial`, matched to the residual variance, or undefined if none is found.
 * While some direction has too little variance, it is given more. This is the perceptron's rule, which terminates
 * if a solution exists.
 */
export function findStart(
  structure: Structure,
  { design }: RemlData,
  components: Matrix,
  initial: Float64Array,
): Float64Array | undefined {
  const likelihood = structure.likelihood(components), degreesOfFreedom = design.columns - design.rows;
  for (let h = initial, step = 0; step < MAX_PERCEPTRON_STEPS; step++) {
    const evaluation = likelihood(h);
    if (evaluation) return h.map((value) => value * evaluation.misfit / degreesOfFreedom);
    // The eigenvalues in the design's span are shifted up, so that the smallest is never among them.
    const residual = projectOut(structure.unpack(combineComponents(components, h)), design);
    const shifted = addScaled(residual, 1 + 2 * Math.sqrt(dot(h, h)), dotRowsSymmetric(transpose(design)));
    const minEigenvector = solveEigensystem(shifted).vectors(design.columns - 1).data;
    const gains = getRows(components).map((Q) => dot(minEigenvector, apply(structure.unpack(Q), minEigenvector))),
      norm = Math.hypot(...gains);
    if (!(norm > 1e-12)) return undefined;
    h = h.map((value, i) => value + gains[i] / norm);
  }
}
