// Sortable tables, with a description of each column.
import { type Content, html, Markup, type PageLink, renderPage } from "./html.ts";

// The sort order is kept in the history entry, so that it survives the Back button.
const SORT_SCRIPT = new Markup(`
const headings = [...document.querySelectorAll("th")], collator = new Intl.Collator("en", { numeric: true });
function sortTable(index, sign) {
  const heading = headings[index], table = heading.closest("table");
  for (const other of table.querySelectorAll("th")) other.ariaSort = null;
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
  const keyed = [...table.tBodies[0].rows].map((row) => [row.cells[heading.cellIndex].textContent.trim(), row]);
  keyed.sort(([a], [b]) => sign * (parseFloat(a) - parseFloat(b) || collator.compare(a, b)));
  table.tBodies[0].replaceChildren(...keyed.map(([, row]) => row));
}
for (const [index, sign] of history.state ?? []) if (headings[index]) sortTable(index, sign);
headings.forEach((heading, index) => heading.onclick = () => {
  const sign = heading.ariaSort === "descending" ? 1 : -1;
  sortTable(index, sign);
  history.replaceState([...history.state ?? [], [index, sign]], "");
});`);

export interface TableColumn<Row> {
  /** May be omitted where the heading explains itself. */
  readonly description?: string;
  render(row: Row): Content;
}

/** The keys are the headings. */
export type TableColumns<Row> = Record<string, TableColumn<Row>>;

/**
 * Renders `rows`, and a legend of the columns. A column that is undefined in every row is omitted.
 *
 * @param getSeverity Rows are sorted by it in descending order, and highlighted where it is positive.
 */
export function renderTable<Row>(
  rows: readonly Row[],
  columns: TableColumns<Row>,
  getSeverity: (row: Row) => number,
): Markup {
  const shown = Object.entries(columns).filter(([, { render }]) => rows.some((row) => render(row) !== undefined));
  // deno-fmt-ignore
  const headings = shown.map(([heading, { description }]) => html`<th title="${description}"><button>${heading}</button>`);
  // deno-fmt-ignore
  const body = rows.toSorted((a, b) => getSeverity(b) - getSeverity(a)).map((row) =>
    html`<tr class="${getSeverity(row) > 0 && "flagged"}">${shown.map(([, { render }]) => html`<td>${render(row)}`)}\n`
  );
  // deno-fmt-ignore
  const legend = shown.map(([heading, { description }]) => description && html`<dt>${heading}<dd>${description}`);
  // deno-fmt-ignore
  return html`<div class="scroll"><table><thead><tr>${headings}<tbody>${body}</table></div><dl class="note">${legend}</dl>`;
}

/** As `renderPage`, with the script that sorts a table when one of its headings is clicked. */
export function renderSortablePage(title: string, body: Markup, links?: readonly PageLink[]): string {
  // deno-fmt-ignore
  return renderPage(title, html`${body}<script>${SORT_SCRIPT}</script>`, links);
}
