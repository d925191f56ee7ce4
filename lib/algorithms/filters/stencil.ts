// Replaces each voxel with a weighted mean of its window, in place, for one block of volumes at a time. A ring buffer
// holds only the slices that the window spans, with each voxel's volumes stored contiguously.
import type { Kernels } from "../../compute/kernels/compiled.ts";
import { withScratch } from "../../compute/kernels/scratch.ts";
import { median } from "../../compute/linalg/statistics.ts";
import type { Series } from "../../compute/threads/series.ts";
import { defineTask, type Partition } from "../../compute/threads/task.ts";
import type { Workers } from "../../compute/threads/workers.ts";

// Number of volumes that the kernel processes at a time.
const VOLUMES_PER_GROUP = 16;
// The groups of a partition share one computation of the weights. More groups would not fit in cache.
const MAX_GROUPS = 7;

export interface Stencil {
  readonly series: Series;
  readonly shape: readonly number[];
  /** The linear grid index of each column. All other voxels are 0, with a guide value of 0. */
  readonly voxels: Int32Array;
  /** 1 for the columns to replace. */
  readonly requested: Uint8Array;
  /** The window's offsets along each axis, and their weights. */
  readonly taps: readonly { readonly step: readonly number[]; readonly weight: number }[];
  /** The guide value of each column. A column whose guide is not finite is left unchanged and has weight 0. */
  readonly guide: Float64Array;
  /** An additional weight for a neighbour, indexed by ⌊|its guide − the centre's guide|⌋. */
  readonly table: Float32Array;
  /** If the weights sum to less than this, the median of the adjacent voxels is used instead. */
  readonly minWeight: number;
}

// A guide value that maps to the table's last entry, which is zero.
const EXCLUDED_GUIDE = 1e300;

/** The window radius along each axis, and the dimensions of the ring buffer, whose slices are padded by that radius. */
interface RingLayout {
  readonly radius: readonly number[];
  readonly width: number;
  readonly plane: number;
  readonly depth: number;
  /** Number of volumes per partition. */
  readonly length: number;
  readonly taps: readonly SharedTap[];
}

interface RingBuffer {
  readonly values: Float32Array;
  readonly guide: Float64Array;
  readonly steps: Int32Array;
  readonly window: Int32Array;
  readonly table: Float32Array;
  readonly means: Float32Array;
  readonly totals: Float32Array;
}

/**
 * An offset in the union of the windows of two voxels that are adjacent along the first axis, and its weight in each.
 */
interface SharedTap {
  readonly step: readonly number[];
  readonly weights: [number, number];
}

function mergeTaps(taps: Stencil["taps"]): SharedTap[] {
  const shared = new Map<string, SharedTap>();
  for (const { step: [x, y, z], weight } of taps) {
    for (const side of [0, 1]) {
      const step = [x + side, y, z], tap = shared.get(step.join()) ?? { step, weights: [0, 0] };
      tap.weights[side] = weight;
      shared.set(step.join(), tap);
    }
  }
  return [...shared.values()];
}

const STENCIL = defineTask("stencil", (stencil: Stencil & { length: number }, part) => {
  const { shape: [nx, ny], table, length } = stencil, taps = mergeTaps(stencil.taps);
  const radius = [0, 1, 2].map((axis) => stencil.taps.reduce((maximum, { step }) => Math.max(maximum, step[axis]), 1));
  // One extra column for the pair of a row's last voxel.
  const width = nx + 2 * radius[0] + 1, plane = width * (ny + 2 * radius[1]), depth = 2 * radius[2] + 1;
  const layout = {
    values: [Float32Array, depth * plane * length],
    guide: [Float64Array, depth * plane],
    steps: [Int32Array, 3 * taps.length],
    window: [Int32Array, 3 * taps.length],
    table: [Float32Array, table.length + 1],
    means: [Float32Array, 2 * length],
    totals: [Float32Array, 2],
  } as const;
  withScratch(
    layout,
    (ring, kernels) => smoothBlock(stencil, part, { radius, width, plane, depth, length, taps }, ring, kernels),
  );
});

/** Applies `stencil` in place. Volumes are independent, so the partitioning can follow the thread count. */
export async function applyStencil(workers: Workers, stencil: Stencil): Promise<void> {
  const groups = Math.ceil(stencil.series.rows / VOLUMES_PER_GROUP),
    partitionsPerThread = Math.ceil(groups / MAX_GROUPS / workers.threads);
  const length = VOLUMES_PER_GROUP * Math.ceil(groups / partitionsPerThread / workers.threads);
  await workers.run(STENCIL, { ...stencil, length }, Math.ceil(stencil.series.rows / length));
}

function smoothBlock(
  { series, shape: [nx, ny, nz], voxels, requested, guide, table, minWeight }: Stencil,
  part: Partition,
  { radius: [rx, ry, rz], width, plane, depth, length, taps }: RingLayout,
  ring: RingBuffer,
  { computeWindowWeights, computeWindowMeans }: Kernels,
): void {
  ring.table.set(table);
  const weights = new Float32Array(ring.steps.buffer, ring.steps.byteOffset, ring.steps.length);
  taps.forEach((tap, i) => weights.set(tap.weights, 3 * i + 1));
  const { columns } = series, count = Math.min(length, series.rows - part.index * length);
  const block = series.values.subarray(part.index * length * columns);
  const getSliceStart = (z: number): number => (z + depth) % depth * plane;
  const getRingIndex = (voxel: number, z: number): number =>
    getSliceStart(z) + ((voxel / nx | 0) % ny + ry) * width + voxel % nx + rx;
  const getRingOffset = ([x, y, dz]: readonly number[], z: number): number =>
    getSliceStart(z + dz) - getSliceStart(z) + y * width + x;

  function loadSlice(z: number, first: number): number {
    const start = getSliceStart(z), { values } = ring;
    values.fill(0, start * length, (start + plane) * length);
    ring.guide.fill(EXCLUDED_GUIDE, start, start + plane);
    for (let y = ry; y < ry + ny && z < nz; y++) {
      ring.guide.fill(0, start + y * width + rx, start + y * width + rx + nx);
    }
    let column = first;
    for (; column < columns && voxels[column] < (z + 1) * nx * ny; column++) {
      const ringIndex = getRingIndex(voxels[column], z), finite = Number.isFinite(guide[column]);
      ring.guide[ringIndex] = finite ? guide[column] : EXCLUDED_GUIDE;
      for (let t = 0; finite && t < count; t++) values[ringIndex * length + t] = block[t * columns + column];
    }
    return column;
  }

  function writeMedians(ringIndex: number, z: number, start: number): void {
    const adjacent = [-1, 0, 1].flatMap((dz) =>
      [-1, 0, 1].flatMap((y) => [-1, 0, 1].map((x) => ringIndex + getRingOffset([x, y, dz], z)))
    )
      .filter((other) => other !== ringIndex && ring.guide[other] !== EXCLUDED_GUIDE);
    for (let t = 0; t < count && adjacent.length > 0; t++) {
      ring.means[start + t] = median(adjacent.map((other) => ring.values[other * length + t]));
    }
  }

  function smoothSlice(z: number, first: number): number {
    const { means, totals } = ring;
    const arrays = [ring.values, ring.guide, ring.steps, ring.window, ring.table, totals, means];
    const [values, guides, steps, window, lookup, sums, out] = arrays.map((array) => array.byteOffset);
    taps.forEach(({ step }, i) => ring.steps[3 * i] = getRingOffset(step, z));
    let column = first;
    for (let centre = -2; column < columns && voxels[column] < (z + 1) * nx * ny; column++) {
      if (!requested[column] || !Number.isFinite(guide[column])) continue;
      const ringIndex = getRingIndex(voxels[column], z);
      if (ringIndex !== centre + 1) {
        centre = ringIndex;
        computeWindowWeights(guides, ringIndex, steps, taps.length, lookup, table.length, 4 * length, window, sums);
        computeWindowMeans(values, window, taps.length, sums, Math.ceil(count / VOLUMES_PER_GROUP), 4 * length, out);
      }
      const start = (ringIndex - centre) * length;
      if (totals[ringIndex - centre] < minWeight) writeMedians(ringIndex, z, start);
      for (let t = 0; t < count; t++) block[t * columns + column] = means[start + t];
    }
    return column;
  }

  ring.guide.fill(EXCLUDED_GUIDE);
  for (let z = 0, loaded = 0, smoothed = 0; z < nz + rz; z++) {
    loaded = loadSlice(z, loaded);
    if (z >= rz) smoothed = smoothSlice(z - rz, smoothed);
  }
}
