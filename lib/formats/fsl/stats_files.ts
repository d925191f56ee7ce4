// Writes each component's files in stats/. Compression dominates the cost, so the components are written in parallel.
import { join } from "node:path";
import { getClassesInMapUnits, type Mixture } from "../../algorithms/ica/mixture/mixture.ts";
import { computeProbabilityMap, thresholdMap } from "../../algorithms/ica/mixture/threshold.ts";
import type { VoxelSet } from "../../image/grid_geometry.ts";
import { defineTask } from "../../compute/threads/task.ts";
import type { Workers } from "../../compute/threads/workers.ts";
import { formatRows, writeMapsSync } from "./encoding.ts";
import { getThresholdedName } from "./layout.ts";

interface StatsContent {
  readonly directory: string;
  readonly voxelSet: VoxelSet;
  readonly components: readonly { readonly map: Float32Array; readonly mixture: Mixture }[];
}

function writeComponent({ directory, voxelSet, components }: StatsContent, index: number): void {
  const { map, mixture } = components[index], number = index + 1;
  const probability = computeProbabilityMap(map, mixture), classes = getClassesInMapUnits(mixture);
  writeMapsSync(join(directory, `probmap_${number}.nii.gz`), voxelSet, [probability]);
  writeMapsSync(
    join(directory, `${getThresholdedName(number)}.nii.gz`),
    voxelSet,
    thresholdMap(map, mixture, probability),
  );
  const rows = (["mean", "variance", "weight"] as const).map((key) => classes.map((mixtureClass) => mixtureClass[key]));
  Deno.writeTextFileSync(join(directory, `MMstats_${number}`), formatRows(rows));
}

const STATS_FILES = defineTask("statsFiles", (stats: StatsContent, { index }) => writeComponent(stats, index));

/** The calling thread runs `mainThreadCallback` before it joins the workers. */
export async function writeStats(
  workers: Workers,
  stats: StatsContent,
  mainThreadCallback: () => Promise<void>,
): Promise<void> {
  await workers.run(STATS_FILES, stats, stats.components.length, mainThreadCallback);
}
