import * as Plot from "@observablehq/plot";
import { COLOURS, createAxisTitle, createLogAxis, renderChart } from "../../../report/chart.ts";
import { type Markup, renderFigure } from "../../../report/html.ts";
import { readDisplacements } from "../../preprocess/motion.ts";
import type { OrderEstimate } from "../dimest.ts";

// In SDs of the noise. A repeated or interpolated volume has a deviation of 0, which a logarithmic axis cannot show.
const MIN_PLOTTED_DEVIATION = 0.1;

/** Plots each volume's deviation from the median volume, the outlier volumes, and head motion if it is known. */
export function renderVolumeFigures({ sidecar, prepared }: OrderEstimate): Markup[] {
  const { input, deviations, plan: { first } } = prepared, displacements = readDisplacements(input, first);
  const toPoints = (values: Float64Array): number[][] => Array.from(values, (value, t) => [first + t + 1, value]);
  const points = toPoints(deviations.map((value) => Math.max(value, MIN_PLOTTED_DEVIATION))),
    { SpoiledVolumes = [] } = sidecar;
  const x = { domain: [first, first + points.length + 1], ...createAxisTitle("Volume") },
    frame = { width: 1068, height: 150, x };
  const outliers = Plot.ruleX(SpoiledVolumes, { stroke: COLOURS.melodic, strokeWidth: 3, strokeOpacity: 0.5 });
  const shown = [0.5, 2, ...points.map(([, value]) => value).filter(Number.isFinite)];
  const distances = renderChart({
    ...frame,
    y: {
      ...createLogAxis(shown),
      domain: [Math.min(...shown), Math.max(...shown)],
      grid: true,
      ...createAxisTitle("Deviation (noise SDs)"),
    },
    marks: [outliers, Plot.line(points, { stroke: COLOURS.ink, strokeWidth: 1 })],
  });
  const outlierNote = SpoiledVolumes.length > 0 ? "Orange marks the outlier volumes." : "No volume is an outlier.";
  const caption =
    `The median over the voxels of each volume's deviation from the baseline, before any filtering. Motion raises it. ${outlierNote}`;
  const figures = [renderFigure(distances, "Volume deviations.", caption, "full")];
  if (!displacements) return figures;
  const motion = renderChart({
    ...frame,
    y: { zero: true, grid: true, ticks: 3, ...createAxisTitle("Displacement (mm)") },
    marks: [outliers, Plot.line(toPoints(displacements), { stroke: COLOURS.green, strokeWidth: 1 })],
  });
  return [...figures, renderFigure(motion, "Head motion.", "The framewise displacement.", "full")];
}
