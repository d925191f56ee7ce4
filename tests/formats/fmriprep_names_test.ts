// The file names are those of fMRIPrep 26's output listings.
import assert from "node:assert/strict";
import { join } from "node:path";
import { createSelection } from "../../lib/bids/selection.ts";
import { parseName } from "../../lib/formats/bids_names.ts";
import { findConfounds, findMask } from "../../lib/formats/companions.ts";
import { findFmriprepAnatomy } from "../../lib/stages/classify/anatomy.ts";
import { findAnatomy } from "../../lib/stages/preprocess/anatomy.ts";
import { testInTemporaryDirectory } from "../helpers/common.ts";
import { put } from "../helpers/fmriprep_directory.ts";

const COHORT_SPELLINGS = ["MNIPediatricAsym+", "MNIPediatricAsym_cohort-"];

testInTemporaryDirectory("a native run finds the space-run mask, and other spaces do not", (directory) => {
  const createFile = (name) => put(join(directory, `sub-01_task-x_${name}`), "");
  const mask = createFile("space-run_desc-brain_mask.nii.gz"), confounds = createFile("desc-confounds_timeseries.tsv");
  createFile("space-T1w_desc-brain_mask.nii.gz");
  for (const entities of ["", "echo-2_", "space-run_"]) {
    const bold = createFile(`${entities}desc-preproc_bold.nii.gz`);
    assert.deepEqual([findMask(bold), findConfounds(bold)], [mask, confounds], entities);
  }
  for (const entities of ["space-MNI152NLin6Asym_", "run-2_"]) {
    assert.equal(findMask(createFile(`${entities}desc-preproc_bold.nii.gz`)), undefined, entities);
  }
});

Deno.test("--space selects a cohort in either spelling", () => {
  const names = COHORT_SPELLINGS.flatMap((space) =>
    [1, 2].map((cohort) => parseName(`space-${space}${cohort}_bold.nii`))
  );
  const select = (space) => names.map(createSelection({ space: [space] }).includes);
  for (const space of ["MNIPediatricAsym:cohort-2", "MNIPediatricAsym+2", "MNIPediatricAsym+2:res-native"]) {
    assert.deepEqual(select(space), [false, true, false, true], space);
  }
  assert.deepEqual(select("MNIPediatricAsym"), [true, true, true, true]);
});

testInTemporaryDirectory("a run finds its cohort's anatomy in either spelling", (directory) => {
  for (const [index, anatomySpace] of COHORT_SPELLINGS.entries()) {
    const createFile = (name) => put(join(directory, String(index), "sub-01", name), "");
    const [, expected] = [1, 2, 3].map((cohort) =>
      ["desc-preproc_T1w", "desc-brain_mask", "label-CSF_probseg"].map((suffix) =>
        createFile(`anat/sub-01_space-${anatomySpace}${cohort}_${suffix}.nii.gz`)
      )
    );
    for (const runSpace of COHORT_SPELLINGS) {
      const bold = createFile(`func/sub-01_task-x_space-${runSpace}2_desc-preproc_bold.nii.gz`);
      const { image, mask } = findAnatomy(bold, "--write-feat needs");
      assert.deepEqual([image, mask, findFmriprepAnatomy(bold).csf], expected);
    }
  }
});
