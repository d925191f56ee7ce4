// The page's labels: the initial labels from disk, and the user's edits, which persist in localStorage.
import { type ComponentLabels, STANDARD_LABELS } from "../../../../formats/fsl/labels.ts";
import type { PageData } from "./data.ts";

/** By component index. null restores a component's initial labels. */
export type Edits = ReadonlyMap<number, ComponentLabels | null>;

interface StoredEdits {
  /** For each component, null if it is not edited. */
  readonly edits: (ComponentLabels | null)[];
  /** Set once a page with other initial labels has no need to offer these edits again. */
  readonly isResolved?: boolean;
}

/** Edits that were made on a page with other initial labels, and that differ from this page's labels. */
export interface Conflict {
  readonly storageKey: string;
  readonly edits: Edits;
}

function isSameLabels(first: ComponentLabels | null, second: ComponentLabels | null): boolean {
  return first?.names.join() === second?.names.join() && first?.probability === second?.probability;
}

export class LabelStore {
  readonly #data: PageData;
  readonly #keyPrefix: string;
  readonly #storageKey: string;
  readonly #onChange: () => void;
  readonly #undoStack: { previous: Edits; applied: Edits }[] = [];
  #edits: StoredEdits["edits"];
  /** False once localStorage has failed. */
  isPersistent = true;

  constructor(data: PageData, onChange: () => void) {
    this.#data = data;
    this.#onChange = onChange;
    // The key includes the initial labels, so that edits never apply to labels that changed on disk afterwards.
    this.#keyPrefix = `boldrank labels ${data.identity.mixDigest}`;
    this.#storageKey = `${this.#keyPrefix} ${JSON.stringify(data.components.map(({ fileLabels }) => fileLabels))}`;
    this.#edits = data.components.map(() => null);
    this.#reloadEdits();
    for (const { storageKey, edits } of this.#listOtherEdits()) if (edits.size === 0) this.#markResolved(storageKey);
    // Another tab may have the same page open.
    addEventListener("storage", () => {
      this.#reloadEdits();
      onChange();
    });
  }

  #useStorage<T>(action: (storage: Storage) => T): T | undefined {
    try {
      return action(localStorage);
    } catch {
      this.isPersistent = false;
    }
  }

  #readStored(storageKey: string): StoredEdits | undefined {
    const stored = this.#useStorage((storage) => JSON.parse(storage.getItem(storageKey) ?? "null")) ?? undefined;
    // Release 0.3.0 stored one label for each component.
    if (!stored?.labels) return stored;
    return { edits: stored.labels.map((label: string | null) => label && { names: [label] }) };
  }

  #writeStored(storageKey: string, stored: StoredEdits): void {
    this.#useStorage((storage) => storage.setItem(storageKey, JSON.stringify(stored)));
  }

  #reloadEdits(): void {
    if (this.isPersistent) this.#edits = this.#readStored(this.#storageKey)?.edits ?? this.#edits;
  }

  #writeEdits(edits: Edits): void {
    for (const [index, labels] of edits) this.#edits[index] = labels;
    this.#writeStored(this.#storageKey, { edits: this.#edits });
    this.#onChange();
  }

  #markResolved(storageKey: string): void {
    this.#writeStored(storageKey, { ...this.#readStored(storageKey)!, isResolved: true });
  }

  /** The unresolved edits of this decomposition's other pages, less those that equal this page's initial labels. */
  #listOtherEdits(): Conflict[] {
    const storageKeys = this.#useStorage(Object.keys) ?? [];
    return storageKeys.filter((key) => key.startsWith(this.#keyPrefix) && key !== this.#storageKey).flatMap((key) => {
      const stored = this.#readStored(key);
      if (!stored || stored.isResolved) return [];
      const edits = [...stored.edits.entries()].filter(([index, labels]) => this.#isChange(index, labels));
      return [{ storageKey: key, edits: new Map(edits) }];
    });
  }

  #getInitialLabels(index: number): ComponentLabels {
    const { fileLabels, suggestedLabel } = this.#data.components[index];
    return fileLabels ?? { names: [suggestedLabel ?? STANDARD_LABELS.u] };
  }

  #isChange(index: number, labels: ComponentLabels | null): boolean {
    return labels !== null && !isSameLabels(labels, this.#getInitialLabels(index));
  }

  /** The component's row in a saved file. */
  getLabels(index: number): ComponentLabels {
    return this.#edits[index] ?? this.#getInitialLabels(index);
  }

  /** Whether the component's labels come from an edit or a label file, as opposed to the rule or the default. */
  isLabelled(index: number): boolean {
    return Boolean(this.#edits[index] ?? this.#data.components[index].fileLabels);
  }

  /** The number of components whose labels differ from the initial labels. */
  countChanges(): number {
    return this.#edits.filter((labels, index) => this.#isChange(index, labels)).length;
  }

  /** Applies `edits` as one undo step. */
  applyEdits(edits: Edits): void {
    this.#reloadEdits();
    const previous = new Map(Array.from(edits.keys(), (index) => [index, this.#edits[index]]));
    this.#undoStack.push({ previous, applied: edits });
    this.#writeEdits(edits);
  }

  /** Keeps the component's probability, which is a classifier's output and does not depend on the labels. */
  setNames(index: number, names: readonly string[]): void {
    this.applyEdits(new Map([[index, { ...this.getLabels(index), names }]]));
  }

  /**
   * Reverts this tab's last step, except for components that another tab has edited since.
   *
   * @returns The index of the first reverted component.
   */
  undo(): number | undefined {
    const step = this.#undoStack.pop();
    if (!step) return undefined;
    this.#reloadEdits();
    const reverted = [...step.previous].filter(([index]) => isSameLabels(this.#edits[index], step.applied.get(index)!));
    this.#writeEdits(new Map(reverted));
    return reverted[0]?.[0];
  }

  findConflict(): Conflict | undefined {
    return this.#listOtherEdits().find(({ edits }) => edits.size > 0);
  }

  resolveConflict({ storageKey, edits }: Conflict, shouldApply: boolean): void {
    this.#markResolved(storageKey);
    if (shouldApply) this.applyEdits(edits);
    else this.#onChange();
  }
}
