import assert from "node:assert/strict";
import { join } from "node:path";
import { resolveInput } from "../../lib/stages/preprocess/resolve.ts";
import { simulate } from "../../mod.ts";
import { assertSucceeds, readJson, testInTemporaryDirectory } from "../helpers/common.ts";
import { put } from "../helpers/fmriprep_directory.ts";
import { writeTestImage } from "../helpers/moving_runs.ts";
import { readReportCommand } from "../helpers/printed_commands.ts";
import { mapRunValues } from "../helpers/runs.ts";
import { encodeTestCifti, simulateSurfaceRows } from "../helpers/surface_files.ts";

const { run } = simulate({ grid: [16, 16, 12], volumes: 50, sources: 3 });

testInTemporaryDirectory("echoes of one acquisition are not joined, and one echo's runs are", async (directory) => {
  const joinRuns = (...stems) =>
    resolveInput(
      stems.map((stem, index) =>
        writeTestImage(join(directory, `${stem}.nii.gz`), run.shape, run.data.map((x) => x + index))
      ),
    );
  const pairs = [
    ["sub-1_echo-1_bold", "sub-1_echo-2_bold"],
    ["sub-1_bold", "sub-1_echo-2_bold"],
    ["rest_e1", "rest_e2"],
  ];
  for (const stems of pairs) await assert.rejects(joinRuns(...stems), /echoes of one acquisition.*combination/);
  assert.equal((await joinRuns("sub-1_run-1_echo-2_bold", "sub-1_run-2_echo-2_bold")).runs.length, 2);
});

testInTemporaryDirectory("the report's -d allows for an outlier volume only if it is not filled", async (directory) => {
  const { shape, data } = mapRunValues(run, (value, volume) => volume === 20 ? 0 : value);
  const bold = writeTestImage(join(directory, "bold.nii.gz"), shape, data), report = join(directory, "report.html");
  const getReportedOrder = async (...options) => {
    await assertSucceeds("dimest", bold, "--report", report, "-o", join(directory, "out.json"), ...options);
    const { ComponentCount, MelodicDim } = readJson(directory, "out.json");
    assert.equal(MelodicDim, ComponentCount + 1);
    return Number(/ -d (\d+)/.exec(readReportCommand(report))[1]) - ComponentCount;
  };
  assert.equal(await getReportedOrder(), 1);
  assert.equal(await getReportedOrder("--write-prepared", join(directory, "prepared.nii.gz")), 0);
  assert.equal(await getReportedOrder("--detrend", "1"), 0);
});

testInTemporaryDirectory("a surface's smoothness is unknown if too few vertices are linked", async (directory) => {
  const path = put(join(directory, "a.dtseries.nii"), encodeTestCifti(simulateSurfaceRows({ volumes: 30, fwhm: 1 })));
  const { stdout, stderr } = await assertSucceeds("dimest", path, "--json"), { FWHM, Resels } = JSON.parse(stdout);
  assert.deepEqual([FWHM, Resels], [[null, null], null]);
  assert.match(stderr, /FWHM unknown/);
});
