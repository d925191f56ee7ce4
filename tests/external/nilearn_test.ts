// Runs the manual's first-level recipe. Needs a Python with nilearn, which PYTHON may name.
import assert from "node:assert/strict";
import { join } from "node:path";
import { getCoordinates } from "../../lib/image/grid.ts";
import { assertSucceeds, execute, ROOT, testInTemporaryDirectory } from "../helpers/common.ts";
import { put } from "../helpers/fmriprep_directory.ts";
import { formatRows, GRID, simulateMovingRun, writeMovingRun } from "../helpers/moving_runs.ts";
import { mapRunValues } from "../helpers/runs.ts";

const ONSETS = [16, 50, 84, 118], DURATION = 10, CENTRE = [16, 17, 11];

testInTemporaryDirectory(
  "the manual's recipe finds a response in a cleaned run that had dummy scans",
  async (directory) => {
    const moving = simulateMovingRun(),
      isNear = (v) => Math.hypot(...getCoordinates(GRID, v).map((x, i) => x - CENTRE[i])) < 3;
    // A boxcar that is delayed by 5 s stands in for the haemodynamic response.
    const isOn = (t) => ONSETS.some((onset) => 2 * t - 5 >= onset && 2 * t - 5 < onset + DURATION);
    const run = mapRunValues(moving.run, (value, t, v) => (t < 4 ? 1.3 : 1) * value + 150 * (isOn(t) && isNear(v)));
    const fmriprep = join(directory, "study/derivatives/fmriprep"), stem = "sub-01/func/sub-01_task-go";
    put(join(fmriprep, "dataset_description.json"), "{}");
    const bold = writeMovingRun(fmriprep, stem, { ...moving, run }, { space: "_space-MNI152NLin6Asym", dummies: 4 });
    put(bold.replace(".nii.gz", ".json"), JSON.stringify({ RepetitionTime: 2, StartTime: 0 }));
    put(
      join(directory, `study/${stem}_events.tsv`),
      formatRows([["onset", "duration", "trial_type"], ...ONSETS.map((onset) => [onset, DURATION, "go"])]),
    );
    await assertSucceeds(
      "bids",
      fmriprep,
      join(directory, "study/derivatives/boldrank"),
      "participant",
      "--preset",
      "aroma",
      "--clean",
      "--no-report",
    );

    const [, recipe] = /```python\n([^`]*first_level_from_bids[^`]*)```/.exec(
      Deno.readTextFileSync(join(ROOT, "docs/guide/recipes.md")),
    );
    const script = `${recipe}\nprint(confounds[0][0].shape, t_map.get_fdata()[${CENTRE}], sep="\\n")`;
    const { code, stdout, stderr } = await execute([Deno.env.get("PYTHON") ?? "python3", "-c", script], {
      cwd: directory,
    });
    assert.equal(code, 0, stderr);
    const [shape, t] = stdout.trim().split("\n").slice(-2);
    assert.equal(shape, "(80, 4)");
    // With the four dummy scans cut, the onsets are 8 s late and t is negative.
    assert.ok(Number(t) > 4, t);
  },
);
