// Shows one map in three orthogonal planes and in a strip of axial slices.
import { clamp, range } from "../../../../compute/linalg/statistics.ts";
import {
  AXIAL,
  type Brain,
  type ColourWindow,
  CORONAL,
  findPeakSlices,
  fitCanvas,
  paintSlice,
  type Plane,
  SAGITTAL,
  type Scene,
  toScreenRow,
} from "./brain.ts";
import { type MapData, MAX_Z, Z_STEP } from "./data.ts";
import { createElement, getElementById } from "./dom.ts";

const STRIP_SLICE_COUNT = 12;
// The anatomical directions at the left and right edges of each plane.
const ORIENTATION_LABELS = new Map([[SAGITTAL, "AP"], [CORONAL, "LR"], [AXIAL, "LR"]]);

/** The window ends at 70% of the map's peak |Z|, and spans at least 3. */
export function chooseColourWindow(map: Int8Array, minimum: number): ColourWindow {
  const peak = Z_STEP * map.reduce((maximum, value) => Math.max(maximum, Math.abs(value)), 0);
  return { minimum, maximum: Math.max(minimum + 3, Math.round(0.7 * peak)) };
}

export class Viewer {
  readonly #brain: Brain;
  readonly #planes: Map<Plane, { canvas: HTMLCanvasElement; caption: HTMLElement }>;
  readonly #strip: Map<number, HTMLCanvasElement>;
  readonly #threshold = getElementById<HTMLInputElement>("threshold");
  readonly #background = getElementById<HTMLSelectElement>("background");
  #map?: Int8Array;
  /** Indices in the bounding box. */
  #cursor = [0, 0, 0];

  constructor(brain: Brain) {
    const sliceCount = brain.shape[2], stripCount = Math.min(STRIP_SLICE_COUNT, sliceCount);
    const sliceIndices = range(stripCount).map((index) => Math.floor((index + 0.5) * sliceCount / stripCount));
    const [width, depth, height] = brain.shape.map((length, axis) => length * brain.voxelSize[axis]);
    this.#brain = brain;
    this.#planes = new Map(Array.from(ORIENTATION_LABELS.keys(), (plane) => [plane, this.#addPlane(plane)]));
    this.#strip = new Map(sliceIndices.map((sliceIndex) => [sliceIndex, this.#addStripSlice(sliceIndex)]));
    getElementById("planes").style.setProperty("--aspect", String((depth + 2 * width) / Math.max(depth, height)));
    this.#background.append(...brain.backgrounds.map(({ name }) => createElement("option", {}, name)));
    this.#background.disabled = brain.backgrounds.length < 2;
    this.#threshold.oninput = this.#background.onchange = (): void => this.#paintAll();
  }

  /** Rounded to whole mm. */
  #toWorld([i, j, k]: number[]): number[] {
    return this.#brain.affine.map(([a, b, c, d]) => Math.round(a * i + b * j + c * k + d));
  }

  /** An oblique slice has no single world coordinate, so this gives that of the point at `indices`. */
  #formatSlicePosition({ normalAxis }: Plane, indices: number[]): string {
    return `${"xyz"[normalAxis]} = ${this.#toWorld(indices)[normalAxis]}`;
  }

  #addPlane(plane: Plane): { canvas: HTMLCanvasElement; caption: HTMLElement } {
    const { shape, voxelSize } = this.#brain, { horizontalAxis, verticalAxis, normalAxis } = plane;
    const canvas = createElement("canvas", { ariaLabel: "The map" }), caption = createElement("small");
    fitCanvas(canvas, this.#brain, plane, 640);
    canvas.onpointerdown = canvas.onpointermove = ({ buttons, offsetX, offsetY }: PointerEvent): void => {
      if (buttons !== 1) return;
      const row = Math.floor(shape[verticalAxis] * offsetY / canvas.clientHeight);
      this.#setCursor({
        [horizontalAxis]: Math.floor(shape[horizontalAxis] * offsetX / canvas.clientWidth),
        [verticalAxis]: toScreenRow(plane, shape[verticalAxis], row),
      });
    };
    canvas.onwheel = (event: WheelEvent): void => {
      event.preventDefault();
      this.moveCursor(normalAxis, -Math.sign(event.deltaY));
    };
    const directions = Array.from(ORIENTATION_LABELS.get(plane)!, (letter) => createElement("span", {}, letter));
    const container = createElement("div", {}, canvas, ...directions, caption);
    container.style.flexGrow = String(shape[horizontalAxis] * voxelSize[horizontalAxis]);
    getElementById("planes").append(container);
    return { canvas, caption };
  }

  #addStripSlice(sliceIndex: number): HTMLCanvasElement {
    const canvas = createElement("canvas", { onclick: () => this.#setCursor({ 2: sliceIndex }) });
    fitCanvas(canvas, this.#brain, AXIAL, 200);
    const centre = this.#brain.shape.map((length) => (length - 1) / 2).with(AXIAL.normalAxis, sliceIndex);
    const caption = createElement("small", {}, this.#formatSlicePosition(AXIAL, centre));
    getElementById("strip").append(createElement("div", {}, canvas, caption));
    return canvas;
  }

  showMap(map: Int8Array, peak: MapData["peak"]): void {
    this.#map = map;
    this.#cursor = findPeakSlices(this.#brain, map);
    getElementById("peak").textContent = `Peak Z ${peak.z.toFixed(1)} at ${this.#toWorld(peak.position).join(", ")} mm`;
    getElementById("peak").onclick = (): void => this.#setCursor(peak.position);
    this.#paintAll();
  }

  moveCursor(axis: number, offset: number): void {
    this.#setCursor({ [axis]: this.#cursor[axis] + offset });
  }

  moveThreshold(stepCount: number): void {
    this.#threshold.stepUp(stepCount);
    this.#paintAll();
  }

  cycleBackground(): void {
    this.#background.selectedIndex = (this.#background.selectedIndex + 1) % this.#background.length;
    this.#paintAll();
  }

  /** @param indices By axis. Omitted axes keep their index. */
  #setCursor(indices: Record<number, number>): void {
    this.#cursor = this.#cursor.map((index, axis) => clamp(indices[axis] ?? index, 0, this.#brain.shape[axis] - 1));
    if (this.#map) this.#paintPlanes(this.#createScene(this.#map));
  }

  #createScene(map: Int8Array): Scene {
    const background = this.#brain.backgrounds[this.#background.selectedIndex];
    return { brain: this.#brain, background, map, window: chooseColourWindow(map, this.#threshold.valueAsNumber) };
  }

  #paintAll(): void {
    if (!this.#map) return;
    const scene = this.#createScene(this.#map), { minimum, maximum } = scene.window;
    for (const [sliceIndex, canvas] of this.#strip) paintSlice(canvas, scene, AXIAL, sliceIndex);
    const limits = [-maximum, -minimum, minimum, maximum];
    getElementById("colour-bar").querySelectorAll("span").forEach((span, index) =>
      span.textContent = `${limits[index]}`
    );
    this.#paintPlanes(scene);
  }

  #paintPlanes(scene: Scene): void {
    const { shape } = this.#brain, cursor = this.#cursor, [i, j, k] = cursor;
    for (const [plane, { canvas, caption }] of this.#planes) {
      const { horizontalAxis, verticalAxis, normalAxis } = plane, context = canvas.getContext("2d")!;
      const row = toScreenRow(plane, shape[verticalAxis], cursor[verticalAxis]);
      paintSlice(canvas, scene, plane, cursor[normalAxis]);
      caption.textContent = `${this.#formatSlicePosition(plane, cursor)} mm`;
      context.fillStyle = "#5eff8a70";
      context.fillRect((cursor[horizontalAxis] + 0.5) * canvas.width / shape[horizontalAxis] - 1, 0, 2, canvas.height);
      context.fillRect(0, (row + 0.5) * canvas.height / shape[verticalAxis] - 1, canvas.width, 2);
    }
    const z = Z_STEP * scene.map[i + shape[0] * (j + shape[1] * k)];
    const value = z ? ` · Z ${z}${Math.abs(z) === MAX_Z ? "+" : ""}` : "";
    getElementById("cursor").textContent = `Cursor ${this.#toWorld(cursor).join(", ")} mm${value}`;
  }
}
