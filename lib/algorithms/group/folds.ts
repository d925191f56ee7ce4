// Passes over a study's reduced runs, in memory that does not grow with the number of runs.
import { solveEigensystem } from "../../compute/linalg/eigen.ts";
import { computeGram, storeView } from "../../compute/threads/passes.ts";
import { createSeries, type Series, sliceSeries } from "../../compute/threads/series.ts";
import type { Workers } from "../../compute/threads/workers.ts";
import { rescale } from "./reduce.ts";

/** A reduced run that is loaded on demand. */
export interface StoredRun {
  readonly rows: number;
  /** Fills `target`, which has `rows` rows and the group's columns. Each row has mean 0. */
  read(target: Series): void;
}

/** The runs of each subject. Subjects are assigned to folds round-robin, in this order. */
export type Study = readonly (readonly StoredRun[])[];

/** The subjects, split into four folds. Any two folds form a half. */
export interface Folds {
  /** The unnormalised leading principal maps of each fold, concatenated. */
  readonly stack: Series;
  /** The fold of each row of `stack`. */
  readonly foldIndices: readonly number[];
  /** A scratch buffer for the maps of later steps, with at least twice the rows of a fold. */
  readonly scratch: Series;
}

/** The maximum number of maps tested for being shared, and so the maximum shared count. */
export const MAX_TESTED_MAP_COUNT = 100;

/** Returns the number of principal maps that each fold retains. */
export function getFoldRowCount(components: number = 0): number {
  return Math.max(MAX_TESTED_MAP_COUNT, Math.ceil(1.5 * components));
}

/** Returns the combined row count of the stack and the scratch buffer. */
export function getStackRowCount(kept: number): number {
  return 6 * kept;
}

/**
 * Overwrites the first `count` rows with the leading principal maps, as in MIGP (Smith et al. 2014). Returns the rows
 * kept.
 */
async function reduceToLeadingMaps(workers: Workers, series: Series, count: number): Promise<number> {
  if (series.rows <= count) return series.rows;
  const { vectors } = solveEigensystem((await computeGram(workers, { series, reducedPrecision: true })).products);
  await storeView(workers, { series, filters: vectors(0, count) }, sliceSeries(series, 0, count));
  return count;
}

interface ReadOptions {
  readonly outputBuffer: Series;
  /** Called with the filled rows when the next run does not fit. Returns the number of leading rows to keep. */
  readonly onBufferFull: (filled: Series) => Promise<number>;
  readonly onRun?: () => void;
}

/**
 * Reads the runs of the subjects in `folds` into `outputBuffer`, and returns the rows that remain filled at the end.
 */
export async function readFolds(
  study: Study,
  folds: number[],
  { outputBuffer, onBufferFull, onRun }: ReadOptions,
): Promise<Series> {
  let filled = 0;
  for (const runs of study.filter((_, subject) => folds.includes(subject % 4))) {
    for (const run of runs) {
      if (filled + run.rows > outputBuffer.rows) filled = await onBufferFull(sliceSeries(outputBuffer, 0, filled));
      const rows = sliceSeries(outputBuffer, filled, filled += run.rows);
      run.read(rows);
      // Give every subject the same weight, regardless of its number of runs.
      if (runs.length > 1) rescale(rows.values, 0, runs.length ** -0.5);
      onRun?.();
    }
  }
  return sliceSeries(outputBuffer, 0, filled);
}

/** Reduces each fold to `kept` principal maps. No run may have more than 2·`kept` rows. */
export async function assignToFolds(
  workers: Workers,
  study: Study,
  { columns, kept, onRun }: { columns: number; kept: number; onRun?: () => void },
): Promise<Folds> {
  const memory = createSeries(getStackRowCount(kept), columns), foldIndices: number[] = [];
  const onBufferFull = (filled: Series): Promise<number> => reduceToLeadingMaps(workers, filled, kept);
  for (let fold = 0; fold < 4; fold++) {
    const outputBuffer = sliceSeries(memory, foldIndices.length, foldIndices.length + 3 * kept);
    const rows = await onBufferFull(await readFolds(study, [fold], { outputBuffer, onBufferFull, onRun }));
    foldIndices.push(...Array(rows).fill(fold));
  }
  const { length } = foldIndices;
  return { stack: sliceSeries(memory, 0, length), foldIndices, scratch: sliceSeries(memory, length, memory.rows) };
}
