import { sum } from "../../../compute/linalg/statistics.ts";
import { html, type Markup, renderPage, renderWarnings } from "../../../report/html.ts";
import { formatCount, formatPercent } from "../../../text.ts";
import type { IcaSidecar } from "../../ica/sidecar.ts";
import type { OrderEstimate } from "../dimest.ts";
import { describeDecomposition, describeEstimate } from "../methods_text.ts";
import { computeResidualDegreesOfFreedom } from "../metrics.ts";
import type { DimestSidecar } from "../sidecar.ts";
import { describeSmoothness, explainOrder } from "../summary.ts";
import { renderMaskFigure } from "./mask_figure.ts";
import {
  renderCriteriaFigure,
  renderDiscountFigure,
  renderMethodsFigure,
  renderNoiseSpectrumFigure,
  renderSpectrumFigure,
} from "./run_charts.ts";
import { renderVolumeFigures } from "./volumes_figure.ts";

export interface ReportText {
  readonly title: string;
  /** The shell command that decomposes the run with MELODIC. */
  readonly command: string;
  /** The run's stored decomposition. It is ignored if it was made from other data than the estimate. */
  readonly decomposition?: IcaSidecar;
}

function isOfSameData(estimate: DimestSidecar, decomposition: IcaSidecar): boolean {
  const [first, second] = [estimate, decomposition].map(({ Preprocessing, SpoiledVolumes, Runs }) =>
    JSON.stringify([Preprocessing, SpoiledVolumes, Runs?.map((run) => run.Preprocessing)])
  );
  return first === second;
}

/** States the order to use, or that was used, and then its derivation. */
function renderSummary(sidecar: DimestSidecar, decomposition?: IcaSidecar): Markup {
  const { ComponentCount: order, Comparison, Method } = sidecar, used = decomposition?.ComponentCount;
  const notes = [
    used !== undefined && used !== order &&
    `${
      decomposition!.Estimate ? "That order was estimated by an earlier call" : "That order was set by --dim"
    }. The current estimate is ${order}.`,
    ...explainOrder(sidecar),
    Method !== "melodic" && Comparison?.melodic !== undefined &&
    `MELODIC's own estimate would be ${Comparison.melodic}.`,
  ];
  // deno-fmt-ignore
  return html`<p class="answer">${used === undefined ? "Take" : "ICA took"} <b>${formatCount(used ?? order!, "component")}</b>.</p>
<p>${notes.filter(Boolean).join(" ")}</p>`;
}

export async function renderRunReport(estimate: OrderEstimate, text: ReportText): Promise<string> {
  const { title, command } = text;
  const decomposition = text.decomposition && isOfSameData(estimate.sidecar, text.decomposition)
    ? text.decomposition
    : undefined;
  const { sidecar, prepared: { input: { image }, plan, fullRun }, analysisMask, comparison } = estimate;
  const { VoxelCount, VolumeCount, Eigenvalues, Preprocessing, Warnings } = sidecar;
  const order = (decomposition ?? sidecar).ComponentCount!;
  const varianceExplained = decomposition?.VarianceExplained ?? sum(Eigenvalues.slice(0, order)) / sum(Eigenvalues);
  const { melodic, noiseModel } = comparison ?? {};
  const criteria = melodic !== undefined && melodic.smoothness.resels > 0;
  const figures = [
    noiseModel && renderSpectrumFigure(noiseModel),
    renderMethodsFigure(sidecar),
    criteria && [renderCriteriaFigure(melodic), renderDiscountFigure(melodic)],
    noiseModel && renderNoiseSpectrumFigure(noiseModel, sidecar.RepetitionTime, fullRun.runLengths),
    renderVolumeFigures(estimate),
    !image.grid.surface && await renderMaskFigure(image, analysisMask, plan.first),
  ];
  const unit = image.grid.surface ? "vertices" : "voxels";
  const statistics = [
    `${VoxelCount.toLocaleString("en")} ${unit} by ${VolumeCount} volumes`,
    describeSmoothness(sidecar, unit),
    `at order ${order}, ${formatPercent(varianceExplained)} of the variance explained and ${
      formatCount(computeResidualDegreesOfFreedom(sidecar, order), "degree")
    } of freedom left`,
  ];
  const advice = Preprocessing.length > 0 &&
    " The order applies to the run after the preprocessing that is listed under Methods.";
  // deno-fmt-ignore
  return renderPage(title, html`${renderSummary(sidecar, decomposition)}
<p class="note">To decompose the run yourself:</p>
<pre>${command}</pre>
<p class="note">${statistics.join(" · ")}.${advice}</p>
${renderWarnings(Warnings)}
<div class="figures">${figures}</div>
<h2>Methods</h2>
<p>${decomposition ? describeDecomposition(decomposition) : describeEstimate(sidecar)}</p>`, []);
}
