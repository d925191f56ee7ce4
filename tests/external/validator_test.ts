// Needs bids-validator-deno, from PyPI. BIDS_VALIDATOR may name it.
import assert from "node:assert/strict";
import { join } from "node:path";
import { encodeTestCifti, formatTestGifti, simulateSurfaceRows } from "../helpers/surface_files.ts";
import { put, VOLUMES, writeFmriprepDirectoryForFix } from "../helpers/fmriprep_directory.ts";
import { assertSucceeds, execute, testInTemporaryDirectory } from "../helpers/common.ts";

async function listValidatorErrors(directory) {
  const { stdout, stderr } = await execute([
    Deno.env.get("BIDS_VALIDATOR") ?? "bids-validator-deno",
    directory,
    "--json",
  ]);
  assert.ok(stdout, stderr);
  return JSON.parse(stdout).issues.issues.filter(({ severity }) => severity === "error");
}

testInTemporaryDirectory("the BIDS validator accepts every kind of output", async (directory) => {
  const input = writeFmriprepDirectoryForFix(directory), output = join(directory, "out");
  await assertSucceeds("bids", input, output, "participant", "--preset", "feat", "--write-prepared", "--reml", "ar1");
  await assertSucceeds("bids", input, output, "participant", "--preset", "none", "--write-feat");
  await assertSucceeds(
    "bids",
    input,
    output,
    "participant",
    "--preset",
    "aroma",
    "--write-prepared",
    "--clean",
    "--shrink",
  );
  await assertSucceeds("bids", input, output, "group");
  assert.deepEqual(await listValidatorErrors(output), []);
  Deno.removeSync(join(output, ".bidsignore"));
  assert.ok(
    (await listValidatorErrors(output)).every(({ location }) =>
      /\.html$|^\/group\.|_(timeseries|mixing)\.tsv$|_(labels|dof)\.|\.(ica|feat)\b/.test(location)
    ),
  );
  assert.notDeepEqual(await listValidatorErrors(output), []);
});

testInTemporaryDirectory("the BIDS validator accepts results on any surface template", async (directory) => {
  const input = writeFmriprepDirectoryForFix(directory), output = join(directory, "out");
  const rows = simulateSurfaceRows({ side: 20, volumes: VOLUMES, sources: 2 }),
    stem = join(input, "sub-01/func/sub-01_task-rest_run-1");
  for (const space of ["fsLR_den-91k", "dhcpAsym_den-32k"]) {
    put(`${stem}_space-${space}_bold.dtseries.nii`, encodeTestCifti(rows));
  }
  for (
    const name of ["onavg_den-10k", "fsaverage5", "civet"].flatMap((space) => [`L_space-${space}`, `R_space-${space}`])
  ) {
    put(`${stem}_hemi-${name}_bold.func.gii`, formatTestGifti(rows));
  }
  const spaces = ["--space", "fsLR", "dhcpAsym", "onavg", "fsaverage5", "civet"];
  await assertSucceeds(
    "bids",
    input,
    output,
    "participant",
    "--preset",
    "none",
    "--write-prepared",
    "--reml",
    "ar1",
    ...spaces,
  );
  assert.deepEqual(await listValidatorErrors(output), []);
});
