// Voxel subsampling for preliminary analyses, whose results only configure the main one.
import { findIndices } from "../../indices.ts";

// `perVolume` voxels per volume are the minimum at which sources are detectable. More are used while the covariance
// costs at most `operations`, about as much as the rest of the analysis. `maximum` limits the memory of the copy.
const SUBSAMPLE = { perVolume: 5, operations: 2e10, maximum: 40_000 };

/** Returns the number of voxels to sample for `T` volumes: all of them, unless sampling at least halves the work. */
export function getSubsampleSize(voxelCount: number, T: number): number {
  const requested = Math.max(Math.min(SUBSAMPLE.maximum, SUBSAMPLE.operations / T ** 2), SUBSAMPLE.perVolume * T);
  return voxelCount < 2 * requested ? voxelCount : Math.round(requested);
}

/**
 * Returns a 0/1 mask that selects `fraction` of the voxels with positive variance. They are evenly spaced in variance
 * rank, so the selection does not depend on the storage order.
 */
export function selectEvenly(variances: Float64Array, fraction: number): Uint8Array {
  const ranked = findIndices(variances.length, (i) => variances[i] > 0).sort((a, b) => variances[a] - variances[b]);
  const isSelected = new Uint8Array(variances.length);
  for (let rank = 0.5 / fraction; rank < ranked.length; rank += 1 / fraction) isSelected[ranked[Math.floor(rank)]] = 1;
  return isSelected;
}
