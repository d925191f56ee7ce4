import assert from "node:assert/strict";
import { createAr1Basis } from "../../../lib/algorithms/reml/bases.ts";
import { fitComponents } from "../../../lib/algorithms/reml/fit.ts";
import { fitRobustSerial } from "../../../lib/algorithms/reml/robust_serial.ts";
import { fitVolumeVariances } from "../../../lib/algorithms/reml/volume_variances.ts";
import { createCosineBasis } from "../../../lib/compute/linalg/cosines.ts";
import { getRows, scaleMatrix, stack, tabulate, toArrays } from "../../../lib/compute/linalg/matrix.ts";
import { dotRowsSymmetric } from "../../../lib/compute/linalg/multiply.ts";
import { range } from "../../../lib/compute/linalg/statistics.ts";
import { orthonormaliseRows, projectOut } from "../../../lib/compute/linalg/subspace.ts";
import { createToeplitz } from "../../../lib/compute/linalg/toeplitz.ts";
import { inverse, Matrix, solve } from "ml-matrix";
import { assertClose, createRandomMatrix } from "../../helpers/common.ts";
import { addDisturbances, createAr1Noise } from "../../helpers/denoise.ts";

const DISTURBANCES = { 0: 3, 20: 50, 21: 2, 22: 8, 45: 1e4, 59: 5 };

function createData(y, regressors = createCosineBasis(y.rows, 3)) {
  const design = orthonormaliseRows(regressors);
  return { covariance: projectOut(scaleMatrix(dotRowsSymmetric(y), 1 / y.columns), design), design };
}

/** Fisher scoring on m × m matrices, with another library, for the variances at `indices` given C. */
function scoreDensely({ covariance, design }, lags, indices) {
  const S = new Matrix(toArrays(covariance)), X = new Matrix(toArrays(design)).transpose();
  let variances = indices.map((t) => S.get(t, t));
  for (let iteration = 0; iteration < 25; iteration++) {
    const V = new Matrix(toArrays(createToeplitz(lags)));
    indices.forEach((t, i) => V.set(t, t, V.get(t, t) + variances[i]));
    const W = inverse(V), WX = W.mmul(X), P = Matrix.sub(W, WX.mmul(solve(X.transpose().mmul(WX), WX.transpose())));
    const gradient = P.mmul(S).mmul(P).sub(P).selection(indices, indices).diag();
    const step = solve(P.selection(indices, indices).pow(2), Matrix.columnVector(gradient));
    variances = variances.map((value, i) => value + step.get(i, 0));
  }
  return variances;
}

Deno.test("the excess variances equal those of dense Fisher scoring, and are near the planted ones", () => {
  for (const [seed, coefficient] of [0, 0.5, 0.8].entries()) {
    const y = addDisturbances(createAr1Noise(60, 2000, coefficient, seed), DISTURBANCES, 100);
    const data = createData(y, stack(createCosineBasis(60, 3), createRandomMatrix(2, 60, 7)));
    const { indices, variances, lags } = fitVolumeVariances(data), expected = scoreDensely(data, lags, indices);
    assert.deepEqual(indices, Object.keys(DISTURBANCES).map(Number));
    indices.forEach((t, i) => {
      assertClose(variances[i], expected[i], 3e-3);
      assertClose(variances[i], DISTURBANCES[t], 0.25);
    });
  }
});

Deno.test("the fit does not depend on the data's units", () => {
  const y = addDisturbances(createAr1Noise(60, 500, 0.5, 1), DISTURBANCES, 100);
  const [expected, actual] = [1, 1e-6].map((factor) => fitVolumeVariances(createData(scaleMatrix(y, factor))));
  assertClose(actual.variances.map((value) => value * 1e12), expected.variances, 1e-6);
});

Deno.test("with requireEvidence, a stationary run has no disturbed volume, even with few voxels", () => {
  for (const voxelCount of [20, 60, 400]) {
    const fits = range(40).map((seed) =>
      fitVolumeVariances(createData(createAr1Noise(80, voxelCount, 0.5, seed)), { requireEvidence: true })
    );
    const count = fits.filter(({ indices }) => indices.length > 0).length;
    assert.ok(count === 0, `${count} of 40 runs with ${voxelCount} voxels`);
  }
});

Deno.test("a third of the volumes may be disturbed, and a regressor may be nonzero only in those", () => {
  const planted = range(150).filter((t) => t % 15 < 5), variances = Object.fromEntries(planted.map((t) => [t, 6]));
  const y = addDisturbances(createAr1Noise(150, 1000, 0.5, 1), variances, 100);
  const block = tabulate(1, 150, (_, t) => Number(t > 15 && t < 19));
  const fit = fitVolumeVariances(createData(y, stack(createCosineBasis(150, 3), block)));
  assert.deepEqual(fit.indices, planted);
  assertClose(fit.variances, planted.map(() => 6), 0.3);
});

Deno.test("the joint fit reaches the optimum of dense Fisher scoring on the same components", () => {
  const data = createData(addDisturbances(createAr1Noise(60, 2000, 0.3, 1), DISTURBANCES, 100));
  const basis = createAr1Basis(60), options = { tolerance: 1e-12, maxIterations: 200 };
  const indices = Object.keys(DISTURBANCES).map(Number);
  const spikes = indices.map((t) => tabulate(60, 60, (i, j) => Number(i === t && j === t)));
  const expected = fitComponents(data, [...getRows(basis).map(createToeplitz), ...spikes], options);
  const actual = fitRobustSerial(data, basis, options);
  assert.ok(expected.converged);
  [...actual.h, ...indices.map((t) => actual.excess[t])].forEach((value, i) => assertClose(value, expected.h[i], 3e-3));
  assertClose(actual.objective, expected.objective, 1e-6);
  assertClose(actual.covariance(), expected.covariance(), 1e-3);
});
