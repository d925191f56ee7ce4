// Writes a directory in MELODIC's layout, for FIX, ICA-AROMA, FSLeyes and fsl_regfilt. docs/reference/commands.md lists
// its files.
import { join } from "node:path";
import type { Component, Decomposition } from "../../algorithms/ica/decompose.ts";
import { computePowerSpectra } from "../../algorithms/ica/power_spectra.ts";
import { createVector, fromRows, getRows, transpose } from "../../compute/linalg/matrix.ts";
import { sum } from "../../compute/linalg/statistics.ts";
import type { Workers } from "../../compute/threads/workers.ts";
import type { VoxelSet } from "../../image/grid_geometry.ts";
import type { DirectoryTarget } from "../../io/atomic_directory.ts";
import { tryStat } from "../../io/files.ts";
import { toJson } from "../../io/write.ts";
import { VERSION } from "../../version.ts";
import type { Warning } from "../../warnings.ts";
import { formatRows, writeMaps, writeMapsSync } from "./encoding.ts";
import { getEnclosingDirectory, listLabelFiles } from "./label_files.ts";
import { FEAT, MELODIC } from "./layout.ts";
import { writeStats } from "./stats_files.ts";

/** The data for a MELODIC directory. */
export interface MelodicContent {
  readonly sidecar: { readonly Warnings: readonly Warning[] };
  readonly decomposition: Pick<Decomposition, "components" | "eigenvalues" | "explained">;
  /** The voxels that the maps cover. */
  readonly voxelSet: VoxelSet;
  /** The temporal mean of every voxel of the grid. */
  readonly mean: Float32Array;
}

const RESULT_FILES = [
  /^(melodic_(mix|Tmodes|FTmix|ICstats)|eigenvalues_percent|log\.txt|boldrank\.json)$/,
  /^stats(\/(stats\.log|MMstats_\d+))?$/,
  /^(melodic_IC|mask|mean|stats\/(probmap_|thresh_zstat)\d+)\.(nii\.gz|dscalar\.nii|([LR]\.)?func\.gii)$/,
];

/** Whether `fillMelodicDirectory` may write the relative path `name`. "" is the directory itself. */
export function isResultFile(name: string): boolean {
  return name === "" || RESULT_FILES.some((pattern) => pattern.test(name));
}

/** Creates the target for `writeDirectoryAtomic`. */
export function createMelodicTarget(path: string, overwrite: boolean = false): DirectoryTarget {
  const parent = getEnclosingDirectory(path);
  return {
    path,
    overwrite,
    marker: MELODIC.mix,
    isOwn: (name) =>
      tryStat(join(path, MELODIC.sidecar)) !== undefined &&
      (isResultFile(name) || name === MELODIC.report || name === MELODIC.labellingPage),
    // If left in place, FIX would apply the old components' labels and features to the new ones.
    listAttachedPaths: () =>
      parent && tryStat(parent)
        ? [...listLabelFiles(parent).map((file) => file.path), ...FEAT.fixState.map((name) => join(parent, name))]
          .filter(
            (
              file,
            ) => tryStat(file, false),
          )
        : [],
  };
}

function describeMixture({ mixture: { classes } }: Component, index: number): string {
  const shapes = classes.map(({ shape }) => shape).join(", ");
  return `IC ${index + 1}: ${shapes}; the null has a weight of ${classes[0].weight.toFixed(3)}\n`;
}

function formatTextFiles({ sidecar, decomposition }: MelodicContent): Record<string, string> {
  const { components, eigenvalues, explained } = decomposition, total = sum(eigenvalues);
  const timeCourses = fromRows(components.map(({ timeCourse }) => timeCourse)),
    mix = formatRows(getRows(transpose(timeCourses)));
  // MELODIC's total variance excludes the two smallest eigenvalues.
  const explainedOfTotal = explained * total / sum(eigenvalues.subarray(0, -2));
  const stats = components.map((
    { fraction, signalChange },
  ) => [100 * fraction, 100 * fraction * explainedOfTotal, ...signalChange]);
  const log = [
    `Written by boldrank ${VERSION}, in the layout of FSL's MELODIC. ${MELODIC.sidecar} says how.`,
    ...sidecar.Warnings.map(({ Code, Message }) => `warning: ${Message} [${Code}]`),
  ];
  return {
    [MELODIC.mix]: mix,
    "melodic_Tmodes": mix,
    [MELODIC.spectra]: formatRows(getRows(transpose(computePowerSpectra(timeCourses)))),
    [MELODIC.fractions]: formatRows(stats),
    "eigenvalues_percent": formatRows([
      createVector(eigenvalues.length, (k) => sum(eigenvalues.subarray(0, k + 1)) / total),
    ]),
    [MELODIC.log]: log.join("\n") + "\n",
    "stats/stats.log": components.map(describeMixture).join(""),
    [MELODIC.sidecar]: toJson(sidecar),
  };
}

/** Writes `content` into `directory`, which must exist and be empty. */
export async function fillMelodicDirectory(
  workers: Workers,
  directory: string,
  content: MelodicContent,
): Promise<void> {
  const { voxelSet, mean, decomposition: { components } } = content;
  const stats = { directory: join(directory, MELODIC.stats), voxelSet, components };
  await Deno.mkdir(stats.directory);
  await writeStats(workers, stats, async () => {
    for (const [name, text] of Object.entries(formatTextFiles(content))) {
      Deno.writeTextFileSync(join(directory, name), text);
    }
    const allVoxels = { grid: voxelSet.grid, voxels: new Int32Array(mean.length).map((_, voxel) => voxel) };
    writeMapsSync(join(directory, `${MELODIC.mean}.nii.gz`), allVoxels, [mean]);
    writeMapsSync(join(directory, `${MELODIC.mask}.nii.gz`), voxelSet, [
      new Float32Array(voxelSet.voxels.length).fill(1),
    ]);
    await writeMaps(join(directory, `${MELODIC.maps}.nii.gz`), voxelSet, components.map(({ map }) => map));
  });
}
