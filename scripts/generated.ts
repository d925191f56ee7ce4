/** Writes a generated file. With --check, fails instead if the file is stale. */
export function writeGenerated(path: string, text: string, task: string): void {
  if (!Deno.args.includes("--check")) return Deno.writeTextFileSync(path, text);
  if (Deno.readTextFileSync(path) === text) return;
  console.error(`${path} does not match its source. Run \`deno task ${task}\`.`);
  Deno.exit(1);
}

export function formatMarkdownTable(header: readonly string[], rows: readonly (string | number)[][]): string {
  return [header, header.map(() => "---"), ...rows].map((cells) => `| ${cells.join(" | ")} |\n`).join("");
}

/** Prints `table`, and replaces the table after the comment `<!-- name -->` in the Markdown file `page`. */
export function publishTable(page: string, name: string, table: string): void {
  console.log(table);
  const section = new RegExp(`(<!-- ${name} -->\\n\\n)(\\|.*\\n)*`);
  Deno.writeTextFileSync(page, Deno.readTextFileSync(page).replace(section, (_, comment) => comment + table));
  new Deno.Command(Deno.execPath(), { args: ["fmt", "--quiet", page] }).outputSync();
}
