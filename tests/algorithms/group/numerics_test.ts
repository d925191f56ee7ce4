import assert from "node:assert/strict";
import * as fc from "fast-check";
import { chooseOrder, HALVES, listCandidateOrders, matchGreedily } from "../../../lib/algorithms/group/agreement.ts";
import { convertTToZ } from "../../../lib/algorithms/group/dual_regression.ts";
import { assignToFolds } from "../../../lib/algorithms/group/folds.ts";
import { countShared } from "../../../lib/algorithms/group/shared_count.ts";
import { computePrincipalSpace, createGroup } from "../../../lib/algorithms/group/spaces.ts";
import { solveEigensystem } from "../../../lib/compute/linalg/eigen.ts";
import {
  addScaled,
  fromRows,
  getRows,
  scaleAxes,
  scaleMatrix,
  stack,
  tabulate,
} from "../../../lib/compute/linalg/matrix.ts";
import { dotRowsSymmetric, multiply } from "../../../lib/compute/linalg/multiply.ts";
import { mean, range } from "../../../lib/compute/linalg/statistics.ts";
import { Workers } from "../../../lib/compute/threads/workers.ts";
import { assertClose, createRandomMatrix } from "../../helpers/common.ts";

Deno.test("convertTToZ matches scipy", () => {
  for (
    const [t, degreesOfFreedom, z] of [[3, 5, 2.168782], [30, 10, 6.6055], [3, 30, 2.782754], [-30, 200, -18.44496]]
  ) {
    assertClose(convertTToZ(t, degreesOfFreedom), z, 1e-4);
  }
  assert.equal(convertTToZ(0, 20), 0);
});

Deno.test("matchGreedily pairs maps one to one for any signs and order", () => {
  const orders = fc.integer({ min: 1, max: 12 }).chain((K) => fc.shuffledSubarray(range(K), { minLength: K }));
  fc.assert(fc.property(orders, (order) => {
    const r = tabulate(order.length, order.length, (i, j) => (order[i] === j ? 0.8 : 0.3) * (-1) ** (i + j));
    assert.deepEqual([...matchGreedily(r)], order);
  }));
  assert.deepEqual([...matchGreedily(fromRows([[0.6, 0.1], [0.9, 0.2]]))], [1, 0]);
});

Deno.test("the order follows the largest reproducible count, and never exceeds the shared count", () => {
  const toAgreements = (...counts) => counts.map((reproducibleCount) => ({ reproducibleCount }));
  assert.equal(chooseOrder(70, toAgreements(5, 16, 12)), 20);
  assert.equal(chooseOrder(15, toAgreements(5, 14)), 15);
  assert.deepEqual([listCandidateOrders(1), listCandidateOrders(6)], [[1], [6, 5, 4]]);
});

Deno.test("incrementally reduced folds preserve the leading eigenvalues", async () => {
  const columns = 600, common = createRandomMatrix(5, columns, 0);
  const runs = range(32).map((s) => {
    const maps = addScaled(
      createRandomMatrix(20, columns, s + 1),
      0.5,
      multiply(createRandomMatrix(20, 5, s + 100), common),
    );
    return fromRows(getRows(maps).map((values) => ((centre) => values.map((x) => x - centre))(mean(values))));
  });
  const study = runs.map(({ rows, data }) => [{ rows, read: ({ values }) => values.set(data) }]);
  const workers = new Workers(),
    group = await createGroup(workers, await assignToFolds(workers, study, { columns, kept: 15 }));
  assert.equal(group.stack.rows, 60);
  const exact = solveEigensystem(scaleMatrix(dotRowsSymmetric(stack(...runs)), 1 / columns)).values;
  assertClose(computePrincipalSpace(group, [0, 1, 2, 3], 5).eigenvalues.slice(0, 5), exact.slice(0, 5), 0.005);
});

Deno.test("held-out ratios do not depend on the signs of the runs' maps or on how runs are batched", async () => {
  const grid = { shape: [14, 12, 10] }, columns = 1680, voxelSet = { grid, voxels: Int32Array.from(range(columns)) };
  const common = createRandomMatrix(3, columns, 0), workers = new Workers();
  const runs = range(8).map((s) => {
    const maps = addScaled(
      createRandomMatrix(100, columns, s + 1),
      0.2,
      multiply(createRandomMatrix(100, 3, s + 100), common),
    );
    return fromRows(getRows(maps).map((values) => ((centre) => values.map((x) => x - centre))(mean(values))));
  });
  const createStudy = (runs) => runs.map(({ rows, data }) => [{ rows, read: ({ values }) => values.set(data) }]);
  const group = await createGroup(workers, await assignToFolds(workers, createStudy(runs), { columns, kept: 100 }));
  const halves = HALVES.slice(0, 2).map((half) => computePrincipalSpace(group, half, 10));
  const expected = await countShared(workers, group, createStudy(runs), halves, voxelSet);
  assert.equal(expected.count, 3);
  // Rotating the runs changes which of them share a buffer.
  const flipped = runs.map((_, s) => scaleAxes(runs[(s + 4) % 8], { left: range(100).map((k) => k % 3 ? 1 : -1) }));
  assertClose(
    (await countShared(workers, group, createStudy(flipped), halves, voxelSet)).ratios,
    expected.ratios,
    1e-3,
  );
});
