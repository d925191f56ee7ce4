import { inverse, Matrix } from "ml-matrix";
import type { Grid, Triple } from "./grid.ts";

/** A 3-D image on its own grid. */
export interface VolumeImage {
  readonly grid: Grid;
  readonly values: Float32Array;
  /**
   * The 3×4 transform from this image's world coordinates to the run's, in mm. Omitted if they are in the same space.
   */
  readonly toRun?: number[][];
}

export function toHomogeneous(rows: number[][]): Matrix {
  return new Matrix([...rows.slice(0, 3), [0, 0, 0, 1]]);
}

/**
 * Returns a trilinear interpolator of the image at fractional voxel coordinates of the `run` grid. It gives 0 outside.
 */
export function createSampler({ grid, values, toRun }: VolumeImage, run: Grid): (...coordinates: Triple) => number {
  const inRun = toRun ? toHomogeneous(toRun).mmul(toHomogeneous(grid.affine)) : toHomogeneous(grid.affine);
  const m = Float64Array.from(inverse(inRun).mmul(toHomogeneous(run.affine)).to1DArray()), [nx, ny, nz] = grid.shape;
  const getValue = (x: number, y: number, z: number): number =>
    x >= 0 && x < nx && y >= 0 && y < ny && z >= 0 && z < nz && values[x + nx * (y + ny * z)] || 0;
  return (i, j, k) => {
    const px = m[0] * i + m[1] * j + m[2] * k + m[3], x = Math.floor(px), u = px - x;
    const py = m[4] * i + m[5] * j + m[6] * k + m[7], y = Math.floor(py), v = py - y;
    const pz = m[8] * i + m[9] * j + m[10] * k + m[11], z = Math.floor(pz), w = pz - z;
    let total = 0;
    for (let corner = 0; corner < 4; corner++) {
      const dy = corner & 1, dz = corner >> 1;
      const line = (1 - u) * getValue(x, y + dy, z + dz) + u * getValue(x + 1, y + dy, z + dz);
      total += (dy ? v : 1 - v) * (dz ? w : 1 - w) * line;
    }
    return total;
  };
}
