// A test directory in the layout of fMRIPrep's output, including its irregular file names.
import { dirname, join } from "node:path";
import { gzipSync } from "node:zlib";
import { simulate } from "../../mod.ts";
import { encodeTestNifti } from "./nifti_files.ts";

export const VOLUMES = 60;
const MNI = "space-MNI152NLin6Asym_res-2";

/** For each run: its path stem, its number of sources, and the name of its confounds file. */
export const RUNS = [
  [`sub-01/func/sub-01_task-rest_run-1_${MNI}`, 3, "sub-01_task-rest_run-01_desc-confounds_timeseries.tsv"],
  ["sub-01/func/sub-01_task-rest_run-1_space-T1w", 3, "sub-01_task-rest_run-01_desc-confounds_timeseries.tsv"],
  [`sub-01/func/sub-01_task-rest_run-10_${MNI}`, 2, "sub-01_task-rest_run-10_desc-confounds_timeseries.tsv"],
  [`sub-02/ses-a/func/sub-02_ses-a_task-go+stop_${MNI}`, 4, "sub-02_ses-a_task-go+stop_desc-confounds_regressors.tsv"],
  ["sub-02/ses-b/func/sub-02_ses-b_task-rest_echo-1", 2, "sub-02_ses-b_task-rest_desc-confounds_timeseries.tsv"],
];

export function put(path, content) {
  Deno.mkdirSync(dirname(path), { recursive: true });
  Deno.writeFileSync(path, typeof content === "string" ? new TextEncoder().encode(content) : content);
  return path;
}

function formatConfounds(displacement) {
  const rows = Array.from(
    { length: VOLUMES },
    (
      _,
      t,
    ) => [
      Math.sin(t * t),
      t ? displacement : "n/a",
      Math.cos(Math.PI * (t + 0.5) / VOLUMES),
      Number(t === 0),
      Number(t === 1),
    ],
  );
  const names = [
    "trans_x",
    "framewise_displacement",
    "cosine00",
    "non_steady_state_outlier00",
    "non_steady_state_outlier01",
  ];
  return [names, ...rows].map((cells) => cells.join("\t") + "\n").join("");
}

export function addRun(root, [stem, sources, table], seed = 1, displacement = 0.125) {
  const { run } = simulate({ grid: [20, 20, 16], volumes: VOLUMES, fwhm: 1, sources, peak: [4, 6], seed });
  // The header's time step is wrong, so that only the inherited sidecar gives the right TR.
  const bold = put(
    join(root, `${stem}_desc-preproc_bold.nii.gz`),
    gzipSync(encodeTestNifti(run.shape, run.data, { step: 9 }), { level: 1 }),
  );
  put(
    join(root, `${stem.replace("_echo-1", "")}_desc-brain_mask.nii.gz`),
    gzipSync(encodeTestNifti([20, 20, 16], run.mask, { type: "Uint8" })),
  );
  put(join(root, dirname(stem), table), formatConfounds(displacement));
  return bold;
}

export function writeFmriprepDirectory(directory) {
  const root = join(directory, "fMRIPrep's $output");
  put(
    join(root, "dataset_description.json"),
    JSON.stringify({ Name: "fMRIPrep", BIDSVersion: "1.4.0", DatasetType: "derivative" }),
  );
  put(join(root, "task-rest_bold.json"), JSON.stringify({ RepetitionTime: 2 }));
  put(join(root, `${RUNS[3][0]}_desc-preproc_bold.json`), JSON.stringify({ RepetitionTime: 1.5 }));
  const [first] = RUNS.map((run, i) => addRun(root, run, i + 1));
  // DataLad stores content in the annex, behind symbolic links.
  const annexed = put(join(root, ".git/annex/objects/key.nii.gz"), Deno.readFileSync(first));
  Deno.removeSync(first);
  Deno.symlinkSync(annexed, first);
  for (
    const other of [
      "sub-01.html",
      "logs/CITATION.md",
      "sub-01/anat/sub-01_desc-brain_mask.nii.gz",
      `${RUNS[0][0]}_boldref.nii.gz`,
      "sub-01/func/._junk",
    ]
  ) {
    put(join(root, other), "");
  }
  return root;
}

/** Returns the motion parameters of volume `t` in fMRIPrep's order: translations, then rotations. */
export const getMotionRow = (t) => [1, 2, 3, 4, 5, 6].map((axis) => (axis - 3.5) * (t + 1) / 64);

const T1_SHAPE = [12, 10, 8];
const T1_AFFINE = [[2, 0, 0, -30], [0, 2, 0, 6], [0, 0, 2, 4]];

export function formatItkTransform(parameters, centre = [0, 0, 0]) {
  const head = "#Insight Transform File V1.0\n#Transform 0\nTransform: AffineTransform_float_3_3\n";
  return `${head}Parameters: ${parameters.join(" ")}\nFixedParameters: ${centre.join(" ")}\n`;
}

/** Writes a T1 in which voxel v has the value `base` + v, and a brain mask of the even voxels. */
export function addT1(root, stem, base) {
  const voxels = Array.from({ length: T1_SHAPE.reduce((a, b) => a * b) }, (_, v) => v);
  const encodeImage = (value) => gzipSync(encodeTestNifti(T1_SHAPE, voxels.map(value), { affine: T1_AFFINE }));
  put(join(root, `${stem}_desc-brain_mask.nii.gz`), encodeImage((v) => 1 - v % 2));
  return put(join(root, `${stem}_desc-preproc_T1w.nii.gz`), encodeImage((v) => base + v));
}

export const COREGISTRATION =
  "sub-02/ses-b/func/sub-02_ses-b_task-rest_from-boldref_to-T1w_mode-image_desc-coreg_xfm.txt";

/** Adds the inputs that FIX needs: T1 images, a native run's transform, and the six motion parameters. */
export function writeFmriprepDirectoryForFix(directory) {
  const root = writeFmriprepDirectory(directory);
  addT1(root, "sub-01/anat/sub-01", 1000);
  addT1(root, `sub-01/anat/sub-01_${MNI}`, 2000);
  addT1(root, "sub-02/ses-a/anat/sub-02_ses-a", 3000);
  addT1(root, "sub-02/ses-a/anat/sub-02_ses-a_space-MNI152NLin6Asym", 4000);
  put(join(root, COREGISTRATION), formatItkTransform([1, 0, 0, 0, 1, 0, 0, 0, 1, 1, 2, 3]));
  const names = ["trans_x", "trans_y", "trans_z", "rot_x", "rot_y", "rot_z"];
  const table = formatConfounds(0.125).trimEnd().split("\n").map((line, row) =>
    [...row === 0 ? names : getMotionRow(row - 1), ...line.split("\t").slice(1)].join("\t") + "\n"
  );
  for (const [stem, _, name] of RUNS) put(join(root, dirname(stem), name), table.join(""));
  return root;
}
