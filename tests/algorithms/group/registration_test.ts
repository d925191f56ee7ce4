import assert from "node:assert/strict";
import { measureTranslation } from "../../../lib/algorithms/group/registration.ts";
import { range } from "../../../lib/compute/linalg/statistics.ts";
import { countVoxels, createDefaultGrid, getCoordinates } from "../../../lib/image/grid.ts";
import { findIndices } from "../../../lib/indices.ts";
import { createNormalSampler } from "../../helpers/common.ts";
import { getAnatomy } from "../../helpers/group_study.ts";

const SHAPE = [30, 30, 26];

function createImage(shift, transform = (value) => value) {
  return Float32Array.from(range(countVoxels(SHAPE)), (voxel) => {
    const coordinates = getCoordinates(SHAPE, voxel);
    return transform(1000 + getAnatomy(coordinates.map((x, axis) => x + shift[axis])), coordinates, voxel);
  });
}

Deno.test("a translation along any axis is measured in millimetres, despite a bias field, noise and extreme voxels", () => {
  const voxels = findIndices(countVoxels(SHAPE), (voxel) => getCoordinates(SHAPE, voxel).every((x) => x > 2 && x < 25));
  const voxelSet = { grid: createDefaultGrid(SHAPE, [3, 4, 6]), voxels }, normal = createNormalSampler(1);
  const distort = (value, [x], voxel) => voxel % 97 === 0 ? 1e6 : 0.01 * (1 + x / 100) * (value + 15 * normal());
  for (
    const [shift, expected] of [[[0, 0, 0], 0], [[4, 0, 0], 12], [[0, -3, 0], 12], [[0, 0, 2], 12], [[-1, 1, 0], 5]]
  ) {
    assert.equal(measureTranslation(voxelSet, createImage(shift, distort), createImage([0, 0, 0])), expected);
  }
});
