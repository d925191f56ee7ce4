// ICA-AROMA's rule (Pruim et al., NeuroImage 112, 2015), with its masks drawn on the run's own grid. See docs/methods/ica.md.
import { computeDepths } from "../../image/depth.ts";
import { getCoordinates } from "../../image/grid.ts";
import type { VoxelSet } from "../../image/grid_geometry.ts";
import { createSampler, type VolumeImage } from "../../image/resample.ts";
import type { Vector } from "../../compute/linalg/matrix.ts";
import { sum } from "../../compute/linalg/statistics.ts";

/** The features of one component. Each lies between 0 and 1. */
export interface Features {
  readonly MotionCorrelation: number;
  readonly HighFrequencyContent: number;
  readonly EdgeFraction: number;
  readonly CsfFraction: number;
}

/** A part of ICA-AROMA's rule that marks a component as noise. */
export type NoiseRule = "motion" | "csf" | "frequency";

/** The plane in motion and edge, and the two limits, as published. */
export const RULE = { offset: -19.9751, motion: 9.95128, edge: 24.8333, csf: 0.1, frequency: 0.35 };

/** The first part of the rule that makes the component noise, if any does. */
export function findDecidingRule(features: Features): NoiseRule | undefined {
  if (RULE.offset + RULE.motion * features.MotionCorrelation + RULE.edge * features.EdgeFraction > 0) return "motion";
  if (features.CsfFraction > RULE.csf) return "csf";
  if (features.HighFrequencyContent > RULE.frequency) return "frequency";
}

const MIN_FREQUENCY_HERTZ = 0.01;

/** Where the power above 0.01 Hz is halved, from 0 there to 1 at Nyquist. `power` runs from its lowest bin to Nyquist. */
export function computeHighFrequencyContent(power: Float64Array, tr: number): number {
  const nyquist = 0.5 / tr, getFrequency = (bin: number): number => nyquist * (bin + 1) / power.length;
  const first = power.findIndex((_, bin) => getFrequency(bin) > MIN_FREQUENCY_HERTZ),
    total = sum(power.subarray(first));
  if (first < 0) return 0;
  let nearest = first, minGap = Infinity;
  for (let bin = first, below = 0; bin < power.length; bin++) {
    const gap = Math.abs((below += power[bin]) / total - 0.5);
    if (gap < minGap) [nearest, minGap] = [bin, gap];
  }
  return (getFrequency(nearest) - MIN_FREQUENCY_HERTZ) / (nyquist - MIN_FREQUENCY_HERTZ);
}

/** In millimetres. Of 6, 8 and 10, this agrees best with ICA-AROMA's own edge mask. */
export const EDGE_DEPTH = 6;
const MIN_CSF_PROBABILITY = 0.8;

export const TISSUE = { inner: 0, edge: 1, csf: 2 };

/**
 * The tissue of each of the mask's voxels. Where the mask was widened, `brain` is what it was before, and the rest
 * counts as edge. `csf` is a map of probabilities.
 */
export function segmentTissues(mask: VoxelSet, brain: Int32Array, csf?: VolumeImage): Uint8Array {
  const { grid, voxels } = mask, depth = computeDepths({ grid, voxels: brain }, EDGE_DEPTH + 1);
  const sampleCsf = csf && createSampler(csf, grid), tissues = new Uint8Array(voxels.length).fill(TISSUE.edge);
  for (let i = 0, column = 0; i < brain.length; i++) {
    while (voxels[column] < brain[i]) column++;
    // Headers round a size of 3 mm either way.
    if (depth[i] <= EDGE_DEPTH + 1e-3) continue;
    tissues[column] = sampleCsf && sampleCsf(...getCoordinates(grid.shape, brain[i])) > MIN_CSF_PROBABILITY
      ? TISSUE.csf
      : TISSUE.inner;
  }
  return tissues;
}

/** Of a thresholded map over the mask's voxels. An empty map has fractions of 0. */
export function computeSpatialFeatures(
  map: Vector,
  tissues: Uint8Array,
): Pick<Features, "EdgeFraction" | "CsfFraction"> {
  const totals = new Float64Array(3);
  for (let v = 0; v < map.length; v++) if (map[v]) totals[tissues[v]] += Math.abs(map[v]);
  const [inner, edge, csf] = totals;
  return { EdgeFraction: edge && edge / (inner + edge), CsfFraction: csf && csf / (inner + edge + csf) };
}
