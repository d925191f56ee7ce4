import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { assertWorks, DENO, readJson, ROOT, run, runTask, test, tryCommand } from "./support.ts";

// The calling thread can finish this run before a broken worker says so, hence the import of the worker's file.
const PROGRAM = `
  import { dimest, simulate, VERSION } from "@boldrank/boldrank";
  const started: string[] = [];
  globalThis.Worker = class extends Worker {
    constructor(url: string | URL, options?: WorkerOptions) {
      super(url, options);
      started.push(String(url));
    }
  };
  const { run } = simulate({ grid: [32, 32, 28], volumes: 120, sources: 5, peak: [3, 5] });
  const order: number = (await dimest(run, { threads: 2 })).ModelOrder;
  await import(started[0]);
  console.log(\`\${VERSION} \${order}\`);`;

function clone(directory: string): string {
  run(["git", "clone", "--quiet", `file://${ROOT}`, join(directory, "boldrank")]);
  return join(directory, "boldrank");
}

function assertImports(project: string): void {
  writeFileSync(join(project, "main.ts"), PROGRAM);
  const printed = run([DENO, "run", "--check", "-A", "main.ts"], { cwd: project });
  assert.equal(printed, `${readJson(ROOT, "deno.json").version} 5\n`);
  writeFileSync(join(project, "wrong.ts"), PROGRAM.replace("order: number", "order: string"));
  assert.match(tryCommand([DENO, "check", "wrong.ts"], { cwd: project }).log, /TS2322/);
}

test("deno install, in a clone, gives a working command", (directory) => {
  const install = ["install", "--global", "-A", "--config", "deno.json", "--name", "boldrank", "--root", directory];
  run([DENO, ...install, "cli.ts"], { cwd: clone(directory) });
  assertWorks((...args) => run([join(directory, "bin/boldrank"), ...args], { cwd: "/" }), directory);
});

test("another project imports a clone, with its types", (directory) => {
  const project = join(directory, "project");
  Deno.mkdirSync(project);
  clone(directory);
  writeFileSync(join(project, "deno.json"), JSON.stringify({ links: ["../boldrank"] }));
  assertImports(project);
});

test("another project imports the npm tarball, with its types", (directory) => {
  writeFileSync(join(directory, "package.json"), JSON.stringify({ type: "module" }));
  run(["npm", "install", runTask("package", "--out", directory)], { cwd: directory });
  assertImports(directory);
});
