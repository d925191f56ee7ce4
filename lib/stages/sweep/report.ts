import { basename } from "node:path";
import * as Plot from "@observablehq/plot";
import type { SweepPoint, SweepSidecar } from "./sidecar.ts";
import { buildSweepTable, formatSweepAdvice, ICA_NAMES, selectReferencePoints } from "./table.ts";
import { COLOURS, createAxisTitle, renderChart } from "../../report/chart.ts";
import { html, type Markup, renderFigure, renderPage, renderWarnings } from "../../report/html.ts";

const MEASURES = {
  Match: "Match with the planted networks",
  StableComponentCount: "Stable components",
  DegreesOfFreedomSpent: "Share of the degrees of freedom spent",
};

/** Plots `measure` against the order. Each kind of ICA is circled and labelled at its own default order. */
export function renderSweepChart(
  sidecar: SweepSidecar,
  measure: keyof typeof MEASURES,
  plotOptions?: Plot.PlotOptions,
): Markup {
  const position = { x: "ComponentCount", y: measure }, referencePoints = selectReferencePoints(sidecar);
  const getColour = ({ Decomposition }: SweepPoint): string =>
    Decomposition === "wide" ? COLOURS.ours : COLOURS.melodic;
  const text = ({ Decomposition, ComponentCount }: SweepPoint): string =>
    `${ICA_NAMES[Decomposition]}: ${ComponentCount}`;
  const labels = referencePoints.map((point) => {
    const side = point.Decomposition === "wide" ? -1 : 1, textAnchor = side < 0 ? "end" : "start";
    return Plot.text([point], {
      ...position,
      text,
      fill: getColour,
      stroke: "white",
      dx: 6 * side,
      dy: 13 * side,
      textAnchor,
    });
  });
  const getRangeEnd = (side: number) => ({ MatchRange }: SweepPoint): number => MatchRange![side];
  const spread = { x: position.x, y1: getRangeEnd(0), y2: getRangeEnd(1), fillOpacity: 0.15 };
  return renderChart({
    x: { ...createAxisTitle("Components"), zero: true, ticks: 6, insetRight: 50 },
    y: { ...createAxisTitle(MEASURES[measure]), grid: true, nice: true, ticks: 6, insetTop: 10 },
    marks: [
      measure === "Match" ? Plot.areaY(sidecar.Points, { ...spread, z: "Decomposition", fill: getColour }) : null,
      Plot.line(sidecar.Points, { ...position, z: "Decomposition", stroke: getColour, strokeWidth: 2 }),
      Plot.dot(sidecar.Points, { ...position, fill: getColour, r: 2.5 }),
      Plot.dot(referencePoints, { ...position, stroke: getColour, r: 6 }),
      ...labels,
    ],
    ...plotOptions,
  });
}

function renderPointSummary({ Decomposition, ComponentCount, Match, DegreesOfFreedomSpent }: SweepPoint): Markup {
  const lostPercent = Math.round(100 * DegreesOfFreedomSpent);
  // deno-fmt-ignore
  return html`<p>${ICA_NAMES[Decomposition]} takes <b>${ComponentCount} components</b>, matches the networks at
<b>${Match.toFixed(2)}</b>, and spends ${lostPercent}% of the degrees of freedom.</p>`;
}

export function renderSweepReport(sidecar: SweepSidecar): string {
  const { NetworkPeaks, Sources, Warnings } = sidecar, [headings, ...rows] = buildSweepTable(sidecar);
  const figures = [
    renderFigure(
      renderSweepChart(sidecar, "Match"),
      "Recovered.",
      "A network's correlation in time with its best component. The band spans the sets.",
    ),
    renderFigure(
      renderSweepChart(sidecar, "StableComponentCount"),
      "Stable.",
      "Components that other random starts find again.",
    ),
    renderFigure(
      renderSweepChart(sidecar, "DegreesOfFreedomSpent"),
      "Spent",
      "by removing every component but the networks'.",
    ),
  ];
  // deno-fmt-ignore
  return renderPage(basename(Sources[0] ?? "Sweep"), html`<p class="answer">${formatSweepAdvice(sidecar)}</p>
${selectReferencePoints(sidecar).map(renderPointSummary)}
<p class="note">${NetworkPeaks.length} random networks were planted in the run, so both orders are higher than for the run alone.
Blue is boldrank's ICA, and orange is MELODIC's kind. Each point is the mean of ${sidecar.Parameters.Repeats as number} sets of networks.</p>
${renderWarnings(Warnings)}
<div class="figures">${figures}</div>
<div class="scroll"><table><thead><tr>${headings.map((text) => html`<th>${text}</th>`)}</tr></thead>
<tbody>${rows.map((cells) => html`<tr>${cells.map((text) => html`<td>${text}</td>`)}</tr>`)}</tbody></table></div>`);
}
