// Resolves the noise components to remove, and the origin of their labels.
import { basename, dirname, join, resolve } from "node:path";
import { transpose } from "../../compute/linalg/matrix.ts";
import { BoldrankError, throwUsageError } from "../../errors.ts";
import { findHandLabels, getLabelAuthor, readLabels } from "../../formats/fsl/label_files.ts";
import { HAND_LABELS } from "../../formats/fsl/labels.ts";
import { MELODIC } from "../../formats/fsl/layout.ts";
import type { MelodicDirectory } from "../../formats/fsl/melodic_directory.ts";
import { computeMixDigest } from "../../formats/fsl/mix_digest.ts";
import { readSidecar } from "../../formats/sidecars.ts";
import { warnIf, type Warning } from "../../warnings.ts";
import { computeDigest } from "../../workflow/cache_key.ts";
import { readOwnSidecar } from "../../workflow/own_sidecar.ts";
import { getLabelPaths, readRuleMixDigest } from "../classify/label_outputs.ts";
import type { ClassifySidecar } from "../classify/sidecar.ts";
import type { CleanContext } from "./options.ts";
import type { LabelOrigin } from "./sidecar.ts";

export interface NoiseLabels {
  /** Counted from 1. */
  readonly components: number[];
  readonly origin: LabelOrigin;
  /** The label file, where there is one. */
  readonly path?: string;
  /** The rule's result, if these are its labels. */
  readonly classification?: ClassifySidecar;
  readonly warnings?: readonly Warning[];
}

/** @throws If the labels name a component that `directory` lacks, or were written for another decomposition. */
export function readNoiseLabels(labels: string | number[], directory: MelodicDirectory): NoiseLabels {
  if (typeof labels !== "string") {
    const components = [...new Set(labels)].sort((a, b) => a - b), last = components.at(-1) ?? 0;
    if (last > directory.components) {
      throwUsageError(`--labels names component ${last}, but the decomposition has 1 to ${directory.components}.`);
    }
    return { components, origin: "other" };
  }
  const { noise } = readLabels(labels, directory), mixDigest = readRuleMixDigest(labels);
  if (mixDigest === undefined) return { components: noise, origin: getLabelAuthor(labels) ?? "other", path: labels };
  if (mixDigest === computeMixDigest(transpose(directory.mix))) {
    return {
      components: noise,
      origin: "rule",
      path: labels,
      classification: readSidecar<ClassifySidecar>("classify", getLabelPaths(labels).sidecar),
    };
  }
  const cause =
    `was written for another decomposition than the one that is now in ${directory.path}. Run classify again.`;
  throw new BoldrankError("BAD_TABLE", cause, labels);
}

/** Takes `--labels`, or else the hand labels in the directory, or else the rule's. */
export function resolveNoiseLabels(context: CleanContext, directory: MelodicDirectory): NoiseLabels {
  const { labels } = context.options;
  if (labels !== undefined) return readNoiseLabels(labels, directory);
  const handLabels = findHandLabels(directory);
  const unused = directory.labelFiles().filter(({ path }) => basename(path) !== HAND_LABELS).map(({ path }) =>
    basename(path)
  );
  const warnings = warnIf(
    unused.length > 0,
    "LABELS_UNUSED",
    `Only ${HAND_LABELS} overrides the rule's labels, and not ${unused.join(" or ")}.`,
  );
  if (handLabels) return { ...readNoiseLabels(handLabels, directory), warnings };
  const ruleLabels = readNoiseLabels(
    context.options.ruleLabels ?? context.getPaths("output", "classify")[0],
    directory,
  );
  return { ...ruleLabels, warnings: [...ruleLabels.classification?.Warnings ?? [], ...warnings] };
}

/** The motion files that `classify` was given when it wrote these labels, where they can still be found. */
export function findClassifiedMotion(labels: string): string[] {
  const { sidecar } = getLabelPaths(labels),
    paths = readOwnSidecar(sidecar, "MotionFiles")?.MotionFiles as string[] | undefined;
  return paths?.map((path) => resolve(dirname(sidecar), path)) ?? [];
}

/** A digest that changes with the time courses and with the hand labels. */
export function computeDirectoryDigest(directory: MelodicDirectory): string {
  return computeDigest([join(directory.path, MELODIC.mix), ...[findHandLabels(directory) ?? []].flat()]);
}
