// Selects the K-dimensional temporal subspace for ICA. See docs/methods/ica.md.
//
// A search in D > K principal components finds weak networks that the first K miss. However, regression on its time
// courses does not reproduce its maps, so cleaning with them would remove signal. The search therefore only selects a
// subspace.
import { solveEigensystem } from "../../compute/linalg/eigen.ts";
import {
  createVector,
  fromRows,
  getRow,
  type Matrix,
  scaleAxes,
  sliceRows,
  stack,
  transpose,
} from "../../compute/linalg/matrix.ts";
import { applyCongruence, dotRowsSymmetric, multiply } from "../../compute/linalg/multiply.ts";
import { clamp, countAbove } from "../../compute/linalg/statistics.ts";
import { orthonormaliseRows, residualiseRows } from "../../compute/linalg/subspace.ts";
import type { Normalisation } from "../order/criteria/spectrum.ts";

// A principal component with this multiple of the variance of component K + 1 is always included, even if its map is
// not skewed. A lower ratio lets spatially broad noise displace weak networks.
const ANCHOR_VARIANCE_RATIO = 3;
// Maximum of D − K. The cost grows as D³, and a large space benefits little from more dimensions.
const MAX_EXTRA_DIMENSIONS = 100;

/** Returns the search dimension D: twice `components`, but at most 3/4 of `rank`, since filters attenuate the rest. */
export function getSearchDimension(components: number, rank: number): number {
  const maxDimension = Math.min(2 * components, components + MAX_EXTRA_DIMENSIONS, Math.floor(0.75 * rank));
  return Math.max(components, maxDimension);
}

/** Extends the orthonormal `basis` to `count` rows, with the leading singular vectors of the residual `candidates`. */
function extendBasis(basis: Matrix, candidates: Matrix, count: number): Matrix {
  if (count <= basis.rows) return basis;
  const residuals = residualiseRows(candidates, basis),
    weights = solveEigensystem(dotRowsSymmetric(residuals)).vectors(0, count - basis.rows);
  return orthonormaliseRows(stack(basis, multiply(weights, residuals)));
}

/** Scales the principal `axes` by their SDs, and appends the global signal, which the centred covariance omits. */
function getPrincipalLoadings({ eigenvalues, spatialMeans }: Normalisation, axes: Matrix): Matrix {
  return stack(scaleAxes(axes, { left: eigenvalues.map(Math.sqrt) }), fromRows([spatialMeans]));
}

/** Returns the `count` leading principal time courses without spatial centring, given the centred ones in `axes`. */
export function computeUncentredAxes(run: Normalisation, axes: Matrix, count: number): Matrix {
  return extendBasis(sliceRows(axes, 0, 0), getPrincipalLoadings(run, axes), count);
}

export interface Candidates {
  /** The leading D principal time courses, at unit norm. */
  readonly axes: Matrix;
  /** The components from all starts, as rows in the basis `axes`. `contrasts` has the skewness of each. */
  readonly loadings: Matrix;
  readonly contrasts: readonly number[];
}

/**
 * Returns K orthonormal rows that are orthogonal to `excludedDirections`. At least half are leading principal
 * components (the anchors). The others are the principal directions of the starts' pooled components.
 */
export function selectAnchoredSubspace(
  run: Normalisation,
  candidates: Candidates,
  excludedDirections: Matrix,
  K: number,
): Matrix {
  const { axes, loadings, contrasts } = candidates, { eigenvalues } = run;
  const principal = getPrincipalLoadings(run, axes);
  const anchorCount = countAbove(
    solveEigensystem(dotRowsSymmetric(residualiseRows(principal, excludedDirections))).values,
    ANCHOR_VARIANCE_RATIO * eigenvalues[K],
  );
  const anchors = extendBasis(excludedDirections, principal, excludedDirections.rows + clamp(anchorCount, K >> 1, K));
  // Maps with skewness of at least 1 have equal weight, regardless of variance. Maps that fit noise have less.
  const loadingWeights = createVector(
    loadings.rows,
    (k) => Math.min(contrasts[k], 1) / Math.hypot(...getRow(loadings, k)),
  );
  // Compress the starts' loadings to D rows with the same second moments.
  const { values, vectors } = solveEigensystem(
    dotRowsSymmetric(transpose(scaleAxes(loadings, { left: loadingWeights }))),
  );
  const pooledLoadings = scaleAxes(vectors(), { left: values.map((value) => Math.sqrt(Math.max(value, 0))) });
  return sliceRows(
    extendBasis(anchors, multiply(pooledLoadings, axes), excludedDirections.rows + K),
    excludedDirections.rows,
  );
}

/** Returns `run` with its eigensystem restricted to the temporal subspace of the orthonormal rows `basis`. */
export function projectOntoSubspace(run: Normalisation, basis: Matrix): Normalisation {
  const { values, vectors } = solveEigensystem(applyCongruence(basis, run.covariance));
  return { ...run, eigenvalues: values, vectors: (start, end) => multiply(vectors(start, end), basis) };
}
