// Builds the CLI for machines without Deno. The options are documented in docs/guide/install.md.
import { copyFileSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { Command, Option } from "commander";
import { VERSION } from "../lib/version.ts";
import { DIST, embedCodeDigest, replaceOnce, ROOT, runDeno, withTemporaryDirectory } from "./packaging.ts";

const TARGETS = [
  "x86_64-unknown-linux-gnu",
  "aarch64-unknown-linux-gnu",
  "x86_64-apple-darwin",
  "aarch64-apple-darwin",
];

const SLURM_VARIABLES = ["SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE", "SLURM_MEM_PER_CPU", "SLURM_MEM_PER_NODE"];
// commander reads these.
const COLOUR_VARIABLES = ["NO_COLOR", "FORCE_COLOR", "CLICOLOR_FORCE"];

const FLAGS = [
  "--no-config",
  "--no-lock",
  "--no-check",
  "--no-prompt",
  "--v8-flags=--expose-gc",
  "--allow-read",
  "--allow-write",
  "--allow-sys=systemMemoryInfo",
  `--allow-env=${[...SLURM_VARIABLES, ...COLOUR_VARIABLES]}`,
];

// Deno requires a cache path even for a user with no home directory, although a bundle never uses it.
const LAUNCHER = `#!/bin/sh
here=$(dirname "$(readlink -f "$0")")
export DENO_DIR=/dev/null DENO_NO_UPDATE_CHECK=1 DENO_NO_PACKAGE_JSON=1
exec "$here/deno" run ${FLAGS.join(" ")} "$here/cli.js" "$@"
`;

/** Bundling before compiling excludes the development dependencies. */
function writeBundles(directory: string): void {
  runDeno(["bundle", "--quiet", "--output", join(directory, "cli.js"), "cli.ts"], ROOT);
  runDeno(["bundle", "--quiet", "--output", join(directory, "worker.js"), "lib/worker.ts"], ROOT);
  // The bundler rewrites imports, but not worker URLs.
  replaceOnce(join(directory, "cli.js"), '"../../worker.ts"', '"./worker.js"');
  embedCodeDigest(join(directory, "cli.js"));
}

/** Makes both bundles import the polyfills before any other code runs. */
function addPolyfills(directory: string): void {
  runDeno(["bundle", "--quiet", "--output", join(directory, "polyfills.js"), "scripts/polyfills.ts"], ROOT);
  for (const path of [join(directory, "cli.js"), join(directory, "worker.js")]) {
    writeFileSync(path, readFileSync(path, "utf8").replace(/^(#!.*\n)?/, 'import "./polyfills.js";\n'));
  }
}

/** With a mismatched runtime, `deno compile` succeeds but writes a plain Deno executable. */
function checkBuild(program: string): void {
  const version = new TextDecoder().decode(new Deno.Command(program, { args: ["--version"] }).outputSync().stdout);
  if (version.trim() === VERSION) return;
  rmSync(program);
  console.error(`${program} did not answer --version as boldrank does, and was removed. Try --unpacked.`);
  Deno.exit(1);
}

function writeUnpackedBuild(directory: string): void {
  mkdirSync(directory, { recursive: true });
  writeBundles(directory);
  copyFileSync(Deno.execPath(), join(directory, "deno"));
  writeFileSync(join(directory, "boldrank"), LAUNCHER, { mode: 0o755 });
  checkBuild(join(directory, "boldrank"));
  console.log(directory);
}

function writeBinaries(directory: string, targets: string[] | undefined, compiler?: string): void {
  mkdirSync(directory, { recursive: true });
  withTemporaryDirectory((scratch) => {
    writeBundles(scratch);
    if (compiler) addPolyfills(scratch);
    for (const target of targets ?? [undefined]) {
      const output = join(directory, target ? `boldrank-${target}` : "boldrank");
      const options = [...FLAGS, ...target ? ["--target", target] : [], "--include", "worker.js", "--output", output];
      runDeno(["compile", "--quiet", ...options, "cli.js"], scratch, compiler);
      if ((target ?? Deno.build.target) === Deno.build.target) checkBuild(output);
      console.log(output);
    }
  });
}

const { out, target, all, compiler, unpacked } = new Command("deno task compile")
  .option("--out <directory>", "where to write", DIST)
  .addOption(new Option("--target <triples...>", "(default: this machine)").choices(TARGETS))
  .addOption(new Option("--all", "every target").conflicts("target"))
  .option("--compiler <path>", "another Deno to compile with; 1.37.2 downloads nothing")
  .addOption(
    new Option("--unpacked", "write the bundle, this Deno and a launcher").conflicts(["target", "all", "compiler"]),
  )
  .parse(Deno.args, { from: "user" })
  .opts();

if (unpacked) writeUnpackedBuild(resolve(out, "unpacked"));
else writeBinaries(resolve(out), all ? TARGETS : target, compiler && resolve(compiler));
