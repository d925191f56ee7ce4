// Saves and loads label files in the format of FIX and FSLeyes.
import { getErrorMessage } from "../../../../errors.ts";
import {
  checkLabelIdentity,
  formatLabels,
  getComponentLabels,
  HAND_LABELS,
  parseLabels,
} from "../../../../formats/fsl/labels.ts";
import type { PageData } from "./data.ts";
import { createElement } from "./dom.ts";
import type { LabelStore } from "./label_store.ts";

/**
 * Starts a download. A page cannot observe whether a download completes, so the edits remain marked as such.
 *
 * @returns The message to show.
 */
export function saveLabels({ identity, components }: PageData, store: LabelStore): string {
  const text = formatLabels(identity, components.map((_, index) => store.getLabels(index)));
  createElement("a", { href: `data:text/plain,${encodeURIComponent(text)}`, download: HAND_LABELS }).click();
  const uncheckedCount = components.filter((_, index) => !store.isLabelled(index)).length;
  return `The browser was asked to download ${HAND_LABELS}. Move it, under that name, into the .feat directory, or else the decomposition's own.` +
    (uncheckedCount > 0 ? ` You have not checked ${uncheckedCount} of its ${components.length} labels.` : "");
}

/**
 * Applies the labels of `file`, unless it is malformed or belongs to another decomposition.
 *
 * @returns The message to show.
 */
export async function loadLabels({ identity, components }: PageData, store: LabelStore, file: File): Promise<string> {
  try {
    const labels = parseLabels(await file.text(), components.length, file.name);
    checkLabelIdentity(labels, identity, file.name);
    store.applyEdits(new Map(getComponentLabels(labels).entries()));
    return `Loaded ${file.name}, in which ${labels.noise.length} of the ${components.length} components are noise.` +
      (labels.mixDigest ? "" : " The file has no digest, so check that it belongs to this decomposition.");
  } catch (error) {
    return `Not loaded. ${getErrorMessage(error)}`;
  }
}
