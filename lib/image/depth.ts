import { countVoxels, getStrides, type Grid } from "./grid.ts";
import type { VoxelSet } from "./grid_geometry.ts";

/** One pass of a separable squared Euclidean distance transform, along `axis`, in place. */
function transformAlongAxis(squares: Float32Array, { grid, voxels }: VoxelSet, axis: number, maximum: number): void {
  const { shape, voxelSize }: Grid = grid, stride = getStrides(shape)[axis], length = shape[axis];
  const previous = squares.slice(), radius = Math.min(Math.floor(maximum / voxelSize[axis]), length);
  for (const voxel of voxels) {
    const position = Math.floor(voxel / stride) % length;
    for (let step = -radius; step <= radius; step++) {
      const neighbour = position + step >= 0 && position + step < length ? previous[voxel + step * stride] : 0;
      squares[voxel] = Math.min(squares[voxel], neighbour + (step * voxelSize[axis]) ** 2);
    }
  }
}

/**
 * Returns each voxel's distance in mm to the nearest voxel outside the set or outside the grid. Axes of length 1 are
 * ignored.
 * @param maximum In mm. Distances are exact up to this value, and may be Infinity beyond it.
 */
export function computeDepths(voxelSet: VoxelSet, maximum: number): Float32Array {
  const { grid: { shape }, voxels } = voxelSet, squares = new Float32Array(countVoxels(shape));
  for (const voxel of voxels) squares[voxel] = Infinity;
  for (const axis of [0, 1, 2]) if (shape[axis] > 1) transformAlongAxis(squares, voxelSet, axis, maximum);
  return new Float32Array(voxels.length).map((_, i) => Math.sqrt(squares[voxels[i]]));
}
