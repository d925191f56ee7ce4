// `group.html`: which runs are in the study, which need inspection, and its group ICA and networks.
import { sum } from "../../compute/linalg/statistics.ts";
import { html, type Markup, renderNavigation } from "../../report/html.ts";
import { renderSortablePage, renderTable, type TableColumns } from "../../report/table.ts";
import { ESTIMATE_COLUMNS } from "../../stages/dimest/report/order_charts.ts";
import { describeReproducibility } from "../../stages/gica/describe.ts";
import { compareText, formatCount } from "../../text.ts";
import { formatAcquisitionName } from "../file.ts";
import { listRunLinks, type RunPages } from "../run_pages.ts";
import {
  describeCostAgainstMotion,
  isFlagged,
  renderCleaningFigures,
  renderNetworkFigure,
  renderOrderFigures,
} from "./figures.ts";
import { describeFlag } from "./flags.ts";
import type { OmittedRun } from "./gather.ts";
import type { GicaSummary } from "./gica_summary.ts";
import type { GroupRun, Stratum } from "./stratum.ts";

/** Replaces boldrank's and fMRIPrep's paths in a reason by their file names. */
function shortenPaths(text: string): string {
  return text.replace(/\S*\/func\//g, "");
}

function renderRunName(name: string, pages: RunPages = {}): Markup {
  return html`${name} ${renderNavigation(listRunLinks(pages, "group.html"))}`;
}

const RUN_COLUMNS: TableColumns<GroupRun> = {
  "Run": { render: ({ file, pages }) => renderRunName(formatAcquisitionName(file), pages) },
  "Order": {
    description: "The number of components that the run's ICA took, or would take.",
    render: (run) => run.order,
  },
  ...ESTIMATE_COLUMNS,
  "MELODIC": { description: "The order that MELODIC would choose for itself.", render: (run) => run.melodicOrder },
  "FWHM": { description: "The smoothness, in voxels.", render: (run) => run.fwhm?.toFixed(2) },
  "Mean FD": {
    description: "The mean framewise displacement in millimetres, which measures head motion.",
    render: (run) => run.meanDisplacement?.toFixed(2),
  },
  "Removed": {
    description: "The number of components that cleaning removed.",
    render: ({ cleaning }) => cleaning?.removedCount,
  },
  "Labels": {
    description: "Who labelled those components: ICA-AROMA's rule, or a person by hand.",
    render: ({ cleaning }) => cleaning?.labelledBy,
  },
  "DoF lost": {
    description: "The temporal degrees of freedom lost to cleaning, averaged over the voxels.",
    render: ({ cleaning }) => cleaning?.lostDegreesOfFreedom.toFixed(1),
  },
  "Motion left": {
    description: "The correlation of head motion with DVARS, the change between consecutive volumes, after cleaning.",
    render: ({ cleaning }) => cleaning?.motionAfter?.toFixed(2),
  },
  "Flags": {
    description: "Reasons to inspect the run. A flagged run stays in the study until you give it to --exclude.",
    render: (run) => run.flags.join(", "),
  },
};

const OMITTED_COLUMNS: TableColumns<OmittedRun> = {
  "Run": { render: ({ name, pages }) => renderRunName(name, pages) },
  "Status": { render: ({ status }) => status },
  "Reason": { render: ({ reason }) => shortenPaths(reason) },
};

/** A misregistration or a failed cleaning outranks any number of outlying values. Head motion breaks ties. */
function getSeverity({ flags, meanDisplacement = 0 }: GroupRun): number {
  const weights = flags.map((flag) => ["misregistered", "motion not removed"].includes(flag) ? 100 : 1);
  return flags.length > 0 ? sum(weights) + Math.tanh(meanDisplacement) : 0;
}

function renderStratum({ label, runs, suggestedDim }: Stratum): Markup {
  const flags = [...new Set(runs.flatMap(({ flags }) => flags))].sort(compareText);
  // deno-fmt-ignore
  const advice = suggestedDim === undefined
    ? html`These runs differ too much to share one order, so give each <b>its own -d</b>.`
    : html`For a tool that takes one order for every run, use <b>-d ${suggestedDim}</b>, the upper quartile of the runs' own.`;
  // deno-fmt-ignore
  return html`<h2>Runs in ${label}</h2>
<p>${advice} These orders are for each run's own ICA, and not for a group ICA. ${describeCostAgainstMotion(runs)}</p>
<p class="note">The runs with the most serious flags come first. Click a heading to sort the table.</p>
${renderTable(runs, RUN_COLUMNS, getSeverity)}
<dl class="note">${flags.map((flag) => html`<dt>${flag}<dd>${describeFlag(flag)}`)}</dl>
<div class="figures">${renderOrderFigures(runs)}${renderCleaningFigures(runs)}</div>`;
}

function renderGicaSummary(gica?: GicaSummary): Markup {
  if (!gica) {
    return html`<p class="note">Add --gica to get group maps and network matrices, and to check each run's registration.</p>`;
  }
  if (!gica.sidecar) {
    return html`<p class="warning">The stored group ICA is stale, because the runs have changed. Run group --gica --overwrite.</p>`;
  }
  const { ComponentCount, StudyRuns } = gica.sidecar;
  // deno-fmt-ignore
  return html`<p>Group ICA of ${formatCount(StudyRuns.length, "run")} gave ${formatCount(ComponentCount, "map")}. ${describeReproducibility(gica.sidecar)}${
    StudyRuns[0].RegistrationOffset === undefined && " It could not check the runs' registration."}</p>`;
}

function renderNetworks({ networks, sidecar }: GicaSummary): Markup | false {
  if (!networks || networks.names.length < 2) return false;
  const { names, means } = networks, noiseCount = sidecar!.ComponentCount - names.length;
  const selection = noiseCount > 0
    ? `They omit the ${formatCount(noiseCount, "map")} labelled as noise.`
    : "No map is labelled as noise, so they may include artefacts. Label the maps, and run group --gica again.";
  // deno-fmt-ignore
  return html`<h2 id="networks">Networks</h2>
<p>These are the correlations among the group maps' time courses, averaged over the runs by Fisher's z. ${selection}
A partial correlation is what remains between two maps after all the other maps shown are regressed out.</p>
<div class="figures">${renderNetworkFigure(names, means.correlation, "Correlation")}${renderNetworkFigure(names, means.partial_correlation, "Partial correlation")}</div>`;
}

export function renderGroupReport(
  strata: readonly Stratum[],
  omitted: readonly OmittedRun[] = [],
  gica?: GicaSummary,
): string {
  const runs = strata.flatMap(({ runs }) => runs), networks = gica && renderNetworks(gica);
  const counts = Array.from(
    Map.groupBy(omitted, ({ status }) => status),
    ([status, { length }]) => `${length} ${status}`,
  );
  const links = [{ text: "Study" }, ...gica?.links ?? [], ...networks ? [{ text: "Networks", href: "#networks" }] : []];
  // deno-fmt-ignore
  return renderSortablePage("Study report", html`<p class="answer">The study includes <b>${runs.length} of ${formatCount(runs.length + omitted.length, "run")}</b>${counts.length > 0 && ` (${counts.join(", ")})`}.
Included runs that are flagged for inspection: <b>${runs.filter(isFlagged).length}</b>.</p>
${renderGicaSummary(gica)}
${omitted.length > 0 && html`<h2>Runs that are not included</h2>${renderTable(omitted, OMITTED_COLUMNS, ({ status }) => Number(status !== "excluded"))}`}
${strata.map(renderStratum)}${networks}`, links);
}
