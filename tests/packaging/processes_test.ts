import assert from "node:assert/strict";
import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { toArrays } from "../../lib/compute/linalg/matrix.ts";
import { createRandomMatrix } from "../helpers/common.ts";
import { put } from "../helpers/fmriprep_directory.ts";
import { formatRows } from "../helpers/moving_runs.ts";
import { createNextflowRunner } from "./nextflow.ts";
import { addRun, listFiles, readJson, ROOT, run, SOURCE_COMMAND, test } from "./support.ts";

const ID = `it's "a" $run`;

const PIPELINE = `
include { BOLDRANK_CLEAN } from './copied/clean'
include { BOLDRANK_DIMEST } from './copied/dimest'
include { BOLDRANK_ICA } from './copied/ica'
include { BOLDRANK_REML } from './copied/reml'

workflow {
    def runs = channel.of([[id: params.id, memory_mib: 700], file(params.bold), file(params.mask), []])
    BOLDRANK_DIMEST(runs).order.view { meta, order -> "order of \${meta.id}: \${order}" }
    BOLDRANK_ICA(runs)
    BOLDRANK_CLEAN(BOLDRANK_ICA.out.ica.map { meta, ica -> [meta, file(params.bold), [], file(params.motion), ica, [], []] })
    BOLDRANK_REML(runs)
}`;

const CONFIG = `
process {
    withName: BOLDRANK_DIMEST { ext.args = '--smooth 4'; ext.write_prepared = true }
    withName: BOLDRANK_ICA { ext.args = '--dim 4'; ext.prefix = "it's"; ext.write_prepared = true }
    withName: BOLDRANK_REML { ext.args = '--model ar1'; ext.prefix = 'noise' }
    publishDir = [path: { "\${params.outdir}/\${task.process}" }, mode: 'copy']
}`;

test("another pipeline includes copies of dimest, ica, clean and reml", async (directory, t) => {
  const nextflow = createNextflowRunner(directory),
    { bold, mask } = addRun(directory, 1),
    renamed = join(directory, `it's "a" run.nii.gz`);
  Deno.renameSync(bold, renamed);
  cpSync(join(ROOT, "modules/boldrank"), join(directory, "copied"), { recursive: true });
  writeFileSync(join(directory, "main.nf"), PIPELINE);
  writeFileSync(join(directory, "nextflow.config"), CONFIG);
  const motion = put(join(directory, "motion.par"), formatRows(toArrays(createRandomMatrix(60, 6, 1))));
  const pipeline = (out: string, ...args: string[]) =>
    nextflow("main.nf", "--id", ID, "--bold", renamed, "--mask", mask, "--motion", motion, "--outdir", out, ...args);
  const direct = (command: string, ...args: string[]) =>
    JSON.parse(run([...SOURCE_COMMAND, command, renamed, "--mask", mask, "--json", ...args]));
  const [out, stubs] = [join(directory, "out"), join(directory, "stubs")];

  await t.step("they answer as the commands do", () => {
    const { code, log, tasks } = pipeline(out);
    assert.equal(code, 0, log);
    const { MelodicDim, Eigenvalues } = direct("dimest", "--smooth", "4");
    assert.ok(log.includes(`order of ${ID}: ${MelodicDim}\n`), log);
    assert.deepEqual(readJson(out, `BOLDRANK_DIMEST/${ID}_dimest.json`).Eigenvalues, Eigenvalues);
    assert.deepEqual(
      readJson(out, "BOLDRANK_REML/noise_reml.json").Hyperparameters,
      direct("reml", "--model", "ar1").Hyperparameters,
    );
    assert.deepEqual(
      readJson(out, "BOLDRANK_ICA/it's.ica/boldrank.json").Components,
      direct("ica", "--dim", "4", "-o", join(directory, "direct.ica")).Components,
    );
    assert.deepEqual(tasks.map(({ mib }) => mib), [700, 700, 700, 700]);
    assert.deepEqual(
      readJson(out, `BOLDRANK_CLEAN/${ID}_clean.json`).NoiseComponents,
      JSON.parse(run([...SOURCE_COMMAND, "classify", join(directory, "direct.ica"), "--motion", motion, "--json"]))
        .NoiseComponents,
    );
    for (const { process } of tasks) {
      const versions = readFileSync(join(out, process, "versions.yml"), "utf8");
      assert.equal(versions, `"${process}":\n    boldrank: ${readJson(ROOT, "deno.json").version}\n`);
    }
  });

  await t.step("their stubs make the same files", () => {
    const { code, log } = pipeline(stubs, "-stub-run");
    assert.equal(code, 0, log);
    assert.deepEqual(readJson(stubs, "BOLDRANK_REML/noise_reml.json"), {});
    const outermost = (root: string) => new Set(listFiles(root).map((path) => path.replace(/\.ica\/.*/, ".ica")));
    assert.deepEqual(outermost(stubs), outermost(out));
  });
});
