import assert from "node:assert/strict";
import { join } from "node:path";
import { convertToZMaps } from "../../lib/algorithms/ica/z_maps.ts";
import { withScratch } from "../../lib/compute/kernels/scratch.ts";
import { createCosineFilter } from "../../lib/compute/linalg/cosine_filter.ts";
import { dotRowsSymmetric } from "../../lib/compute/linalg/multiply.ts";
import { range } from "../../lib/compute/linalg/statistics.ts";
import { solveCovarianceEigensystems } from "../../lib/compute/threads/eigens.ts";
import { filterCovariance } from "../../lib/compute/threads/filter_covariance.ts";
import { computeGram } from "../../lib/compute/threads/passes.ts";
import { createSeries, getSeriesRow } from "../../lib/compute/threads/series.ts";
import { withWorkers } from "../../lib/compute/threads/workers.ts";
import { BoldrankError, packError, unpackError } from "../../lib/errors.ts";
import { writeStats } from "../../lib/formats/fsl/stats_files.ts";
import { createDefaultGrid } from "../../lib/image/grid.ts";
import { assertClose, createRandomMatrix, testInTemporaryDirectory } from "../helpers/common.ts";

Deno.test("scratch arrays survive a larger nested scope and are detached after their own scope", () => {
  const escaped = withScratch({ x: [Float64Array, 2] }, ({ x }, { dot }) => {
    x.set([3, 4]);
    withScratch({ y: [Float64Array, 2 ** 21] }, ({ y }) => void y.fill(1));
    assert.equal(dot(x.byteOffset, x.byteOffset, 2), 25);
    return x;
  });
  assert.throws(() => escaped.slice(), TypeError);
  assert.equal(escaped[0], undefined);
});

Deno.test("concurrent passes give the same results as sequential passes", async () => {
  const views = [1, 2, 3].map((seed) => {
    const series = createSeries(40, 9000);
    series.values.set(createRandomMatrix(40, 9000, seed).data);
    return { series };
  });
  const w = createRandomMatrix(401, 401, 4), s = dotRowsSymmetric(createRandomMatrix(401, 20, 5));
  await withWorkers(3, async (workers) => {
    const passes = [
      () => filterCovariance(workers, createCosineFilter(new Float64Array(401).fill(-1), [401]), s),
      () => solveCovarianceEigensystems(workers, [s, w], 401).then((systems) => systems.map(({ values }) => values)),
      ...views.map((view) => () => computeGram(workers, view)),
    ];
    const sequential = [];
    for (const pass of passes) sequential.push(await pass());
    assertClose(sequential[0], s, 1e-5);
    for (let trial = 0; trial < 5; trial++) {
      assert.deepEqual(await Promise.all(passes.map((pass) => pass())), sequential);
    }
  });
});

testInTemporaryDirectory(
  "task results keep partition order, and the first error crosses threads intact",
  async (directory) => {
    const maps = createSeries(9, 4000),
      voxelSet = { grid: createDefaultGrid([20, 20, 10], [1, 1, 1]), voxels: range(4000) };
    maps.values.set(createRandomMatrix(9, 4000, 1).data);
    range(9).forEach((k) => maps.values[k * 4000 + k] = 50);
    const scaling = { mapErrors: new Float64Array(9).fill(1), voxelErrors: new Float32Array(4000).fill(1) };
    await withWorkers(3, async (workers) => {
      const summaries = await convertToZMaps(workers, maps, scaling);
      assert.deepEqual(summaries.map(({ maximum }) => maximum.column), range(9));
      const components = summaries.map(({ mixture }, k) => ({ mixture, map: getSeriesRow(maps, k) }));
      for (const number of [4, 7]) Deno.mkdirSync(join(directory, `MMstats_${number}`));
      // While the calling thread waits, the workers claim the partitions.
      const wait = () => new Promise((resolve) => setTimeout(resolve, 500));
      await assert.rejects(writeStats(workers, { directory, voxelSet, components }, wait), /MMstats_4/);
      assert.equal((await convertToZMaps(workers, maps, scaling)).length, 9);
    });
    const error = new BoldrankError("BAD_TABLE", "is ragged.", "a.tsv");
    assert.deepEqual(unpackError(structuredClone(packError(error))), error);
  },
);
