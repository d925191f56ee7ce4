// Opens a study's reduced runs, restricted to the voxels that all of them have.
import type { StoredRun } from "../../algorithms/group/folds.ts";
import { rescale } from "../../algorithms/group/reduce.ts";
import { computeMapMoments } from "../../algorithms/ica/map_moments.ts";
import { gather, getSeriesRow } from "../../compute/threads/series.ts";
import { BoldrankError } from "../../errors.ts";
import { countVoxels, type Grid } from "../../image/grid.ts";
import { createColumnLookup, type VoxelSet } from "../../image/grid_geometry.ts";
import { filterIndices, findIndices } from "../../indices.ts";
import { compareText } from "../../text.ts";
import { checkSameGrid } from "../study/check.ts";
import type { RunSummary } from "../study/record.ts";
import { openStoredRows, readStoredRows, readStoredVoxels, type StoredRows } from "../study/stored_rows.ts";

/** The metadata of a reduced run's file. The file's first row is the run's mean image, and the rest are its maps. */
export interface ReductionMetadata extends RunSummary {
  readonly grid: Grid;
  readonly fluctuation?: number;
  /** A digest of its data. Runs with no `sub-` label are sorted by it, so their names and order do not affect the result. */
  readonly digest: string;
}

export interface Reduction extends Omit<ReductionMetadata, "grid">, StoredRun {
  /** Of the voxels that most runs have, the fraction that this run lacks. */
  readonly maskLoss: number;
  readonly voxelCount: number;
  /** Returns a value for each voxel of the grid, with 0 outside the run's mask. */
  readMeanImage(): Float32Array;
}

export interface ReducedStudy {
  /** In the order of the paths. */
  readonly runs: readonly Reduction[];
  /** The same runs by subject, in the order in which they are assigned to folds. */
  readonly subjects: readonly (readonly Reduction[])[];
  readonly voxelSet: VoxelSet;
  /** The average of the runs' mean images, on the whole grid. */
  readonly mean: Float32Array;
}

// A map's mixture model cannot be fitted to fewer voxels.
const MIN_VOXEL_COUNT = 100;

function groupBySubject(runs: readonly Reduction[]): Reduction[][] {
  const sorted = runs.toSorted((a, b) => compareText(a.digest, b.digest));
  const subjects = Map.groupBy(sorted, ({ record, digest }) => record.Subject ?? `#${digest}`);
  return [...subjects.keys()].sort(compareText).map((key) => subjects.get(key)!);
}

function readMeanImage(stored: StoredRows, grid: Grid): Float32Array {
  const values = readStoredRows(stored, 0, new Float32Array(stored.columns)),
    image = new Float32Array(countVoxels(grid.shape));
  readStoredVoxels(stored).forEach((voxel, column) => image[voxel] = values[column]);
  return image;
}

function createMapReader(stored: StoredRows, voxelSet: VoxelSet): StoredRun["read"] {
  return (outputBuffer) => {
    if (stored.columns === voxelSet.voxels.length) return void readStoredRows(stored, 1, outputBuffer.values);
    const lookup = createColumnLookup({ grid: voxelSet.grid, voxels: readStoredVoxels(stored) });
    const own = voxelSet.voxels.map((voxel) => lookup[voxel]), storedMap = new Float32Array(stored.columns);
    for (let k = 0; k < outputBuffer.rows; k++) {
      const map = getSeriesRow(outputBuffer, k);
      gather(readStoredRows(stored, 1 + k, storedMap), own, map);
      rescale(map, computeMapMoments(map).mean, 1);
    }
  };
}

export function openReductions(paths: readonly string[]): ReducedStudy {
  const { grid, record: first } = openStoredRows<ReductionMetadata>(paths[0]).metadata, size = countVoxels(grid.shape);
  const counts = new Int32Array(size), mean = new Float32Array(size);
  const opened = paths.map((path) => {
    const { stored, metadata: { grid: own, ...metadata } } = openStoredRows<ReductionMetadata>(path);
    checkSameGrid({ grid: own, label: metadata.record.Source }, { grid, label: first.Source });
    for (const voxel of readStoredVoxels(stored)) counts[voxel]++;
    return { stored, metadata };
  });
  const voxelSet = { grid, voxels: findIndices(size, (voxel) => counts[voxel] === paths.length) };
  const isInMostRuns = (voxel: number): boolean => counts[voxel] > paths.length / 2,
    majorityVoxelCount = findIndices(size, isInMostRuns).length;
  const runs = opened.map(({ stored, metadata }): Reduction => ({
    ...metadata,
    maskLoss: 1 - filterIndices(readStoredVoxels(stored), isInMostRuns).length / (majorityVoxelCount || 1),
    voxelCount: stored.columns,
    rows: stored.rows - 1,
    read: createMapReader(stored, voxelSet),
    readMeanImage: () => readMeanImage(stored, grid),
  }));
  const subjects = groupBySubject(runs);
  if (voxelSet.voxels.length < MIN_VOXEL_COUNT) {
    const { record } = runs.reduce((a, b) => b.maskLoss > a.maskLoss ? b : a);
    const cause = `only ${voxelSet.voxels.length} voxels vary in every run, and a group needs ${MIN_VOXEL_COUNT}.`;
    throw new BoldrankError("TOO_LITTLE_DATA", `${cause} ${record.Source} lacks the most.`);
  }
  for (const run of subjects.flat()) {
    run.readMeanImage().forEach((value, voxel) => mean[voxel] += value / (counts[voxel] || 1));
  }
  return { runs, subjects, voxelSet, mean };
}

/** Names each run that is a copy of another. */
export function findRepeatedRuns({ runs }: ReducedStudy): string[] {
  const last = new Map(runs.map((run) => [run.digest, run]));
  return runs.filter((run) => last.get(run.digest) !== run)
    .map(({ record, digest }) => `${record.Source} and ${last.get(digest)!.record.Source} hold the same data`);
}
