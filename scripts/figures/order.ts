// Plots the effect of the order on cleaning, from the table that validation/order_figures.py prints.
import * as Plot from "@observablehq/plot";
import { tsvParse } from "d3-dsv";
import { COLOURS, createAxisTitle, renderChart } from "../../lib/report/chart.ts";

const STEM = "docs/figures/order-and-cleaning";
const PANEL = { width: 300, height: 220 };
const DATASET_LABELS: Record<string, string> = { tasks: "seven real tasks" };
const METRICS = { gain: "Gain", retained: "Retained response", dof: "Degrees of freedom removed" };
const STRATEGY_COLOURS = { adaptive: COLOURS.ours, regfilt: COLOURS.gold };

const table = tsvParse(Deno.readTextFileSync(`${STEM}.tsv`));

function renderPanel(dataset: string, metric: keyof typeof METRICS): string {
  const rows = table.filter((row) => row.dataset === dataset);
  const points = rows.map((row) => ({ strategy: row.strategy, x: Number(row.order), y: Number(row[metric]) }));
  const ownOrders = [["boldrank", rows[0].default_order], ["MELODIC", rows[0].melodic_order]]
    .map(([label, order]) => ({ label, x: Number(order) })).sort((a, b) => a.x - b.x);
  const [lower, upper] = ownOrders, labelStyle = { x: "x", text: "label", frameAnchor: "top", dy: -10 } as const;
  const maxOrder = Math.max(...points.map(({ x }) => x));
  return renderChart({
    ...PANEL,
    marginTop: 40,
    marginRight: 58,
    style: { fontSize: "11px", color: COLOURS.ink },
    x: {
      type: "log",
      ticks: points.map(({ x }) => x),
      tickFormat: String,
      ...createAxisTitle(`Order (${DATASET_LABELS[dataset]})`),
    },
    y: { label: METRICS[metric], labelArrow: "none", grid: true, nice: true, ticks: 5 },
    color: { domain: Object.keys(STRATEGY_COLOURS), range: Object.values(STRATEGY_COLOURS) },
    marks: [
      Plot.ruleY([metric === "dof" ? 0 : 1], { stroke: COLOURS.noise }),
      Plot.ruleX(ownOrders, { x: "x", strokeDasharray: "3 3" }),
      Plot.text([lower], { ...labelStyle, textAnchor: "end" }),
      Plot.text([upper], { ...labelStyle, textAnchor: "start" }),
      Plot.line(points, { x: "x", y: "y", stroke: "strategy", strokeWidth: 2, marker: "dot" }),
      metric === "dof" && Plot.text(points.filter(({ x }) => x === maxOrder), {
        x: "x",
        y: "y",
        text: "strategy",
        fill: "strategy",
        textAnchor: "start",
        dx: 6,
      }) || null,
    ],
  }).text;
}

const datasets = [...new Set(table.map((row) => row.dataset))];
const panels = datasets.flatMap((dataset, row) =>
  (["gain", "retained", "dof"] as const).map((metric, column) =>
    `<g transform="translate(${column * PANEL.width} ${row * PANEL.height})">${renderPanel(dataset, metric)}</g>`
  )
);
const size = `width="${3 * PANEL.width}" height="${datasets.length * PANEL.height}"`;
const svg = `<svg xmlns="http://www.w3.org/2000/svg" ${size} style="background: white">${panels.join("")}</svg>`;
Deno.writeTextFileSync(`${STEM}.svg`, svg);
new Deno.Command(Deno.execPath(), { args: ["fmt", "--quiet", `${STEM}.svg`] }).outputSync();
