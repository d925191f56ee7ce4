// Simulated subjects with shared networks, and writers for their files.
import { join } from "node:path";
import { getCoordinates } from "../../lib/image/grid.ts";
import { dot } from "../../lib/compute/linalg/matrix.ts";
import { mean, range } from "../../lib/compute/linalg/statistics.ts";
import { simulate } from "../../mod.ts";
import { writeTestImage } from "./moving_runs.ts";
import { getVolumeSize } from "./runs.ts";

export const STUDY_PARAMETERS = { grid: [22, 22, 18], volumes: 50, sources: 4, peak: [2, 3], seed: 2 };

export const simulateSubjects = (count, parameters = {}) =>
  range(count).map((i) => simulate({ ...STUDY_PARAMETERS, volumes: 46 + 2 * i, ...parameters, subject: i + 1 }).run);

/** Returns each network's map over the full grid, computed from its blobs. */
export function computeNetworkMaps(parameters = {}) {
  const { run, truth } = simulate({ ...STUDY_PARAMETERS, ...parameters, subject: 1 });
  const evaluateBlob = (voxel, { Centre, FWHM }) =>
    0.5 **
      (2 * Math.hypot(...getCoordinates(run.shape, voxel).map((coordinate, i) => coordinate - Centre[i])) / FWHM) ** 2;
  return truth.PlantedSources.map(({ Blobs }) =>
    Float32Array.from(
      run.mask,
      (inside, voxel) => inside * Blobs.reduce((sum, blob) => sum + evaluateBlob(voxel, blob), 0),
    )
  );
}

export const splitVolumes = (run) =>
  range(run.shape[3]).map((t) => run.data.subarray(t * getVolumeSize(run), (t + 1) * getVolumeSize(run)));

export function computeCorrelation(a, b) {
  const [x, y] = [a, b].map((values) =>
    ((centre) => Float64Array.from(values, (value) => value - centre))(mean(values))
  );
  return dot(x, y) / Math.sqrt(dot(x, x) * dot(y, y));
}

/** Returns the lowest, over the expected networks, of the correlation with the best matching map. */
export const computeWorstRecovery = (expected, maps) =>
  Math.min(...expected.map((a) => Math.max(...maps.map((b) => computeCorrelation(a, b)))));

/** Writes a run and its mask in fMRIPrep's layout. */
export function writeSubject(root, label, run, entities = "task-rest_space-MNI152NLin6Asym") {
  const stem = join(root, `sub-${label}/func/sub-${label}_${entities}`);
  writeTestImage(`${stem}_desc-brain_mask.nii.gz`, run.shape.slice(0, 3), run.mask);
  return writeTestImage(`${stem}_desc-preproc_bold.nii.gz`, run.shape, run.data);
}

export const writeStudy = (root, runs) => runs.map((run, i) => writeSubject(root, `0${i + 1}`, run));
