import assert from "node:assert/strict";
import { join } from "node:path";
import { readMotion } from "../../lib/formats/motion.ts";
import { assertClose, testInTemporaryDirectory } from "../helpers/common.ts";
import { put } from "../helpers/fmriprep_directory.ts";

// Two volumes in each program's column order and units. The second rotates by 0.1°, 0.2° and 0.3° about x, y and z.
const [X, Y, Z] = [0.1, 0.2, 0.3].map((degrees) => degrees * Math.PI / 180);
const EXPECTED = [0, 0, 0, 0, 0, 0, X, Y, Z, 0.4, 0.5, 0.6];
const MCFLIRT = `0 0 0 0 0 0\n${X} ${Y} ${Z} 0.4 0.5 0.6\n`;
const SPM = `  0.0000000e+00  0  0  0  0  0\n  4.0000000e-01  0.5  0.6  ${X}  ${Y}  ${Z}\n`;
const AFNI = "0 0 0 0 0 0\n0.3 0.1 0.2 0.6 0.4 0.5\n";

testInTemporaryDirectory("each program's motion file is converted to MCFLIRT's order and units", (directory) => {
  const files = {
    "run.par": MCFLIRT,
    "unnamed_mcflirt.txt": MCFLIRT,
    "rp_run.txt": SPM,
    "unnamed_spm.txt": SPM,
    "dfile.r01.1D": AFNI,
    "afni_header.txt": `roll pitch yaw dS dL dP\n${AFNI}`,
    "dfile.txt": "0 0 0 0 0 0 0 0 0\n1 0.3 0.1 0.2 0.6 0.4 0.5 21.5 19.0\n",
    "confounds.tsv": `trans_x trans_y trans_z rot_x rot_y rot_z\n${SPM}`,
  };
  for (const [name, text] of Object.entries(files)) {
    assertClose(readMotion(put(join(directory, name), text)).flat(), EXPECTED, 1e-12);
  }
});

testInTemporaryDirectory("an ambiguous or misnamed motion file is rejected", (directory) => {
  const cases = [
    ["motion.txt", AFNI, /neither its name nor its values/],
    ["run.par", SPM, /named like MCFLIRT's.*SPM's column order/],
    ["rp_run.txt", MCFLIRT, /named like SPM's.*MCFLIRT's column order/],
    ["run.1D", MCFLIRT, /named like AFNI's/],
    ["matrix.aff12.1D", "1 0 0 0 0 1 0 0 0 0 1 0\n", /has 12 columns/],
  ];
  for (const [name, text, message] of cases) {
    assert.throws(() => readMotion(put(join(directory, name), text)), { code: "BAD_TABLE", message });
  }
});
