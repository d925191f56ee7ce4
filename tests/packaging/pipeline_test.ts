import assert from "node:assert/strict";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { computeCodeDigest } from "../../lib/workflow/cache_key.ts";
import { ROOT } from "../helpers/common.ts";
import { writeFmriprepDirectoryForFix } from "../helpers/fmriprep_directory.ts";
import { simulateMovingRun, writeAnatomy, writeMovingRun } from "../helpers/moving_runs.ts";
import { createNextflowRunner } from "./nextflow.ts";
import { addRun, assertSameFiles, formatRunName, readJson, run, SOURCE_COMMAND, test, tryCommand } from "./support.ts";

const SPECIAL_CHARACTERS = `it's a "study" $HOME $(touch hit) \`touch hit\` [1]`;

function addProgram(directory: string, name: string, script: string): void {
  mkdirSync(join(directory, "bin"), { recursive: true });
  writeFileSync(join(directory, "bin", name), `#!/bin/bash\n${script}\n`, { mode: 0o755 });
}

test("the pipeline, on a study in an awkwardly named directory", async (directory, t) => {
  const nextflow = createNextflowRunner(directory),
    input = join(directory, SPECIAL_CHARACTERS),
    out = join(directory, `out of ${SPECIAL_CHARACTERS}`);
  addRun(input, 1);
  addRun(input, 2, ["--grid", "32,32,28", "--volumes", "80"]);
  const options = ["--preset", "feat", "--max-dim", "4"];
  const pipeline = () =>
    nextflow(ROOT, "--input", input, "--outdir", out, "--preset", "feat", "--args=--max-dim 4", "-resume");
  const listEstimated = ({ tasks }) =>
    tasks.filter(({ process }) => process === "ESTIMATE").map(({ tag }) => tag).sort();
  function assertAsBids(): void {
    const expected = Deno.makeTempDirSync({ dir: directory });
    tryCommand([...SOURCE_COMMAND, "bids", input, expected, "participant", ...options]);
    tryCommand([...SOURCE_COMMAND, "bids", input, expected, "group"]);
    assertSameFiles(out, expected);
  }

  await t.step("writes what boldrank bids writes, and asks for the memory that it lists", () => {
    const { code, log, tasks } = pipeline();
    assert.equal(code, 0, log);
    assertAsBids();
    const listing = ["bids", input, out, "participant", ...options, "--nprocs", "2", "--dry-run", "--json"];
    const listed: { Name: string; MemoryMiB: number }[] = JSON.parse(run([...SOURCE_COMMAND, ...listing]));
    assert.ok(listed[1].MemoryMiB > listed[0].MemoryMiB);
    for (const { Name, MemoryMiB } of listed) {
      assert.equal(tasks.find(({ tag }) => tag === Name)?.mib, Math.floor(MemoryMiB * 6 / 5));
    }
  });

  await t.step("redoes only a run that has changed, or whose output is missing", () => {
    assert.deepEqual(listEstimated(pipeline()), []);
    addRun(input, 2);
    assert.deepEqual(listEstimated(pipeline()), [formatRunName(2)]);
    Deno.removeSync(join(out, `sub-01/func/${formatRunName(1)}_desc-boldrankFeat_report.html`));
    assert.deepEqual(listEstimated(pipeline()), [formatRunName(1)]);
    assertAsBids();
  });

  await t.step("redoes every run for a new boldrank", () => {
    const bundle = join(directory, "unpacked/cli.js"), code = readFileSync(bundle, "utf8");
    writeFileSync(bundle, code.replace(computeCodeDigest(), "0".repeat(64)));
    assert.deepEqual(listEstimated(pipeline()), [1, 2].map(formatRunName));
    writeFileSync(bundle, code);
  });

  await t.step("goes on past a damaged run, and names it", () => {
    writeFileSync(addRun(input, 3).bold, "not an image");
    addRun(input, 4);
    const { code, log, tasks } = pipeline();
    assert.equal(code, 1, log);
    assert.match(log, new RegExp(`Runs: 3 done, 1 failed[^]*Failed runs.*\\n +${formatRunName(3)}\\n`));
    assert.deepEqual(tasks.filter(({ tag }) => tag === formatRunName(3)).map(({ status }) => status), ["FAILED"]);
    assertAsBids();
  });

  await t.step("goes on past a subject that is a broken link, and names it", () => {
    Deno.symlinkSync("absent", join(input, "sub-05"));
    const { code, log } = pipeline();
    assert.equal(code, 1, log);
    assert.match(log, /Runs: 3 done, 2 failed[^]*\n +sub-05\n/);
  });
});

test("the test profile, with MELODIC's arguments and a killed task", (directory) => {
  const nextflow = createNextflowRunner(directory), out = join(directory, "out");
  // FSL is not installed. This records what MELODIC would be given, and checks that its two inputs exist.
  const record = `[[ -s $2 && -s $4 ]] && mkdir "$6" && printf '%s\\n' "$@" > "$6/arguments"`;
  // On the third run it gives up, as MELODIC does: with a log, and 0.
  addProgram(directory, "melodic", `${record}\n[[ $6 == sub-03* ]] || echo 1 | tee "$6"/melodic_{mix,IC.nii.gz}`);
  // Kills the first attempt at one run, as a memory limit would.
  const killOnce = `[[ $* == *"--only sub-02"* ]] && mkdir ${directory}/killed && kill -KILL $$`;
  addProgram(directory, "boldrank", `${killOnce}\nexec ${directory}/unpacked/boldrank "$@"`);

  const selection = ["--participant_label", "sub-01,sub-02"];
  const { code, log, tasks } = nextflow(ROOT, "-profile", "test", "--outdir", out, "--melodic", ...selection);
  assert.equal(code, 0, log);
  assert.ok(!existsSync(join(out, "sub-03")));
  const [first, second] = tasks.filter(({ process, tag }) => process === "ESTIMATE" && tag === formatRunName(2));
  assert.deepEqual([first.status, second.status, second.mib], ["FAILED", "COMPLETED", 2 * first.mib]);
  for (const subject of [1, 2]) {
    const name = formatRunName(subject), stem = `${name}_desc-boldrankFeat`;
    assert.equal(
      readFileSync(join(out, `derivatives/melodic/${name}.ica/arguments`), "utf8").trim().replaceAll("\n", " "),
      `-i ${out}/sub-0${subject}/func/${stem}_bold.nii.gz -m ${out}/sub-0${subject}/func/${stem}_mask.nii.gz -o ${name}.ica ` +
        `-d ${readJson(out, `sub-0${subject}/func/${stem}_mask.json`).ComponentCount} --nobet --tr=2`,
    );
  }
  const gaveUp = nextflow(ROOT, "-profile", "test", "--outdir", out, "--melodic", "-resume");
  assert.equal(gaveUp.code, 1, gaveUp.log);
  assert.match(gaveUp.log, new RegExp(`Runs: 2 done, 1 failed[^]*${formatRunName(3)}`));
  assert.ok(!existsSync(join(out, `derivatives/melodic/${formatRunName(3)}.ica`)));
});

test("--write_feat publishes what boldrank bids writes, and never over labels", (directory) => {
  const nextflow = createNextflowRunner(directory), input = writeFmriprepDirectoryForFix(directory);
  const [out, expected] = [join(directory, `out of ${SPECIAL_CHARACTERS}`), join(directory, "expected")];
  const options = ["--input", input, "--outdir", out, "--preset", "feat", "--space", "T1w", "--write_feat", "-resume"];
  const { code, log, tasks } = nextflow(ROOT, ...options);
  assert.equal(code, 0, log);
  const bids = [...SOURCE_COMMAND, "bids", input, expected];
  const participant = [...bids, "participant", "--preset", "feat", "--space", "T1w", "--nprocs", "2"];
  run([...participant, "--write-feat"]);
  run([...bids, "group", "--space", "T1w"]);
  assertSameFiles(out, expected);
  const listed = (...args: string[]) => JSON.parse(run([...participant, "--dry-run", "--json", ...args]))[0];
  const { MemoryMiB, Folder } = listed("--write-feat");
  assert.ok(MemoryMiB > listed().MemoryMiB);
  assert.equal(tasks.find(({ process }) => process === "ESTIMATE")?.mib, Math.floor(MemoryMiB * 6 / 5));

  for (const root of [out, expected]) writeFileSync(join(root, Folder, "hand_labels_noise.txt"), "[1]");
  assert.equal(nextflow(ROOT, ...options).code, 0);
  const reseeded = nextflow(ROOT, ...options, "--args=--dim 2");
  assert.equal(reseeded.code, 1, reseeded.log);
  assert.match(reseeded.log, /Runs: 0 done, 1 failed/);
  tryCommand([...participant, "--write-feat", "--dim", "2"]);
  assertSameFiles(out, expected);
});

test("--clean and --join publish what boldrank bids writes, and a resumed call takes hand labels", (directory) => {
  const nextflow = createNextflowRunner(directory),
    input = join(directory, "in"),
    out = join(directory, `out of ${SPECIAL_CHARACTERS}`),
    expected = join(directory, "expected");
  for (const [i, name] of ["rest_run-1", "rest_run-2", "other"].entries()) {
    writeMovingRun(input, `sub-01/func/sub-01_task-${name}`, simulateMovingRun({ volumes: 40, seed: i + 1 }));
  }
  writeAnatomy(input, "sub-01");
  const options = ["--preset", "aroma", "--join", "participant", "--clean"];
  const pipeline = () => nextflow(ROOT, "--input", input, "--outdir", out, ...options, "--task_id", "rest", "-resume");
  function assertAsBids(): void {
    const { code, log } = pipeline();
    assert.equal(code, 0, log);
    run([...SOURCE_COMMAND, "bids", input, expected, "participant", ...options, "--task-id", "rest"]);
    run([...SOURCE_COMMAND, "bids", input, expected, "group", "--task-id", "rest"]);
    assertSameFiles(out, expected);
  }
  assertAsBids();
  const stem = "sub-01/func/sub-01_task-rest_space-T1w_desc-boldrankAroma";
  for (const root of [out, expected]) writeFileSync(join(root, `${stem}.ica/hand_labels_noise.txt`), "[2]");
  assertAsBids();
  assert.deepEqual(readJson(out, `${stem.replace("rest", "rest_run-2")}JoinedClean_bold.json`).NoiseComponents, [2]);
  writeFileSync(join(out, `${stem}_labels.txt`), "[3]");
  const { workdir } = pipeline().tasks.find(({ process }) => process === "ESTIMATE");
  assert.match(readFileSync(join(workdir, ".command.err"), "utf8"), /is the rule's, but has been changed/);
});

test("the container profiles hand the engine the image, and the dataset read-only", (directory) => {
  const nextflow = createNextflowRunner(directory),
    input = join(directory, SPECIAL_CHARACTERS),
    image = join(directory, "boldrank.sif");
  mkdirSync(input);
  writeFileSync(image, "");
  for (const [engine, flag, container] of [["docker", "--volume", "boldrank:1"], ["apptainer", "--bind", image]]) {
    // Stands in for the engine: records its arguments, and fails.
    addProgram(directory, engine, `printf '%s\\n' "$@" >> ${directory}/${engine}.txt; exit 1`);
    const options = ["--input", input, "--outdir", "out", "--preset", "none", "--container", container];
    const { log } = nextflow(ROOT, "-profile", engine, ...options);
    const received = readFileSync(join(directory, `${engine}.txt`), "utf8");
    assert.ok(received.includes(`\n${flag}\n${input}:${input}:ro\n`), received + log);
    assert.ok(received.includes(`\n${container}\n`), received);
  }
});

test("the pipeline refuses wrong usage before it estimates anything", (directory) => {
  const nextflow = createNextflowRunner(directory);
  addRun(join(directory, "in"), 1);
  const cases: [string[], RegExp][] = [
    [["--outdir", "out"], /--preset feat, aroma or none/],
    [["--outdir", "in/out", "--preset", "none"], /lies in the input directory/],
    [["--outdir", "out", "--preset", "none", "--participant_label", "01"], /without any leading zero/],
    [["--outdir", "out", "--preset", "fast"], /error: .*preset/],
  ];
  for (const [args, message] of cases) {
    const { code, log, tasks } = nextflow(ROOT, "--input", "in", ...args);
    assert.equal(code, 1, log);
    assert.match(log, message);
    assert.ok(tasks.every(({ process }) => process === "LIST_RUNS"));
  }
});
