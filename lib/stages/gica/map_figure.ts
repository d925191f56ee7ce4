// Static overlays of maps on the mean image. The page embeds that image once, and each map adds only its coloured voxels.
import * as Plot from "@observablehq/plot";
import type { Component } from "../../algorithms/ica/decompose.ts";
import { computeProbabilityMap, thresholdMap } from "../../algorithms/ica/mixture/threshold.ts";
import { clamp, range } from "../../compute/linalg/statistics.ts";
import { createColumnLookup, type VoxelSet } from "../../image/grid_geometry.ts";
import { createMaskVolume } from "../../image/image.ts";
import { createAxisTitle, renderChart } from "../../report/chart.ts";
import { html, type Markup } from "../../report/html.ts";
import {
  createGreyImage,
  createStrip,
  encodePngDataUrl,
  findOccupiedLevels,
  findScreenAxes,
  getWorldCoordinates,
  renderSliceLabels,
  SLICE_COUNT,
} from "../../report/slices.ts";

/** The range of |Z| that the colour scale spans. */
const Z_RANGE = { minimum: 2, maximum: 8 };

const SHADE_COUNT = 16;
const RAMP = range(SHADE_COUNT).map((shade) => Math.round(60 + 195 * shade / (SHADE_COUNT - 1)));
// Transparent, then red to yellow, then blue to cyan.
const PALETTE = [
  [0, 0, 0, 0],
  ...RAMP.map((green) => [255, green, 0, 255]),
  ...RAMP.map((green) => [0, green, 255, 255]),
];

function getColour(z: number): number {
  const shade = Math.floor(SHADE_COUNT * (Math.abs(z) - Z_RANGE.minimum) / (Z_RANGE.maximum - Z_RANGE.minimum));
  return z ? 1 + (z < 0 ? SHADE_COUNT : 0) + clamp(shade, 0, SHADE_COUNT - 1) : 0;
}

/** The legend of the maps' colours, from the most negative Z to the most positive. */
export function renderColourBar(): Markup {
  const { minimum, maximum } = Z_RANGE, interval = (maximum - minimum) / SHADE_COUNT;
  const starts = range(SHADE_COUNT).flatMap((shade) => [minimum + shade * interval, -minimum - (shade + 1) * interval]);
  const chart = renderChart({
    width: 420,
    height: 48,
    marginTop: 0,
    marginLeft: 12,
    marginBottom: 34,
    x: { ticks: [-maximum, -5, -minimum, minimum, 5, maximum], ...createAxisTitle("Z") },
    marks: [Plot.rect(starts, {
      x1: (z) => z,
      x2: (z) => z + interval,
      fill: (z) => `rgb(${PALETTE[getColour(z + interval / 2)].slice(0, 3)})`,
    })],
  });
  return html`<div class="colour-bar">${chart}</div>`;
}

/** Gives the largest |Z| of `map`, and its world coordinates. */
export function describePeak({ grid, voxels }: VoxelSet, map: Float32Array): string {
  const column = map.reduce((best, z, i) => Math.abs(z) > Math.abs(map[best]) ? i : best, 0);
  return `peak Z = ${map[column].toFixed(1)} at (${
    getWorldCoordinates(grid, voxels[column]).map(Math.round).join(", ")
  })`;
}

export interface MapPainter {
  /** Every painted map references it, so the page must include it once. */
  readonly background: Markup;
  paint(component: Component): Markup;
}

export function createMapPainter(voxelSet: VoxelSet, mean: Float32Array): MapPainter {
  const axes = findScreenAxes(voxelSet.grid),
    [horizontalAxis, verticalAxis] = axes,
    columnLookup = createColumnLookup(voxelSet);
  const sliceIndices = findOccupiedLevels(axes, createMaskVolume(voxelSet.grid, voxelSet.voxels)),
    fullStrip = createStrip(axes, sliceIndices);
  const sliceColumns = sliceIndices.map((sliceIndex) =>
    createStrip(axes, [sliceIndex]).voxels.map((v) => columnLookup[v]).filter((c) => c >= 0)
  );
  const count = Math.min(SLICE_COUNT, sliceIndices.length);
  const bands = range(count).map((band) =>
    range(sliceIndices.length).filter((i) => (i * count / sliceIndices.length | 0) === band)
  );

  /** From each band of slices, selects the one with the greatest sum of squared Z. */
  function chooseSlices(thresholded: Float32Array): number[] {
    const energies = sliceColumns.map((columns) =>
      columns.reduce((total, column) => total + thresholded[column] ** 2, 0)
    );
    return bands.map((band) =>
      band.reduce((best, i) => energies[i] > energies[best] ? i : best, band[band.length >> 1])
    );
  }

  function paint({ map, mixture }: Component): Markup {
    const thresholded = thresholdMap(map, mixture, computeProbabilityMap(map, mixture)).at(-1)!,
      selectedSlices = chooseSlices(thresholded);
    const { width, height, voxels } = createStrip(axes, selectedSlices.map((i) => sliceIndices[i])),
      data = new Uint8Array(voxels.length);
    voxels.forEach((voxel, pixel) =>
      data[pixel] = columnLookup[voxel] < 0 ? 0 : getColour(thresholded[columnLookup[voxel]])
    );
    const overlay = encodePngDataUrl({ width, height, channels: 1, data, palette: PALETTE }),
      side = horizontalAxis.length;
    // deno-fmt-ignore
    const backgrounds = selectedSlices.map((i, position) => html`<svg x="${position * side}" width="${side}" height="${height}"><use href="#brain" x="${-i * side}"/></svg>`);
    const labels = renderSliceLabels(voxelSet.grid, axes, selectedSlices.map((i) => sliceIndices[i]));
    // deno-fmt-ignore
    return html`<svg class="map" viewBox="0 0 ${width * horizontalAxis.size} ${height * verticalAxis.size}" role="img" aria-label="The map">
<g transform="scale(${horizontalAxis.size} ${verticalAxis.size})">${backgrounds}<image width="${width}" height="${height}" href="${overlay}"/></g>${labels}</svg>`;
  }

  // deno-fmt-ignore
  const background = html`<svg width="0" height="0" style="position:absolute"><image id="brain" width="${fullStrip.width}" height="${fullStrip.height}" href="${createGreyImage(fullStrip, mean)}"/></svg>`;
  return { background, paint };
}
