// A small fMRIPrep directory of moving subjects with a common anatomy, and the `bids` calls on it.
import { join } from "node:path";
import { tsvParse } from "d3-dsv";
import { getCoordinates } from "../../lib/image/grid.ts";
import { put } from "./fmriprep_directory.ts";
import { GRID, simulateMovingRun, writeMovingRun } from "./moving_runs.ts";
import { mapRunValues } from "./runs.ts";

export const getRunStem = (label) => `sub-${label}/func/sub-${label}_task-rest`;

/** A baseline with structure along each axis, and no period, at the given voxel coordinates. */
export const getAnatomy = ([x, y, z]) =>
  60 * (Math.sin(x * x / 17 + y / 3) + Math.sin(y * y / 23 - z / 2) + Math.sin(z * z / 13 + x / 4));

/** `shift` displaces the anatomy along y, in voxels of 3 mm. `displacement` is the mean framewise displacement. */
export function writeGroupSubject(input, label, { seed = Number(label), shift = 0, displacement = 0.1 } = {}) {
  const moving = simulateMovingRun({ seed, volumes: 50 }), stem = getRunStem(label);
  const anatomy = Array.from(
    moving.run.mask,
    (_, v) => getAnatomy(getCoordinates(GRID, v).map((x, axis) => x + shift * (axis === 1))),
  );
  const run = mapRunValues(moving.run, (value, _, v) => value && value + anatomy[v]);
  const bold = writeMovingRun(input, stem, { ...moving, run }, { space: "_space-MNI152NLin6Asym" });
  const confounds = join(input, `${stem}_desc-confounds_timeseries.tsv`),
    lines = Deno.readTextFileSync(confounds).trimEnd().split("\n");
  const getCell = (row) =>
    row === 0 ? "framewise_displacement" : row === 1 ? "n/a" : displacement * (row % 2 ? 0.5 : 1.5);
  put(confounds, lines.map((line, row) => `${line}\t${getCell(row)}\n`).join(""));
  return bold;
}

export function createGroupDataset(directory) {
  const [input, output] = ["fmriprep", "out #1"].map((name) => join(directory, name));
  put(join(input, "dataset_description.json"), "{}");
  return {
    input,
    output,
    participant: (...options) => ["bids", input, output, "participant", "--preset", "none", ...options],
    group: (...options) => ["bids", input, output, "group", ...options],
    readRows: () => tsvParse(Deno.readTextFileSync(join(output, "group.tsv"))),
  };
}
