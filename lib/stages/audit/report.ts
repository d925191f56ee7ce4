// audit.html: each earlier decomposition's order, compared with boldrank's.
import { dirname, relative } from "node:path";
import * as Plot from "@observablehq/plot";
import { median } from "../../compute/linalg/statistics.ts";
import { COLOURS, createAxisTitle, renderChart } from "../../report/chart.ts";
import { type Content, encodePath, html, type Markup, renderFigure, renderLink } from "../../report/html.ts";
import { renderSortablePage, renderTable, type TableColumns } from "../../report/table.ts";
import { formatCount } from "../../text.ts";
import { ESTIMATE_COLUMNS, renderComparisonChart, renderSmoothnessFigure } from "../dimest/report/order_charts.ts";
import type { AuditRun, OrderAssessment } from "./assessment.ts";

function isMisestimated({ assessment }: AuditRun): boolean {
  return assessment === "too fine" || assessment === "too coarse";
}

function getPercentLost({ labels: [labels], volumeCount }: AuditRun): number | undefined {
  return labels && Math.round(100 * labels.noiseCount / (volumeCount - 1));
}

function findCommonDirectory(paths: readonly string[]): string {
  let directory = dirname(paths[0]);
  while (directory !== "/" && !paths.every((path) => path.startsWith(`${directory}/`))) directory = dirname(directory);
  return directory;
}

function renderCleaningFigure(labelled: readonly AuditRun[]): Markup {
  const chart = renderChart({
    x: { zero: true, ticks: 5, insetRight: 10, ...createAxisTitle("The order that was used") },
    y: { zero: true, nice: true, grid: true, ticks: 5, ...createAxisTitle("Degrees of freedom lost (%)") },
    marks: [Plot.dot(labelled, { x: "usedOrder", y: getPercentLost, fill: COLOURS.melodic, fillOpacity: 0.65 })],
  });
  return renderFigure(chart, "The cost of cleaning.", "Removing a noise component costs one degree of freedom.");
}

function renderSummary(runs: readonly AuditRun[], labelled: readonly AuditRun[]): Markup {
  const countRuns = (assessment?: OrderAssessment): number =>
    runs.filter((run) => run.assessment === assessment).length;
  const undecomposed = countRuns(undefined) > 0 && ` Runs with no ICA: ${countRuns(undefined)}.`;
  const percentLost = Math.round(median(labelled.map((run) => getPercentLost(run)!)));
  // deno-fmt-ignore
  const cleaning = labelled.length > 0 && html` In the ${formatCount(labelled.length, "run")} with labels, cleaning costs a median of <b>${percentLost}%</b> of the degrees of freedom.`;
  // deno-fmt-ignore
  return html`<p class="answer">Decompositions: <b>${countRuns("too fine")} with too many components</b>, <b>${countRuns("too coarse")} with too few</b>, and ${countRuns("about right")} about right.${cleaning}${undecomposed}</p>`;
}

function renderRedoSection(runs: readonly AuditRun[]): Markup | false {
  // deno-fmt-ignore
  return runs.length > 0 && html`<h2>To redo these runs</h2>
<p class="note">Each command writes a new decomposition next to the old one. Labels refer to component numbers, so the old labels do not apply to it. The column <code>redo</code> of audit.tsv has a command for every run.</p>
<pre>${runs.map(({ redoCommand }) => `${redoCommand}\n`)}</pre>`;
}

/** @param root Runs are named by their paths relative to this directory. */
function createColumns(root: string): TableColumns<AuditRun> {
  return {
    "Run": {
      render({ name, report }): Content {
        const text = relative(root, name).replace(/\/filtered_func_data\.ica$/, "");
        return report ? renderLink({ text, href: encodePath(report) }) : text;
      },
    },
    "Verdict": {
      description:
        "Too fine an order splits networks and costs degrees of freedom. Too coarse an order loses networks and leaves artefacts in.",
      render: (run) => run.assessment ?? "no ICA",
    },
    "Used": { description: "The number of components in the earlier decomposition.", render: (run) => run.usedOrder },
    ...ESTIMATE_COLUMNS,
    "Labels": { description: "The author of the labels that take precedence.", render: (run) => run.labels[0]?.by },
    "Noise": {
      description: "The number of components that they mark as noise.",
      render: (run) => run.labels[0]?.noiseCount,
    },
    "DoF lost": {
      description: "The fraction of the degrees of freedom that removing those components costs.",
      render: (run) => run.labels[0] && `${getPercentLost(run)}%`,
    },
    "Flags": {
      description: "Unreadable labels, and the serious warnings that the run's own page explains.",
      render: (run) => run.flags.join(", "),
    },
  };
}

function renderRuns(runs: readonly AuditRun[]): Markup {
  const root = findCommonDirectory(runs.map(({ name }) => name)),
    labelled = runs.filter(({ labels }) => labels.length > 0);
  const highlighted = runs.filter(isMisestimated);
  const comparison = { getOrder: (run: AuditRun) => run.usedOrder, title: "The order that was used", highlighted };
  const figures = [
    runs.some(({ usedOrder }) => usedOrder !== undefined) &&
    renderFigure(
      renderComparisonChart(runs, comparison),
      "Comparison of the orders.",
      "Runs below the dashed line used more components than boldrank's -d.",
    ),
    renderSmoothnessFigure(runs, comparison, "boldrank's -d is in blue, and the order that was used in orange."),
    labelled.length > 0 && renderCleaningFigure(labelled),
  ];
  // deno-fmt-ignore
  return html`${renderSummary(runs, labelled)}
<p class="note">The runs are in ${root}. Those with too many or too few components come first, and are circled in the charts. Click a heading to sort the table.</p>
${renderTable(runs, createColumns(root), (run) => Number(isMisestimated(run)))}
<div class="figures">${figures}</div>
${renderRedoSection(highlighted)}`;
}

export function renderAuditReport(runs: readonly AuditRun[], failures: readonly string[]): string {
  const messages = failures.map((failure) => html`<p class="warning">${failure}</p>`);
  // deno-fmt-ignore
  const failureSection = failures.length > 0 && html`<h2 id="unread">What could not be read</h2>${messages}`;
  // deno-fmt-ignore
  const notice = failureSection && html`<p class="warning">Directories or files that <a href="#unread">could not be read</a>: ${failures.length}.</p>`;
  return renderSortablePage(
    "Audit of earlier decompositions",
    html`${notice}${runs.length > 0 && renderRuns(runs)}${failureSection}`,
  );
}
