import type { CommandDefinition } from "../../cli/definition.ts";
import { printToStdout, showProgress } from "../../cli/terminal.ts";
import { BoldrankError, throwUsageError } from "../../errors.ts";
import { writeNifti } from "../../formats/nifti.ts";
import { createMaskImage } from "../../image/image.ts";
import { tryStat } from "../../io/files.ts";
import { toJson, writeFileAtomic } from "../../io/write.ts";
import { defineSwitch } from "../../options.ts";
import { SIMULATE_DEFAULTS, SIMULATE_OPTIONS, type SimulateOptions } from "./options.ts";
import { planSimulation } from "./simulate.ts";
import { simulateStudy, STUDY_OPTION } from "./study.ts";

interface Flags extends SimulateOptions {
  study?: number;
  gzip: boolean;
}

const OPTIONS_WITH_DEFAULTS = Object.fromEntries(
  Object.entries(SIMULATE_OPTIONS).map((
    [key, option],
  ) => [key, { ...option, default: (SIMULATE_DEFAULTS as SimulateOptions)[key as keyof SimulateOptions] }]),
);

export const COMMAND: CommandDefinition<Flags> = {
  summary: "write a run or a study with known sources",
  description: "Writes PREFIX_desc-preproc_bold.nii.gz, PREFIX_desc-brain_mask.nii.gz and PREFIX_truth.json.\n\n" +
    "With --study, PREFIX is a new directory, which gets fMRIPrep's layout. Its participants share their networks, and " +
    "each has head motion, artefacts, confounds and anatomy. The defaults are then those of a small brain: " +
    "36,42,32 voxels of 4 mm, 120 volumes, an FWHM of 1, and 6 haemodynamic sources that peak at 1.5 to 3.",
  arguments: { "<prefix>": "such as out/sub-01_task-rest" },
  options: { "Options": { ...OPTIONS_WITH_DEFAULTS, ...STUDY_OPTION, gzip: defineSwitch("write .nii files", true) } },

  run: runCommand,
};

async function runCommand([prefix]: string[], { gzip, study, ...options }: Flags): Promise<number> {
  if (study) {
    if (!gzip) throwUsageError("--study writes gzipped images, as fMRIPrep does. Leave out --no-gzip.");
    showProgress(`Simulating ${prefix}`);
    printToStdout((await simulateStudy(prefix, { ...options, study })).join("\n") + "\n");
    return 0;
  }
  const { image, mask, truth } = planSimulation(options), extension = gzip ? "nii.gz" : "nii";
  // These names let `dimest` find the mask, wherever the prefix follows BIDS.
  const paths = [
    `${prefix}_desc-preproc_bold.${extension}`,
    `${prefix}_desc-brain_mask.${extension}`,
    `${prefix}_truth.json`,
  ];
  const existing = paths.find((path) => tryStat(path, false));
  if (existing && !tryStat(paths[2])) {
    throw new BoldrankError("FILE_UNWRITABLE", "exists, and was not simulated. Choose another prefix.", existing);
  }
  showProgress(`Simulating ${paths[0]}`);
  await writeFileAtomic(paths[2], toJson(truth));
  await writeNifti(paths[1], createMaskImage(image.grid, mask));
  await writeNifti(paths[0], image);
  printToStdout(paths.join("\n") + "\n");
  return 0;
}
