import * as Plot from "@observablehq/plot";
import { computeDiscount, estimateDiscountedOrder } from "../../../algorithms/order/criteria/discounted.ts";
import { isCountedRule } from "../../../algorithms/order/edge/candidates.ts";
import { computeGaussianJumps, computeNoiseLaw } from "../../../algorithms/order/noise_law.ts";
import { range } from "../../../compute/linalg/statistics.ts";
import { COLOURS, createAxisTitle, createLogAxis, renderChart } from "../../../report/chart.ts";
import { type Markup, renderFigure } from "../../../report/html.ts";
import type { MelodicView } from "../compare.ts";
import type { DimestSidecar, NoiseModel } from "../sidecar.ts";

export function renderSpectrumFigure(
  { WhitenedEigenvalues: values, Gamma, SmoothDimensions, Edge, Rules = [], TransientCount = 0 }: NoiseModel,
): Markup {
  const aboveCount = Rules.length,
    countedCount = Rules.filter(isCountedRule).length,
    law = computeNoiseLaw(Gamma, computeGaussianJumps(SmoothDimensions));
  const points = values.map((value, i) => [i + 1, value]).filter(([, value]) => value > 1e-3);
  const fitted = points.slice(aboveCount).map((
    [rank],
    i,
  ) => [rank, Math.max(1e-3, law.getUpperQuantile((i + 0.5) / (values.length - aboveCount)))]);
  const chart = renderChart({
    width: 704,
    x: createAxisTitle("Rank"),
    y: { ...createLogAxis(points.map(([, value]) => value)), grid: true, ...createAxisTitle("Whitened eigenvalue") },
    marks: [
      Plot.dot(points.slice(aboveCount), { r: 2.2, fill: COLOURS.noise }),
      Plot.dot(points.filter((_, i) => i < aboveCount && isCountedRule(Rules[i])), { r: 2.2, fill: COLOURS.ours }),
      Plot.dot(points.filter((_, i) => i < aboveCount && !isCountedRule(Rules[i])), { r: 2.2, fill: COLOURS.gold }),
      Plot.line(fitted, { stroke: COLOURS.ink, strokeWidth: 1.2 }),
      Plot.ruleY([Edge], { stroke: COLOURS.ink, strokeDasharray: "4 3" }),
      Plot.text([[points.length, Edge]], { text: () => "edge of the noise", textAnchor: "end", dy: -8 }),
    ],
  });
  const artefacts = aboveCount > countedCount
    ? ` The ${aboveCount - countedCount} in gold are attributed to filtering or to smooth noise, and are not counted.`
    : "";
  const caption =
    `The solid line is the fitted noise. Eigenvalues above its edge count as components: ${countedCount}, in blue.${artefacts}${
      TransientCount > 0 ? ` Artefacts in single volumes add ${TransientCount} to the count.` : ""
    }`;
  return renderFigure(chart, "Spectrum.", caption, "double");
}

export function renderMethodsFigure({ Comparison = {}, ModelOrderRange }: DimestSidecar): Markup {
  const picks = Object.entries(Comparison).map(([method, order]) => ({ method, order }));
  const fill = ({ method }: { method: string }): string =>
    method === "edge" ? COLOURS.ours : method === "melodic" ? COLOURS.melodic : COLOURS.noise;
  // Plot's own line markers are numbered across the process, which would make a page depend on earlier ones.
  const whisker = { dy: 18, stroke: COLOURS.ours };
  const chart = renderChart({
    marginLeft: 60,
    marginRight: 30,
    x: {
      ...createAxisTitle("Components"),
      ticks: 5,
      tickFormat: (tick: number) => Number.isInteger(tick) ? String(tick) : "",
    },
    y: { domain: picks.map(({ method }) => method), label: null, padding: 0.45, tickSize: 0 },
    marks: [
      Plot.barX(picks, { x: "order", y: "method", fill }),
      Plot.text(picks, { x: "order", y: "method", text: "order", textAnchor: "start", dx: 4 }),
      ModelOrderRange && [
        Plot.ruleY(["edge"], { x1: ModelOrderRange[0], x2: ModelOrderRange[1], ...whisker }),
        Plot.dot(ModelOrderRange, { x: Plot.identity, y: () => "edge", r: 1.5, fill: COLOURS.ours, ...whisker }),
      ],
      Plot.ruleX([0]),
    ],
  });
  return renderFigure(
    chart,
    "Each method's count.",
    `edge is boldrank's default method, melodic is MELODIC's own, and the others correct MELODIC's for smoothness.${
      ModelOrderRange ? " The whisker is the range of edge's count." : ""
    }`,
  );
}

export function renderCriteriaFigure({ spectrum, smoothness }: MelodicView): Markup {
  const { curves, picks } = estimateDiscountedOrder(spectrum, computeDiscount("melodic", spectrum, smoothness));
  const colours = {
    lap: COLOURS.melodic,
    bic: COLOURS.ours,
    mdl: COLOURS.green,
    aic: COLOURS.pink,
    rrn: COLOURS.noise,
  };
  const marks = (Object.keys(colours) as (keyof typeof colours)[]).flatMap((name, i) => {
    const points = Array.from(curves[name], (value, k) => [k + 1, value]), colour = colours[name];
    return [
      Plot.line(points, { stroke: colour }),
      Plot.dot([points[picks[name] - 1]], { fill: colour, r: 3.5 }),
      Plot.text([`${name} ${picks[name]}`], {
        frameAnchor: "top-left",
        dx: 56 * i,
        dy: -20,
        fill: colour,
        fontWeight: 600,
      }),
    ];
  });
  const chart = renderChart({
    x: createAxisTitle("Components"),
    y: { domain: [0, 1], ticks: 3, ...createAxisTitle("Criterion, rescaled") },
    marks,
  });
  return renderFigure(
    chart,
    "MELODIC's criteria.",
    "Each criterion selects the order at its first maximum. MELODIC uses lap, the Laplace approximation.",
  );
}

const DISCOUNT_COUNT = 25;

export function renderDiscountFigure({ spectrum, smoothness }: MelodicView): Markup {
  const melodicDiscount = computeDiscount("melodic", spectrum, smoothness),
    derived = computeDiscount("derived", spectrum, smoothness);
  const minimum = Math.min(melodicDiscount, derived) / 5, maximum = Math.max(melodicDiscount, derived) * 5;
  const computePoint = (discount: number): number[] => [
    discount,
    estimateDiscountedOrder(spectrum, discount).picks.lap,
  ];
  const discounts = [
    melodicDiscount,
    derived,
    ...range(DISCOUNT_COUNT).map((i) => minimum * (maximum / minimum) ** (i / (DISCOUNT_COUNT - 1))),
  ];
  const markDiscount = (discount: number, name: string, colour: string, onLeft: boolean): Plot.Markish[] => [
    Plot.ruleX([discount], { stroke: colour, strokeDasharray: "4 3" }),
    Plot.dot([computePoint(discount)], { fill: colour, r: 3.5 }),
    Plot.text([discount], {
      x: discount,
      text: () => name,
      frameAnchor: "top",
      dy: -14,
      fill: colour,
      textAnchor: onLeft ? "end" : "start",
    }),
  ];
  const chart = renderChart({
    x: { ...createLogAxis(discounts), ...createAxisTitle("Discount (voxels per sample)") },
    y: { zero: true, grid: true, ticks: 5, ...createAxisTitle("Components") },
    marks: [
      Plot.line(discounts.sort((a, b) => a - b).map(computePoint), { stroke: COLOURS.ink }),
      ...markDiscount(melodicDiscount, "MELODIC", COLOURS.melodic, melodicDiscount < derived),
      ...markDiscount(derived, "derived", COLOURS.noise, melodicDiscount >= derived),
    ],
  });
  return renderFigure(
    chart,
    "MELODIC's dependence on smoothness.",
    "The order that lap selects, against the number of voxels that it takes for one independent sample.",
  );
}

/** Joined runs, whose lengths are `runLengths`, get a curve each. */
export function renderNoiseSpectrumFigure(
  { TemporalSpectrum: powers }: NoiseModel,
  tr?: number,
  runLengths: readonly number[] = [powers.length],
): Markup {
  const remaining = [...powers];
  const curves = runLengths.map((T) =>
    remaining.splice(0, T).map((power, k) => [k / (2 * T * (tr ?? 1)), power]).slice(1)
  );
  const chart = renderChart({
    x: { ticks: 5, ...createAxisTitle(tr ? "Frequency (Hz)" : "Frequency (cycles per volume)") },
    y: { zero: true, grid: true, ticks: 5, ...createAxisTitle("Relative power") },
    marks: curves.flatMap((points) => [
      Plot.areaY(points, { x: "0", y: "1", fill: COLOURS.noise, fillOpacity: 0.25 / curves.length }),
      Plot.line(points, { stroke: COLOURS.ink, strokeWidth: 1 }),
    ]),
  });
  return renderFigure(chart, "Temporal spectrum of the noise.", "The edge method flattens it before counting.");
}
