// A run before and after cleaning: head motion, the volumes' weights, DVARS and two carpet plots, on one time axis.
import * as Plot from "@observablehq/plot";
import { getRow, type Matrix, tabulate } from "../../compute/linalg/matrix.ts";
import { computeSpans, range } from "../../compute/linalg/statistics.ts";
import { COLOURS, createAxisTitle, renderChart } from "../../report/chart.ts";
import { html, type Markup, renderFigure, renderPage, renderWarnings } from "../../report/html.ts";
import { encodePngDataUrl } from "../../report/slices.ts";
import { describeCleaning, summariseCleaning } from "./methods_text.ts";
import type { CleaningResult } from "./removal.ts";
import type { CleanSidecar } from "./sidecar.ts";

// The grey scale's half range, in each voxel's SDs before cleaning, so that the two carpet plots can be compared.
const GREY_RANGE_SDS = 2;

const FRAME = { width: 1068, marginLeft: 52, marginRight: 20, marginTop: 22, marginBottom: 36 };

/** For each volume of the cleaned runs, end to end, its index among the valid volumes, or −1 if it was interpolated. */
function indexValidVolumes({ Runs }: CleanSidecar): number[] {
  let validCount = 0;
  return Runs.flatMap(({ VolumeCount, UncleanedVolumes }) =>
    range(VolumeCount).map((t) => UncleanedVolumes.includes(t + 1) ? -1 : validCount++)
  );
}

function encodeCarpet(carpet: Matrix, validIndices: readonly number[]): string {
  const { rows, columns, data } = tabulate(
    carpet.rows,
    validIndices.length,
    (i, t) => getRow(carpet, i)[validIndices[t]] ?? 0,
  );
  const greys = Uint8ClampedArray.from(data, (z) => 127.5 * (1 + z / GREY_RANGE_SDS));
  return encodePngDataUrl({ width: columns, height: rows, channels: 1, data: greys });
}

function renderFigures({ sidecar, voxelSet, before, after, displacement }: CleaningResult): Markup[] {
  const { Runs } = sidecar,
    validIndices = indexValidVolumes(sidecar),
    spans = computeSpans(Runs.map(({ VolumeCount }) => VolumeCount));
  const boundaries = Plot.ruleX(spans.slice(1).map(([start]) => start + 0.5), {
    stroke: COLOURS.pink,
    strokeWidth: 2,
    strokeDasharray: "4 3",
  });
  const x = {
    domain: [0.5, validIndices.length + 0.5],
    ...createAxisTitle(Runs.length > 1 ? "Volume, through the runs end to end" : "Volume"),
  };
  const drawLine = (values: readonly number[], stroke: string): Plot.Markish =>
    Plot.line(values.map((value, t) => [t + 1, value]), { stroke, strokeWidth: 1.2 });
  const drawValid = (values: Float64Array, stroke: string): Plot.Markish =>
    drawLine(validIndices.map((i) => values[i] ?? NaN), stroke);
  const renderLines = (label: string, height: number, ...marks: Plot.Markish[]): Markup =>
    renderChart({
      ...FRAME,
      x,
      height,
      y: { zero: true, grid: true, ticks: 3, ...createAxisTitle(label) },
      marks: [boundaries, ...marks],
    });
  const renderCarpet = (carpet: Matrix): Markup =>
    renderChart({
      ...FRAME,
      x,
      height: carpet.rows + FRAME.marginTop + FRAME.marginBottom,
      marks: [
        Plot.text([voxelSet.grid.surface ? "Vertex" : "Voxel"], {
          frameAnchor: "left",
          rotate: -90,
          dx: -14,
          textAnchor: "middle",
        }),
        Plot.image([0], {
          src: encodeCarpet(carpet, validIndices),
          frameAnchor: "middle",
          width: FRAME.width - FRAME.marginLeft - FRAME.marginRight,
          height: carpet.rows,
          preserveAspectRatio: "none",
          imageRendering: "pixelated",
        }),
        boundaries,
      ],
    });
  const rowOrder = voxelSet.grid.surface
    ? "vertices, in the file's order"
    : "voxels, from the brain's edge at the top to its centre";
  const figures: [Markup | undefined, string, string][] = [
    [
      displacement && renderLines("Displacement (mm)", 124, drawValid(displacement, COLOURS.green)),
      "Head motion.",
      "The framewise displacement. Gaps are interpolated volumes.",
    ],
    [
      renderLines("Weight", 124, drawLine(Runs.flatMap(({ VolumeWeights }) => VolumeWeights!), COLOURS.ink)),
      "Volume weights.",
      "A volume has a weight of 1 if it is undisturbed, less if its excess variance was removed, and 0 if it was interpolated.",
    ],
    [
      renderLines("DVARS", 164, drawValid(before.dvars, COLOURS.melodic), drawValid(after.dvars, COLOURS.ours)),
      "DVARS.",
      `How much the image changes from one volume to the next: orange before cleaning, and blue after.${
        Runs.length > 1 ? " Dashed lines separate the runs." : ""
      }`,
    ],
    [
      renderCarpet(before.carpet),
      "Before.",
      `A row for each of ${before.carpet.rows} ${rowOrder}. Motion shows as vertical bands, and interpolated volumes are plain grey.`,
    ],
    [
      renderCarpet(after.carpet),
      "After.",
      "The same rows, on the same scale. Spatial ICA leaves most of what is global, such as the effects of breathing.",
    ],
  ];
  return figures.flatMap(([chart, title, caption]) => chart ? renderFigure(chart, title, caption, "full") : []);
}

export function renderCleaningReport(cleaned: CleaningResult, title: string): string {
  const { sidecar } = cleaned, { DvarsMotionCorrelation: r, VarianceLeft, VoxelCount, VolumeCount } = sidecar;
  const statistics = [
    `${VoxelCount.toLocaleString("en")} ${
      cleaned.voxelSet.grid.surface ? "vertices" : "voxels"
    } by ${VolumeCount} valid volumes`,
    `${Math.round(100 * VarianceLeft)}% of the variance left`,
    r
      ? `DVARS correlates with head motion at r = ${r.Before.toFixed(2)} before cleaning, and ${
        r.After.toFixed(2)
      } after`
      : "head motion is not known",
  ];
  // deno-fmt-ignore
  return renderPage(title, html`<p class="answer">${summariseCleaning(sidecar)}.</p>
<p>A weak, diffuse response may have been reduced by about ${Math.round(100 * sidecar.ResponseReduction!)}%. That loss is
larger in people who move, which matters when groups differ in motion.</p>
<p class="note">${statistics.join(" · ")}.</p>
${renderWarnings(sidecar.Warnings)}
<div class="figures">${renderFigures(cleaned)}</div>
<h2>Methods</h2>
<p>${describeCleaning(cleaned)}</p>
<p class="note">Components removed: ${sidecar.NoiseComponents.join(", ") || "none"}.</p>`, []);
}
