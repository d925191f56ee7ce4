// The head's motion for each row of a mixing matrix: three rotations in radians, and three translations in millimetres.
import { range, sum } from "../../compute/linalg/statistics.ts";
import { BoldrankError, throwUsageError } from "../../errors.ts";
import { extractMotionParameters } from "../../formats/confounds.ts";
import { readRows } from "../../formats/fsl/feat_directory.ts";
import type { RecordedRun } from "../../formats/fsl/recorded_runs.ts";
import { readMotion } from "../../formats/motion.ts";
import type { Input } from "../preprocess/input.ts";
import { computeFramewiseDisplacement } from "../preprocess/motion.ts";

/** The volumes of the run's own file, with those that were dropped before the ICA. */
export function countSourceVolumes({ volumes, outliers }: RecordedRun): number {
  return Math.max(volumes.at(-1)!, ...outliers) + 1;
}

/**
 * For each of a run's rows in the mixing matrix, its index among `count` volumes: those of its file, or only those that
 * were decomposed.
 * @param description Starts the error message, as in "has 90 rows".
 * @throws {BoldrankError} BAD_DATASET for any other `count`.
 */
export function mapRowsToVolumes(count: number, run: RecordedRun, description: string, file?: string): number[] {
  const rows = run.volumes.length, fullRun = countSourceVolumes(run);
  if (count === rows) return range(rows);
  if (count === fullRun) return run.volumes;
  const before = fullRun > rows ? `, of a run of ${fullRun}` : "";
  throw new BoldrankError(
    "BAD_DATASET",
    `${description}, but the decomposition has ${rows} volumes${before}. Is it another run's?`,
    file,
  );
}

/** Describes several joined runs as one, by their rows in the mixing matrix. */
export function mergeRecordedRuns(runs: readonly RecordedRun[]): RecordedRun {
  if (runs.length === 1) return runs[0];
  const volumes = range(sum(runs.map((run) => run.volumes.length)));
  const outliers = runs.flatMap((run) =>
    run.volumes.flatMap((t, row) => run.outliers.includes(t) ? run.start + row : [])
  );
  return { start: 0, volumes, outliers, steps: [] };
}

function selectRunRows(run: RecordedRun, all: number[][], path?: string): number[][] {
  return mapRowsToVolumes(all.length, run, `has ${all.length} rows`, path).map((t) => all[t]);
}

/** Reads one file per run, or one file that holds the rows of all runs. */
export function readMotionFiles(paths: readonly string[], runs: readonly RecordedRun[]): number[][] {
  if (paths.length > 1 && paths.length !== runs.length) {
    throwUsageError(
      `--motion is given ${paths.length} times, but the decomposition has ${runs.length} run${
        runs.length > 1 ? "s" : ""
      }.`,
    );
  }
  return paths.flatMap((path, i) =>
    selectRunRows(paths.length > 1 ? runs[i] : mergeRecordedRuns(runs), readMotion(path), path)
  );
}

/** Reads each run's confounds table or FEAT directory. Undefined if any run has neither. */
export function readCompanionMotion(inputs: readonly Input[], runs: readonly RecordedRun[]): number[][] | undefined {
  const perRun = inputs.map(({ feat, confounds }, i) => {
    const par = feat?.motion, table = par ? undefined : confounds();
    return par
      ? selectRunRows(runs[i], readRows(par, 6), par)
      : table && selectRunRows(runs[i], extractMotionParameters(table), table.path);
  });
  return perRun.every((rows) => rows !== undefined) ? perRun.flat() : undefined;
}

/** The framewise displacement of each given row from the previous one, in mm. It is NaN for a run's first row. */
export function computeDisplacements(motion: number[][], rowsOfRuns: readonly number[][]): Float64Array {
  const perRun = rowsOfRuns.map((rows) => computeFramewiseDisplacement(rows.map((row) => motion[row])).fill(NaN, 0, 1));
  return Float64Array.from(perRun.flatMap((values) => Array.from(values)));
}
