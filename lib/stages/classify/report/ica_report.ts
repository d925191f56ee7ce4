// Builds the labelling page of a decomposition in memory or on disk.
import { basename, dirname, join, relative, resolve } from "node:path";
import { tryReading } from "../../../errors.ts";
import { findHandLabels, getEnclosingDirectory, readLabels } from "../../../formats/fsl/label_files.ts";
import { getComponentLabels } from "../../../formats/fsl/labels.ts";
import type { MelodicDirectory } from "../../../formats/fsl/melodic_directory.ts";
import { tryStat } from "../../../io/files.ts";
import { html, type Markup, type PageLink } from "../../../report/html.ts";
import { describeClassification, describeStoredDecomposition } from "../../clean/methods_text.ts";
import { describeDecomposition } from "../../dimest/methods_text.ts";
import type { DecomposedRun } from "../../ica/ica.ts";
import type { IcaSidecar } from "../../ica/sidecar.ts";
import { readDisplacements } from "../../preprocess/motion.ts";
import { getRetainedVolumeIndices } from "../../preprocess/run_plan.ts";
import { type Classification, findRepetitionTime, suggestLabels } from "../classify.ts";
import { getComponentsInMemory, readComponents } from "../components.ts";
import { computeAvailableFeatures } from "../features.ts";
import { readRuleMixDigest } from "../label_outputs.ts";
import { DEFAULT_LABELS } from "../options.ts";
import { getIcaSidecar } from "../origin.ts";
import type { ClassifySidecar } from "../sidecar.ts";
import { renderLabellingPage } from "./labelling_page.ts";
import type { PageSource } from "./page_data.ts";

export interface ReportOptions {
  /** Links to other pages. */
  readonly links?: readonly PageLink[];
  /** The label file to show. By default, the hand labels, or else the rule's. */
  readonly labelsPath?: string;
}

function renderSummary(sidecar: IcaSidecar): Markup {
  const { ComponentCount: count, StableComponentCount: stableCount } = sidecar;
  const method = {
    wide: `drawn from ${sidecar.SearchDimensions} principal components`,
    square: "by MELODIC's square ICA",
    given: "for the time courses that were given",
  }[sidecar.Decomposition];
  const stability = stableCount !== null && ` ${stableCount} of them are reproducible from other random starts.`;
  const size = `${sidecar.VoxelCount.toLocaleString("en")} voxels by ${sidecar.VolumeCount} volumes`;
  // deno-fmt-ignore
  return html`<p><b>${count} component${count === 1 ? "" : "s"}</b>, ${method}.${stability}
They explain ${(100 * sidecar.VarianceExplained).toFixed(1)}% of the variance of ${size}.</p>`;
}

/** The directory that names a decomposition. That is the enclosing one for FEAT, whose decompositions share a name. */
function getNamedDirectory(directory: string): string {
  return resolve(getEnclosingDirectory(directory) ?? directory);
}

function getStabilities({ Components }: IcaSidecar): number[] | undefined {
  return Components[0].Stability === null ? undefined : Components.map(({ Stability }) => Stability!);
}

/**
 * Renders the labelling page of a new decomposition, which has no label files yet.
 *
 * @param directory The decomposition's output directory.
 * @param suggested The rule's result, if it is already computed.
 */
export async function renderIcaReport(
  decomposed: DecomposedRun,
  directory?: string,
  suggested?: ClassifySidecar,
  { links }: Pick<ReportOptions, "links"> = {},
): Promise<string> {
  const { sidecar, prepared: { input, plan } } = decomposed, components = getComponentsInMemory(decomposed);
  const tr = sidecar.RepetitionTime, classified = suggested ?? await suggestLabels(decomposed);
  const sourceDisplacements = readDisplacements(input, 0);
  return await renderLabellingPage({
    components,
    directory,
    tr,
    motion: await tryReading(components.motion),
    displacement: sourceDisplacements && getRetainedVolumeIndices(plan).map((volume) => sourceDisplacements[volume]),
    stabilities: getStabilities(sidecar),
    features: classified?.Features ?? await computeAvailableFeatures(components, tr),
    classified,
  }, {
    title: basename(directory === undefined ? input.label : getNamedDirectory(directory)),
    summary: renderSummary(sidecar),
    warnings: [...sidecar.Warnings, ...classified?.Warnings ?? []],
    methods: `${describeDecomposition(sidecar)} ${classified ? describeClassification(classified) : ""}`,
    links,
  });
}

function findRuleLabels(directory: MelodicDirectory): string | undefined {
  const path = join(directory.path, DEFAULT_LABELS);
  return tryStat(path) && path;
}

function readFileLabels(path: string, directory: MelodicDirectory): PageSource["labelFile"] {
  return {
    path: relative(dirname(getNamedDirectory(directory.path)), path),
    isFromRule: readRuleMixDigest(path) !== undefined,
    components: getComponentLabels(readLabels(path, directory)),
  };
}

/**
 * Renders the labelling page of a run's or a group's decomposition on disk. It opens with the labels that cleaning
 * uses: the hand labels, or else the rule's. Motion parameters and the repetition time are optional.
 *
 * @param classification The rule's result. Without it, the rule's labels are read from `directory`, if it has them.
 * @throws {BoldrankError} If the label file is malformed or belongs to another decomposition, or two hand label files differ.
 */
export async function renderDirectoryReport(
  directory: MelodicDirectory,
  classification?: Pick<Classification, "sidecar"> & Partial<Classification>,
  { links, labelsPath }: ReportOptions = {},
): Promise<string> {
  const classified = classification?.sidecar, sidecar = getIcaSidecar(directory);
  const path = labelsPath ?? findHandLabels(directory) ?? (classified ? undefined : findRuleLabels(directory));
  const labelFile = path === undefined ? undefined : readFileLabels(path, directory);
  const components = classification?.components ?? await readComponents(directory);
  const isGroup = directory.sidecar?.StudyRuns !== undefined;
  const tr = isGroup ? undefined : classified?.RepetitionTime ?? await tryReading(() => findRepetitionTime(directory));
  const extent = isGroup ? "a group ICA" : `${directory.volumes} volumes`;
  return await renderLabellingPage({
    components,
    directory: directory.path,
    isGroup,
    tr,
    motion: isGroup ? undefined : classification?.motion ?? await tryReading(components.motion),
    stabilities: sidecar && getStabilities(sidecar),
    features: classified?.Features ?? await computeAvailableFeatures(components, tr),
    classified,
    labelFile,
  }, {
    title: basename(getNamedDirectory(directory.path)),
    summary: sidecar ? renderSummary(sidecar) : html`<p><b>${directory.components} components</b> of ${extent}.</p>`,
    warnings: [...sidecar?.Warnings ?? [], ...classified?.Warnings ?? []],
    methods: `${describeStoredDecomposition(directory)} ${classified ? describeClassification(classified) : ""}`,
    links,
  });
}
