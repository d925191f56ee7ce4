// In mm. Converts a rotation to an arc length, as in Power et al. (2012) and fMRIPrep.
import { BoldrankError } from "../../errors.ts";
import { readRows } from "../../formats/fsl/feat_directory.ts";
import { extractRegressors, matchColumns } from "../../formats/confounds.ts";
import { createVector, getRow } from "../../compute/linalg/matrix.ts";
import { sum } from "../../compute/linalg/statistics.ts";
import type { Input } from "./input.ts";

const HEAD_RADIUS = 50;

/**
 * Computes the framewise displacement in mm, which is 0 for the first volume.
 *
 * @param motion One row per volume, in MCFLIRT's order: three rotations in radians, then three translations in mm.
 */
export function computeFramewiseDisplacement(motion: readonly number[][]): Float64Array {
  return createVector(
    motion.length,
    (t) => t && sum(motion[t].map((value, j) => Math.abs(value - motion[t - 1][j]) * (j < 3 ? HEAD_RADIUS : 1))),
  );
}

function readAllDisplacements({ confounds, feat, image, runs }: Input): Float64Array | undefined {
  if (runs) {
    const perRun = runs.map(readAllDisplacements);
    return perRun.every((displacements) => displacements !== undefined)
      ? Float64Array.from(perRun.flatMap((displacements) => [...displacements]))
      : undefined;
  }
  if (feat?.motion) return computeFramewiseDisplacement(readRows(feat.motion, 6, image.volumes));
  const table = confounds();
  return table && getRow(extractRegressors(table, matchColumns(table, ["?ramewise*isplacement"]), 0), 0);
}

/**
 * Reads the framewise displacement in mm from volume index `first` on, from FEAT's motion parameters or the confounds.
 * It is only plotted, so an invalid table returns undefined instead of throwing.
 */
export function readDisplacements(input: Input, first: number): Float64Array | undefined {
  try {
    return readAllDisplacements(input)?.slice(first);
  } catch (error) {
    if (error instanceof BoldrankError) return undefined;
    throw error;
  }
}
