import { plot, type PlotOptions, type ScaleOptions } from "@observablehq/plot";
import { parseHTML } from "linkedom";
import { range } from "../compute/linalg/statistics.ts";
import { Markup } from "./html.ts";

/** Okabe and Ito's colours, which stay distinct under colour blindness. */
export const COLOURS = {
  ours: "#0072b2",
  melodic: "#d55e00",
  noise: "#8a939d",
  ink: "#1b1f24",
  green: "#009e73",
  pink: "#cc79a7",
  gold: "#e69f00",
};

/** Draws a chart as SVG, with no browser. */
export function renderChart(options: PlotOptions): Markup {
  const { document } = parseHTML("<html></html>") as unknown as Pick<PlotOptions, "document">;
  const frame = {
    width: 340,
    height: 250,
    marginTop: 26,
    marginBottom: 38,
    marginLeft: 42,
    style: { fontSize: "11px" },
  };
  // Two decimal places are visually exact, and halve the file size.
  const svg = String(plot({ document, ...frame, ...options })).replace(
    / (d|cx|cy|transform)="[^"]*"/g,
    (attribute) => attribute.replace(/(\.\d\d)\d+/g, "$1"),
  );
  return new Markup(svg);
}

/** Labels only the integer ticks of an axis of counts. */
export function formatIntegerTick(tick: number): string {
  return Number.isInteger(tick) ? String(tick) : "";
}

/** Returns the options for a centred axis title. */
export function createAxisTitle(label: string): { label: string; labelAnchor: "center"; labelArrow: "none" } {
  return { label, labelAnchor: "center", labelArrow: "none" };
}

/** A logarithmic axis for these values, with only as many ticks as Plot will label. */
export function createLogAxis(values: readonly number[]): ScaleOptions {
  const minimum = Math.min(...values), maximum = Math.max(...values);
  const steps = maximum > 1e3 * minimum ? [1] : maximum > 1e2 * minimum ? [1, 3] : [1, 2, 5];
  const ticks = range(20).flatMap((i) => steps.map((step) => Number(`${step}e${i - 6}`)));
  return { type: "log", ticks: ticks.filter((tick) => tick >= minimum && tick <= maximum), tickFormat: String };
}
