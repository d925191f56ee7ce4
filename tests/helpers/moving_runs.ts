// A simulated run whose components have known labels, and writers for its files.
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { computeDepths } from "../../lib/image/depth.ts";
import { createDefaultGrid, getCoordinates } from "../../lib/image/grid.ts";
import { readVolumes } from "../../lib/image/image.ts";
import { findIndices } from "../../lib/indices.ts";
import { openImage } from "../../lib/formats/images.ts";
import { toArrays } from "../../lib/compute/linalg/matrix.ts";
import { range } from "../../lib/compute/linalg/statistics.ts";
import { simulate } from "../../mod.ts";
import { createNormalSampler, createRandomMatrix } from "./common.ts";
import { put } from "./fmriprep_directory.ts";
import { encodeTestNifti } from "./nifti_files.ts";
import { mapRunValues } from "./runs.ts";

export const GRID = [26, 26, 22], AFFINE = [[-3, 0, 0, 0], [0, 3, 0, 0], [0, 0, 3, 0]];
export const KINDS = ["motion", "csf", "frequency", null];

const createBlob = (centre) => (voxel) =>
  Math.exp(-(Math.hypot(...getCoordinates(GRID, voxel).map((coordinate, i) => coordinate - centre[i])) ** 2) / 8);
export const VENTRICLE = createBlob([8, 12, 10]);

/** Simulates one source for each of `KINDS`. Their time courses are the columns of `mix`, and the TR is 2 s. */
export function simulateMovingRun({ volumes = 80, seed = 1 } = {}) {
  const { run } = simulate({ grid: GRID, volumes, fwhm: 1, sources: 0, seed }), normal = createNormalSampler(seed + 50);
  const voxels = findIndices(run.mask.length, (v) => run.mask[v] > 0), rim = new Float32Array(run.mask.length);
  computeDepths({ grid: createDefaultGrid(GRID, [3, 3, 3]), voxels }, 6).forEach((depth, i) =>
    rim[voxels[i]] = Number(depth < 4 && voxels[i] % 26 < 9)
  );
  const motion = toArrays(createRandomMatrix(volumes, 6, seed + 60)).map((row) =>
    row.map((x, i) => x / (i < 3 ? 500 : 10))
  );
  for (let t = 1; t < volumes; t++) motion[t] = motion[t].map((step, i) => step + 0.7 * motion[t - 1][i]);
  const mix = range(volumes).map((
    t,
  ) => [8 * motion[t][3], Math.sin(0.3 * t + seed), (-1) ** t + normal() / 3, Math.sin(0.47 * t)]);
  const maps = [(v) => rim[v], VENTRICLE, createBlob([16, 8, 10]), createBlob([16, 17, 11])].map((map) =>
    Float32Array.from(rim, (_, v) => map(v))
  );
  const noisy = mapRunValues(
    run,
    (value, t, v) => value && maps.reduce((sum, map, k) => sum + 70 * map[v] * mix[t][k], value),
  );
  return { run: { ...noisy, voxelSize: [3, 3, 3], repetitionTime: 2 }, motion, mix };
}

export function writeTestImage(path, shape, values, affine = AFFINE) {
  const bytes = encodeTestNifti(shape, values, { affine, size: affine[1][1], step: 2 });
  return put(path, path.endsWith(".gz") ? gzipSync(bytes, { level: 1 }) : bytes);
}

export const formatRows = (rows, separator = "\t") => rows.map((cells) => cells.join(separator) + "\n").join("");

/** Writes a CSF map on a flipped, finer grid, in a space shifted `shift` mm to the right of the run's. */
export function writeCsfMap(path, shift = 0) {
  const shape = [52, 52, 44], affine = [[1.5, 0, 0, shift - 75], [0, 1.5, 0, 0], [0, 0, 1.5, 0]];
  const isInside = (voxel) =>
    Math.hypot(...getCoordinates(shape, voxel).map((coordinate, i) => coordinate - [34, 24, 20][i])) < 6;
  return writeTestImage(path, shape, range(52 * 52 * 44).map((voxel) => Number(isInside(voxel))), affine);
}

/**
 * Writes the run in fMRIPrep's layout. `stem` ends before the space entity, and the first `dummies` volumes are
 * flagged.
 */
export function writeMovingRun(root, stem, { run, motion }, { space = "_space-T1w", dummies = 0 } = {}) {
  const names = ["trans_x", "trans_y", "trans_z", "rot_x", "rot_y", "rot_z", "non_steady_state_outlier00"];
  const rows = motion.map((row, t) => [...row.slice(3), ...row.slice(0, 3), Number(t === dummies - 1)]);
  put(join(root, `${stem}_desc-confounds_timeseries.tsv`), formatRows([names, ...rows]));
  writeTestImage(join(root, `${stem}${space}_desc-brain_mask.nii.gz`), GRID, run.mask);
  return writeTestImage(join(root, `${stem}${space}_desc-preproc_bold.nii.gz`), run.shape, run.data);
}

/** Writes the CSF map also as the T1 and its mask. */
export function writeAnatomy(root, subject, shift = 0) {
  for (const name of ["desc-preproc_T1w", "desc-brain_mask", "label-CSF_probseg"]) {
    writeCsfMap(join(root, `${subject}/anat/${subject}_${name}.nii.gz`), shift);
  }
}

/** Returns one Float32Array per volume. */
export async function readAllVolumes(path) {
  const image = await openImage(path);
  return await Array.fromAsync(readVolumes(image, 0, image.volumes));
}
