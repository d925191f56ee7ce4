// Bundles the labelling page's browser code into lib/stages/classify/report/page_script.ts. With --check, fails if that is stale.
import { createHash } from "node:crypto";
import { fileURLToPath } from "node:url";
import { writeGenerated } from "./generated.ts";

const ENTRY = "lib/stages/classify/report/page/main.ts";
const TARGET = "lib/stages/classify/report/page_script.ts";

function runDeno(...args: string[]): string {
  const { success, stdout } = new Deno.Command(Deno.execPath(), { args, stderr: "inherit" }).outputSync();
  if (!success) Deno.exit(1);
  return new TextDecoder().decode(stdout);
}

runDeno("check", "--quiet", ENTRY);
// Staleness is decided by a digest of the sources, because the bundler's output varies between Deno releases.
const modules: { specifier: string }[] = JSON.parse(runDeno("info", "--json", ENTRY)).modules;
const sources = modules.map(({ specifier }) => specifier).sort().map((url) =>
  Deno.readTextFileSync(fileURLToPath(url))
);
const heading = `// Generated from ./page by \`deno task page\`, from sources with the digest
// ${createHash("sha256").update(sources.join("\n")).digest("hex")}.
// deno-fmt-ignore-file
`;

if (!Deno.readTextFileSync(TARGET).startsWith(heading)) {
  const script = runDeno("bundle", "--quiet", "--minify", "--platform", "browser", ENTRY);
  writeGenerated(TARGET, `${heading}\nexport const PAGE_SCRIPT: string = ${JSON.stringify(script)};\n`, "page");
}
