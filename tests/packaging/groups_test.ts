import assert from "node:assert/strict";
import { existsSync, globSync, statSync } from "node:fs";
import { extname, join } from "node:path";
import { put } from "../helpers/fmriprep_directory.ts";
import { simulateMovingRun, writeMovingRun } from "../helpers/moving_runs.ts";
import { simulateSubjects, writeStudy, writeSubject } from "../helpers/study.ts";
import { createNextflowRunner } from "./nextflow.ts";
import { assertSameFiles, ROOT, run, SOURCE_COMMAND, test } from "./support.ts";

const SPECIAL_CHARACTERS = `it's a "study" $HOME`;

function assertAsBids(input: string, out: string, participant: string[], group: string[] = []): void {
  const expected = Deno.makeTempDirSync({ dir: join(out, "..") });
  run([...SOURCE_COMMAND, "bids", input, expected, "participant", ...participant]);
  run([...SOURCE_COMMAND, "bids", input, expected, "group", "--gica", ...group]);
  for (const name of ["group.gica", "group.dr"]) assertSameFiles(join(out, name), join(expected, name));
}

test("--gica writes what boldrank bids writes, and a new subject reduces no other again", (directory) => {
  const nextflow = createNextflowRunner(directory),
    [input, out] = [SPECIAL_CHARACTERS, "out"].map((name) => join(directory, name)),
    runs = simulateSubjects(5);
  writeStudy(input, runs.slice(0, 4));
  writeSubject(input, "01", runs[0], "task-rest_space-T1w");
  const modificationTimes = new Map();

  /** Runs the pipeline, and counts the intermediate files and results that it wrote. */
  function countWrittenFiles() {
    const options = ["--preset", "none", "--gica", "--cpus", "1", "-resume"];
    const { code, log } = nextflow(ROOT, "--input", input, "--outdir", out, ...options);
    assert.equal(code, 0, log);
    const paths = globSync(["group.parts/*.{reduced,regressed}", "group.{gica,dr}/boldrank.json"], { cwd: out });
    const counts = {};
    for (const path of paths) {
      const time = statSync(join(out, path)).mtimeMs, kind = extname(path).slice(1);
      if (modificationTimes.get(path) !== time) counts[kind] = (counts[kind] ?? 0) + 1;
      modificationTimes.set(path, time);
    }
    return counts;
  }

  assert.deepEqual(countWrittenFiles(), { reduced: 4, regressed: 4, json: 2 });
  assert.deepEqual(countWrittenFiles(), {});
  put(join(out, "group.dr/statistics.nii"), "randomise's");
  writeSubject(input, "05", runs[4]);
  assert.deepEqual(countWrittenFiles(), { reduced: 1, regressed: 5, json: 2 });
  assert.ok(existsSync(join(out, "group.dr.old-1/statistics.nii")));
  assertAsBids(input, out, ["--preset", "none"]);
});

test("--gica takes the runs that --clean has cleaned, with every parameter passed as text", (directory) => {
  const [input, out] = ["in", "out"].map((name) => join(directory, name));
  for (const seed of [1, 2]) {
    writeMovingRun(input, `sub-0${seed}/func/sub-0${seed}_task-rest`, simulateMovingRun({ seed }), {
      space: "_space-MNI152NLin6Asym",
    });
  }
  const options = ["--preset", "none", "--clean", "--gica", "--gica_dim", "1", "--args=--dim 4"];
  // Nextflow 26 passes every parameter as text, which this variable selects in 24.10.
  const nextflow = createNextflowRunner(directory, { NXF_DISABLE_PARAMS_TYPE_DETECTION: "true" });
  const { code, log } = nextflow(ROOT, "--input", input, "--outdir", out, ...options);
  assert.equal(code, 0, log);
  assertAsBids(input, out, ["--preset", "none", "--clean", "--dim", "4"], ["--gica-dim", "1"]);
});
