// The report of a group ICA: its runs, the evidence for its order, its methods and its maps.
import * as Plot from "@observablehq/plot";
import { REPRODUCIBLE_CORRELATION } from "../../algorithms/group/agreement.ts";
import { createMaskVolume } from "../../image/image.ts";
import { COLOURS, createAxisTitle, formatIntegerTick, renderChart } from "../../report/chart.ts";
import { html, Markup, type PageLink, renderFigure, renderWarnings } from "../../report/html.ts";
import { renderSortablePage, renderTable, type TableColumns } from "../../report/table.ts";
import { formatCount, formatPercent } from "../../text.ts";
import { shortenRunNames } from "../study/run_names.ts";
import type { GroupAnalysis } from "./combine.ts";
import { isReproducible } from "./describe.ts";
import { createMapPainter, describePeak, renderColourBar } from "./map_figure.ts";
import { describeGroupIca } from "./methods_text.ts";
import { MAX_REGISTRATION_OFFSET } from "./registration.ts";
import type { GicaSidecar, GroupRunRecord } from "./sidecar.ts";

// Only the components' height is estimated, so that the browser can skip those that are off screen.
const STYLE = new Markup(`<style>
.component { content-visibility: auto; contain-intrinsic-size: auto 250px; scroll-margin-top: 4rem }
.component h3 { font-size: .95rem; margin: 1rem 0 .3rem } .component span { font-weight: normal; margin-left: 1rem }
.component .weak { color: #b34700 }
.map { display: block; width: 100%; max-height: 220px; background: #000; image-rendering: pixelated }
.colour-bar { position: sticky; top: 0; z-index: 1; background: #fff; padding: .3rem 0 }
</style>`);

const MAPS_NOTE =
  "Voxels that are more likely signal than noise are coloured by their Z value, over the group's mean " +
  "image. Left is on the left, and coordinates are in millimetres.";
const SURFACE_NOTE = "The runs hold no mesh to draw maps on. Open melodic_IC in a surface viewer.";

function renderHeldOutFigure({ HeldOutRatios, HeldOutThreshold, ModelOrder }: GicaSidecar): Markup | false {
  const chart = HeldOutRatios.length > 0 && renderChart({
    x: { ...createAxisTitle("Principal map"), tickFormat: formatIntegerTick },
    y: { grid: true, zero: true, ...createAxisTitle("Variance ratio") },
    marks: [
      Plot.ruleY([HeldOutThreshold], { stroke: COLOURS.ink, strokeDasharray: "4 3" }),
      Plot.dot(HeldOutRatios, {
        x: (_, k) => k + 1,
        y: (ratio) => ratio,
        r: 2,
        fill: (_, k) => k < ModelOrder! ? COLOURS.ours : COLOURS.noise,
      }),
    ],
  });
  const caption =
    "The variance that a map from one half of the subjects explains in the other half, divided by that of " +
    `the same map displaced. Noise stays below the dashed line, at ${HeldOutThreshold}. Blue maps count as shared.`;
  return chart && renderFigure(chart, "Shared dimensions.", caption);
}

function renderOrderFigures({ Agreements, ComponentCount }: GicaSidecar): Markup[] {
  if (Agreements.length < 2) return [];
  const renderAgainstOrder = (y: string, axis: Plot.ScaleOptions): Markup =>
    renderChart({
      x: { zero: true, ...createAxisTitle("Order"), tickFormat: formatIntegerTick },
      y: { grid: true, zero: true, ...axis },
      marks: [
        Plot.ruleX([ComponentCount], { stroke: COLOURS.ink, strokeDasharray: "4 3" }),
        Plot.line(Agreements, { x: "Order", y, stroke: COLOURS.ours }),
        Plot.dot(Agreements, { x: "Order", y, r: 2.5, fill: COLOURS.ours }),
      ],
    });
  return [
    renderFigure(
      renderAgainstOrder("Returning", createAxisTitle(`Maps at r > ${REPRODUCIBLE_CORRELATION}`)),
      "Reproducible maps.",
      "How many maps match between two halves of the subjects, at each tested order. The dashed line marks the chosen order.",
    ),
    renderFigure(
      renderAgainstOrder("Match", { domain: [0, 1], ...createAxisTitle("Mean correlation") }),
      "Agreement between halves.",
      "The correlation of the matched maps, averaged over three splits of the subjects.",
    ),
  ];
}

function renderAgreementFigure({ Components }: GicaSidecar): Markup | false {
  const chart = Components[0].Agreement !== null && renderChart({
    width: 1080,
    height: 170,
    x: { ...createAxisTitle("Component"), type: "linear", tickFormat: formatIntegerTick },
    y: { domain: [0, 1], grid: true, ticks: 3, ...createAxisTitle("Correlation") },
    marks: [Plot.rectY(Components, {
      x1: ({ Number: k }) => k - 0.4,
      x2: ({ Number: k }) => k + 0.4,
      y: "Agreement",
      fill: (component) => isReproducible(component) ? COLOURS.ours : COLOURS.melodic,
      href: ({ Number: k }) => `#ic${k}`,
    })],
  });
  const caption =
    `Blue maps are reproducible (r > ${REPRODUCIBLE_CORRELATION}), and orange ones are not. Click a bar to see its map.`;
  return chart && renderFigure(chart, "Each map's agreement between halves of the subjects.", caption);
}

function renderMapsSection({ sidecar, decomposition, voxelSet, mean }: GroupAnalysis): Markup | false {
  if (sidecar.ComponentCount === 0) return false;
  const brain = mean.some(Boolean) ? mean : Float32Array.from(createMaskVolume(voxelSet.grid, voxelSet.voxels));
  const painter = voxelSet.grid.surface ? undefined : createMapPainter(voxelSet, brain);
  const sections = sidecar.Components.map((record, k) => {
    const component = decomposition.components[k];
    const agreement = record.Agreement !== null &&
      html`<span class="${!isReproducible(record) && "weak"}">r = ${record.Agreement.toFixed(2)} between halves</span>`;
    // deno-fmt-ignore
    return html`<section class="component" id="ic${k + 1}"><h3>Component ${k + 1}
<span>${formatPercent(record.Share, 1)} of the explained variance</span> ${agreement}
${painter && html`<span>${describePeak(voxelSet, component.map)}</span>`}</h3>${painter?.paint(component)}</section>\n`;
  });
  // deno-fmt-ignore
  return html`<h2>Maps</h2>${renderAgreementFigure(sidecar)}<p class="note">${painter ? MAPS_NOTE : SURFACE_NOTE}</p>
${painter && [painter.background, renderColourBar()]}${sections}`;
}

type RunRow = GroupRunRecord & { readonly name: string };

const formatOptionalPercent = (fraction: number | null): string => fraction === null ? "" : formatPercent(fraction, 1);

const RUN_COLUMNS: TableColumns<RunRow> = {
  "Run": { render: (run) => run.name },
  "Volumes": { description: "The number of volumes, without dummy scans.", render: (run) => run.VolumeCount },
  "Outliers": {
    description: "The outlier volumes among them, which were excluded.",
    render: (run) => run.SpoiledVolumes.length,
  },
  "Offset": {
    description:
      `The translation in millimetres that best aligns the run's mean image with the other runs'. Over ${MAX_REGISTRATION_OFFSET} mm is flagged as misregistered.`,
    render: (run) => run.RegistrationOffset?.toFixed(0),
  },
  "Fit": {
    description: "The fraction of the run's leading principal maps that the group's maps explain.",
    render: (run) => formatOptionalPercent(run.Fit),
  },
  "Fluctuation": {
    description: "The SD of the signal over time, as a fraction of its mean.",
    render: (run) => formatOptionalPercent(run.Fluctuation),
  },
  "Mask loss": {
    description: "Of the voxels that most runs have, the fraction that this run lacks.",
    render: (run) => formatOptionalPercent(run.MaskLoss),
  },
  "Flags": {
    description:
      "A large offset (misregistered), a low fit (poor fit), a high fluctuation (loud) or a high mask loss (small mask). Flagged runs come first, and are still in the analysis.",
    render: (run) => run.Flags.join(", "),
  },
};

function renderRunsSection({ StudyRuns }: GicaSidecar): Markup {
  const names = shortenRunNames(StudyRuns.map(({ Source }) => Source)),
    rows = StudyRuns.map((run, i) => ({ ...run, name: names[i] }));
  const unchecked = StudyRuns[0].RegistrationOffset === undefined &&
    html`
      <p
        class="note">Registration was not checked. That takes at least three runs on a voxel grid, whose mean images show the same anatomy.</p>
    `;
  return html`<h2>Runs</h2>${renderTable(rows, RUN_COLUMNS, ({ Flags }) => Flags.length)}${unchecked}`;
}

export function renderGicaReport(analysis: GroupAnalysis, links?: readonly PageLink[]): string {
  const { sidecar } = analysis, { ComponentCount, OrderReason, SubjectCount, StudyRuns, VoxelCount } = sidecar;
  const unit = analysis.voxelSet.grid.surface ? "vertices" : "voxels";
  // deno-fmt-ignore
  return renderSortablePage(`Group ICA of ${formatCount(SubjectCount, "subject")}`, html`${STYLE}
<p class="answer"><b>${formatCount(ComponentCount, "component")}.</b> ${OrderReason}</p>
<p class="note">${formatCount(StudyRuns.length, "run")} · ${VoxelCount.toLocaleString("en")} ${unit}</p>
${renderWarnings(sidecar.Warnings)}
${renderRunsSection(sidecar)}
<div class="figures">${renderHeldOutFigure(sidecar)}${renderOrderFigures(sidecar)}</div>
<h2>Methods</h2><p>${describeGroupIca(sidecar)}</p>
${renderMapsSection(analysis)}`, links);
}
