// Test directories in the layouts of FEAT and MELODIC.
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { simulate } from "../../mod.ts";
import { put, VOLUMES } from "./fmriprep_directory.ts";
import { encodeTestNifti } from "./nifti_files.ts";

export const SOURCE_COUNT = 6;

export function formatDesign({ smooth = 5, highPass = 1 } = {}) {
  const values = { tr: "2.500000", smooth, temphp_yn: highPass, paradigm_hp: '"100"' };
  return Object.entries(values).map(([key, value]) => `# ${key}\nset fmri(${key}) ${value}\n\n`).join("");
}

/** Writes `runStem`.nii.gz and `maskStem`.nii.gz. The header's time step is deliberately wrong. */
export function addImages(runStem, maskStem, seed = 1) {
  const grid = [20, 20, 16],
    { run } = simulate({ grid, volumes: VOLUMES, fwhm: 1, sources: SOURCE_COUNT, peak: [4, 6], seed });
  put(`${runStem}.nii.gz`, gzipSync(encodeTestNifti(run.shape, run.data, { step: 1 }), { level: 1 }));
  put(`${maskStem}.nii.gz`, gzipSync(encodeTestNifti(grid, run.mask, { type: "Uint8" })));
}

export function addFeat(directory, seed = 1) {
  addImages(join(directory, "filtered_func_data"), join(directory, "mask"), seed);
  put(join(directory, "design.fsf"), formatDesign());
  return directory;
}

export function addMix(directory, components, volumes = VOLUMES) {
  put(join(directory, "melodic_mix"), `${"-0.5e-01  ".repeat(components)}\n`.repeat(volumes));
  return directory;
}

/** Returns a label file in FIX's full format, in which the first `noise` components are noise. */
export function formatFixLabels(components, noise) {
  const numbers = Array.from({ length: components }, (_, i) => i + 1);
  const rows = numbers.map((k) => `${k}, ${k <= noise ? "Unclassified Noise, True, 0.01" : "Signal, False, 0.9"}`);
  return ["filtered_func_data.ica", ...rows, `[${numbers.slice(0, noise).join(", ")}]`, ""].join("\n");
}

/** Writes an archive with every layout that `audit` supports. */
export function writeFeatStudy(directory) {
  const root = join(directory, `it's a <b> $tudy`), resolvePath = (path) => join(root, path);
  addFeat(resolvePath("s1/fine.feat"), 1);
  addMix(resolvePath("s1/fine.feat/filtered_func_data.ica"), 30);
  put(resolvePath("s1/fine.feat/fix4melview_Standard_thr20.txt"), formatFixLabels(30, 21));
  put(resolvePath("s1/fine.feat/hand_labels_noise.txt"), "[1, 4, 30]\n");
  addFeat(resolvePath("s2/aroma.feat"), 2);
  addMix(resolvePath("s2/aroma.feat/ICA_AROMA/melodic.ica"), 3);
  put(resolvePath("s2/aroma.feat/ICA_AROMA/classified_motion_ICs.txt"), "1,3");
  addFeat(resolvePath("s3/window.ica"), 3);
  addMix(resolvePath("s3/window.ica/filtered_func_data.ica"), SOURCE_COUNT);
  addFeat(resolvePath("s4/plain.feat"), 4);
  addMix(resolvePath("s5/command.ica"), 24);
  addImages(resolvePath("s5/smoothed"), resolvePath("s5/command.ica/mask"), 5);
  put(
    resolvePath("s5/command.ica/log.txt"),
    "Melodic Version 3.15\n\n/fsl/bin/melodic -i /gone/smoothed -o command.ica -d 24\n",
  );
  put(resolvePath("all.gfeat/cope1.feat/filtered_func_data.nii.gz"), "");
  Deno.symlinkSync(root, resolvePath("s1/loop"));
  return root;
}
