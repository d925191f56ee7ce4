import assert from "node:assert/strict";
import { join } from "node:path";
import { convertTableToMatrix, readTable } from "../../lib/formats/table.ts";
import { dimest, simulate, VERSION } from "../../mod.ts";
import {
  assertFails,
  assertSucceeds,
  assertValidSidecar,
  boldrank,
  computeFileDigest,
  DATA,
  listFilesUnder,
  readJson,
  snapshotDirectory,
  testInTemporaryDirectory,
} from "../helpers/common.ts";

async function writeSimulatedRun(directory, ...options) {
  return (await assertSucceeds(
    "simulate",
    join(directory, "sub-1"),
    "--grid",
    "20x20x16",
    "--volumes",
    60,
    "--peak",
    "4,6",
    ...options,
  )).stdout.split("\n");
}

testInTemporaryDirectory(
  "dimest prints one integer, writes only what is asked for, and agrees with the module",
  async (directory) => {
    const [bold, , truth] = await writeSimulatedRun(directory, "--sources", 3), before = listFilesUnder(directory);
    const { stdout, stderr } = await assertSucceeds("dimest", bold);
    assert.equal(stdout, `${readJson(truth).SourceCount}\n`);
    assert.match(stderr, /^Take 3 components.*\nThe count above the noise is 3.*\nMask: .*desc-brain_mask/);
    assert.deepEqual(listFilesUnder(directory), before);
    const printed = await assertSucceeds("dimest", bold, "--json", "-o", join(directory, "new/out.json"));
    assert.equal(Deno.readTextFileSync(join(directory, "new/out.json")), printed.stdout);
    assertValidSidecar("dimest", JSON.parse(printed.stdout));
    const { run } = simulate({ grid: [20, 20, 16], volumes: 60, peak: [4, 6], sources: 3 });
    assert.deepEqual((await dimest(run)).Eigenvalues, JSON.parse(printed.stdout).Eigenvalues);
  },
);

testInTemporaryDirectory("what is printed is at least 2, and at most --max-dim", async (directory) => {
  const [noise] = await writeSimulatedRun(directory, "--sources", 0);
  assert.equal((await assertSucceeds("dimest", noise)).stdout, "2\n");
  const [bold] = await writeSimulatedRun(directory, "--sources", 6),
    capped = await assertSucceeds("dimest", bold, "--max-dim", 4);
  assert.deepEqual([capped.stdout, /DIMENSION_CAPPED/.test(capped.stderr)], ["4\n", true]);
});

testInTemporaryDirectory(
  "simulate repeats for a seed, and replaces nothing that it did not make",
  async (directory) => {
    const [bold, , truth] = await writeSimulatedRun(directory), first = snapshotDirectory(directory);
    await writeSimulatedRun(directory);
    assert.deepEqual(snapshotDirectory(directory), first);
    await writeSimulatedRun(directory, "--seed", 2);
    assert.notEqual(computeFileDigest(bold), first["sub-1_desc-preproc_bold.nii.gz"]);
    Deno.removeSync(truth);
    await assertFails(1, /was not simulated/, "simulate", join(directory, "sub-1"));
  },
);

testInTemporaryDirectory("no output may replace an input", async (directory) => {
  const [bold, mask] = await writeSimulatedRun(directory), before = snapshotDirectory(directory);
  await assertFails(1, /also an input/, "dimest", bold, "--write-prepared", bold);
  await assertFails(1, /also an input/, "dimest", bold, "--write-mask", mask);
  await assertFails(1, /is a directory/, "dimest", bold, "-o", directory);
  assert.deepEqual(snapshotDirectory(directory), before);
});

Deno.test("wrong usage exits with 2", async () => {
  const cases = [
    [/Usage/],
    [/unknown option/, "dimest", "a.nii", "--nope"],
    [/--criterion needs --method/, "dimest", "a.nii", "--criterion", "bic"],
    [/not both/, "dimest", "a.nii", "--method", "derived", "--discount", 2, "--resel-constant", 2],
    [/--method must be one of/, "dimest", "a.nii", "--method", "pca"],
    [/must be a number/, "dimest", "a.nii", "--smooth", "2,5"],
    [/--threads must be a whole number/, "dimest", "a.nii", "--threads", 0],
    [/needs --regress/, "dimest", "a.nii", "--confounds", "c.tsv"],
    [/give a run/, "reml"],
    [/--model needs a run/, "reml", "--covariance", "c.tsv", "--model", "ar1"],
    [/participant or group/, "bids", "a", "b", "subject"],
  ];
  for (const [pattern, ...args] of cases) await assertFails(2, pattern, ...args);
  assert.equal((await assertSucceeds("--version")).stdout, `${VERSION}\n`);
});

testInTemporaryDirectory("reml writes its matrices, and exits with 1 where it has not converged", async (directory) => {
  const getMatrixPath = (name) => join(DATA, "reml/negative_component", `${name}.tsv`), V = join(directory, "V.tsv");
  const problem = [
    "reml",
    "--covariance",
    getMatrixPath("Cy"),
    "--design",
    getMatrixPath("X"),
    "--component",
    getMatrixPath("Q1"),
    "--component",
    getMatrixPath("Q2"),
  ];
  const h = (await assertSucceeds(...problem, "--write-covariance", V)).stdout.split("\t").map(Number);
  const [fitted, Q1, Q2] = [V, getMatrixPath("Q1"), getMatrixPath("Q2")].map((path) =>
    convertTableToMatrix(readTable(path)).data
  );
  assert.deepEqual(fitted, Q1.map((q, i) => h[0] * q + h[1] * Q2[i]));
  const { code, stdout } = await boldrank(...problem, "--max-iterations", 1, "--json");
  assert.deepEqual(
    [code, JSON.parse(stdout).Converged, JSON.parse(stdout).Warnings[0].Code],
    [1, false, "NOT_CONVERGED"],
  );
  await assertFails(1, /X\.tsv: is 32×\d, but must be 32×32/, ...problem, "--component", getMatrixPath("X"));
});

testInTemporaryDirectory("a report needs no network, and keeps a file's name as text", async (directory) => {
  const [bold, mask] = await writeSimulatedRun(directory, "--sources", 3),
    renamedPath = join(directory, "<img src=x>'$(a).nii.gz"),
    report = join(directory, "report.html");
  Deno.renameSync(bold, renamedPath);
  await assertSucceeds("dimest", renamedPath, "--mask", mask, "--report", report, "--method", "matched");
  const page = Deno.readTextFileSync(report);
  assert.equal(page.match(/<figure/g).length, 7);
  assert.doesNotMatch(page, /<img|NaN|undefined|(src|href)="(?!data:)/);
  assert.ok(page.includes("&#60;img src=x&#62;&#39;\\&#39;&#39;$(a).nii.gz&#39; -m"));
});
