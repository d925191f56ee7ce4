import { allocateShared } from "../compute/threads/series.ts";
import { allocateLists, type Cells, createLists, type Geometry, type Lists } from "./geometry.ts";
import { countVoxels, createTriple, getStrides, type Grid, type Triple } from "./grid.ts";

/** A subset of a grid's voxels, one for each column of a run. */
export interface VoxelSet {
  readonly grid: Grid;
  /** The linear grid index of each column, ascending. */
  readonly voxels: Int32Array;
}

/** Maps each linear grid index to its column, or to −1 if it is not among `columns` (default: all columns). */
export function createColumnLookup({ grid, voxels }: VoxelSet, columns?: Int32Array): Int32Array {
  const lookup = new Int32Array(countVoxels(grid.shape)).fill(-1);
  if (columns) columns.forEach((column) => lookup[voxels[column]] = column);
  else voxels.forEach((voxel, column) => lookup[voxel] = column);
  return lookup;
}

function partitionIntoCubes({ grid, voxels }: VoxelSet, columns: Int32Array, side: number): Cells {
  // Cells are counted from the grid centre, so a flipped image gets the same cells. An empty border avoids bounds
  // checks.
  const radius = createTriple((axis) => Math.round((grid.shape[axis] - 1) / 2 / side) + 1);
  const [xs, ys, zs] = grid.shape.map((length, axis) =>
    Int32Array.from({ length }, (_, position) => {
      const offset = (position - (length - 1) / 2) / side;
      return radius[axis] + Math.sign(offset) * Math.round(Math.abs(offset));
    })
  );
  const shape: Triple = createTriple((axis) => 2 * radius[axis] + 1),
    cellLookup = new Int32Array(countVoxels(shape)).fill(-1);
  const cellIndices: number[] = [], sizes: number[] = [], [nx, ny] = grid.shape;
  const cells = columns.map((column) => {
    const voxel = voxels[column];
    const gridIndex = xs[voxel % nx] + shape[0] * (ys[(voxel / nx | 0) % ny] + shape[1] * zs[voxel / (nx * ny) | 0]);
    if (cellLookup[gridIndex] < 0) cellLookup[gridIndex] = cellIndices.push(gridIndex) - 1;
    sizes[cellLookup[gridIndex]] = (sizes[cellLookup[gridIndex]] ?? 0) + 1;
    return cellLookup[gridIndex];
  });
  const members = allocateLists(sizes);
  cells.forEach((cell, i) => members.items[members.starts[cell] + --sizes[cell]] = columns[i]);
  const steps = [-1, 0, 1];
  const offsets = steps.flatMap((z) => steps.flatMap((y) => steps.map((x) => x + shape[0] * (y + shape[1] * z))));
  const getNeighbours = (cell: number): number[] =>
    offsets.map((offset) => cellLookup[cellIndices[cell] + offset]).filter((other) => other >= 0);
  return { count: cellIndices.length, members, neighbours: createLists(cellIndices.length, getNeighbours) };
}

/**
 * For each axis, lists the two voxels at ±`distance`, which is invariant to axis order and flips. The axes are kept
 * separate because summing all six neighbours would cancel a wavelength of twice `distance`, and roughen a smooth map.
 */
function findAxisNeighbours(voxelSet: VoxelSet, columns: Int32Array, distance: number): Lists[] {
  const { grid: { shape }, voxels } = voxelSet, lookup = createColumnLookup(voxelSet, columns);
  return getStrides(shape).map((stride, axis) => {
    const starts = allocateShared(Int32Array, voxels.length + 1),
      items = allocateShared(Int32Array, 2 * columns.length);
    for (let column = 0, count = 0; column < voxels.length; starts[++column] = count) {
      const voxel = voxels[column], position = (voxel / stride | 0) % shape[axis], step = distance * stride;
      if (lookup[voxel] < 0) continue;
      if (position >= distance && lookup[voxel - step] >= 0) items[count++] = lookup[voxel - step];
      if (position + distance < shape[axis] && lookup[voxel + step] >= 0) items[count++] = lookup[voxel + step];
    }
    return { starts, items };
  });
}

/** Assigns each column to one of the spacing³ interleaved sublattices. */
function assignSublattices(
  { grid: { shape: [nx, ny] }, voxels }: VoxelSet,
  columns: Int32Array,
  spacing: number,
): Int32Array {
  return columns.map((column) => {
    const voxel = voxels[column], x = voxel % nx, y = (voxel / nx | 0) % ny, z = voxel / (nx * ny) | 0;
    return x % spacing + spacing * (y % spacing + spacing * (z % spacing));
  });
}

export function createGridGeometry({ grid, voxels }: VoxelSet): Geometry {
  return {
    isSurface: false,
    createCells: (columns, side) => partitionIntoCubes({ grid, voxels }, columns, side),
    findDistantNeighbours: (columns, distance) => findAxisNeighbours({ grid, voxels }, columns, distance),
    assignLatticeClasses: (columns, distance) => ({
      count: distance ** 3,
      classIndices: assignSublattices({ grid, voxels }, columns, distance),
    }),
  };
}
