import assert from "node:assert/strict";
import * as fc from "fast-check";
import { determinant, EigenvalueDecomposition, inverse, Matrix } from "ml-matrix";
import {
  computeLogDeterminant,
  factoriseCholesky,
  invertLower,
  solveCholesky,
} from "../../lib/compute/linalg/cholesky.ts";
import { createCosineBasis } from "../../lib/compute/linalg/cosines.ts";
import { applyMatrixFunction, solveEigensystem } from "../../lib/compute/linalg/eigen.ts";
import {
  addScaled,
  createVector,
  getRow,
  identity,
  scaleAxes,
  scaleMatrix,
  stack,
  tabulate,
  toArrays,
  transpose,
} from "../../lib/compute/linalg/matrix.ts";
import { applyCongruence, dotRows, dotRowsSymmetric, multiply } from "../../lib/compute/linalg/multiply.ts";
import { range } from "../../lib/compute/linalg/statistics.ts";
import { createResidualProjector, orthonormaliseRows, projectOut } from "../../lib/compute/linalg/subspace.ts";
import { Convolver, createToeplitz, invertToeplitz } from "../../lib/compute/linalg/toeplitz.ts";
import {
  computeColumnEnergy,
  computeColumnMoments,
  computeGram,
  computeRowKurtoses,
} from "../../lib/compute/threads/passes.ts";
import { createScaling, createSeries } from "../../lib/compute/threads/series.ts";
import { solveCovarianceEigensystems } from "../../lib/compute/threads/eigens.ts";
import { withWorkers } from "../../lib/compute/threads/workers.ts";
import { assertClose, createRandomMatrix } from "../helpers/common.ts";

const toReferenceMatrix = (a) => new Matrix(toArrays(a));
const size = (max) => fc.integer({ min: 1, max });
const seed = fc.nat();
const createPositiveDefinite = (n, seed) => addScaled(dotRowsSymmetric(createRandomMatrix(n, n, seed)), 1, identity(n));

Deno.test("matrix products match ml-matrix for any shape", () => {
  fc.assert(fc.property(size(40), size(40), size(600), seed, (m, n, k, seed) => {
    const a = createRandomMatrix(m, k, seed), b = createRandomMatrix(k, n, seed + 1);
    assertClose(multiply(a, b), toReferenceMatrix(a).mmul(toReferenceMatrix(b)).to1DArray());
    assertClose(dotRowsSymmetric(a), toReferenceMatrix(a).mmul(toReferenceMatrix(a).transpose()).to1DArray());
  }));
});

Deno.test("eigenvalues match ml-matrix at any scale", () => {
  fc.assert(fc.property(size(70), seed, fc.constantFrom(1e-150, 1, 1e150), (n, seed, unit) => {
    const half = createRandomMatrix(n, n, seed), a = addScaled(half, 1, transpose(half));
    const expected = new EigenvalueDecomposition(toReferenceMatrix(a), { assumeSymmetric: true }).realEigenvalues
      .reverse();
    assertClose(solveEigensystem(scaleMatrix(a, unit)).values.map((value) => value / unit), expected, 1e-12);
  }));
});

Deno.test("eigenvectors are orthonormal and reconstruct the matrix, including for repeated and clustered eigenvalues", () => {
  const spectrum = fc.array(fc.constantFrom(0, 0, 1, 1, 1 + 1e-13, 1 + 1e-9, -2, 1e-8, 1e6), {
    minLength: 1,
    maxLength: 60,
    size: "max",
  });
  fc.assert(
    fc.property(spectrum, seed, fc.boolean(), (values, seed, rotated) => {
      const n = values.length, diagonal = scaleAxes(identity(n), { left: Float64Array.from(values) });
      const a = rotated ? applyCongruence(orthonormaliseRows(createRandomMatrix(n, n, seed)), diagonal) : diagonal,
        system = solveEigensystem(a);
      assertClose(dotRowsSymmetric(system.vectors()), identity(n), 1e-9);
      assertClose(applyMatrixFunction(system, (value) => value), a, 1e-10);
    }),
    { numRuns: 300 },
  );
});

Deno.test("the Cholesky factor gives the same inverse and determinant as ml-matrix", () => {
  fc.assert(fc.property(size(30), seed, (n, seed) => {
    const a = createPositiveDefinite(n, seed), factor = factoriseCholesky(a), expected = inverse(toReferenceMatrix(a));
    assertClose(dotRowsSymmetric(transpose(invertLower(factor))), expected.to1DArray());
    assertClose(solveCholesky(factor, getRow(identity(n), 0)), expected.getColumn(0));
    assertClose(computeLogDeterminant(factor), Math.log(determinant(toReferenceMatrix(a))));
    assert.equal(factoriseCholesky(addScaled(a, -1.001 * solveEigensystem(a).values[n - 1], identity(n))), undefined);
  }));
});

Deno.test("projectOut matches multiplication by the residual projector", () => {
  const rows = createRandomMatrix(4, 23, 1),
    basis = orthonormaliseRows(stack(rows, scaleMatrix(rows, -3))),
    s = createPositiveDefinite(23, 2);
  assert.equal(basis.rows, 4);
  assertClose(projectOut(s, basis), applyCongruence(createResidualProjector(basis), s));
});

Deno.test("Toeplitz products and inverses match the dense results", () => {
  fc.assert(fc.property(size(50), size(5), seed, (n, count, seed) => {
    const lags = createVector(n, (k) => 0.7 ** k * Math.cos(k)),
      rows = createRandomMatrix(count, n, seed),
      convolver = new Convolver(n);
    assertClose(convolver.prepare(rows)(convolver.kernel(lags, "symmetric")), dotRows(rows, createToeplitz(lags)));
    assertClose(invertToeplitz(lags).x, inverse(toReferenceMatrix(createToeplitz(lags))).getColumn(0));
  }));
  assert.equal(invertToeplitz(Float64Array.of(1, 0.9, 0)), undefined);
});

Deno.test("passes over a series match ml-matrix and do not depend on the thread count", async () => {
  for (const [rows, columns] of [[1, 1], [7, 503], [11, 505], [32, 9001]]) {
    const series = createSeries(rows, columns);
    series.values.set(createRandomMatrix(rows, columns, rows).data.map((x) => 1000 + x));
    const scaling = createScaling(Array(columns).fill(1000), (v) => v % 7 === 6 ? 0 : 1 + v % 3),
      filters = createRandomMatrix(5, rows, 3);
    const y = toReferenceMatrix(
      tabulate(rows, columns, (t, v) => (series.values[t * columns + v] - 1000) * scaling.scale[v]),
    );
    const runPasses = async (workers) => ({
      gram: await computeGram(workers, { series, scaling }),
      quantisedGram: await computeGram(workers, { series, scaling, reducedPrecision: true }),
      reducedPrecision: await computeColumnEnergy(workers, { series, scaling, filters, reducedPrecision: true }),
      energy: await computeColumnEnergy(workers, { series, scaling, filters }),
      moments: await computeColumnMoments(workers, series),
      kurtoses: await computeRowKurtoses(workers, { series, scaling }, columns),
    });
    const serial = await withWorkers(1, runPasses), mixed = toReferenceMatrix(filters).mmul(y);
    assertClose(serial.gram.products, y.mmul(y.transpose()).to1DArray(), 1e-6);
    assertClose(serial.quantisedGram.products, serial.gram.products, 1e-4);
    assertClose(serial.gram.sums, y.sum("row"), 1e-5);
    assertClose(serial.reducedPrecision, serial.energy, 1e-3);
    assertClose(serial.energy, Matrix.mul(mixed, mixed).sum("column"), 1e-5);
    assertClose(
      serial.moments.minimum,
      range(columns).map((v) => Math.min(...range(rows).map((t) => series.values[t * columns + v]))),
    );
    assertClose(serial.moments.mean, Matrix.from1DArray(rows, columns, series.values).mean("column"));
    assertClose(
      serial.kurtoses[0],
      Matrix.pow(y, 4).mean("row")[0] / Matrix.pow(y, 2).mean("row")[0] ** 2,
      1e-5,
    );
    const parallel = await withWorkers(3, async (workers) => {
      // Wait for the workers to start, so that they claim partitions.
      await new Promise((resolve) => setTimeout(resolve, 150));
      return runPasses(workers);
    });
    assert.deepEqual(parallel, serial);
  }
});

Deno.test("the float32 and low-rank eigensolvers match the float64 solver", async () => {
  for (const rank of [12, 900]) {
    const s = dotRowsSymmetric(createRandomMatrix(410, rank, 1)), expected = solveEigensystem(s);
    await withWorkers(2, async (workers) => {
      const [{ values, vectors }] = await solveCovarianceEigensystems(workers, [s], rank), leading = vectors(0, 8);
      assertClose(values, expected.values, 1e-5);
      assertClose(dotRows(leading, s), scaleAxes(leading, { left: values }), 1e-4);
      assertClose(dotRowsSymmetric(vectors(405)), identity(5), 1e-4);
    });
  }
});

Deno.test("int16 quantisation preserves the null space when one volume is scaled by 1000", async () => {
  const series = createSeries(30, 5000),
    y = multiply(createResidualProjector(createCosineBasis(30, 3)), createRandomMatrix(30, 5000, 1));
  series.values.set(scaleAxes(y, { left: createVector(30, (t) => t === 7 ? 1000 : 1) }).data);
  const { products } = await withWorkers(1, (workers) => computeGram(workers, { series, reducedPrecision: true }));
  const inverseScale = createVector(30, (t) => t === 7 ? 1e-3 : 1),
    { values } = solveEigensystem(scaleAxes(products, { left: inverseScale, right: inverseScale }));
  assert.ok(values[26] > 0.5 * values[0] && values[27] < 1e-7 * values[0], String(values));
});
