// The HTML of the labelling page. The script in ./page fills it in the browser.
import { HAND_LABELS } from "../../../formats/fsl/labels.ts";
import { html, Markup, type PageLink, renderNavigation, renderPage, renderWarnings } from "../../../report/html.ts";
import { filterActionableWarnings, type Warning } from "../../../warnings.ts";
import { MIN_Z, type TimeData, Z_STEP } from "./page/data.ts";
import { buildPageData, type PageSource } from "./page_data.ts";
import { PAGE_SCRIPT } from "./page_script.ts";
import { STYLE } from "./style.ts";

export interface PageText {
  readonly title: string;
  /** Describes the decomposition. */
  readonly summary: Markup;
  readonly warnings: readonly Warning[];
  /** A paragraph for a methods section. May be blank. */
  readonly methods: string;
  readonly links?: readonly PageLink[];
}

// deno-fmt-ignore
const VIEWER = html`<div id="viewer"><div id="plane-area"><div id="planes"></div></div><div id="strip"></div><div id="controls">
<label>Threshold <input id="threshold" type="range" min="${MIN_Z}" max="10" step="${Z_STEP}" value="2.5"></label>
<span id="colour-bar">Z <span></span><i class="negative"></i><span></span> <span></span><i class="positive"></i><span></span></span>
<label>Over <select id="background"></select></label>
<button id="peak" title="Move the cursor to the peak"></button><span id="cursor"></span></div></div>`;

const SURFACE_NOTICE =
  html`<p class="warning">A surface file holds no mesh to draw maps on. Open melodic_IC in a surface viewer.</p>`;

// deno-fmt-ignore
const HELP = html`<p class="note">A label's key assigns it and selects the next component. With <kbd>Shift</kbd> it adds or removes
a further label. <kbd>Space</kbd> accepts the current label · <kbd>↑</kbd> <kbd>↓</kbd> previous and next · <kbd>E</kbd> edit the name ·
<kbd>Z</kbd> undo · <kbd>⌫</kbd> revert · <kbd>+</kbd> <kbd>−</kbd> threshold · <kbd>A</kbd> anatomy · drag or scroll in a plane to move.
Components labelled Signal or Unknown are kept, and all others are removed.</p>
<p class="note">The page shows the labels that were on disk when it was written, and your edits stay in this browser. To apply them,
save the labels, move ${HAND_LABELS} into the .feat directory, or else the decomposition's own, and repeat the command that wrote this page.</p>`;

function renderCharts({ displacement, runStarts, outlierRows }: TimeData): Markup {
  const notes = [
    displacement && "gold is framewise displacement (FD)",
    runStarts.length > 0 && "dashes separate the runs",
    outlierRows.length > 0 && "orange marks outlier volumes",
  ].filter(Boolean);
  // deno-fmt-ignore
  return html`<div id="charts"><figure><figcaption><b>Time course</b>${notes.map((note) => `; ${note}`)}</figcaption>
<svg id="time-course"></svg>${displacement && html`<svg id="motion"></svg>`}</figure>
<figure><figcaption><b>Power spectrum</b></figcaption><svg id="spectrum"></svg></figure></div>`;
}

export async function renderLabellingPage(
  source: PageSource,
  { title, summary, warnings, methods, links = [] }: PageText,
): Promise<string> {
  const data = await buildPageData(source), json = new Markup(JSON.stringify(data).replaceAll("<", "\\u003c"));
  const warningCount = filterActionableWarnings(warnings).length;
  // deno-fmt-ignore
  return renderPage(title, html`${STYLE}
<div id="toolbar"><progress id="progress" value="0"></progress><span id="counts"></span>
${renderNavigation(links)}
${warningCount > 0 && html`<a href="#about">${warningCount} warning${warningCount > 1 && "s"}</a>`}
<input id="file" type="file" hidden><button id="load">Load labels</button><button id="save">Save labels</button></div>
<div id="status"><p><span id="source">${data.labelSource}</span> <b id="edits"></b> <button id="revert" hidden>Revert</button></p>
<p id="conflict" hidden><span id="conflict-text"></span> <button id="restore">Use the browser's labels</button> <button id="dismiss">Ignore them</button></p></div>
<nav id="overview"><table><thead><tr id="headings"></thead><tbody id="rows"></tbody></table></nav>
<main><noscript>This page needs JavaScript.</noscript><div id="component">
<div id="heading"><h2 id="number"></h2><input id="name" aria-label="Name" placeholder="Name (optional)" autocomplete="off"><span id="reason"></span></div>
<div id="labels"></div>${data.brain ? VIEWER : SURFACE_NOTICE}${data.time && renderCharts(data.time)}</div>${HELP}
<section id="about"><h2>The decomposition</h2>${summary}${renderWarnings(warnings)}
${methods.trim() && html`<h2>Methods</h2><p>${methods}</p>`}</section></main><div id="message" role="status"></div>
<script id="data" type="application/json">${json}</script>
<script type="module">${new Markup(PAGE_SCRIPT)}</script>`);
}
