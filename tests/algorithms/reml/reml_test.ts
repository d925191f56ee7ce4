import assert from "node:assert/strict";
import { join } from "node:path";
import * as fc from "fast-check";
import { determinant, inverse, Matrix } from "ml-matrix";
import {
  addScaled,
  createVector,
  fromRows,
  identity,
  scaleMatrix,
  tabulate,
  toArrays,
} from "../../../lib/compute/linalg/matrix.ts";
import { dotRowsSymmetric, multiply } from "../../../lib/compute/linalg/multiply.ts";
import { orthonormaliseRows, projectOut } from "../../../lib/compute/linalg/subspace.ts";
import { createToeplitz } from "../../../lib/compute/linalg/toeplitz.ts";
import { createDenseStructure, createDiagonalStructure } from "../../../lib/algorithms/reml/dense.ts";
import { createToeplitzStructure } from "../../../lib/algorithms/reml/stationary.ts";
import { remlMatrices } from "../../../mod.ts";
import {
  assertClose,
  assertValidSidecar,
  createRandomMatrix,
  DATA,
  listFilesUnder,
  readJson,
} from "../../helpers/common.ts";

const fitProblem = (problem, options) => remlMatrices(problem, options).sidecar;
const createAr1Matrix = (m, rho) => createToeplitz(createVector(m, (k) => rho ** k));

for (const { name } of Deno.readDirSync(join(DATA, "reml"))) {
  Deno.test(`reml reaches the recorded optimum of ${name}`, () => {
    const files = listFilesUnder(join(DATA, "reml", name)),
      named = (pattern) => files.filter((path) => pattern.test(path));
    const sidecar = fitProblem({
      covariance: named(/Cy.tsv$/)[0],
      design: named(/X.tsv$/)[0],
      components: named(/Q\d.tsv$/),
    });
    const expected = readJson(named(/expected.json$/)[0]);
    for (const key of ["Hyperparameters", "Precision", "EstimableComponents"]) {
      assertClose(sidecar[key], expected[key], 1e-7);
    }
    assert.ok(sidecar.Converged);
    assertValidSidecar("reml", sidecar);
  });
}

const createSamples = (seed, m = 14) =>
  multiply(addScaled(identity(m), 1, createAr1Matrix(m, 0.5)), createRandomMatrix(m, 30, seed));

function createProblem(seed, m = 14) {
  const components = [identity(m), createAr1Matrix(m, 0.6), tabulate(m, m, (i, j) => Number(i === j && i < m / 2))].map(
    toArrays,
  );
  return {
    covariance: toArrays(scaleMatrix(dotRowsSymmetric(createSamples(seed, m)), 1 / 30)),
    design: toArrays(createRandomMatrix(m, 3, seed + 1)),
    components,
  };
}

const scaleRows = (rows, factor) => rows.map((row) => row.map((x) => x * factor));
const unit = fc.integer({ min: -12, max: 12 }).map((power) => 10 ** power);
const assertProperty = (...parts) => fc.assert(fc.property(fc.nat(), ...parts), { numRuns: 40 });

Deno.test("scaling Cy scales h", () => {
  assertProperty(unit, (seed, factor) => {
    const problem = createProblem(seed),
      h = fitProblem({ ...problem, covariance: scaleRows(problem.covariance, factor) }).Hyperparameters;
    assertClose(h.map((x) => x / factor), fitProblem(problem).Hyperparameters, 1e-7);
  });
});

Deno.test("reordering or rescaling the components does not change the fit", () => {
  assertProperty(
    fc.shuffledSubarray([0, 1, 2], { minLength: 3 }),
    fc.tuple(unit, unit, unit),
    (seed, order, factors) => {
      const problem = createProblem(seed),
        components = order.map((i) => scaleRows(problem.components[i], (-1) ** i * factors[i]));
      assertClose(remlMatrices({ ...problem, components }).covariance(), remlMatrices(problem).covariance(), 1e-7);
    },
  );
});

Deno.test("changing X within its span, or adding huge effects of X to the data, does not change the fit", () => {
  assertProperty((seed) => {
    const { covariance, design, components } = createProblem(seed),
      Y = createSamples(seed),
      X = fromRows(design),
      expected = fitProblem({ covariance, design, components });
    const wider = fitProblem({
      covariance,
      components,
      design: toArrays(multiply(X, createRandomMatrix(3, 5, seed + 2))),
    });
    const shifted = fitProblem({
      design,
      components,
      data: toArrays(addScaled(Y, 1e6, multiply(X, createRandomMatrix(3, 30, seed + 3)))),
    });
    for (const other of [wider, shifted]) assertClose(other.Hyperparameters, expected.Hyperparameters, 1e-7);
    assertClose(shifted.LogLikelihood, 30 * expected.LogLikelihood, 1e-8);
  });
});

Deno.test("by the textbook formulas, the gradient vanishes at the optimum, and the likelihood and errors match", () => {
  assertProperty((seed) => {
    const problem = createProblem(seed),
      result = remlMatrices(problem, { samples: 30 }),
      { Precision, StandardErrors, LogLikelihood } = result.sidecar;
    const V = new Matrix(result.covariance()),
      X = new Matrix(problem.design),
      C = new Matrix(problem.covariance),
      VX = inverse(V).mmul(X);
    const P = inverse(V).sub(VX.mmul(inverse(X.transpose().mmul(VX))).mmul(VX.transpose()));
    const PQ = problem.components.map((Q) => P.mmul(new Matrix(Q))),
      W = PQ.map((a) => PQ.map((b) => a.mmul(b).trace() / 2));
    assertClose(PQ.map((a) => a.mmul(P).mmul(C).trace()), PQ.map((a) => a.trace()), 1e-7);
    assertClose(Precision, W, 1e-8);
    assertClose(StandardErrors, inverse(new Matrix(W)).diag().map((variance) => Math.sqrt(variance / 30)), 1e-7);
    const logDeterminant = Math.log(
      determinant(V) * determinant(X.transpose().mmul(VX)) / determinant(X.transpose().mmul(X)),
    );
    assertClose(LogLikelihood, -15 * (logDeterminant + P.mmul(C).trace() + 11 * Math.log(2 * Math.PI)), 1e-9);
  });
});

Deno.test("the Toeplitz and diagonal structures score as the dense one does", () => {
  assertProperty(fc.integer({ min: 6, max: 45 }), fc.nat(4), (seed, m, rank) => {
    const design = orthonormaliseRows(createRandomMatrix(rank, m, seed));
    const data = { design, covariance: projectOut(dotRowsSymmetric(createRandomMatrix(m, 9, seed + 1)), design) },
      h = Float64Array.of(3, 2, 0.5);
    const diagonal = (f) => tabulate(m, m, (i, j) => i === j ? f(i) : 0);
    const evaluate = (structure, matrices) => structure.likelihood(fromRows(matrices.map(structure.pack)))(h);
    for (
      const [structure, matrices] of [
        [createToeplitzStructure(data), [identity(m), createAr1Matrix(m, 0.8), createAr1Matrix(m, -0.4)]],
        [createDiagonalStructure(data), [identity(m), diagonal((i) => i % 2), diagonal(Math.sqrt)]],
      ]
    ) {
      const quick = evaluate(structure, matrices), dense = evaluate(createDenseStructure(data), matrices);
      assertClose(quick.objective, dense.objective);
      for (const key of ["gradient", "information"]) assertClose(quick.score()[key], dense.score()[key], 1e-9);
    }
  });
});

Deno.test("a large Toeplitz problem has the same solution with its rows shuffled, which hides the structure", () => {
  const m = 120,
    { covariance, design, components } = createProblem(1, m),
    order = Array.from({ length: m }, (_, i) => i * 7 % m);
  const shuffled = (rows) => order.map((i) => order.map((j) => rows[i][j])), two = components.slice(0, 2);
  const plain = fitProblem({ covariance, design, components: two });
  const hidden = fitProblem({
    covariance: shuffled(covariance),
    design: order.map((i) => design[i]),
    components: two.map(shuffled),
  });
  for (const key of ["Hyperparameters", "Precision"]) assertClose(plain[key], hidden[key], 1e-7);
});

Deno.test("the whitening matrix is the symmetric root of V⁻¹", () => {
  const result = remlMatrices(createProblem(1)), A = new Matrix(result.whitening());
  assertClose(A.mmul(new Matrix(result.covariance())).mmul(A).to1DArray(), identity(14), 1e-5);
  assert.ok(A.isSymmetric());
});

Deno.test("a start is found where no component is positive definite by itself", () => {
  const diagonal = (values) => values.map((x, i) => values.map((_, j) => i === j ? x : 0));
  const components = [diagonal([10, 10, 10, 10, 10, -1, 0]), diagonal([-1, 0, 0, 0, 0, 1, 20])];
  assert.ok(fitProblem({ covariance: diagonal([1, 2, 2, 2, 2, 1, 3]), components }).Converged);
});

Deno.test("an invalid problem is rejected with the matrix's name", () => {
  const good = createProblem(1),
    changed = (i, j, value) => good.covariance.with(i, good.covariance[i].with(j, value));
  const cases = [
    [{ covariance: changed(0, 1, 99) }, /^covariance: is not symmetric/],
    [{ covariance: changed(2, 2, -5) }, /^covariance: is indefinite/],
    [{ covariance: good.covariance.slice(1) }, /must be square/],
    [{ covariance: changed(0, 0, NaN) }, /finite/],
    [{ components: [toArrays(identity(13))] }, /^component 1: is 13×13, but must be 14×14/],
    [{ design: good.design.slice(1) }, /^design: has 13 rows/],
    [{ design: toArrays(identity(14)) }, /^design: .*no residual/],
    [{ covariance: toArrays(dotRowsSymmetric(fromRows(good.design))) }, /no residual variance/],
    [{ components: [toArrays(dotRowsSymmetric(fromRows(good.design)))] }, /^component 1: no component is estimable/],
    [{ components: [good.components[2]] }, /no combination .* is positive definite/],
  ];
  for (const [change, message] of cases) {
    assert.throws(() => fitProblem({ ...good, ...change }), { name: "BoldrankError", message });
  }
});
