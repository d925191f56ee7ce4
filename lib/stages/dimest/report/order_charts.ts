// The charts and table columns that compare many runs' orders, for the study's and the audit's reports.
import * as Plot from "@observablehq/plot";
import { COLOURS, createAxisTitle, renderChart } from "../../../report/chart.ts";
import { type Markup, renderFigure } from "../../../report/html.ts";
import type { TableColumns } from "../../../report/table.ts";
import type { RunMetrics } from "../metrics.ts";

/** Another program's order, against which boldrank's `-d` is plotted. */
export interface OrderComparison<Run> {
  readonly title: string;
  getOrder(run: Run): number | undefined;
  /** The runs to circle. */
  readonly highlighted: readonly Run[];
}

export const ESTIMATE_COLUMNS: TableColumns<RunMetrics> = {
  "Count": {
    description: "The number of components above the noise, from which the order is derived.",
    render: (run) => run.count,
  },
  "Range": {
    description: "The count under a stricter and a more lenient noise model.",
    render: (run) => run.countRange?.join("–"),
  },
  "-d": {
    description: "The order to give MELODIC, which allows for any outlier volumes.",
    render: (run) => run.melodicDim,
  },
};

const HIGHLIGHT = { y: "melodicDim", r: 6, stroke: COLOURS.ink, strokeWidth: 1 };

function getDotOptions(runs: readonly RunMetrics[]): Plot.DotOptions {
  return { y: "melodicDim", fill: COLOURS.ours, r: runs.length > 300 ? 1.8 : 3, fillOpacity: 0.65 };
}

function createOrderAxis<Run extends RunMetrics>(
  runs: readonly Run[],
  { getOrder }: OrderComparison<Run>,
): { domain: number[]; ticks: number } {
  const maximum = runs.reduce((maximum, run) => Math.max(maximum, run.melodicDim, getOrder(run) ?? 0), 5);
  return { domain: [0, 1.05 * maximum], ticks: 5 };
}

export function renderComparisonChart<Run extends RunMetrics>(
  runs: readonly Run[],
  other: OrderComparison<Run>,
): Markup {
  const axis = createOrderAxis(runs, other), diagonal = axis.domain.map((end) => [end, end]);
  return renderChart({
    x: { ...axis, ...createAxisTitle(other.title) },
    y: { ...axis, grid: true, ...createAxisTitle("boldrank's -d") },
    marks: [
      Plot.line(diagonal, { stroke: COLOURS.noise, strokeDasharray: "4 3" }),
      Plot.dot(runs, { ...getDotOptions(runs), x: other.getOrder }),
      Plot.dot(other.highlighted, { ...HIGHLIGHT, x: other.getOrder }),
    ],
  });
}

export function renderSmoothnessFigure<Run extends RunMetrics>(
  runs: readonly Run[],
  other: OrderComparison<Run>,
  caption: string,
): Markup {
  const chart = renderChart({
    x: { ticks: 5, inset: 10, ...createAxisTitle("FWHM (voxels)") },
    y: { ...createOrderAxis(runs, other), grid: true, ...createAxisTitle("Order") },
    marks: [
      Plot.dot(runs, { ...getDotOptions(runs), x: "fwhm", y: other.getOrder, fill: COLOURS.melodic }),
      Plot.dot(runs, { ...getDotOptions(runs), x: "fwhm" }),
      Plot.dot(other.highlighted, { ...HIGHLIGHT, x: "fwhm" }),
    ],
  });
  return renderFigure(chart, "Order and smoothness.", caption);
}
