import type { FeatFolder } from "../../formats/fsl/feat_directory.ts";
import type { LabelFile } from "../../formats/fsl/label_files.ts";
import { openMelodicDirectory } from "../../formats/fsl/melodic_directory.ts";
import { readRecordedMotion } from "../../formats/fsl/recorded_runs.ts";
import type { StoredSidecar } from "../../formats/fsl/stored_sidecar.ts";
import { convertImageToArrays, type MadeRun } from "../../image/arrays.ts";
import { readVolumes } from "../../image/image.ts";
import { findIndices } from "../../indices.ts";
import { toArrays } from "../../compute/linalg/matrix.ts";

/** A decomposition that was read from its directory. */
export interface StoredDecomposition {
  /** The directory that holds `melodic_mix`. */
  path: string;
  /** The directory's `boldrank.json`. Directories that FSL wrote have none. */
  sidecar?: StoredSidecar;
  /** The number of components. */
  components: number;
  /** `melodic_mix`: one row per volume, and one column per component. */
  mix: number[][];
  /** The files of the enclosing FEAT directory, if any. */
  feat?: FeatFolder;
  /** Its label files, in order of precedence. {@linkcode readLabels} reads one. */
  labelFiles: LabelFile[];
  /** `melodic_IC`, with a volume for each component, and the voxels that they cover. */
  maps(): Promise<MadeRun>;
  /** From FEAT or fMRIPrep, with the rows of `mix`: three rotations in radians, and three translations in millimetres. */
  motion(): number[][] | undefined;
}

/**
 * Opens a decomposition that boldrank or MELODIC wrote, or the one in a FEAT directory.
 *
 * @example
 * ```ts
 * import { ica, readDecomposition, simulate } from "@boldrank/boldrank";
 * import assert from "node:assert/strict";
 *
 * const output = Deno.makeTempDirSync();
 * await ica(simulate({ grid: [20, 20, 16], volumes: 60, sources: 3 }).run, { dim: 3, output });
 * const { mix, maps } = readDecomposition(output);
 * assert.deepEqual([mix.length, (await maps()).shape], [60, [20, 20, 16, 3]]);
 * Deno.removeSync(output, { recursive: true });
 * ```
 */
export function readDecomposition(path: string): StoredDecomposition {
  const directory = openMelodicDirectory(path), { sidecar, components, feat } = directory;
  return {
    path: directory.path,
    sidecar,
    components,
    mix: toArrays(directory.mix),
    feat,
    labelFiles: directory.labelFiles(),
    async maps(): Promise<MadeRun> {
      const image = await directory.maps(), volumes: Float32Array[] = [];
      for await (const volume of readVolumes(image, 0, image.volumes)) volumes.push(volume);
      const covered = findIndices(volumes[0].length, (voxel) => volumes.some((volume) => volume[voxel] !== 0));
      return convertImageToArrays({ ...image, repetitionTime: undefined, stream: () => volumes }, covered);
    },
    motion: () => readRecordedMotion(directory),
  };
}
