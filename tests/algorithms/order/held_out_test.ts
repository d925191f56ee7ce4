import assert from "node:assert/strict";
import * as fc from "fast-check";
import { restrictLists } from "../../../lib/image/geometry.ts";
import { createDefaultGrid } from "../../../lib/image/grid.ts";
import { createGridGeometry } from "../../../lib/image/grid_geometry.ts";
import { findIndices } from "../../../lib/indices.ts";
import { getDiagonal, getRow, sliceRows, tabulate } from "../../../lib/compute/linalg/matrix.ts";
import { dotRows } from "../../../lib/compute/linalg/multiply.ts";
import { computeDisplacedProducts } from "../../../lib/algorithms/order/displace.ts";
import { countPassing, truncateAtNoise } from "../../../lib/algorithms/order/held_out.ts";
import { createSeries } from "../../../lib/compute/threads/series.ts";
import { withWorkers } from "../../../lib/compute/threads/workers.ts";
import { assertClose, createRandomMatrix } from "../../helpers/common.ts";

const getList = ({ items, starts }, i) => Array.from(items.subarray(starts[i], starts[i + 1]));

Deno.test("a displaced map is the sum of the voxels at that distance along the axes", async () => {
  const sizes = fc.tuple(...[[1, 14], [1, 12], [1, 9], [1, 5], [1, 14]].map(([min, max]) => fc.integer({ min, max })));
  const check = ([nx, ny, nz, distance, K]) =>
    withWorkers(1, async (workers) => {
      const voxels = findIndices(nx * ny * nz, (v) => v % 7 !== 3),
        n = voxels.length,
        all = createRandomMatrix(K + 2, n, 1);
      const getCoordinates = (v) => [v % nx, (v / nx | 0) % ny, v / (nx * ny) | 0],
        coordinates = Array.from(voxels, getCoordinates);
      const series = createSeries(K + 2, n),
        geometry = createGridGeometry({ grid: createDefaultGrid([nx, ny, nz], [1, 1, 1]), voxels });
      series.values.set(all.data);
      const displaced = await computeDisplacedProducts(
        workers,
        series,
        K,
        geometry.findDistantNeighbours(voxels.map((_, i) => i), distance),
      );
      for (const axis of [0, 1, 2]) {
        const isPartner = (a, b) => a.every((x, i) => Math.abs(x - b[i]) === (i === axis ? distance : 0));
        const partners = coordinates.map((a) => coordinates.flatMap((b, j) => isPartner(a, b) ? [j] : []));
        const moved = tabulate(K, n, (k, i) => partners[i].reduce((total, j) => total + getRow(all, k)[j], 0));
        const { overlaps, products, squares } = displaced[axis], withMaps = dotRows(moved, sliceRows(all, 0, K));
        const lowerOverlaps = tabulate(K, K, (k, j) => j <= k ? getRow(withMaps, k)[j] : 0);
        const expected = [lowerOverlaps, dotRows(moved, sliceRows(all, K)), getDiagonal(dotRows(moved, moved))];
        assertClose([overlaps, products, squares], expected, 1e-4);
      }
    });
  await fc.assert(fc.asyncProperty(sizes, check), { numRuns: 10 });
});

Deno.test("a sample of complete lattice classes retains every partner", () => {
  const voxels = findIndices(13 ** 3, () => true),
    geometry = createGridGeometry({ grid: createDefaultGrid([13, 13, 13], [1, 1, 1]), voxels });
  const { classIndices } = geometry.assignLatticeClasses(voxels, 4),
    sample = voxels.filter((v) => classIndices[v] % 5 === 0);
  geometry.findDistantNeighbours(voxels, 4).forEach((allPartners, axis) => {
    const sampledPartners = restrictLists(geometry.findDistantNeighbours(sample, 4)[axis], sample);
    sample.forEach((v, i) =>
      assert.deepEqual(getList(sampledPartners, i).map((j) => sample[j]), getList(allPartners, v))
    );
  });
});

Deno.test("one outlying ratio neither ends the count nor extends it", () => {
  assert.equal(countPassing([9, 1.5, 9, 1, 1, 1, 3, 1], 2), 3);
  assert.equal(countPassing([1.9, 1.2], 2), 0);
  // Ratios near the threshold are tied, so a small change does not move the count.
  for (const level of [1.98, 2.02]) assert.equal(countPassing([9, 9, ...Array(10).fill(level), 1, 1], 2, 0.5), 7);
});

Deno.test("ratios that rise again after a window of noise are discarded", () => {
  const ratios = Float64Array.from([9, 9, ...Array(12).fill(1), ...Array(20).fill(9)]);
  assert.deepEqual([countPassing(ratios, 2), countPassing(truncateAtNoise(ratios, 2), 2)], [34, 2]);
});
