import assert from "node:assert/strict";
import jstat from "jstat";
import { factoriseCholesky } from "../../lib/compute/linalg/cholesky.ts";
import { createCosineBasis } from "../../lib/compute/linalg/cosines.ts";
import { createVector, dot, fromRows, getRow, getRows, stack, tabulate } from "../../lib/compute/linalg/matrix.ts";
import { dotRows } from "../../lib/compute/linalg/multiply.ts";
import { orthonormaliseRows } from "../../lib/compute/linalg/subspace.ts";
import { reml, simulate } from "../../mod.ts";
import { assertClose, assertValidSidecar } from "../helpers/common.ts";

const T = 200, WHITE = 0.25;
const BLOCKS = createVector(T, (t) => Math.floor(t / 10) % 2);
const simulateNoise = (ar, overrides) =>
  simulate({ grid: [25, 20, 20], maskShape: "box", volumes: T, fwhm: 0, sources: 0, ar, white: WHITE, ...overrides })
    .run;
const getWarningCodes = (sidecar) => sidecar.Warnings.map(({ Code }) => Code);

/** The fraction of voxels in which a block regressor passes a two-sided t-test at 5%, after whitening by A. */
function computeRejectionRate(run, A) {
  const voxels = run.mask.length,
    design = orthonormaliseRows(dotRows(stack(createCosineBasis(T, 7), fromRows([BLOCKS])), A));
  const y = dotRows(tabulate(voxels, T, (v, t) => run.data[t * voxels + v] - 1000), A), fitted = dotRows(y, design);
  const degreesOfFreedom = T - design.rows, critical = jstat.studentt.inv(0.975, degreesOfFreedom);
  const passes = getRows(fitted).filter((b, v) =>
    b.at(-1) ** 2 > critical ** 2 * (dot(getRow(y, v), getRow(y, v)) - dot(b, b)) / degreesOfFreedom
  );
  return passes.length / voxels;
}

for (const [model, ar] of [["ar1", 0.2], ["fast", 0], ["fast", 0.2], ["fast", 0.4], ["fast", 0.6]]) {
  Deno.test(`${model} recovers AR(1) at ${ar} plus white simulateNoise, and its whitening makes t-tests valid`, async () => {
    const run = simulateNoise(ar), { sidecar, covariance, whitening } = await reml(run, { model });
    assertClose(sidecar.Autocorrelation.slice(0, 6), createVector(6, (k) => k === 0 ? 1 : (1 - WHITE) * ar ** k), 0.02);
    const rate = computeRejectionRate(run, fromRows(whitening()));
    assert.ok(rate > 0.04 && rate < 0.06, `rejects ${rate}`);
    assert.ok(sidecar.ResidualAutocorrelation.After.every((rho) => Math.abs(rho) < 0.01));
    assert.ok(
      sidecar.Converged && factoriseCholesky(fromRows(covariance())) &&
        !getWarningCodes(sidecar).includes("RESIDUALS_NOT_WHITE"),
    );
    assert.equal(sidecar.EffectiveDegreesOfFreedom, T - 7);
    assertValidSidecar("reml", sidecar);
  });
}

Deno.test("ar1 warns that it cannot follow strong autocorrelation", async () => {
  assert.deepEqual(getWarningCodes((await reml(simulateNoise(0.6), { model: "ar1" })).sidecar), [
    "RESIDUALS_NOT_WHITE",
  ]);
});

Deno.test("what FAST returns is positive definite, even where its optimum is not", async () => {
  const pruned = [];
  for (let seed = 1; seed <= 10; seed++) {
    const { sidecar, covariance } = await reml(simulateNoise(0.3, { grid: [4, 3, 2], seed }), { highPass: 40 });
    assert.ok(sidecar.Converged && factoriseCholesky(fromRows(covariance())));
    if (getWarningCodes(sidecar).includes("COMPONENTS_PRUNED")) pruned.push(sidecar.Hyperparameters.at(-1));
  }
  assert.ok(pruned.length > 0 && pruned.every((h) => h === 0));
});

Deno.test("a design pools the suprathreshold voxels that respond to it, and one in a thousand others", async () => {
  const run = simulateNoise(0), size = run.mask.length, design = Array.from(BLOCKS, (x) => [x]);
  // 300 voxels respond, of which the first 100 are below the intensity threshold.
  const data = run.data.map((x, i) =>
    x + (i % size < 300 ? 30 * BLOCKS[Math.floor(i / size)] : 0) - (i % size < 100 ? 500 : 0)
  );
  const { VoxelCount, EffectsOfInterest, EffectiveDegreesOfFreedom } =
    (await reml({ ...run, data }, { design, model: "ar1" })).sidecar;
  assert.ok(VoxelCount > 200 && VoxelCount < 222, `pooled ${VoxelCount}`);
  assert.deepEqual([EffectsOfInterest, EffectiveDegreesOfFreedom], [["1"], T - 8]);
  assert.equal((await reml({ ...run, data }, { design, interest: ["none"] })).sidecar.VoxelCount, size - 100);
  await assert.rejects(reml(simulateNoise(0, { grid: [4, 3, 1] }), { design }), /no voxel responds/);
  await assert.rejects(reml(run, { design: design.slice(1) }), /199 rows, but the run has 200/);
});
