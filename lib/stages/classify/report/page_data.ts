// Builds the JSON data that the labelling page embeds.
import { basename, dirname, resolve } from "node:path";
import { RULE } from "../../../algorithms/denoise/aroma.ts";
import { STABILITY_THRESHOLD } from "../../../algorithms/ica/unmix.ts";
import { getRow } from "../../../compute/linalg/matrix.ts";
import { mean, range, standardDeviation } from "../../../compute/linalg/statistics.ts";
import { tryReading } from "../../../errors.ts";
import type { ComponentLabels } from "../../../formats/fsl/labels.ts";
import { FEAT } from "../../../formats/fsl/layout.ts";
import { computeMixDigest } from "../../../formats/fsl/mix_digest.ts";
import { findRunAnatomy, readVolumeImage } from "../anatomy.ts";
import { type Components, getValidRowIndices } from "../components.ts";
import type { FeatureLists } from "../features.ts";
import { getLabelNames } from "../label_outputs.ts";
import { computeDisplacements } from "../motion.ts";
import type { ClassifySidecar } from "../sidecar.ts";
import { packBrain } from "./brain_data.ts";
import type { Column, MapData, PageData, TimeData } from "./page/data.ts";

/** A decomposition, with the optional data that the page can show. */
export interface PageSource {
  readonly components: Components;
  /** The directory that contains, or will contain, melodic_mix. */
  readonly directory?: string;
  /** A group's mixing matrix has no time axis, and a group has no single anatomy. */
  readonly isGroup?: boolean;
  /** In seconds. */
  readonly tr?: number;
  readonly motion?: number[][];
  /** Framewise displacement in mm for each row of the mixing matrix. Used if `motion` is undefined. */
  readonly displacement?: number[];
  readonly stabilities?: number[];
  readonly features: Partial<FeatureLists>;
  /** The result of ICA-AROMA's rule. */
  readonly classified?: ClassifySidecar;
  /** Takes precedence over `classified`. Its `path` is for display. */
  readonly labelFile?: { readonly path: string; readonly isFromRule: boolean; readonly components: ComponentLabels[] };
}

function buildColumns({ components, stabilities, features, classified }: PageSource): Column[] {
  const createColumn = (
    title: string,
    help: string,
    values?: number[],
    isMarked?: (value: number, index: number) => boolean,
  ): Column[] =>
    values
      ? [{ title, help, digits: 2, values, marked: range(values.length).filter((k) => isMarked?.(values[k], k)) }]
      : [];
  const isMotion = (_: number, index: number): boolean => classified?.Rules[index] === "motion";
  const percents = components.fractions()?.map((fraction) => Math.round(1e4 * fraction) / 100);
  return [
    ...createColumn("Var. %", "Percentage of the explained variance", percents).map((each) => ({ ...each, digits: 1 })),
    ...createColumn("Motion", "Maximum correlation with head motion", features.MotionCorrelation, isMotion),
    ...createColumn("Edge", "Fraction of the map on the brain's edge", features.EdgeFraction, isMotion),
    ...createColumn(
      "CSF",
      "Fraction of the map in CSF",
      classified?.VoxelCounts.Csf ? features.CsfFraction : undefined,
      (value) => value > RULE.csf,
    ),
    ...createColumn(
      "Freq.",
      "Median frequency of the power, from 0 at 0.01 Hz to 1 at the Nyquist frequency",
      features.HighFrequencyContent,
      (value) => value > RULE.frequency,
    ),
    ...createColumn(
      "Stable",
      "Reproducibility across random starts",
      stabilities,
      (value) => value <= STABILITY_THRESHOLD,
    ),
  ];
}

function describeSuggestion({ Rules, Features }: ClassifySidecar, index: number): string {
  const [edge, csf] = [Features.EdgeFraction, Features.CsfFraction].map((values) => Math.round(100 * values[index]));
  const reasons = {
    motion: `noise: ${edge}% on the edge, and r with motion is ${Features.MotionCorrelation[index].toFixed(2)}`,
    csf: `noise: ${csf}% of it is in CSF`,
    frequency: "noise: much of its power is at high frequencies",
  };
  return `The rule suggests ${Rules[index] ? reasons[Rules[index]] : "signal"}.`;
}

/** Whether a stored labelling page opens with exactly the rule's labels in `classified`, and with no hand labels. */
export function showsRuleLabels(page: string, classified: ClassifySidecar): boolean {
  const [, json = "{}"] = /<script id="data" type="application\/json">(.*?)<\/script>/s.exec(page) ?? [];
  const { components = [] }: Partial<PageData> = JSON.parse(json);
  return getLabelNames(classified).every((name, index) =>
    components[index]?.suggestedLabel === name && !components[index].fileLabels &&
    components[index].suggestionReason === describeSuggestion(classified, index)
  );
}

function describeLabelSource({ labelFile, classified }: PageSource): string {
  if (labelFile) return `Labels from ${labelFile.isFromRule ? "ICA-AROMA's rule, in " : ""}${labelFile.path}.`;
  return `${classified ? "Labels from ICA-AROMA's rule. " : ""}There were no hand labels when this page was written.`;
}

/** The path to `directory` from where its labels belong: the FEAT directory, as for FIX, or else `directory` itself. */
function getPathFromLabels(directory?: string): string {
  if (directory === undefined) return ".";
  const name = basename(resolve(directory));
  return name === FEAT.ica ? `../${basename(dirname(resolve(directory)))}/${name}` : `../${name}`;
}

function buildTimeData(source: PageSource): TimeData {
  const { components: { timeCourses, spectra, runs }, motion, tr } = source;
  const validRows = getValidRowIndices(runs), rows = range(timeCourses.columns);
  const validIndices = new Map(validRows.flat().map((row, index) => [row, index]));
  const validDisplacements = motion && computeDisplacements(motion, validRows);
  const displacement = validDisplacements
    ? rows.map((row) => validDisplacements[validIndices.get(row)!])
    : source.displacement;
  return {
    tr,
    volumeNumbers: runs.flatMap(({ volumes }) => volumes.map((volume) => volume + 1)),
    runStarts: runs.slice(1).map(({ start }) => start),
    outlierRows: rows.filter((row) => !validIndices.has(row)),
    displacement: displacement?.map((mm) => Math.round(1000 * mm) / 1000 || 0),
    timeCourses: range(timeCourses.rows).map((index) => {
      const values = getRow(timeCourses, index), centre = mean(values), deviation = standardDeviation(values) || 1;
      return Array.from(values, (value) => Math.round(100 * (value - centre) / deviation));
    }),
    spectra: range(spectra.rows).map((index) => {
      const power = getRow(spectra, index), peak = Math.max(...power) || 1;
      return Array.from(power, (value) => Math.round(1000 * value / peak));
    }),
  };
}

export async function buildPageData(source: PageSource): Promise<PageData> {
  const { components, classified, labelFile, isGroup } = source, { timeCourses, voxelSet } = components;
  const t1 = await tryReading(() => {
    const anatomy = isGroup ? undefined : findRunAnatomy(components);
    return anatomy && readVolumeImage(anatomy.image, voxelSet.grid, anatomy);
  });
  const packed = voxelSet.grid.surface ? undefined : packBrain(voxelSet, await components.mean(), t1);
  const maps: MapData[] = [], ruleLabels = classified && getLabelNames(classified);
  for await (const map of packed ? components.maps() : []) maps.push(packed!.packMap(map));
  const [fileLabels, fileSuggestions] = labelFile?.isFromRule
    ? [undefined, labelFile.components]
    : [labelFile?.components];
  return {
    identity: { directory: getPathFromLabels(source.directory), mixDigest: computeMixDigest(timeCourses) },
    labelSource: describeLabelSource(source),
    time: isGroup ? undefined : buildTimeData(source),
    brain: packed?.brain,
    columns: buildColumns(source),
    components: range(timeCourses.rows).map((index) => ({
      map: maps[index],
      fileLabels: fileLabels?.[index],
      suggestedLabel: fileSuggestions?.[index].names[0] ?? ruleLabels?.[index],
      suggestionReason: classified && describeSuggestion(classified, index),
    })),
  };
}
