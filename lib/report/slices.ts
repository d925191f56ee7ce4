// Axial slices of a grid in screen orientation: left is on the left, and anterior is at the top.
import { Buffer } from "node:buffer";
import { encode, type ImageData } from "fast-png";
import { quantile, range } from "../compute/linalg/statistics.ts";
import { getCoordinates, getStrides, type Grid } from "../image/grid.ts";
import { html, type Markup } from "./html.ts";

export const SLICE_COUNT = 7;

interface Axis {
  /** The index of the grid's axis. */
  readonly axis: number;
  /** Whether the grid's axis has the same direction as the screen's. */
  readonly forward: boolean;
  /** In voxels. */
  readonly length: number;
  /** The voxel size in millimetres. */
  readonly size: number;
  /** The term that `position` along this axis contributes to a voxel index. */
  offset(position: number): number;
}

/** Returns the grid's axes that are closest to the directions right, posterior and superior. */
export function findScreenAxes({ shape, affine, voxelSize }: Grid): Axis[] {
  const free = [0, 1, 2], flat = shape.indexOf(1);
  return [2, 1, 0].map((world) => {
    free.sort((a, b) => Math.abs(affine[world][b] / voxelSize[b]) - Math.abs(affine[world][a] / voxelSize[a]));
    const [axis] = free.splice(world === 2 && flat >= 0 ? free.indexOf(flat) : 0, 1), length = shape[axis];
    const forward = affine[world][axis] >= 0 !== (world === 1);
    return {
      axis,
      forward,
      length,
      size: voxelSize[axis],
      offset: (at: number) => getStrides(shape)[axis] * (forward ? at : length - 1 - at),
    };
  }).reverse();
}

/** A row of slices, with the voxel index of each pixel. */
export interface Strip {
  readonly width: number;
  readonly height: number;
  readonly voxels: Int32Array;
}

export function createStrip([across, down, up]: Axis[], levels: readonly number[]): Strip {
  const width = levels.length * across.length, height = down.length, voxels = new Int32Array(width * height);
  for (let y = 0, at = 0; y < height; y++) {
    for (const level of levels) {
      const start = down.offset(y) + up.offset(level);
      for (let x = 0; x < across.length; x++) voxels[at++] = start + across.offset(x);
    }
  }
  return { width, height, voxels };
}

/** In millimetres. */
export function getWorldCoordinates({ shape, affine }: Grid, voxel: number): number[] {
  const [i, j, k] = getCoordinates(shape, voxel);
  return affine.map((row) => row[0] * i + row[1] * j + row[2] * k + row[3]);
}

/** SVG text that gives the z coordinate at the centre of each slice of a strip. Its units are millimetres. */
export function renderSliceLabels(grid: Grid, [across, down, up]: Axis[], levels: readonly number[]): Markup[] {
  const centre = across.offset(across.length >> 1) + down.offset(down.length >> 1), width = across.length * across.size;
  const fontSize = down.length * down.size / 15;
  return levels.map((level, i) => {
    const z = Math.round(getWorldCoordinates(grid, centre + up.offset(level))[2]);
    // deno-fmt-ignore
    return html`<text x="${i * width + fontSize / 3}" y="${fontSize}" font-size="${fontSize}" fill="#fff" stroke="#000" stroke-width="${fontSize / 5}" paint-order="stroke">z = ${z}</text>`;
  });
}

/** Returns the indices of the slices in which `mask` has a voxel, from inferior to superior. */
export function findOccupiedLevels(axes: Axis[], mask: Uint8Array): number[] {
  return range(axes[2].length).filter((level) => createStrip(axes, [level]).voxels.some((voxel) => mask[voxel]));
}

export function encodePngDataUrl(image: ImageData): string {
  return `data:image/png;base64,${Buffer.from(encode(image)).toString("base64")}`;
}

export function createGreyImage({ width, height, voxels }: Strip, volume: ArrayLike<number>): string {
  const pixels = Float32Array.from(voxels, (voxel) => volume[voxel] || 0), white = quantile(pixels, 0.995) || 1;
  const data = Uint8ClampedArray.from(pixels, (value) => 255 * value / white);
  return encodePngDataUrl({ width, height, channels: 1, data });
}
