// Writes the rule's labels, with a sidecar and a feature table. The sidecar's digest detects later edits to the labels.
import { createHash } from "node:crypto";
import { dirname, relative } from "node:path";
import { formatLabels } from "../../formats/fsl/labels.ts";
import { formatTable } from "../../formats/table.ts";
import { readText, tryStat } from "../../io/files.ts";
import { createWriteError, removeFile, toJson, writeFileAtomic } from "../../io/write.ts";
import { readOwnSidecar } from "../../workflow/own_sidecar.ts";
import type { ClassifySidecar } from "./sidecar.ts";

export interface LabelPaths {
  readonly labels: string;
  readonly sidecar: string;
  readonly table: string;
}

export function getLabelPaths(labels: string): LabelPaths {
  const stem = labels.replace(/\.txt$/i, "");
  return { labels, sidecar: `${stem}.json`, table: `${stem}.tsv` };
}

/** Each component's label, from FSLeyes' predefined labels. */
export function getLabelNames({ Rules }: ClassifySidecar): string[] {
  return Rules.map((rule) => rule === "motion" ? "Movement" : rule ? "Unclassified noise" : "Signal");
}

/** The first line is relative to `labelsPath`, so the file and `directory` can be moved together. */
function formatRuleLabels(sidecar: ClassifySidecar, directory: string, labelsPath: string): string {
  const path = relative(dirname(labelsPath), directory) || ".";
  return formatLabels(
    { directory: path.startsWith(".") ? path : `./${path}`, mixDigest: sidecar.MixDigest },
    getLabelNames(sidecar).map((name) => ({ names: [name] })),
  );
}

export function formatFeatureTable(sidecar: ClassifySidecar): string {
  const features = Object.entries(sidecar.Features).map((
    [name, values],
  ) => [name.replace(/\B[A-Z]/g, "_$&").toLowerCase(), values]);
  const columns: Record<string, (string | number | null)[]> = {
    label: getLabelNames(sidecar),
    rule: sidecar.Rules,
    ...Object.fromEntries(features),
  };
  const rows = sidecar.Rules.map((_, k) => [k + 1, ...Object.values(columns).map((values) => values[k])]);
  return formatTable(["component", ...Object.keys(columns)], rows);
}

function computeTextDigest(text: string): string {
  return createHash("sha256").update(text).digest("hex");
}

/** The digest of the labelled mixing matrix. Undefined unless the rule wrote the file `labels` and it is unmodified. */
export function readRuleMixDigest(labels: string): unknown {
  const sidecar = readOwnSidecar(getLabelPaths(labels).sidecar, "LabelsDigest");
  return sidecar && sidecar.LabelsDigest === computeTextDigest(readText(labels)) ? sidecar.MixDigest : undefined;
}

/** Throws if a path holds a file that the rule did not write, unless it is a label file that equals `text`. */
function checkLabelPaths({ labels, sidecar, table }: LabelPaths, text: string): void {
  if (tryStat(labels) && !readRuleMixDigest(labels) && readText(labels) !== text) {
    throw createWriteError(
      labels,
      "it holds labels that a person or another program wrote or changed. Move it, or choose another name",
    );
  }
  const foreignPath = [sidecar, table].find((path) => tryStat(path) && !readOwnSidecar(sidecar, "LabelsDigest"));
  if (foreignPath) {
    throw createWriteError(foreignPath, "boldrank did not write it. Move it, or give the labels another name");
  }
}

/**
 * Writes the label file last, so that an interrupted write never pairs it with an outdated sidecar.
 *
 * @returns The sidecar as written, with `LabelsDigest`.
 * @throws {BoldrankError} `FILE_UNWRITABLE` if an output would replace a file that the rule did not write.
 */
export async function writeLabels(
  paths: LabelPaths,
  directory: string,
  classification: ClassifySidecar,
): Promise<ClassifySidecar> {
  const text = formatRuleLabels(classification, directory, paths.labels),
    sidecar = { ...classification, LabelsDigest: computeTextDigest(text) };
  checkLabelPaths(paths, text);
  if (tryStat(paths.labels) && readText(paths.labels) !== text) removeFile(paths.labels);
  await writeFileAtomic(paths.sidecar, toJson(sidecar));
  await writeFileAtomic(paths.table, formatFeatureTable(sidecar));
  await writeFileAtomic(paths.labels, text);
  return sidecar;
}
