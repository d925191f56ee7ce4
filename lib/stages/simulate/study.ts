// Writes a simulated study in the layout of fMRIPrep's output.
import { dirname, join } from "node:path";
import { throwUsageError } from "../../errors.ts";
import { writeMaps } from "../../formats/fsl/encoding.ts";
import { createMaskImage } from "../../image/image.ts";
import { computeFramewiseDisplacement } from "../preprocess/motion.ts";
import { writeNifti } from "../../formats/nifti.ts";
import { formatTable } from "../../formats/table.ts";
import { checkDirectory, writeDirectoryAtomic } from "../../io/atomic_directory.ts";
import { toJson, writeFileAtomic } from "../../io/write.ts";
import { range } from "../../compute/linalg/statistics.ts";
import { checkOptions, defineOption, integerInRange, type OptionTable } from "../../options.ts";
import { GENERATED_BY } from "../../version.ts";
import { roundToFloat32Digits } from "../../workflow/provenance.ts";
import { SIMULATE_OPTIONS, type SimulateOptions } from "./options.ts";
import { planSimulation } from "./simulate.ts";

/** Options of {@linkcode simulateStudy}. The defaults give a small brain at 4 mm, which is quick to analyse. */
export interface SimulateStudyOptions extends Omit<SimulateOptions, "subject"> {
  /** The number of participants. Default: 8. */
  study?: number;
}

export const STUDY_OPTION: OptionTable<Pick<SimulateStudyOptions, "study">> = {
  study: defineOption(
    "<n>",
    integerInRange(1, 10_000),
    "write a directory like fMRIPrep's, with this many participants",
  ),
};

const STUDY_DEFAULTS = {
  study: 8,
  grid: [36, 42, 32],
  voxelSize: 4,
  volumes: 120,
  fwhm: 1,
  sources: 6,
  peak: [1.5, 3],
  course: "haemodynamic",
} as const;

const SPACE = "space-MNI152NLin6Asym";
const TRUTH_FILE = "truth.json";
const CONFOUNDS = ["rot_x", "rot_y", "rot_z", "trans_x", "trans_y", "trans_z", "framewise_displacement"];

/** Returns the run's path relative to `root`, and its ground truth. */
async function writeParticipant(root: string, label: string, options: SimulateOptions): Promise<[string, object]> {
  const { image, mask, truth, head, motion } = planSimulation(options, true), { grid } = image;
  const func = `${label}/func/${label}_task-rest`, anat = `${label}/anat/${label}_${SPACE}`;
  const bold = `${func}_${SPACE}_desc-preproc_bold`;
  const getImagePath = (name: string): string => join(root, `${name}.nii.gz`), voxelSet = { grid, voxels: mask };
  for (const stem of [func, anat]) Deno.mkdirSync(dirname(join(root, stem)), { recursive: true });
  await writeNifti(getImagePath(bold), image);
  for (const stem of [`${func}_${SPACE}`, anat]) {
    await writeNifti(getImagePath(`${stem}_desc-brain_mask`), createMaskImage(grid, mask));
  }
  await writeMaps(getImagePath(`${anat}_desc-preproc_T1w`), voxelSet, [head!.t1]);
  await writeMaps(getImagePath(`${anat}_label-CSF_probseg`), voxelSet, [head!.csf]);
  const displacements = computeFramewiseDisplacement(motion!);
  const rows = motion!.map((
    row,
    t,
  ) => [...row.map(roundToFloat32Digits), t === 0 ? "n/a" : roundToFloat32Digits(displacements[t])]);
  await writeFileAtomic(join(root, `${func}_desc-confounds_timeseries.tsv`), formatTable(CONFOUNDS, rows));
  await writeFileAtomic(join(root, `${bold}.json`), toJson({ RepetitionTime: image.repetitionTime }));
  return [`${bold}.nii.gz`, truth];
}

/**
 * Writes a study into a new or empty directory, and returns the paths of its runs. The participants share their network
 * maps. Each has head motion, motion and CSF artefacts, confounds, a T1 image and a CSF map.
 *
 * @example
 * ```ts
 * import { simulateStudy } from "@boldrank/boldrank";
 * import assert from "node:assert/strict";
 *
 * const directory = Deno.makeTempDirSync();
 * const runs = await simulateStudy(directory, { study: 2, grid: [16, 16, 12], volumes: 20 });
 * assert.equal(runs.length, 2);
 * Deno.removeSync(directory, { recursive: true });
 * ```
 */
export async function simulateStudy(directory: string, options: SimulateStudyOptions = {}): Promise<string[]> {
  checkOptions<SimulateStudyOptions>(options, { ...SIMULATE_OPTIONS, ...STUDY_OPTION });
  if ((options as SimulateOptions).subject) throwUsageError("--study generates every subject. Leave out --subject.");
  const definedOptions = Object.fromEntries(Object.entries(options).filter(([, value]) => value !== undefined));
  const { study, ...simulateOptions } = { ...STUDY_DEFAULTS, ...definedOptions }, truths: Record<string, object> = {};
  // The marker file never exists, so any nonempty directory is rejected.
  const target = { path: directory, overwrite: false, marker: ".none" };
  checkDirectory(target);
  await writeDirectoryAtomic(target, async (temporaryPath) => {
    for (const subject of range(study).map((i) => i + 1)) {
      const label = `sub-${String(subject).padStart(Math.max(2, String(study).length), "0")}`;
      const [path, truth] = await writeParticipant(temporaryPath, label, { ...simulateOptions, subject });
      truths[path] = truth;
    }
    const description = { Name: "A simulated study", BIDSVersion: "1.9.0", DatasetType: "derivative" };
    await writeFileAtomic(
      join(temporaryPath, "dataset_description.json"),
      toJson({ ...description, GeneratedBy: GENERATED_BY }),
    );
    await writeFileAtomic(join(temporaryPath, TRUTH_FILE), toJson(truths));
  });
  return Object.keys(truths).map((path) => join(directory, path));
}
