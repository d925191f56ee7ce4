// Unpacks the images, and paints their slices.
import { clamp } from "../../../../compute/linalg/statistics.ts";
import { type BrainData, type Packed, Z_STEP } from "./data.ts";

async function unpackBytes(packed: Packed): Promise<Uint8Array> {
  const text = atob(packed), bytes = new Uint8Array(text.length).map((_, i) => text.charCodeAt(i));
  const inflated = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(inflated).arrayBuffer());
}

export interface Background {
  readonly name: string;
  readonly upsamplingFactor: number;
  readonly grayLevels: Uint8Array;
}

export interface Brain extends Pick<BrainData, "shape" | "voxelSize" | "affine"> {
  /** For each value of a packed map, its linear index in the bounding box. */
  readonly voxels: Int32Array;
  readonly backgrounds: Background[];
}

export async function unpackBrain(data: BrainData): Promise<Brain> {
  const voxels: number[] = [];
  (await unpackBytes(data.mask)).forEach((inside, voxel) => inside && voxels.push(voxel));
  const backgrounds = data.backgrounds.map(async (each) => ({
    ...each,
    grayLevels: await unpackBytes(each.grayLevels),
  }));
  return { ...data, voxels: Int32Array.from(voxels), backgrounds: await Promise.all(backgrounds) };
}

/** Returns a value for every voxel of the bounding box, in units of `Z_STEP`. */
export async function unpackMap({ shape: [x, y, z], voxels }: Brain, packed: Packed): Promise<Int8Array> {
  const values = await unpackBytes(packed), map = new Int8Array(x * y * z);
  for (let i = 0; i < voxels.length; i++) map[voxels[i]] = values[i];
  return map;
}

// Noise alone seldom exceeds this |Z|.
const ACTIVE_Z_THRESHOLD = 3;

/** For each axis in turn, the slice with the greatest suprathreshold mass. The peak voxel alone may be an outlier. */
export function findPeakSlices({ shape, voxels }: Brain, map: Int8Array): number[] {
  const getWeight = (voxel: number): number => Math.max(Math.abs(map[voxel]) * Z_STEP - ACTIVE_Z_THRESHOLD, 1e-3);
  const position = [0, 0, 0], strides = [1, shape[0], shape[0] * shape[1]];
  let candidateVoxels = voxels;
  for (const axis of [2, 1, 0]) {
    const getSliceIndex = (voxel: number): number => Math.floor(voxel / strides[axis]) % shape[axis];
    const weights = new Float64Array(shape[axis]);
    for (const voxel of candidateVoxels) weights[getSliceIndex(voxel)] += getWeight(voxel);
    position[axis] = weights.indexOf(Math.max(...weights));
    candidateVoxels = candidateVoxels.filter((voxel) => getSliceIndex(voxel) === position[axis]);
  }
  return position;
}

/** A slice orientation, as axes of the bounding box. */
export interface Plane {
  readonly horizontalAxis: number;
  readonly verticalAxis: number;
  readonly normalAxis: number;
}

export const SAGITTAL: Plane = { horizontalAxis: 1, verticalAxis: 2, normalAxis: 0 };
export const CORONAL: Plane = { horizontalAxis: 0, verticalAxis: 2, normalAxis: 1 };
export const AXIAL: Plane = { horizontalAxis: 0, verticalAxis: 1, normalAxis: 2 };

/** Converts an index on the vertical axis to a screen row, with superior at the top. It is its own inverse. */
export function toScreenRow({ verticalAxis }: Plane, length: number, index: number): number {
  return verticalAxis === 2 ? length - 1 - index : index;
}

/** The range of |Z| that the colour scale spans. */
export interface ColourWindow {
  readonly minimum: number;
  readonly maximum: number;
}

/** Red to yellow, or blue to cyan where Z is negative. */
function getColour(z: number, { minimum, maximum }: ColourWindow): number[] {
  const green = 40 + 215 * clamp((Math.abs(z) - minimum) / (maximum - minimum), 0, 1);
  return Math.abs(z) < minimum ? [0, 0, 0, 0] : z > 0 ? [255, green, 0, 255] : [0, green, 255, 255];
}

function renderLayer(
  shape: number[],
  plane: Plane,
  sliceIndex: number,
  getVoxelColour: (voxel: number) => number[],
): OffscreenCanvas {
  const width = shape[plane.horizontalAxis],
    height = shape[plane.verticalAxis],
    strides = [1, shape[0], shape[0] * shape[1]];
  const image = new ImageData(width, height), canvas = new OffscreenCanvas(width, height);
  for (let y = 0; y < height; y++) {
    const start = sliceIndex * strides[plane.normalAxis] + toScreenRow(plane, height, y) * strides[plane.verticalAxis];
    for (let x = 0; x < width; x++) {
      image.data.set(getVoxelColour(start + x * strides[plane.horizontalAxis]), 4 * (y * width + x));
    }
  }
  canvas.getContext("2d")!.putImageData(image, 0, 0);
  return canvas;
}

export interface Scene {
  readonly brain: Brain;
  readonly background: Background;
  readonly map: Int8Array;
  readonly window: ColourWindow;
}

/** Sizes `canvas` to the aspect ratio of `plane`, with `pixels` along its longer side. */
export function fitCanvas(canvas: HTMLCanvasElement, { shape, voxelSize }: Brain, plane: Plane, pixels: number): void {
  const sides = [plane.horizontalAxis, plane.verticalAxis].map((axis) => shape[axis] * voxelSize[axis]);
  [canvas.width, canvas.height] = sides.map((side) => Math.ceil(pixels * side / Math.max(...sides)));
}

/** Interpolates the background, and draws the map with nearest-neighbour sampling. */
export function paintSlice(canvas: HTMLCanvasElement, scene: Scene, plane: Plane, sliceIndex: number): void {
  const { brain: { shape }, background: { upsamplingFactor, grayLevels }, map, window } = scene,
    context = canvas.getContext("2d")!;
  const upsampledShape = shape.map((length) => length * upsamplingFactor),
    upsampledSliceIndex = Math.floor((sliceIndex + 0.5) * upsamplingFactor);
  const anatomy = renderLayer(
    upsampledShape,
    plane,
    upsampledSliceIndex,
    (voxel) => [grayLevels[voxel], grayLevels[voxel], grayLevels[voxel], 255],
  );
  const overlay = renderLayer(shape, plane, sliceIndex, (voxel) => getColour(map[voxel] * Z_STEP, window));
  for (const image of [anatomy, overlay]) {
    context.imageSmoothingEnabled = image === anatomy;
    context.drawImage(image, 0, 0, canvas.width, canvas.height);
  }
}
