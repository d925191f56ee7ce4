// The commands of the manual and the reports, run as they are printed.
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { REPORTS } from "../../scripts/walk.ts";
import { assertSucceeds, readJson, ROOT, snapshotDirectory, testInTemporaryDirectory } from "../helpers/common.ts";
import { addFeat, addImages } from "../helpers/feat_directories.ts";
import { put, RUNS, writeFmriprepDirectory, writeFmriprepDirectoryForFix } from "../helpers/fmriprep_directory.ts";
import { formatRows, simulateMovingRun, writeTestImage } from "../helpers/moving_runs.ts";
import { readReportCommand, runPrintedCommand } from "../helpers/printed_commands.ts";

const getShellBlocks = (text) => Array.from(text.matchAll(/```sh\n(.*?)```/gs), ([, block]) => block);

/** The shell blocks under a heading. */
function readRecipes(heading, page = "recipes.md") {
  const sections = Deno.readTextFileSync(join(ROOT, "docs/guide", page)).split(/^# |\n## /);
  return getShellBlocks(sections.find((text) => text.startsWith(heading)));
}

const OTHERS = ["fix", "ICA_AROMA.py", "tedana", "fmripost-aroma", "randomise"];
const ECHOES = Object.fromEntries(OTHERS.map((name) => [name, `echo ${name} "$@"`]));

async function runRecipe(recipe, directory, programs) {
  const { code, stdout, stderr } = await runPrintedCommand(recipe, directory, { ...ECHOES, ...programs });
  assert.equal(code, 0, recipe + stderr);
  return stdout;
}

async function assertRecipeFails(recipe, directory, programs) {
  const { code, stdout } = await runPrintedCommand(recipe, directory, { ...ECHOES, ...programs });
  assert.deepEqual([code === 0, stdout], [false, ""]);
}

testInTemporaryDirectory(
  "the guide's walk removes each run's artefacts, and finds the study's networks",
  async (directory) => {
    const page = Deno.readTextFileSync(join(ROOT, "docs/guide/walk.md"));
    for (const step of getShellBlocks(page)) await runRecipe(step, directory);
    const [names, ...rows] = Deno.readTextFileSync(join(directory, "out/group.tsv")).trim().split("\n").map((line) =>
      line.split("\t")
    );
    const column = (name) => rows.map((cells) => cells[names.indexOf(name)]);
    assert.deepEqual(column("order"), Array(8).fill("10"));
    assert.deepEqual(column("components_removed"), Array(8).fill("4"));
    assert.deepEqual(column("labelled_by"), ["hand", ...Array(7).fill("rule")]);
    assert.ok(column("motion_before").every((r) => r > 0.5) && column("motion_left").every((r) => r < 0.3));
    // Shrinkage leaves a faint residue of the shared artefacts, which lies at the threshold of the group's count.
    const { Components } = readJson(directory, "out/group.gica/boldrank.json");
    assert.deepEqual(Components.filter(({ Agreement }) => Agreement > 0.7).map(({ Number }) => Number), [
      1,
      2,
      3,
      4,
      5,
      6,
    ]);
    assert.ok(Components.length <= 7);
    const bids = ["bids", join(directory, "fmriprep"), join(directory, "regfilt")];
    await assertSucceeds(
      ...bids,
      "participant",
      "--preset",
      "aroma",
      "--clean",
      "--strategy",
      "regfilt",
      "--no-report",
    );
    await assertSucceeds(...bids, "group", "--gica", "--no-report");
    assert.equal(readJson(directory, "regfilt/group.gica/boldrank.json").ComponentCount, 6);
    for (const path of [...Object.values(REPORTS), "out/group.dr/dr_stage2_ic0005.nii.gz"]) {
      assert.ok(existsSync(join(directory, path)), path);
    }
    Deno.symlinkSync(join(directory, "out/group.dr"), join(directory, "study.dr"));
    const calls = await runRecipe(readRecipes("Statistics across subjects")[0], directory);
    assert.equal(calls.match(/^randomise -i study\.dr\/dr_stage2_ic000\d/gm).length, Components.length);
  },
);

testInTemporaryDirectory("one run is cleaned step by step", async (directory) => {
  const { run, motion } = simulateMovingRun();
  writeTestImage(join(directory, "bold.nii.gz"), run.shape, run.data);
  put(join(directory, "motion.par"), formatRows(motion, " "));
  await runRecipe(readRecipes("One run")[0], directory);
  assert.ok(readJson(directory, "clean.json").DegreesOfFreedomSpent > 0);
});

testInTemporaryDirectory(
  "the whitening recipe writes the design that was fitted, and its whitening",
  async (directory) => {
    const { run, mix } = simulateMovingRun();
    writeTestImage(join(directory, "bold.nii.gz"), run.shape, run.data);
    writeTestImage(join(directory, "mask.nii.gz"), run.shape.slice(0, 3), run.mask);
    put(join(directory, "design.tsv"), formatRows([["task"], ...mix.map((row) => [row[3]])]));
    await runRecipe(readRecipes("A t-map")[0], directory);
    assert.match(Deno.readTextFileSync(join(directory, "X.tsv")), /^task\tconstant\t/);
    assert.ok(existsSync(join(directory, "W.tsv")));
  },
);

testInTemporaryDirectory(
  "the FEAT recipes use the run's own TR, and keep a labelled decomposition",
  async (directory) => {
    const feat = addFeat(join(directory, "run.feat")), [icaRecipe] = readRecipes("FIX on boldrank's ICA");
    const [script, moveResults] = readRecipes("From a FEAT directory", "melodic.md"),
      melodicRecipe = "bash melodic_fix.sh run.feat";
    put(join(directory, "melodic_fix.sh"), script);
    assert.equal(await runRecipe(icaRecipe, directory), "fix run.feat MODEL 20\n");
    put(join(feat, "hand_labels_noise.txt"), "[1]");
    const ica = join(feat, "filtered_func_data.ica"), before = snapshotDirectory(ica);
    await assertRecipeFails(icaRecipe, directory);
    await assertRecipeFails(melodicRecipe, directory);
    await runRecipe(moveResults, directory);
    assert.deepEqual(snapshotDirectory(join(feat, "earlier/filtered_func_data.ica")), before);
    assert.ok(existsSync(join(feat, "earlier/hand_labels_noise.txt")));

    await assertRecipeFails(melodicRecipe, directory, { boldrank: "exit 1" });
    await assertRecipeFails(melodicRecipe, directory, { melodic: "exit 0" });
    Deno.removeSync(ica);
    assert.equal(await runRecipe(melodicRecipe, directory), "fix . MODEL 20\n");
    const { MelodicDim } = readJson(feat, "boldrank.json");
    assert.ok(Deno.readTextFileSync(join(ica, "melodic_mix")).includes(`-d\n${MelodicDim}\n--tr=2.5\n`));
  },
);

testInTemporaryDirectory("ICA-AROMA is given a directory with its files, and tedana an order", async (directory) => {
  addFeat(join(directory, "run.feat"));
  const meldir = (await runRecipe(readRecipes("ICA-AROMA")[0], directory)).trim().split("-meldir ")[1];
  for (const name of ["melodic_IC.nii.gz", "melodic_FTmix", "stats/thresh_zstat1.nii.gz"]) {
    assert.ok(existsSync(join(meldir, name)), name);
  }
  await assertRecipeFails(readRecipes("tedana")[0], directory);
  addImages(join(directory, "combined"), join(directory, "mask"));
  assert.match(await runRecipe(readRecipes("tedana")[0], directory), /--tedpca \d+\n$/);
});

testInTemporaryDirectory("the recipes that start from fMRIPrep run", async (directory) => {
  Deno.symlinkSync(writeFmriprepDirectoryForFix(directory), join(directory, "fmriprep"));
  put(join(directory, "melodic_fix.sh"), readRecipes("From a FEAT directory", "melodic.md")[0]);
  const [loop] = readRecipes("From fMRIPrep", "melodic.md");
  assert.equal(await runRecipe(loop, directory), "fix . MODEL 20\n");
  const [name] = Array.from(Deno.readDirSync(join(directory, "out/sub-01/func")), ({ name }) => name)
    .filter((name) => name.endsWith(".feat"));
  const feat = join(directory, "out/sub-01/func", name);
  const { ComponentCount } = readJson(feat, "earlier/filtered_func_data.ica/boldrank.json");
  const melodicResult = snapshotDirectory(join(feat, "filtered_func_data.ica"));
  assert.ok(
    Deno.readTextFileSync(join(feat, "filtered_func_data.ica/melodic_mix")).includes(`-d\n${ComponentCount}\n`),
  );
  await assertRecipeFails(loop, directory);
  assert.deepEqual(snapshotDirectory(join(feat, "filtered_func_data.ica")), melodicResult);
  assert.match(
    await runRecipe(readRecipes("fMRIPost-AROMA").join(""), directory),
    /preset aroma.* 3 runs[^]*dimensionality 48[^]*filter\.json/,
  );
  const [script, submission] = readRecipes("A Slurm array");
  put(join(directory, "boldrank.sbatch"), script);
  const sbatch = `if [[ $2 == --wrap ]]; then [[ $1 == --dependency=afterany:42 ]] && exec sh -c "$3"; exit 1; fi
last=\${2#*1-}; for task in $(seq "\${last%\\%*}"); do SLURM_ARRAY_TASK_ID=$task bash "$3" || exit; done
echo "42;cluster"`;
  await runRecipe(submission, directory, { sbatch });
  assert.equal(Deno.readTextFileSync(join(directory, "orders/group.tsv")).match(/\tfeat\t/g).length, RUNS.length);
});

testInTemporaryDirectory(
  "a report's command gives MELODIC files that exist, and replaces no directory",
  async (directory) => {
    const input = writeFmriprepDirectory(directory),
      bold = `${RUNS[1][0]}_desc-preproc_bold.nii.gz`,
      output = join(directory, "o ut");
    const steps = ["--preset", "feat", "--regress", "trans_?,cosine*"];
    await assertSucceeds("bids", input, output, "participant", ...steps, "--only", bold);
    const reports = [join(output, `${RUNS[1][0]}_desc-boldrankFeat_report.html`)];
    for (const [i, options] of [[], steps, [...steps, "--write-mask", join(directory, "m.nii")]].entries()) {
      reports.push(join(directory, `it's/${i}.html`));
      await assertSucceeds("dimest", join(input, bold), ...options, "--report", reports.at(-1));
    }
    for (const report of reports) {
      const command = readReportCommand(report);
      await runRecipe(command, dirname(report));
      assert.equal(readReportCommand(report), command);
    }
    assert.notEqual((await runPrintedCommand(readReportCommand(reports[1]), directory)).code, 0);
  },
);
