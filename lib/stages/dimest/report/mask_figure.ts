import { range } from "../../../compute/linalg/statistics.ts";
import { createMaskImage, type Image } from "../../../image/image.ts";
import { computeInitialMeanAndRange } from "../../../image/mask.ts";
import { COLOURS } from "../../../report/chart.ts";
import { html, type Markup, renderFigure } from "../../../report/html.ts";
import {
  createGreyImage,
  createStrip,
  findOccupiedLevels,
  findScreenAxes,
  renderSliceLabels,
  SLICE_COUNT,
} from "../../../report/slices.ts";

function traceOutline(inside: (x: number, y: number) => boolean, width: number, height: number): string {
  let path = "";
  for (let y = 0; y <= height; y++) {
    for (let x = 0; x <= width; x++) {
      if (inside(x, y) !== inside(x - 1, y)) path += `M${x} ${y}v1`;
      if (inside(x, y) !== inside(x, y - 1)) path += `M${x} ${y}h1`;
    }
  }
  return path;
}

export async function renderMaskFigure(image: Image, voxels: Int32Array, first: number): Promise<Markup> {
  const { mean } = await computeInitialMeanAndRange(image, first),
    [mask] = createMaskImage(image.grid, voxels).stream() as Uint8Array[];
  const axes = findScreenAxes(image.grid), [across, down] = axes, occupiedLevels = findOccupiedLevels(axes, mask);
  const count = Math.min(SLICE_COUNT, occupiedLevels.length);
  const levels = range(count).map((i) => occupiedLevels[Math.floor((i + 0.5) * occupiedLevels.length / count)]);
  const slices = createStrip(axes, levels), { width, height } = slices;
  const isInside = (x: number, y: number): boolean =>
    x >= 0 && x < width && y >= 0 && y < height && mask[slices.voxels[y * width + x]] === 1;
  const path = traceOutline(isInside, width, height);
  // deno-fmt-ignore
  const chart = html`<svg viewBox="0 0 ${width * across.size} ${height * down.size}" style="max-height:200px;background:#000" role="img" aria-label="The mask over the mean image">
<g transform="scale(${across.size} ${down.size})">
<image width="${width}" height="${height}" href="${createGreyImage(slices, mean)}"/>
<path d="${path}" fill="none" stroke="${COLOURS.gold}" stroke-linecap="square" vector-effect="non-scaling-stroke"/></g>${renderSliceLabels(image.grid, axes, levels)}</svg>`;
  return renderFigure(
    chart,
    "The analysis mask,",
    "outlined on the mean of the first volumes. Left is on the left, and z is in millimetres.",
    "full",
  );
}
