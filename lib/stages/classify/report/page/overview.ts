// The sortable table of all components.
import { isNoise, listCustomLabels } from "../../../../formats/fsl/labels.ts";
import { range } from "../../../../compute/linalg/statistics.ts";
import type { Column, PageData } from "./data.ts";
import { createElement, getElementById } from "./dom.ts";
import type { LabelStore } from "./label_store.ts";

/** The CSS class that colours a component with these labels. */
export function getLabelClass(names: readonly string[]): string {
  return isNoise(names) ? "noise" : names.some((name) => /^signal$/i.test(name)) ? "signal" : "unknown";
}

function createMetricCell({ values, digits, marked }: Column, index: number): HTMLElement {
  const className = marked.includes(index) ? "metric marked" : "metric";
  const cell = createElement("td", { className }, values[index].toFixed(digits));
  cell.style.setProperty("--fraction", `${100 * values[index] / (Math.max(...values) || 1)}%`);
  return cell;
}

export interface OverviewActions {
  selectComponent(index: number): void;
  /** Called once for each component, when its row first becomes visible. */
  paintThumbnail?(index: number, canvas: HTMLCanvasElement): void;
}

export class Overview {
  readonly #store: LabelStore;
  readonly #rows: HTMLTableRowElement[];
  readonly #tags: HTMLElement[];
  #selectedIndex = 0;
  /** The component indices in display order. */
  readonly order: number[];

  constructor({ components, columns }: PageData, store: LabelStore, actions: OverviewActions) {
    const { selectComponent, paintThumbnail } = actions;
    this.#store = store;
    this.order = range(components.length);
    this.#tags = components.map(() => createElement("span"));
    const thumbnails = paintThumbnail ? components.map(() => createElement("canvas", { width: 1, height: 1 })) : [];
    this.#rows = this.order.map((index) =>
      createElement(
        "tr",
        { onclick: () => selectComponent(index) },
        createElement("td", {}, String(index + 1)),
        createElement("td", {}, thumbnails[index] ?? ""),
        createElement("td", {}, this.#tags[index]),
        ...columns.map((column) => createMetricCell(column, index)),
      )
    );
    const observer = new IntersectionObserver((entries) => {
      for (const { target } of entries.filter(({ isIntersecting }) => isIntersecting)) {
        observer.unobserve(target);
        paintThumbnail!(thumbnails.indexOf(target as HTMLCanvasElement), target as HTMLCanvasElement);
      }
    });
    for (const canvas of thumbnails) observer.observe(canvas);
    const compareLabels = (a: number, b: number): number => this.#tags[a].title.localeCompare(this.#tags[b].title);
    getElementById("headings").append(
      this.#createHeading("IC", "Component number", (a, b) => a - b, "ascending"),
      createElement("th"),
      this.#createHeading("Label", "Outlined labels are only suggested", compareLabels, "ascending"),
      ...columns.map(({ title, help, values }) => this.#createHeading(title, help, (a, b) => values[a] - values[b])),
    );
    getElementById("rows").append(...this.#rows);
  }

  #createHeading(
    title: string,
    help: string,
    compare: (a: number, b: number) => number,
    initialDirection = "descending",
  ): HTMLElement {
    const sortRows = (): void => {
      const reversedDirection = cell.ariaSort === "ascending" ? "descending" : "ascending";
      const direction = cell.ariaSort === null ? initialDirection : reversedDirection;
      for (const other of getElementById("headings").children) other.ariaSort = other === cell ? direction : null;
      this.order.sort((a, b) => (direction === "ascending" ? compare(a, b) : compare(b, a)) || a - b);
      getElementById("rows").append(...this.order.map((index) => this.#rows[index]));
      this.selectRow(this.#selectedIndex);
    };
    const cell = createElement("th", { title: help }, createElement("button", { onclick: sortRows }, title));
    return cell;
  }

  renderLabels(): void {
    this.#tags.forEach((tag, index) => {
      const { names } = this.#store.getLabels(index), customNames = listCustomLabels(names);
      tag.title = names.join(", ");
      tag.textContent = (customNames.length > 0 ? customNames : names).join(", ").replace(
        /^Unclassified noise/i,
        "Noise",
      );
      tag.className = `tag ${getLabelClass(names)} ${this.#store.isLabelled(index) ? "labelled" : ""}`;
    });
  }

  /** Highlights the component's row, and scrolls it into view. */
  selectRow(index: number): void {
    this.#selectedIndex = index;
    this.#rows.forEach((row, rowIndex) => row.ariaCurrent = rowIndex === index ? "true" : null);
    // In a narrow window, scrollIntoView would also scroll the map out of view.
    const container = getElementById("overview"), { offsetTop, offsetHeight } = this.#rows[index];
    const minScrollTop = offsetTop + 2 * offsetHeight - container.clientHeight;
    container.scrollTop = Math.max(Math.min(container.scrollTop, offsetTop - 2 * offsetHeight), minScrollTop);
  }
}
