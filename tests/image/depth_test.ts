import assert from "node:assert/strict";
import * as fc from "fast-check";
import { computeDepths } from "../../lib/image/depth.ts";
import { createDefaultGrid, getCoordinates } from "../../lib/image/grid.ts";
import { createSampler } from "../../lib/image/resample.ts";
import { findIndices } from "../../lib/indices.ts";
import { range } from "../../lib/compute/linalg/statistics.ts";
import { createRandomStream } from "../../lib/random.ts";
import { assertClose } from "../helpers/common.ts";

const tripleOf = (item) => fc.tuple(item, item, item);

Deno.test("computeDepths matches a brute-force search for the nearest outside voxel", () => {
  const sizes = tripleOf(fc.constantFrom(1, 2, 3.5));
  fc.assert(fc.property(tripleOf(fc.integer({ min: 2, max: 8 })), sizes, fc.nat(), (shape, size, seed) => {
    const { uniform } = createRandomStream(seed), count = shape[0] * shape[1] * shape[2];
    const voxels = findIndices(count, () => uniform() < 0.97),
      actual = computeDepths({ grid: createDefaultGrid(shape, size), voxels }, 6);
    const outside = range(count).filter((voxel) => !voxels.includes(voxel)).map((voxel) =>
      getCoordinates(shape, voxel)
    );
    voxels.forEach((voxel, i) => {
      const position = getCoordinates(shape, voxel);
      const expected = Math.min(
        ...position.map((coordinate, axis) => Math.min(coordinate + 1, shape[axis] - coordinate) * size[axis]),
        ...outside.map((other) =>
          Math.hypot(...other.map((coordinate, axis) => (coordinate - position[axis]) * size[axis]))
        ),
      );
      assertClose(Math.min(actual[i], 6), Math.min(expected, 6), 1e-6);
    });
  }));
});

Deno.test("the depth in a single slice is the in-plane distance", () => {
  assert.equal(
    computeDepths({ grid: createDefaultGrid([5, 5, 1], [2, 2, 2]), voxels: Int32Array.from(range(25)) }, 10)[12],
    6,
  );
});

Deno.test("a linear field is resampled exactly through an affine transform, and is 0 outside the grid", () => {
  const grid = {
    ...createDefaultGrid([20, 20, 20], [2, 2, 2]),
    affine: [[0, 2, 0, -20], [-2, 0, 0, 20], [0, 0, 2, -20]],
  };
  const toRun = [[0.8, 0.6, 0, 1], [-0.6, 0.8, 0, -2], [0, 0, 1, 0.3]];
  const applyAffine = (rows, [x, y, z]) => rows.map(([a, b, c, d]) => a * x + b * y + c * z + d);
  const evaluateField = ([x, y, z]) => 100 + x - 2 * y + 3 * z, run = createDefaultGrid([4, 4, 4], [3, 3, 3]);
  const values = Float32Array.from(
    range(8000),
    (voxel) => evaluateField(applyAffine(toRun, applyAffine(grid.affine, getCoordinates(grid.shape, voxel)))),
  );
  const sample = createSampler({ grid, values, toRun }, run);
  for (const coordinates of [[0, 0, 0], [3, 1, 2], [1.5, 2.25, 0.5]]) {
    assertClose(sample(...coordinates), evaluateField(applyAffine(run.affine, coordinates)), 1e-6);
  }
  assert.equal(sample(0, 0, 30), 0);
});
