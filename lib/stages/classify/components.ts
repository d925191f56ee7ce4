// A decomposition as classification and the labelling page see it, whether it is in a directory or still in memory.

import { join } from "node:path";
import { fitMixture, type Mixture, rescaleToNull } from "../../algorithms/ica/mixture/mixture.ts";
import { computeProbabilityMap, thresholdMap } from "../../algorithms/ica/mixture/threshold.ts";
import { computePowerSpectra } from "../../algorithms/ica/power_spectra.ts";
import { fromRows, type Matrix, transpose } from "../../compute/linalg/matrix.ts";
import { gather } from "../../compute/threads/series.ts";
import { BoldrankError } from "../../errors.ts";
import { roundToStoredDigits } from "../../formats/fsl/encoding.ts";
import { type FeatFolder, findFeatDirectory } from "../../formats/fsl/feat_directory.ts";
import type { MelodicDirectory } from "../../formats/fsl/melodic_directory.ts";
import type { computeMixDigest } from "../../formats/fsl/mix_digest.ts";
import {
  parseRecordedRuns,
  readRecordedMotion,
  readRecordedRuns,
  type RecordedRun,
} from "../../formats/fsl/recorded_runs.ts";
import { countVoxels, describeGrid, isSameGrid } from "../../image/grid.ts";
import type { VoxelSet } from "../../image/grid_geometry.ts";
import { type Image, readVolumes } from "../../image/image.ts";
import { findIndices } from "../../indices.ts";
import { listDirectory } from "../../io/files.ts";
import type { DecomposedRun } from "../ica/ica.ts";
import { readCompanionMotion } from "./motion.ts";

export interface Components {
  /** One row per component. The spectra run from the lowest frequency above 0 up to Nyquist's. */
  readonly timeCourses: Matrix;
  readonly spectra: Matrix;
  /** The voxels that the maps cover. */
  readonly voxelSet: VoxelSet;
  readonly runs: readonly RecordedRun[];
  /** The FEAT directory whose run was decomposed. */
  readonly feat?: FeatFolder;
  /** Each component's fraction of the explained variance. */
  fractions(): number[] | undefined;
  /** One row per volume, in MCFLIRT's order, where it can be found. */
  motion(): number[][] | undefined;
  /** The temporal mean of every voxel of the grid. */
  mean(): Promise<Float32Array>;
  /** Each component's map in turn, in Z, over `voxelSet`. */
  maps(): AsyncIterable<Float32Array> | Iterable<Float32Array>;
  thresholdedMaps(): AsyncIterable<Float32Array> | Iterable<Float32Array>;
}

export { computeMixDigest } from "../../formats/fsl/mix_digest.ts";

/** In a directory that boldrank made for FIX, the FEAT around it only repeats the steps that the sidecar lists. */
export function findSourceFeat(
  { feat, sidecar }: MelodicDirectory,
  [{ files, steps }]: readonly RecordedRun[],
): FeatFolder | undefined {
  if (feat && (!sidecar || !files && steps.length === 0)) return feat;
  return files && findFeatDirectory(files[0]);
}

/** The decomposition's files and its label files, which no output may replace. */
export function listDecompositionFiles(directory: MelodicDirectory): string[] {
  const own = listDirectory(directory.path).filter((name) => /^(melodic_|mask\.|mean\.|boldrank\.json$)/.test(name));
  return [...own.map((name) => join(directory.path, name)), ...directory.labelFiles().map(({ path }) => path)];
}

/** For each run, its rows of the mixing matrix that are not outlier volumes. */
export function getValidRowIndices(runs: readonly RecordedRun[]): number[][] {
  return runs.map(({ start, volumes, outliers }) =>
    volumes.flatMap((t, row) => outliers.includes(t) ? [] : start + row)
  );
}

function thresholdByMixture(map: Float32Array, mixture: Mixture): Float32Array {
  return thresholdMap(map, mixture, computeProbabilityMap(map, mixture)).at(-1)!;
}

/** Rounds to the digits of a directory's tables, so that memory and the directory give the same features. */
function roundAsStored(table: Matrix): Matrix {
  return { ...table, data: table.data.map(roundToStoredDigits) };
}

export function getComponentsInMemory(
  { sidecar, decomposition, voxelSet, mean, prepared: { input } }: DecomposedRun,
): Components {
  const { components } = decomposition, timeCourses = fromRows(components.map(({ timeCourse }) => timeCourse));
  const inputs = input.runs ?? [input];
  const runs = parseRecordedRuns(sidecar, timeCourses.columns, () => undefined).map((run, i) => {
    const { path } = inputs[i].image;
    return { ...run, files: path === undefined ? undefined : [path] };
  });
  return {
    timeCourses: roundAsStored(timeCourses),
    spectra: roundAsStored(computePowerSpectra(timeCourses)),
    voxelSet,
    runs,
    feat: inputs[0].feat,
    fractions: () => components.map(({ fraction }) => fraction),
    motion: () => readCompanionMotion(inputs, runs),
    mean: () => Promise.resolve(mean),
    maps: () => components.map(({ map }) => map),
    *thresholdedMaps(): Iterable<Float32Array> {
      for (const { map, mixture } of components) yield thresholdByMixture(map, mixture);
    },
  };
}

export async function readComponents(directory: MelodicDirectory): Promise<Components> {
  const image = await directory.maps(),
    { grid } = image,
    timeCourses = transpose(directory.mix),
    runs = readRecordedRuns(directory);

  async function readLastVolume(source: Image): Promise<Float32Array> {
    if (!isSameGrid(source.grid, grid)) {
      const grids = `has ${describeGrid(source.grid)}, and the directory's maps ${describeGrid(grid)}.`;
      throw new BoldrankError("MASK_MISMATCH", `${grids} Is it another decomposition's?`, source.path);
    }
    let last!: Float32Array;
    for await (last of readVolumes(source, source.volumes - 1, 1));
    return last;
  }

  const mask = await directory.mask(), inside = await readLastVolume(mask ?? image);
  const voxels = findIndices(inside.length, (voxel) => mask ? inside[voxel] > 0 : Math.abs(inside[voxel]) > 0);
  if (voxels.length === 0) throw new BoldrankError("TOO_LITTLE_DATA", "its mask is empty.", directory.path);

  function applyMask(volume: Float32Array): Float32Array {
    const map = new Float32Array(voxels.length);
    gather(volume, voxels, map);
    return map.map((value) => Number.isFinite(value) ? value : 0);
  }

  async function* readMaps(): AsyncIterable<Float32Array> {
    for await (const volume of readVolumes(image, 0, image.volumes)) yield applyMask(volume);
  }

  /** MELODIC keeps its thresholded maps only if it is asked to. Without all of them, its mixture model is fitted here. */
  async function* readThresholdedMaps(): AsyncIterable<Float32Array> {
    const stored: (Image | undefined)[] = [];
    for (let number = 1; number <= timeCourses.rows; number++) stored.push(await directory.thresholded(number));
    if (!stored.includes(undefined)) {
      for (const source of stored) yield applyMask(await readLastVolume(source!));
      return;
    }
    for await (const map of readMaps()) {
      const mixture = fitMixture(map);
      rescaleToNull(map, mixture);
      yield thresholdByMixture(map, mixture);
    }
  }

  const spectra = directory.spectra();
  return {
    timeCourses,
    spectra: spectra ? transpose(spectra) : computePowerSpectra(timeCourses),
    voxelSet: { grid, voxels },
    runs,
    feat: findSourceFeat(directory, runs),
    fractions: directory.fractions,
    motion: () => readRecordedMotion(directory),
    async mean(): Promise<Float32Array> {
      const mean = await directory.mean() ?? mask;
      return mean ? await readLastVolume(mean) : new Float32Array(countVoxels(grid.shape));
    },
    maps: readMaps,
    thresholdedMaps: readThresholdedMaps,
  };
}
