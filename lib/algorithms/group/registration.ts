// Finds the translation that best aligns a run's mean image with the rest of its study.
import { sum } from "../../compute/linalg/statistics.ts";
import { countVoxels, createTriple, getStrides } from "../../image/grid.ts";
import type { VoxelSet } from "../../image/grid_geometry.ts";
import { createMaskVolume } from "../../image/image.ts";

// In millimetres. The step is about one voxel of a typical acquisition, and larger errors than the range are obvious.
const SEARCH_STEP = 4, SEARCH_RANGE = 24;
// Bounds the cost on fine grids. A score's standard error is then about 0.01.
const MAX_SAMPLE_COUNT = 3000;

/** A gradient's three signs are stored as the digits of one base-3 code, where 0 is none, 1 positive and 2 negative. */
const CODE_COUNT = 27;

function decodeSign(code: number, axis: number): number {
  return [0, 1, -1][Math.floor(code / 3 ** axis) % 3];
}

/** For each pair of codes, the signs that agree minus those that differ. */
const AGREEMENTS = Int8Array.from(
  { length: CODE_COUNT ** 2 },
  (_, pair) =>
    sum([0, 1, 2].map((axis) => decodeSign(pair % CODE_COUNT, axis) * decodeSign(Math.floor(pair / CODE_COUNT), axis))),
);

function sumAgreements(indices: Int32Array, rowOffsets: Int32Array, codes: Uint8Array, offset: number): number {
  let total = 0;
  for (let i = 0; i < indices.length; i++) total += AGREEMENTS[rowOffsets[i] + codes[indices[i] + offset]];
  return total;
}

/**
 * Compares the signs of the two images' spatial gradients, which neither a bias field nor a few extreme voxels change.
 *
 * @param image A value for each voxel of the grid. Only those in `voxelSet` are used.
 * @param reference The same for the image to align with.
 * @returns The length in millimetres of the translation at which the most signs agree.
 */
export function measureTranslation({ grid, voxels }: VoxelSet, image: Float32Array, reference: Float32Array): number {
  const { shape, voxelSize } = grid, strides = getStrides(shape), mask = createMaskVolume(grid, voxels);
  const steps = createTriple((axis) => Math.max(1, Math.round(SEARCH_STEP / voxelSize[axis])));
  const radii = createTriple((axis) => steps[axis] * Math.floor(SEARCH_RANGE / (steps[axis] * voxelSize[axis])));
  // The padding keeps every translated index inside the array.
  const paddedShape = createTriple((axis) => shape[axis] + 2 * radii[axis]), paddedStrides = getStrides(paddedShape);
  const getCoordinate = (voxel: number, axis: number): number => Math.floor(voxel / strides[axis]) % shape[axis];

  function getPaddedIndex(voxel: number): number {
    let index = 0;
    for (let axis = 0; axis < 3; axis++) index += (getCoordinate(voxel, axis) + radii[axis]) * paddedStrides[axis];
    return index;
  }

  function encodeGradient(volume: Float32Array, voxel: number): number {
    let code = 0;
    for (let axis = 2; axis >= 0; axis--) {
      const neighbour = voxel - steps[axis] * strides[axis];
      const isInside = getCoordinate(voxel, axis) >= steps[axis] && mask[neighbour];
      const difference = isInside ? volume[voxel] - volume[neighbour] : 0;
      code = 3 * code + (difference > 0 ? 1 : difference < 0 ? 2 : 0);
    }
    return code;
  }

  const referenceCodes = new Uint8Array(countVoxels(paddedShape)),
    interval = Math.ceil(voxels.length / MAX_SAMPLE_COUNT);
  for (const voxel of voxels) referenceCodes[getPaddedIndex(voxel)] = encodeGradient(reference, voxel);
  const samples = voxels.filter((_, i) => i % interval === 0), indices = samples.map(getPaddedIndex);
  const rowOffsets = samples.map((voxel) => CODE_COUNT * encodeGradient(image, voxel));
  let best = { score: 0, length: 0 };
  for (let z = -radii[2]; z <= radii[2]; z += steps[2]) {
    for (let y = -radii[1]; y <= radii[1]; y += steps[1]) {
      for (let x = -radii[0]; x <= radii[0]; x += steps[0]) {
        const score = sumAgreements(
          indices,
          rowOffsets,
          referenceCodes,
          x + y * paddedStrides[1] + z * paddedStrides[2],
        );
        const length = Math.hypot(x * voxelSize[0], y * voxelSize[1], z * voxelSize[2]);
        if (score > best.score || score === best.score && length < best.length) best = { score, length };
      }
    }
  }
  return best.length;
}
