import { describeSurface, isSameSurface, type Surface } from "./surface.ts";

/** One number per spatial axis. */
export type Triple = [number, number, number];

/** The spatial layout of an image's voxels. The first axis varies fastest in memory. */
export interface Grid {
  readonly shape: Triple;
  /** The 3×4 transform from voxel indices to world coordinates in millimetres. */
  readonly affine: number[][];
  /** In millimetres. */
  readonly voxelSize: Triple;
  /** True if the source has no voxel size. `voxelSize` is then 1 mm. */
  readonly sizeUnknown?: boolean;
  /** Whether FSL reverses the first axis on reading. */
  readonly neurological: boolean;
  /** The NIfTI qform and sform fields, which are copied to output images on the same grid. */
  readonly space?: { readonly qfac: number; readonly fields: Readonly<Record<string, number>> };
  /** Set for CIFTI and GIFTI. The shape is then [vertexCount, 1, 1], and the index order has no spatial meaning. */
  readonly surface?: Surface;
}

export function createTriple(entry: (axis: number) => number): Triple {
  return [entry(0), entry(1), entry(2)];
}

/** Creates a grid in FSL's radiological orientation, for data without a header. */
export function createDefaultGrid(shape: Triple, voxelSize: Triple): Grid {
  const [x, y, z] = voxelSize;
  return { shape, voxelSize, affine: [[-x, 0, 0, 0], [0, y, 0, 0], [0, 0, z, 0]], neurological: false };
}

export function createSurfaceGrid(surface: Surface, vertexCount: number): Grid {
  return { ...createDefaultGrid([vertexCount, 1, 1], [1, 1, 1]), sizeUnknown: true, surface };
}

export function countVoxels([x, y, z]: Triple): number {
  return x * y * z;
}

export function getStrides([x, y]: Triple): Triple {
  return [1, x, x * y];
}

export function getCoordinates([x, y]: Triple, voxel: number): Triple {
  return [voxel % x, Math.floor(voxel / x) % y, Math.floor(voxel / (x * y))];
}

export function computeDeterminant([[a, b, c], [d, e, f], [g, h, i]]: number[][]): number {
  return a * (e * i - f * h) - b * (d * i - f * g) + c * (d * h - e * g);
}

export function describeGrid({ shape, voxelSize, affine, surface }: Grid): string {
  if (surface) return describeSurface(surface, shape[0]);
  const round = (value: number): number => Number(value.toPrecision(4));
  return `${shape.join("×")} voxels of ${voxelSize.map(round).join("×")} mm from (${
    affine.map((row) => round(row[3])).join(", ")
  })`;
}

// Allows for rounding in header affines. Real misalignments are larger.
const TOLERANCE_IN_VOXELS = 0.05;
const PERMUTATIONS: Triple[] = [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]];

/** Whether the grids' corners coincide after the axes of `source` are permuted by `axes` and flipped by `reversed`. */
function cornersCoincide(source: Grid, target: Grid, axes: Triple, reversed: boolean[]): boolean {
  if (axes.some((from, to) => source.shape[from] !== target.shape[to])) return false;
  const tolerance = TOLERANCE_IN_VOXELS * Math.min(...target.voxelSize);
  return [-1, 0, 1, 2].every((cornerAxis) => {
    const corner = createTriple((axis) => axis === cornerAxis ? target.shape[axis] - 1 : 0);
    const stored = axes.map((_, to) => reversed[to] ? target.shape[to] - 1 - corner[to] : corner[to]);
    return target.affine.every((row, i) => {
      const other = source.affine[i];
      const difference = axes.reduce(
        (difference, from, to) => difference + row[to] * corner[to] - other[from] * stored[to],
        row[3] - other[3],
      );
      return Math.abs(difference) <= tolerance;
    });
  });
}

/** Whether both grids have the same voxels or vertices in the same order. */
export function isSameGrid(a: Grid, b: Grid): boolean {
  if (a.surface && b.surface) return isSameSurface(a.surface, b.surface);
  return !a.surface && !b.surface && cornersCoincide(a, b, [0, 1, 2], [false, false, false]);
}

/**
 * Returns `volume` in the voxel order of `target`, or undefined if the grids differ by more than axis order and flips.
 */
export function reorient(volume: Float32Array, source: Grid, target: Grid): Float32Array | undefined {
  if (source.surface || target.surface) return isSameGrid(source, target) ? volume : undefined;
  for (const axes of PERMUTATIONS) {
    for (let flips = 0; flips < 8; flips++) {
      const reversed = [0, 1, 2].map((axis) => (flips >> axis & 1) === 1);
      if (!cornersCoincide(source, target, axes, reversed)) continue;
      const steps = createTriple((to) => getStrides(source.shape)[axes[to]] * (reversed[to] ? -1 : 1));
      const origin = steps.reduce((start, step, to) => start - Math.min(step, 0) * (target.shape[to] - 1), 0);
      const [nx, ny, nz] = target.shape, result = new Float32Array(volume.length);
      for (let z = 0, index = 0; z < nz; z++) {
        for (let y = 0; y < ny; y++) {
          for (let x = 0; x < nx; x++) result[index++] = volume[origin + x * steps[0] + y * steps[1] + z * steps[2]];
        }
      }
      return result;
    }
  }
}
