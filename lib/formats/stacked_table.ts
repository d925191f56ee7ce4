import { sum } from "../compute/linalg/statistics.ts";
import { formatTable, type Table } from "./table.ts";

/**
 * Concatenates the rows of tables, keeping the columns that all of them have. Returns undefined if a table is missing,
 * or no column is shared.
 */
export function stackTables(optionalTables: readonly (Table | undefined)[]): Table | undefined {
  const names = optionalTables[0]?.names?.filter((name) =>
    optionalTables.every((table) => table?.names?.includes(name))
  );
  if (!names?.length) return undefined;
  const tables = optionalTables as Table[];
  const column = (index: number, missing?: number): Float64Array =>
    Float64Array.from(tables.flatMap((table) => [...table.column(table.names!.indexOf(names[index]), missing)]));

  function formatExcerpt(rows: readonly number[]): string {
    const columns = names!.map((_, index) => column(index, NaN));
    return formatTable(
      names,
      rows.map((row) => columns.map((values) => Number.isNaN(values[row]) ? null : values[row])),
    );
  }

  return {
    path: tables[0].path,
    names,
    rows: sum(tables.map(({ rows }) => rows)),
    columns: names.length,
    column,
    formatExcerpt,
  };
}
