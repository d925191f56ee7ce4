// Redraws the figure and the tables of docs/methods/published.md.
// The published values are from Patrick Sadil's post "FSL's MELODIC and Smoothing".
import * as Plot from "@observablehq/plot";
import { computeDiscount, estimateDiscountedOrder } from "../../lib/algorithms/order/criteria/discounted.ts";
import { median, range } from "../../lib/compute/linalg/statistics.ts";
import { getCoordinates } from "../../lib/image/grid.ts";
import { COLOURS, createAxisTitle, renderChart } from "../../lib/report/chart.ts";
import type { OrderEstimate } from "../../lib/stages/dimest/dimest.ts";
import { DIMEST_STAGE } from "../../lib/stages/dimest/stage.ts";
import { runStage } from "../../lib/workflow/runner.ts";
import { type Method, simulate, type SimulateOptions } from "../../mod.ts";
import { formatMarkdownTable, publishTable } from "../generated.ts";

const PAGE = "docs/methods/published.md";

// FWHM, then the published resels, fitted r, and order.
const SMOOTHED = [
  [0, 0.061, 1.08, 12],
  [1, 0.541, 1.18, 1],
  [1.5, 2.846, 3.54, 1],
  [2, 7.859, 9.31, 59],
  [2.5, 15.549, 17.99, 120],
  [3, 26.864, 30.74, 156],
  [4, 63.491, 71.38, 157],
];
// FWHM, then the published FWHM in z, resels, and fitted r.
const IN_PLANE = [
  [1.5, 0.38, 0.768, 2.38],
  [2, 0.39, 1.533, 4.52],
  [2.5, 0.42, 2.6, 7],
  [3, 0.43, 3.885, 9.96],
  [4, 0.44, 7.054, 17.3],
];
// A discount, and the published lap/bic at each number of volumes.
const VOLUMES = [200, 400, 800];
const DISCOUNTS: [number, string][] = [
  [0.05, "125/45 290/94 640/194"],
  [0.1, "55/1 184/1 510/1"],
  [0.2, "1/1 42/1 287/1"],
  [0.4, "1/1 1/1 6/1"],
  [0.6, "1/1 1/1 1/1"],
  [1, "1/1 1/1 1/1"],
  [1.5, "1/1 1/1 1/1"],
  [2, "1/1 1/1 105/1"],
  [2.5, "1/1 22/1 213/1"],
  [3, "1/1 58/1 288/1"],
  [4, "13/1 110/1 378/1"],
];

/** The estimates for one noise run, without its data. */
type Trial = Pick<OrderEstimate, "sidecar"> & Required<NonNullable<OrderEstimate["comparison"]>>;

/** Estimates `count` noise runs with consecutive seeds. The mask excludes `margin` voxels at each face of the grid. */
async function runTrials(count: number, options: SimulateOptions, margin: number[]): Promise<Trial[]> {
  const results: Trial[] = [];
  for (const seed of range(count)) {
    const { run } = simulate({ ...options, sources: 0, maskShape: "box", seed: seed + 1 }), [x, y, z] = run.shape;
    const isInside = (voxel: number): boolean =>
      getCoordinates([x, y, z], voxel).every((coordinate, axis) =>
        coordinate >= margin[axis] && coordinate < run.shape[axis] - margin[axis]
      );
    const { sidecar, comparison } = await runStage(
      DIMEST_STAGE,
      { ...run, mask: run.mask.map((_, voxel) => Number(isInside(voxel))) },
      {},
      { compare: true },
    );
    results.push({ sidecar, ...comparison } as Trial);
  }
  return results;
}

const runSmoothNoiseTrials = (fwhm: number[]): Promise<Trial[]> =>
  runTrials(5, { grid: [48, 48, 30], volumes: 400, fwhm }, [4, 4, 3]);
const computeMedian = (runs: Trial[], measure: (trial: Trial) => number): number =>
  Number(median(runs.map(measure)).toPrecision(3));
const METHODS: Method[] = ["melodic", "derived", "matched", "edge"];
const getMedianOrders = (runs: Trial[]): number[] =>
  METHODS.map((method) => computeMedian(runs, (trial) => trial.orders[method]!));

/**
 * Returns the table cells for the resels, the `matched` discount and the `edge` discount, with published values in
 * brackets.
 */
function formatDiscounts(runs: Trial[], resels: number, r: number): (string | number)[] {
  const matched = computeMedian(
    runs,
    ({ melodic }) => computeDiscount("matched", melodic.spectrum, melodic.smoothness),
  );
  return [
    `${computeMedian(runs, ({ sidecar }) => sidecar.Resels!)} (${resels})`,
    `${matched} (${r})`,
    computeMedian(runs, ({ sidecar }) => sidecar.Discount),
  ];
}

const DISCOUNT_HEADINGS = ["resels", "`matched` r", "`edge` r"],
  METHOD_HEADINGS = METHODS.map((method) => `\`${method}\``);

const smoothedRows = [], points: { fwhm: number; method: Method; order: number }[] = [];
for (const [fwhm, resels, r, order] of SMOOTHED) {
  const runs = await runSmoothNoiseTrials([fwhm]), [melodic, ...others] = getMedianOrders(runs);
  smoothedRows.push([fwhm, ...formatDiscounts(runs, resels, r), `${melodic} (${order})`, ...others]);
  getMedianOrders(runs).forEach((order, i) => points.push({ fwhm, method: METHODS[i], order }));
}
publishTable(PAGE, "smoothed", formatMarkdownTable(["FWHM", ...DISCOUNT_HEADINGS, ...METHOD_HEADINGS], smoothedRows));

const inPlaneRows = [];
for (const [fwhm, z, resels, r] of IN_PLANE) {
  const runs = await runSmoothNoiseTrials([fwhm, fwhm, 0]);
  inPlaneRows.push([
    fwhm,
    `${computeMedian(runs, ({ sidecar }) => sidecar.FWHM[2]!)} (${z})`,
    ...formatDiscounts(runs, resels, r),
    ...getMedianOrders(runs),
  ]);
}
publishTable(
  PAGE,
  "in-plane",
  formatMarkdownTable(["FWHM", "FWHM in z", ...DISCOUNT_HEADINGS, ...METHOD_HEADINGS], inPlaneRows),
);

const white: Trial[][] = [];
for (const volumes of VOLUMES) white.push(await runTrials(8, { grid: [20, 20, 20], volumes, fwhm: 0 }, [0, 0, 0]));
const formatPicks = (runs: Trial[], r: number): string =>
  (["lap", "bic"] as const).map((name) =>
    computeMedian(runs, ({ melodic }) => estimateDiscountedOrder(melodic.spectrum, r).picks[name])
  ).join("/");
publishTable(
  PAGE,
  "discounts",
  formatMarkdownTable(
    ["r", ...VOLUMES.map((volumes) => `${volumes} volumes`)],
    [
      ...DISCOUNTS.map((
        [r, published],
      ) => [r, ...white.map((runs, i) => `${formatPicks(runs, r)} (${published.split(" ")[i]})`)]),
      ["`edge`", ...white.map((runs) => computeMedian(runs, ({ sidecar }) => sidecar.ModelOrder))],
    ],
  ),
);

const LABELS = { melodic: "MELODIC", derived: "derived", matched: "matched", edge: "boldrank (edge)" };
const figure = renderChart({
  width: 640,
  height: 300,
  marginLeft: 50,
  marginRight: 110,
  style: { fontSize: "12px", color: COLOURS.ink, background: "white" },
  color: { domain: METHODS, range: [COLOURS.melodic, COLOURS.noise, COLOURS.green, COLOURS.ours] },
  x: createAxisTitle("Smoothing (FWHM in voxels)"),
  y: { grid: true, insetBottom: 8, ...createAxisTitle("Components found in pure noise") },
  marks: [
    Plot.line(points, { x: "fwhm", y: "order", stroke: "method", strokeWidth: 2 }),
    Plot.dot(points, { x: "fwhm", y: "order", fill: "method" }),
    Plot.text(points.slice(-METHODS.length), {
      x: "fwhm",
      y: "order",
      fill: "method",
      text: ({ method }) => LABELS[method as Method],
      textAnchor: "start",
      dx: 8,
    }),
  ],
});
Deno.writeTextFileSync(
  "docs/figures/order-and-smoothing.svg",
  figure.text.replace("<svg", '<svg xmlns="http://www.w3.org/2000/svg"'),
);
