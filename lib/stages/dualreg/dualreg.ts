// `dualreg`: check the runs, fit each, and collect the results. See docs/reference/commands.md.
import { join } from "node:path";
import { countAbove } from "../../compute/linalg/statistics.ts";
import { withWorkers, type Workers } from "../../compute/threads/workers.ts";
import { createDualRegressionTarget } from "../../formats/fsl/dual_regression_directory.ts";
import { countVoxels } from "../../image/grid.ts";
import type { VoxelSet } from "../../image/grid_geometry.ts";
import { createMaskVolume, getImagePaths, type Image, readVolumes } from "../../image/image.ts";
import { filterIndices } from "../../indices.ts";
import { checkDirectory, writeDirectoryAtomic } from "../../io/atomic_directory.ts";
import type { OptionTable } from "../../options.ts";
import { formatCount } from "../../text.ts";
import { warnIf } from "../../warnings.ts";
import { DIRECTORY_OPTIONS, type FolderOptions } from "../ica/options.ts";
import { warnOfMaskLoss } from "../preprocess/mask.ts";
import { resolveInput } from "../preprocess/resolve.ts";
import { checkStudy } from "../study/check.ts";
import { listStudyFiles, type StudyRun } from "../study/list.ts";
import { chooseStudyThreadCount, type RunSize, type StudyMemoryRequirements } from "../study/memory.ts";
import { getStudyParameters, STUDY_OPTIONS, type StudyOptions } from "../study/options.ts";
import { withScratchDirectory } from "../study/scratch.ts";
import { collectRuns } from "./collect.ts";
import { type MapsInput, readMaps, readMapsMask, readNetworks } from "./maps.ts";
import { checkVolumeCount, type RegressionJob, regressRuns } from "./regress_runs.ts";
import type { DualregSidecar } from "./sidecar.ts";
import { inheritPreprocessing } from "./steps.ts";

/** Options of {@linkcode dualreg}. Each is the command line's option of the same name. `output` must be given. */
export interface DualregOptions extends StudyOptions, FolderOptions {}

export const DUALREG_OPTIONS: OptionTable<DualregOptions> = { ...STUDY_OPTIONS, ...DIRECTORY_OPTIONS };

/** Each thread holds a run's maps and their z values. On a surface, a component's file needs every run's map at once. */
export function getDualregMemoryRequirements(
  runs: readonly RunSize[],
  { grid, voxels }: VoxelSet,
  maps: number,
): StudyMemoryRequirements {
  return { runs, maps: 2 * maps, sharedBytes: 4 * voxels.length * (maps + (grid.surface ? 6 * runs.length : 0)) };
}

/** Returns a mask volume of the voxels that are not constant over time. */
async function findVaryingVoxels(image: Image): Promise<Uint8Array> {
  const varies = new Uint8Array(countVoxels(image.grid.shape));
  let first: Float32Array | undefined;
  for await (const volume of readVolumes(image, 0, image.volumes)) {
    first ??= volume;
    for (let v = 0; v < varies.length; v++) if (Math.abs(volume[v] - first[v]) > 0) varies[v] = 1;
  }
  return varies;
}

/** A run with no mask gets that of the maps' directory. Without one, it gets every voxel that varies, as in FSL. */
async function resolveMasks(
  mapsInput: MapsInput,
  [run]: readonly StudyRun[],
  options: StudyOptions,
): Promise<{ mapsMask?: Uint8Array; fallbackMask?: Uint8Array }> {
  const { image, mask: own } = await resolveInput(run.source, { mask: run.mask ?? options.mask });
  if (!mapsInput.mask) return { fallbackMask: own || image.grid.surface ? undefined : await findVaryingVoxels(image) };
  const mapsMask = createMaskVolume(image.grid, (await readMapsMask(mapsInput, image.grid)).voxels);
  return { mapsMask, fallbackMask: mapsMask };
}

/** Fits the runs in the job's voxels. If some are constant in any run, it repeats the fit without them. */
async function regressInCommonVoxels(
  workers: Workers,
  job: RegressionJob,
  image: Image,
  onProgress?: (stage: string) => void,
): Promise<VoxelSet> {
  const missing = await regressRuns(workers, job, onProgress), { grid, voxels } = job.voxelSet;
  if (!missing.includes(1)) return job.voxelSet;
  const voxelSet = { grid, voxels: voxels.filter((_, v) => !missing[v]) };
  await regressRuns(workers, { ...job, voxelSet, maps: await readMaps(image, voxelSet) }, onProgress);
  return voxelSet;
}

export async function runDualreg(
  mapsInput: MapsInput,
  runs: readonly StudyRun[],
  requestedOptions: DualregOptions,
  onProgress?: (stage: string) => void,
): Promise<{ sidecar: DualregSidecar; backupPath?: string }> {
  const { steps, warnings: stepWarnings } = inheritPreprocessing(mapsInput.sidecar, runs, requestedOptions);
  const options = { ...requestedOptions, ...steps }, networks = readNetworks(mapsInput);
  const target = createDualRegressionTarget(options.output!, options.overwrite), { image } = mapsInput;
  checkDirectory(target, [...getImagePaths(image), ...listStudyFiles(runs, options)]);
  const { mapsMask, fallbackMask } = await resolveMasks(mapsInput, runs, options), settings = { options, fallbackMask };
  const { voxelSet: { grid, voxels }, sizes, medianMaskSize } = await checkStudy(runs, settings, onProgress);
  sizes.forEach(({ volumes }, i) => checkVolumeCount(image.volumes, volumes, runs[i].label));
  const planned = { grid, voxels: mapsMask ? filterIndices(voxels, (voxel) => mapsMask[voxel] > 0) : voxels };
  const threads = chooseStudyThreadCount(getDualregMemoryRequirements(sizes, planned, image.volumes), options);
  const job = { ...settings, runs, voxelSet: planned, maps: await readMaps(image, planned) };

  const fill = (workers: Workers, temporaryPath: string): Promise<DualregSidecar> =>
    withScratchDirectory(temporaryPath, async (scratch) => {
      const directories = runs.map((_, i) => join(scratch, String(i)));
      const voxelSet = await regressInCommonVoxels(workers, { ...job, directories }, image, onProgress);
      const keptCount = voxelSet.voxels.length, constantCount = planned.voxels.length - keptCount;
      const expectedCount = mapsMask ? countAbove(mapsMask, 0) : medianMaskSize;
      const warnings = [
        ...stepWarnings,
        ...warnOfMaskLoss(
          expectedCount - planned.voxels.length,
          planned.voxels.length,
          mapsMask ? "maps and the runs" : "runs",
        ),
        ...warnIf(
          constantCount > 0,
          "MASK_SHRUNK",
          `The maps lack ${formatCount(constantCount, "voxel")} whose signal is constant in some run.`,
        ),
      ];
      onProgress?.(`Writing ${target.path}`);
      const provenance = {
        mapFiles: getImagePaths(image),
        parameters: getStudyParameters(options),
        warnings,
        networks,
      };
      return await collectRuns(workers, temporaryPath, { directories, voxelSet, ...provenance });
    });
  let sidecar: DualregSidecar | undefined;
  const backupPath = await withWorkers(
    threads,
    (workers) =>
      writeDirectoryAtomic(target, async (temporaryPath) => void (sidecar = await fill(workers, temporaryPath))),
  );
  return { sidecar: sidecar!, backupPath };
}
