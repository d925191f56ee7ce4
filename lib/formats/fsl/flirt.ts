// FLIRT's matrices act on scaled voxel coordinates: indices times voxel size, with the first axis reversed in a
// neurological image.
import { inverse, Matrix } from "ml-matrix";
import type { Grid } from "../../image/grid.ts";
import { toHomogeneous } from "../../image/resample.ts";

function getScaledVoxelsToWorld({ shape, voxelSize: [x, y, z], affine, neurological }: Grid): Matrix {
  const first = neurological ? [-x, 0, 0, (shape[0] - 1) * x] : [x, 0, 0, 0];
  return toHomogeneous(affine).mmul(inverse(toHomogeneous([first, [0, y, 0, 0], [0, 0, z, 0]])));
}

export interface FlirtMatrices {
  readonly toReference: number[][];
  readonly toSource: number[][];
}

/** `world` maps the source's world coordinates (mm) to the reference's. Omit it if both are in the same space. */
export function computeFlirtMatrices(source: Grid, reference: Grid, world?: number[][]): FlirtMatrices {
  const worldTransform = world ? toHomogeneous(world) : Matrix.eye(4);
  const forward = inverse(getScaledVoxelsToWorld(reference)).mmul(worldTransform).mmul(getScaledVoxelsToWorld(source));
  return { toReference: forward.to2DArray(), toSource: inverse(forward).to2DArray() };
}

/** Converts a FLIRT matrix to the 3×4 transform from the source's world coordinates (mm) to the reference's. */
export function convertFlirtToWorld(source: Grid, reference: Grid, matrix: number[][]): number[][] {
  const world = getScaledVoxelsToWorld(reference).mmul(new Matrix(matrix)).mmul(
    inverse(getScaledVoxelsToWorld(source)),
  );
  return world.to2DArray().slice(0, 3);
}
