import { allocateShared } from "../compute/threads/series.ts";

/** Integer lists in CSR layout, in shared memory. List i is items[starts[i]] up to items[starts[i + 1]]. */
export interface Lists {
  readonly items: Int32Array;
  readonly starts: Int32Array;
}

/** Allocates zeroed lists with the given lengths. */
export function allocateLists(lengths: ArrayLike<number>): Lists {
  const starts = allocateShared(Int32Array, lengths.length + 1);
  for (let i = 0; i < lengths.length; i++) starts[i + 1] = starts[i] + lengths[i];
  return { items: allocateShared(Int32Array, starts[lengths.length]), starts };
}

/** Builds `count` lists. `getList` is called twice per index, so that no list has to be retained. */
export function createLists(count: number, getList: (i: number) => ArrayLike<number>): Lists {
  const lists = allocateLists(Int32Array.from({ length: count }, (_, i) => getList(i).length));
  for (let i = 0; i < count; i++) lists.items.set(getList(i), lists.starts[i]);
  return lists;
}

/**
 * Compacts per-column lists in place to the subset `columns`, renumbered from 0. Other columns must have empty lists
 * and appear in no list.
 */
export function restrictLists({ items, starts }: Lists, columns: Int32Array): Lists {
  const newIndices = new Int32Array(starts.length), end = starts[starts.length - 1];
  columns.forEach((column, index) => (newIndices[column] = index, starts[index] = starts[column]));
  starts[columns.length] = end;
  for (let i = 0; i < end; i++) items[i] = newIndices[items[i]];
  return { items, starts: starts.subarray(0, columns.length + 1) };
}

/** A partition of the columns into spatially compact cells. */
export interface Cells {
  readonly count: number;
  readonly members: Lists;
  /** For each cell, itself and the adjacent cells. */
  readonly neighbours: Lists;
}

/** The spatial structure of a run's columns, as estimators see it. `columns` is the ascending subset to use. */
export interface Geometry {
  /** Whether neighbours are inferred from the noise, and not from a voxel grid. */
  readonly isSurface: boolean;
  /**
   * Partitions `columns` into cells about `side` voxels wide. Adjacent cells should have close indices, to save memory.
   */
  createCells(columns: Int32Array, side: number): Cells;
  /** Returns spatial shifts. Each lists, for every column of the run, columns about `distance` voxels away. */
  findDistantNeighbours(columns: Int32Array, distance: number): Lists[];
  /**
   * Assigns each of `columns` a class below `count`, such that a sample of complete classes includes each sampled
   * column's neighbours at `distance`.
   */
  assignLatticeClasses(columns: Int32Array, distance: number): { count: number; classIndices: Int32Array };
}
