// The features of a decomposition's components. Each key of `FeatureLists` becomes a key of the sidecar, a column of the
// feature table, and an input of the rule.
import { computeHighFrequencyContent, computeSpatialFeatures, segmentTissues } from "../../algorithms/denoise/aroma.ts";
import { computeMotionCorrelations } from "../../algorithms/denoise/motion_correlation.ts";
import { fromRows, getRows, pickMatrixColumns, transpose } from "../../compute/linalg/matrix.ts";
import { countVoxels } from "../../image/grid.ts";
import { createMaskVolume } from "../../image/image.ts";
import { dilate } from "../../image/mask.ts";
import type { VolumeImage } from "../../image/resample.ts";
import { filterIndices, findIndices } from "../../indices.ts";
import { roundToFloat32Digits } from "../../workflow/provenance.ts";
import { type Components, getValidRowIndices } from "./components.ts";

/** ICA-AROMA's features, each from 0 to 1, with an entry for every component. */
export interface FeatureLists {
  /** The time course's greatest correlation with the motion parameters, their differences, shifts and squares. */
  MotionCorrelation: number[];
  /** The frequency that halves the power above 0.01 Hz, from 0 there to 1 at Nyquist's. */
  HighFrequencyContent: number[];
  /** The fraction of the thresholded map, CSF aside, that lies on the brain's edge. */
  EdgeFraction: number[];
  /** The fraction of the thresholded map that lies in CSF. All are 0 where there was no CSF map. */
  CsfFraction: number[];
}

export interface FeatureInputs {
  /** In seconds. */
  readonly tr: number;
  /** One row per row of the mixing matrix, in MCFLIRT's column order. */
  readonly motion: number[][];
  /** The tissue of each of the mask's voxels, from `computeTissues`. */
  readonly tissues: Uint8Array;
}

/** FEAT dilates the brain mask by one voxel, so its mask is eroded by as much. */
function getBrainVoxels({ voxelSet: { grid, voxels }, feat, runs }: Components): Int32Array {
  if (!feat?.design && !runs[0].steps.some(({ Step }) => Step === "FeatMask")) return voxels;
  const mask = createMaskVolume(grid, voxels), outside = findIndices(countVoxels(grid.shape), (voxel) => !mask[voxel]);
  const nearOutside = createMaskVolume(grid, dilate(grid.shape, outside, [1, 1, 1]));
  return filterIndices(voxels, (voxel) => !nearOutside[voxel]);
}

/** Assigns each of the mask's voxels to the edge, the CSF or the interior. `csf` is a map of probabilities. */
export function computeTissues(components: Components, csf?: VolumeImage): Uint8Array {
  return segmentTissues(components.voxelSet, getBrainVoxels(components), csf);
}

/** Outlier volumes are excluded, because their motion parameters are unreliable too. */
function computeMotionFeature({ timeCourses, runs }: Components, motion: number[][]): number[] {
  const validRows = getValidRowIndices(runs);
  const runMotions = validRows.map((rows) => transpose(fromRows(rows.map((row) => motion[row]))));
  return computeMotionCorrelations(pickMatrixColumns(timeCourses, validRows.flat()), runMotions).map(
    roundToFloat32Digits,
  );
}

async function computeMapFeatures(
  components: Components,
  tissues: Uint8Array,
): Promise<Pick<FeatureLists, "EdgeFraction" | "CsfFraction">> {
  const perMap = [];
  for await (const map of components.thresholdedMaps()) perMap.push(computeSpatialFeatures(map, tissues));
  return {
    EdgeFraction: perMap.map(({ EdgeFraction }) => roundToFloat32Digits(EdgeFraction)),
    CsfFraction: perMap.map(({ CsfFraction }) => roundToFloat32Digits(CsfFraction)),
  };
}

function computeFrequencyFeature({ spectra }: Components, tr: number): number[] {
  return getRows(spectra).map((power) => roundToFloat32Digits(computeHighFrequencyContent(power, tr)));
}

export async function computeFeatures(
  components: Components,
  { tr, motion, tissues }: FeatureInputs,
): Promise<FeatureLists> {
  return {
    MotionCorrelation: computeMotionFeature(components, motion),
    ...await computeMapFeatures(components, tissues),
    HighFrequencyContent: computeFrequencyFeature(components, tr),
  };
}

/** The features that need neither motion parameters nor a CSF map. `tr` is in seconds. */
export async function computeAvailableFeatures(components: Components, tr?: number): Promise<Partial<FeatureLists>> {
  const spatial = components.voxelSet.grid.surface
    ? undefined
    : await computeMapFeatures(components, computeTissues(components));
  return {
    EdgeFraction: spatial?.EdgeFraction,
    HighFrequencyContent: tr ? computeFrequencyFeature(components, tr) : undefined,
  };
}

export function mapFeatures<T>(
  features: FeatureLists,
  transform: (values: number[]) => T,
): { [Name in keyof FeatureLists]: T } {
  const entries = Object.entries(features).map(([name, values]) => [name, transform(values)]);
  return Object.fromEntries(entries);
}
