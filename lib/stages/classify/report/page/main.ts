// The entry point of the labelling page: connects the overview, the viewer, the label store and the keyboard.
import {
  isNoise,
  isSameLabelName,
  isValidLabel,
  listCustomLabels,
  STANDARD_LABELS,
} from "../../../../formats/fsl/labels.ts";
import { AXIAL, findPeakSlices, fitCanvas, paintSlice, unpackBrain, unpackMap } from "./brain.ts";
import { drawCharts } from "./charts.ts";
import type { PageData } from "./data.ts";
import { createElement, getElementById } from "./dom.ts";
import { loadLabels, saveLabels } from "./label_files.ts";
import { LabelStore } from "./label_store.ts";
import { getLabelClass, Overview } from "./overview.ts";
import { chooseColourWindow, Viewer } from "./viewer.ts";

const THUMBNAIL = { pixels: 96, threshold: 3 };

const data: PageData = JSON.parse(getElementById("data").textContent!), { components } = data;
const brain = data.brain && await unpackBrain(data.brain), viewer = brain && new Viewer(brain);
const store = new LabelStore(data, renderLabels);
const overview = new Overview(data, store, { selectComponent, paintThumbnail: brain && paintThumbnail });
const nameInput = getElementById<HTMLInputElement>("name"), fileInput = getElementById<HTMLInputElement>("file");
const labelButtons = Object.entries(STANDARD_LABELS).map(([key, label]) =>
  createElement(
    "button",
    {
      className: getLabelClass([label]),
      value: label,
      onclick: ({ shiftKey, detail: clickCount }) => {
        // A mouse click on the last row is deliberate.
        if (clickCount === 1) isPastLastRow = false;
        chooseLabel(label, shiftKey);
        // If a mouse click left the focus here, Space would assign this label to the next component.
        if (clickCount > 0) clearFocus();
      },
    },
    createElement("kbd", {}, key.toUpperCase()),
    label,
  )
);
let selectedIndex = 0;
/** Set when the last row has been labelled, so that a surplus key press cannot relabel it. */
let isPastLastRow = false;

async function paintThumbnail(index: number, canvas: HTMLCanvasElement): Promise<void> {
  const map = await unpackMap(brain!, components[index].map!.values);
  const window = chooseColourWindow(map, THUMBNAIL.threshold);
  fitCanvas(canvas, brain!, AXIAL, THUMBNAIL.pixels);
  const scene = { brain: brain!, background: brain!.backgrounds[0], map, window };
  paintSlice(canvas, scene, AXIAL, findPeakSlices(brain!, map)[2]);
}

function showMessage(message: string): void {
  getElementById("message").replaceChildren(createElement("p", {}, message));
}

function clearFocus(): void {
  (document.activeElement as HTMLElement | null)?.blur();
}

function formatComponentCount(count: number): string {
  return `${count} component${count === 1 ? "" : "s"}`;
}

function renderStatus(): void {
  const labelledCount = components.filter((_, index) => store.isLabelled(index)).length;
  const noiseCount = components.filter((_, index) => isNoise(store.getLabels(index).names)).length;
  const changeCount = store.countChanges(), conflict = store.findConflict();
  Object.assign(getElementById("progress"), { max: components.length, value: labelledCount });
  getElementById("counts").textContent = `${labelledCount} of ${components.length} labelled · ${noiseCount} noise`;
  getElementById("edits").textContent = changeCount > 0
    ? `Since then, ${formatComponentCount(changeCount)} changed in this browser.`
    : "";
  getElementById("save").classList.toggle("changed", changeCount > 0);
  getElementById("revert").hidden = changeCount === 0;
  getElementById("conflict").hidden = !conflict;
  if (conflict) {
    const count = formatComponentCount(conflict.edits.size);
    getElementById("conflict-text").textContent =
      `This browser has other labels for ${count}, from another version of this page. They are not applied.`;
    getElementById("restore").onclick = (): void => store.resolveConflict(conflict, true);
    getElementById("dismiss").onclick = (): void => store.resolveConflict(conflict, false);
  }
  if (!store.isPersistent) showMessage("This browser's storage is unavailable. Save your labels before you leave.");
}

function renderLabels(): void {
  const { names, probability } = store.getLabels(selectedIndex);
  const { suggestedLabel, suggestionReason } = components[selectedIndex];
  overview.renderLabels();
  for (const button of labelButtons) {
    const isAssigned = store.isLabelled(selectedIndex) && names.some((name) => isSameLabelName(name, button.value));
    button.ariaPressed = String(isAssigned);
    button.classList.toggle("suggested", button.value === suggestedLabel);
  }
  if (document.activeElement !== nameInput) nameInput.value = listCustomLabels(names).join(", ");
  getElementById("reason").textContent = [
    probability !== undefined && `Probability of signal: ${probability}.`,
    suggestionReason,
  ].filter(Boolean).join(" ");
  renderStatus();
}

function renderCharts(): void {
  if (data.time) drawCharts(data.time, selectedIndex);
}

async function selectComponent(index: number): Promise<void> {
  const { map } = components[index];
  selectedIndex = index;
  isPastLastRow = false;
  history.replaceState(null, "", `#ic${index + 1}`);
  getElementById("number").textContent = `Component ${index + 1}`;
  overview.selectRow(index);
  renderLabels();
  renderCharts();
  const values = brain && await unpackMap(brain, map!.values);
  // The selection may have changed during the await.
  if (values && selectedIndex === index) viewer!.showMap(values, map!.peak);
}

function moveSelection(offset: number): void {
  selectComponent(overview.order[overview.order.indexOf(selectedIndex) + offset] ?? selectedIndex);
}

function assignAndAdvance(names: readonly string[]): void {
  if (isPastLastRow) return showMessage("The last row is already labelled. Select a row to change its label.");
  const isLastRow = selectedIndex === overview.order.at(-1);
  store.setNames(selectedIndex, names);
  if (isLastRow) isPastLastRow = true;
  else moveSelection(1);
}

/** Replaces the predefined labels with `label`, or toggles it among them. Custom names are kept. */
function chooseLabel(label: string, shouldToggle: boolean): void {
  const { names } = store.getLabels(selectedIndex), customNames = listCustomLabels(names);
  if (!shouldToggle) return assignAndAdvance([label, ...customNames]);
  // Signal and Unknown override every noise label, so labels of the other class are dropped.
  const sameClass = names.filter((name) => !customNames.includes(name) && isNoise([name]) === isNoise([label]));
  const others = sameClass.filter((name) => !isSameLabelName(name, label));
  const shouldRemove = others.length > 0 && others.length < sameClass.length;
  store.setNames(selectedIndex, [...others, ...shouldRemove ? [] : [label], ...customNames]);
}

function applyName(): void {
  const { names } = store.getLabels(selectedIndex), oldNames = listCustomLabels(names);
  const newNames = nameInput.value.split(",").map((name) => name.trim()).filter(Boolean);
  const invalidName = newNames.find((name) => !isValidLabel(name));
  if (invalidName !== undefined) {
    showMessage(`A label file cannot hold the name ${invalidName}. Avoid ; " # and a bare number, True or False.`);
  } else if (newNames.join() !== oldNames.join()) {
    const allNames = [...new Set([...names.filter((name) => !oldNames.includes(name)), ...newNames])];
    store.setNames(selectedIndex, allNames.length > 0 ? allNames : [STANDARD_LABELS.n]);
  }
  renderLabels();
}

function revertComponents(indices: number[]): void {
  store.applyEdits(new Map(indices.map((index) => [index, null])));
  isPastLastRow = false;
}

function undoEdit(): void {
  selectComponent(store.undo() ?? selectedIndex);
}

function downloadLabels(): void {
  showMessage(saveLabels(data, store));
}

async function loadFile(file?: File): Promise<void> {
  if (file) showMessage(await loadLabels(data, store, file));
}

type KeyBindings = Record<string, (event: KeyboardEvent) => void>;

/** These ignore auto-repeat. */
const EDIT_KEYS: KeyBindings = {
  ...Object.fromEntries(
    Object.entries(STANDARD_LABELS).map(([key, label]) => [key, (event) => chooseLabel(label, event.shiftKey)]),
  ),
  " ": () => assignAndAdvance(store.getLabels(selectedIndex).names),
  "backspace": () => revertComponents([selectedIndex]),
  "z": undoEdit,
  "e": () => nameInput.focus(),
};
const NAVIGATION_KEYS: KeyBindings = {
  "arrowdown": () => moveSelection(1),
  "arrowright": () => moveSelection(1),
  "arrowup": () => moveSelection(-1),
  "arrowleft": () => moveSelection(-1),
  "pageup": () => viewer?.moveCursor(2, 1),
  "pagedown": () => viewer?.moveCursor(2, -1),
  "+": () => viewer?.moveThreshold(1),
  "=": () => viewer?.moveThreshold(1),
  "-": () => viewer?.moveThreshold(-1),
  "a": () => viewer?.cycleBackground(),
};
const CONTROL_KEYS: KeyBindings = { s: downloadLabels, z: undoEdit };

function handleKeyDown(event: KeyboardEvent): void {
  const key = event.key.toLowerCase(), hasControl = event.ctrlKey || event.metaKey;
  if (event.target === nameInput && !(hasControl && key === "s")) {
    if (key === "escape") nameInput.value = listCustomLabels(store.getLabels(selectedIndex).names).join(", ");
    if (key === "enter" || key === "escape") nameInput.blur();
    return;
  }
  if ((key === " " || key === "enter") && (event.target as Element).matches("button, select, input, a")) {
    // The focused control handles the key, once.
    if (event.repeat) event.preventDefault();
    return;
  }
  const action = hasControl ? CONTROL_KEYS[key] : EDIT_KEYS[key] ?? NAVIGATION_KEYS[key];
  if (!action || event.altKey) return;
  event.preventDefault();
  clearFocus();
  if (!event.repeat || key in NAVIGATION_KEYS) action(event);
}

addEventListener("keydown", handleKeyDown);
addEventListener("resize", renderCharts);
addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => {
  event.preventDefault();
  loadFile(event.dataTransfer?.files[0]);
});
nameInput.onblur = applyName;
fileInput.onchange = (): Promise<unknown> => loadFile(fileInput.files?.[0]).then(() => fileInput.value = "");
getElementById("load").onclick = (): void => fileInput.click();
getElementById("save").onclick = downloadLabels;
getElementById("revert").onclick = (): void => revertComponents([...components.keys()]);
getElementById("labels").append(...labelButtons);

const linkedIndex = Number(location.hash.replace("#ic", "")) - 1;
await selectComponent(components[linkedIndex] ? linkedIndex : 0);
