// Helpers for the packaging tests. .ci/install-packaging installs their tools in TOOLS.
import assert from "node:assert/strict";
import { readdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { ROOT } from "../../scripts/packaging.ts";
import { writeFmriprepDirectoryForFix } from "../helpers/fmriprep_directory.ts";
import { gunzipSync } from "node:zlib";
import { PAGE_SCRIPT } from "../../lib/stages/classify/report/page_script.ts";
import { simulateMovingRun, writeAnatomy, writeMovingRun } from "../helpers/moving_runs.ts";

export { ROOT };
export const TOOLS = join(homedir(), ".cache/boldrank-ci");
export const DENO = Deno.execPath();
export const SOURCE_COMMAND = [DENO, "run", "-A", join(ROOT, "cli.ts")];
export const SMALL = ["--grid", "20,20,16", "--volumes", "60", "--sources", "3", "--peak", "3,5"];
// Over a million masked values, which is the minimum for starting workers.
const THREADED = ["--grid", "32,32,28", "--volumes", "120", "--sources", "5", "--peak", "3,5"];

export function tryCommand([program, ...args]: string[], options: Deno.CommandOptions = {}) {
  const { code, stdout, stderr } = new Deno.Command(program, { args, stdin: "null", ...options }).outputSync();
  const [out, err] = [stdout, stderr].map((bytes) => new TextDecoder().decode(bytes));
  return { code, out, log: out + err };
}

/** Runs a command that must succeed, and returns its standard output. */
export function run(command: string[], options: Deno.CommandOptions = {}): string {
  const { code, out, log } = tryCommand(command, options);
  assert.equal(code, 0, `${command.join(" ")}\n${log}`);
  return out;
}

/** Defines a test that receives its own temporary directory. */
export function test(name: string, body: (directory: string, t: Deno.TestContext) => unknown): void {
  Deno.test(name, async (t) => {
    const directory = Deno.realPathSync(Deno.makeTempDirSync({ prefix: "boldrank-" }));
    try {
      await body(directory, t);
    } finally {
      rmSync(directory, { recursive: true });
    }
  });
}

export function runTask(name: string, ...args: string[]): string {
  return run([DENO, "task", "--quiet", name, ...args], { cwd: ROOT }).trim();
}

export function formatRunName(subject: number): string {
  return `sub-0${subject}_task-rest_space-MNI152NLin6Asym_res-2`;
}

/** Adds a run to a directory in fMRIPrep's layout, and returns the paths of the run and its mask. */
export function addRun(dataset: string, subject: number, size: string[] = SMALL) {
  const prefix = join(dataset, `sub-0${subject}/func`, formatRunName(subject));
  run([...SOURCE_COMMAND, "simulate", prefix, ...size, "--seed", `${subject}`]);
  return { bold: `${prefix}_desc-preproc_bold.nii.gz`, mask: `${prefix}_desc-brain_mask.nii.gz` };
}

export function listFiles(directory: string): string[] {
  return readdirSync(directory, { recursive: true, encoding: "utf8" })
    .filter((path) => statSync(join(directory, path)).isFile()).sort();
}

export function readJson(...path: string[]) {
  return JSON.parse(readFileSync(join(...path), "utf8"));
}

export function assertSameFiles(actual: string, expected: string): void {
  assert.deepEqual(listFiles(actual), listFiles(expected));
  for (const path of listFiles(expected)) {
    assert.ok(readFileSync(join(actual, path)).equals(readFileSync(join(expected, path))), `${path} differs`);
  }
}

/** Asserts that `boldrank`, a function from arguments to standard output, gives the same results as the source. */
export function assertWorks(boldrank: (...args: string[]) => string, directory: string): void {
  const fromSource = (...args: string[]) => run([...SOURCE_COMMAND, ...args]);
  const [dataset, out] = [join(directory, "fmriprep"), join(directory, "out")], { bold } = addRun(dataset, 1, THREADED);
  assert.equal(boldrank("--version").trim(), readJson(ROOT, "deno.json").version);
  assert.match(boldrank("dimest", "--help"), /--preset/);

  const dimest = ["dimest", bold, "--threads", "2", "--json"], estimate = JSON.parse(boldrank(...dimest));
  assert.ok(estimate.VoxelCount * estimate.VolumeCount > 1e6);
  assert.equal(estimate.ModelOrder, 5);
  assert.equal(estimate.MelodicDim, JSON.parse(fromSource(...dimest)).MelodicDim);

  const reml = ["reml", bold, "--model", "ar1", "--threads", "2", "--json"];
  const [fit, expected] = [boldrank, fromSource].map((each) => JSON.parse(each(...reml)).Hyperparameters);
  assert.equal(fit.length, 2);
  assert.ok(fit.every((h: number, i: number) => Math.abs(h - expected[i]) < 1e-6), `${fit} is not ${expected}`);

  boldrank("bids", dataset, out, "participant", "--preset", "none");
  boldrank("bids", dataset, out, "group");
  assert.equal(readJson(out, `sub-01/func/${formatRunName(1)}_desc-boldrank_mask.json`).ModelOrder, 5);
  const reports = listFiles(out).filter((path) => path.endsWith(".html"));
  assert.equal(reports.length, 2);
  for (const report of reports) assert.match(readFileSync(join(out, report), "utf8"), /<svg/);
}

/** Asserts that `boldrank` writes a FEAT directory for FIX, and can audit it. */
export function assertWritesFeat(boldrank: (...args: string[]) => string, directory: string): void {
  const out = join(directory, "for-fix"), options = ["--preset", "feat", "--space", "native", "--write-feat"];
  boldrank("bids", writeFmriprepDirectoryForFix(directory), out, "participant", ...options);
  assert.match(boldrank("audit", out, "-o", join(directory, "audit")), /1 about right/);
}

/** Asserts that `boldrank` cleans a run with threads, embeds the page script, and writes a valid gzip stream. */
export function assertCleans(boldrank: (...args: string[]) => string, directory: string): void {
  const input = join(directory, "moving"), output = join(directory, "cleaned");
  writeMovingRun(input, "sub-01/func/sub-01_task-rest", simulateMovingRun({ volumes: 200 }));
  writeAnatomy(input, "sub-01");
  boldrank(
    "bids",
    input,
    output,
    "participant",
    "--preset",
    "aroma",
    "--dim",
    "4",
    "--clean",
    "--shrink",
    "--threads",
    "2",
  );
  const stem = join(output, "sub-01/func/sub-01_task-rest_space-T1w_desc-boldrankAroma");
  assert.equal(readJson(`${stem}Clean_bold.json`).NoiseComponents.length, 3);
  assert.equal(gunzipSync(Deno.readFileSync(`${stem}Clean_bold.nii.gz`)).length, 352 + 4 * 200 * 26 * 26 * 22);
  assert.ok(Deno.readTextFileSync(`${stem}.ica/report.html`).includes(PAGE_SCRIPT));
}
