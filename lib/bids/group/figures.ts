// The charts of the study's report.
import * as Plot from "@observablehq/plot";
import { computeCorrelation } from "../../algorithms/denoise/quality.ts";
import { median, range } from "../../compute/linalg/statistics.ts";
import { COLOURS, createAxisTitle, formatIntegerTick, renderChart } from "../../report/chart.ts";
import { html, type Markup, renderFigure } from "../../report/html.ts";
import { renderComparisonChart, renderSmoothnessFigure } from "../../stages/dimest/report/order_charts.ts";
import { MAX_MOTION_CORRELATION } from "./flags.ts";
import type { GroupRun } from "./stratum.ts";

// A correlation across fewer runs is too uncertain to state.
const MIN_RUNS_FOR_CORRELATION = 5;
// More rows than this make the cells of a half-width matrix too small to label.
const MAX_LABELLED_NETWORKS = 45;

export function isFlagged({ flags }: GroupRun): boolean {
  return flags.length > 0;
}

export function renderOrderFigures(runs: readonly GroupRun[]): Markup[] {
  const dims = runs.map(({ melodicDim }) => melodicDim),
    interval = Math.ceil(dims.reduce((a, b) => Math.max(a, b), 1) / 25);
  const histogram = renderChart({
    x: { zero: true, ticks: 5, ...createAxisTitle("boldrank's -d") },
    y: { grid: true, ticks: 5, tickFormat: formatIntegerTick, ...createAxisTitle("Runs") },
    marks: [Plot.rectY(dims, { ...Plot.binX({ y: "count" }, { interval }), fill: COLOURS.ours }), Plot.ruleY([0])],
  });
  const melodic = {
    title: "MELODIC's own order",
    getOrder: (run: GroupRun) => run.melodicOrder,
    highlighted: runs.filter(isFlagged),
  };
  return [
    renderFigure(histogram, "The runs' orders.", `The median is ${median(dims)}.`),
    renderFigure(
      renderComparisonChart(runs, melodic),
      "Comparison with MELODIC.",
      "The dashed line marks agreement. In every chart, flagged runs are circled.",
    ),
    renderSmoothnessFigure(runs, melodic, "boldrank's -d is in blue, and MELODIC's own order in orange."),
  ];
}

/** States whether the degrees of freedom lost depend on head motion across the runs. Empty if they are too few. */
export function describeCostAgainstMotion(runs: readonly GroupRun[]): string {
  const measured = runs.filter(({ cleaning, meanDisplacement }) => cleaning && meanDisplacement !== undefined);
  const r = measured.length < MIN_RUNS_FOR_CORRELATION ? undefined : computeCorrelation(
    Float64Array.from(measured, (run) => run.meanDisplacement!),
    Float64Array.from(measured, (run) => run.cleaning!.lostDegreesOfFreedom),
  );
  return r === undefined
    ? ""
    : `Across ${measured.length} runs, the degrees of freedom lost to cleaning correlate with mean head motion at r = ${
      r.toFixed(2)
    }.`;
}

type ScatterAxis = [title: string, getValue: (run: GroupRun) => number | undefined];

export function renderCleaningFigures(runs: readonly GroupRun[]): (Markup | false)[] {
  const cleaned = runs.filter(({ cleaning }) => cleaning);
  if (cleaned.length === 0) return [];
  const renderScatter = ([xTitle, x]: ScatterAxis, [yTitle, y]: ScatterAxis, ...marks: Plot.Markish[]): Markup =>
    renderChart({
      x: { zero: true, nice: true, ticks: 5, ...createAxisTitle(xTitle) },
      y: { zero: true, nice: true, grid: true, ticks: 5, ...createAxisTitle(yTitle) },
      marks: [
        ...marks,
        Plot.dot(cleaned, { x, y, fill: COLOURS.ours, fillOpacity: 0.65 }),
        Plot.dot(cleaned.filter(isFlagged), { x, y, r: 6, stroke: COLOURS.ink, strokeWidth: 1 }),
      ],
    });
  return [
    renderFigure(
      renderScatter(["Order", (run) => run.order], ["Components removed", (run) => run.cleaning!.removedCount]),
      "Components removed.",
      `The median is ${median(cleaned.map(({ cleaning }) => cleaning!.removedCount))}.`,
    ),
    cleaned.some(({ meanDisplacement }) => meanDisplacement) && renderFigure(
      renderScatter(
        ["Mean framewise displacement (mm)", (run) => run.meanDisplacement],
        ["Degrees of freedom lost", (run) => run.cleaning!.lostDegreesOfFreedom],
      ),
      "The cost of cleaning.",
      `${
        describeCostAgainstMotion(runs)
      } If the cost rises with motion, groups that differ in motion also differ in what cleaning removed.`,
    ),
    cleaned.some(({ cleaning }) => cleaning!.motionAfter) && renderFigure(
      renderScatter(
        ["Correlation before cleaning", (run) => run.cleaning!.motionBefore],
        ["Correlation after cleaning", (run) => run.cleaning!.motionAfter],
        Plot.line([[0, 0], [1, 1]], { stroke: COLOURS.noise, strokeDasharray: "4 3" }),
        Plot.ruleY([MAX_MOTION_CORRELATION], { stroke: COLOURS.melodic }),
      ),
      "Remaining motion.",
      "The correlation of DVARS with head motion. Cleaning lowered it for runs below the dashed line. Runs above the orange line are flagged.",
    ),
  ];
}

export function renderNetworkFigure(names: readonly string[], matrix: readonly number[][], title: string): Markup {
  const cells = matrix.flatMap((row, i) => row.flatMap((r, j) => i === j || Number.isNaN(r) ? [] : { i, j, r }));
  const limit = Math.ceil(10 * cells.reduce((maximum, { r }) => Math.max(maximum, Math.abs(r)), 0.1)) / 10;
  const color = { type: "diverging", scheme: "BuRd", domain: [-limit, limit] } as const, indices = range(names.length);
  const margin = Math.min(160, 34 + 5.5 * Math.max(...names.map(({ length }) => length)));
  const ticks = indices.filter((i) => i % Math.ceil(names.length / MAX_LABELLED_NETWORKS) === 0);
  const axis = {
    domain: indices,
    ticks,
    tickFormat: (i: number) => names[i],
    padding: 0,
    tickSize: 0,
    ...createAxisTitle("Group map"),
  };
  const chart = renderChart({
    width: 520,
    height: 520,
    marginTop: 20,
    marginLeft: margin,
    marginBottom: margin,
    style: { fontSize: "9px" },
    x: { ...axis, tickRotate: -90 },
    y: axis,
    color,
    marks: [
      Plot.cell(cells, {
        x: "j",
        y: "i",
        fill: "r",
        title: ({ i, j, r }) => `${names[i]} and ${names[j]}: ${r.toFixed(2)}`,
      }),
    ],
  });
  const shadeCount = 40, width = 2 * limit / shadeCount;
  const legend = renderChart({
    width: 520,
    height: 46,
    marginTop: 0,
    marginLeft: margin,
    marginBottom: 34,
    x: { ticks: 5, ...createAxisTitle(title) },
    color,
    marks: [
      Plot.rect(range(shadeCount).map((i) => i * width - limit), {
        x1: (r) => r,
        x2: (r) => r + width,
        fill: (r) => r + width / 2,
      }),
    ],
  });
  return renderFigure(html`${chart}${legend}`, `${title}.`, "Point at a cell to read its value.");
}
