import assert from "node:assert/strict";
import { join } from "node:path";
import { assertSucceeds, COMMAND, execute, testInTemporaryDirectory } from "../helpers/common.ts";
import { addRun, RUNS, writeFmriprepDirectory } from "../helpers/fmriprep_directory.ts";

const getParticipantArguments = (
  input,
  directory,
) => ["bids", input, join(directory, "out"), "participant", "--preset", "none", "--no-report"];

testInTemporaryDirectory("a joined result never takes a single run's name", async (directory) => {
  const input = join(directory, "in");
  for (const run of ["", "_run-2"]) addRun(input, [`sub-01/func/sub-01_task-a${run}_space-T1w`, 2, "c.tsv"]);
  const listNames = async (...more) =>
    JSON.parse(
      (await assertSucceeds(...getParticipantArguments(input, directory), "--dry-run", "--json", ...more)).stdout,
    ).map((
      { Name },
    ) => Name);
  assert.deepEqual(await listNames(), ["sub-01_task-a_run-2_space-T1w", "sub-01_task-a_space-T1w"]);
  assert.deepEqual(await listNames("--join", "session"), ["sub-01_task-a_acq-joined_space-T1w"]);
});

testInTemporaryDirectory("bids prints each run's warnings, and names a participant with no run", async (directory) => {
  const input = writeFmriprepDirectory(directory);
  Deno.removeSync(join(input, `${RUNS[1][0]}_desc-brain_mask.nii.gz`));
  const { stderr } = await assertSucceeds(...getParticipantArguments(input, directory), "--space", "T1w");
  assert.match(stderr, /warning: sub-01_task-rest_run-1_space-T1w: No mask .*\[MASK_COMPUTED\]/);
  assert.match(stderr, /warning: no preprocessed run of sub-02 matches/);
});

testInTemporaryDirectory("--only takes a path as the shell completes it", async (directory) => {
  const input = writeFmriprepDirectory(directory), path = `${RUNS[0][0]}_desc-preproc_bold.nii.gz`;
  Deno.symlinkSync(input, join(directory, "link"));
  for (const only of [path, `./${path}`, join(input, path), `link/${path}`]) {
    const { stdout } = await execute([
      ...COMMAND,
      ...getParticipantArguments(input, directory),
      "--dry-run",
      "--only",
      only,
    ], {
      cwd: directory,
    });
    assert.equal(stdout, `${path}\n`, only);
  }
});
