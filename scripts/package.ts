// Builds the npm tarball. It holds JavaScript and declarations, because Deno does not run TypeScript in node_modules.
import { execFileSync } from "node:child_process";
import { cpSync, globSync, mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { Command } from "commander";
import config from "../deno.json" with { type: "json" };
import { DIST, embedCodeDigest, replaceOnce, ROOT, runDeno, withTemporaryDirectory } from "./packaging.ts";

const { out } = new Command("deno task package")
  .option("--out <directory>", "where to write", DIST)
  .parse(Deno.args, { from: "user" })
  .opts();
const { name, version, license, imports } = config;
const tarball = resolve(out, `boldrank-${version}.tgz`);

// These sources are compiled by their own tasks. The page's data.ts is also imported at run time.
const PREBUILT = /kernels\/assembly|report\/page\/(?!data\.ts)/;

/** Transpiles the modules into `outputDirectory`, and returns their concatenated text. */
function transpile(copy: string, outputDirectory: string): string {
  for (const path of ["mod.ts", "cli.ts", "lib", "schemas"]) {
    cpSync(join(ROOT, path), join(copy, path), { recursive: true, filter: (source) => !PREBUILT.test(source) });
  }
  writeFileSync(
    join(copy, "deno.json"),
    JSON.stringify({ imports, lock: false, compilerOptions: { skipLibCheck: true } }),
  );
  embedCodeDigest(join(copy, "lib/workflow/cache_key.ts"));
  replaceOnce(
    join(copy, "lib/version.ts"),
    'import config from "../deno.json" with { type: "json" };',
    `const config = ${JSON.stringify({ version })};`,
  );
  runDeno(
    ["transpile", "--quiet", "--declaration", "--outdir", outputDirectory, ...globSync("**/*.ts", { cwd: copy })],
    copy,
  );
  return globSync(join(outputDirectory, "**/*.{js,ts}")).map((path) => {
    const text = readFileSync(path, "utf8").replaceAll(/"(\.\.?\/[\w./]+)\.ts"/g, '"$1.js"');
    writeFileSync(path, text);
    return text;
  }).join("\n");
}

mkdirSync(out, { recursive: true });
withTemporaryDirectory((copy) => {
  const built = join(copy, "built"), code = transpile(copy, built);
  const used = Object.entries(imports).filter(([library]) => code.includes(`from "${library}`));
  const dependencies = Object.fromEntries(used.map(([library, specifier]) => [library, specifier.split("@").at(-1)]));
  const exports = { ".": "./mod.js", "./cli": "./cli.js" };
  writeFileSync(
    join(built, "package.json"),
    JSON.stringify({ name, version, license, type: "module", exports, dependencies }),
  );
  for (const path of ["LICENSE", "schemas"]) cpSync(join(ROOT, path), join(built, path), { recursive: true });
  const packed = execFileSync("npm", ["pack", "--silent", "--pack-destination", resolve(out)], {
    cwd: built,
    encoding: "utf8",
  });
  renameSync(resolve(out, packed.trim()), tarball);
});
console.log(tarball);
