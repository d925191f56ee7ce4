// Benchmarks group ICA and dual regression against nilearn's CanICA, and as a function of the subject count.
import { join } from "node:path";
import { createDefaultGrid } from "../../lib/image/grid.ts";
import { countUsableCores } from "../../lib/workflow/resources.ts";
import { tryStat } from "../../lib/io/files.ts";
import { range } from "../../lib/compute/linalg/statistics.ts";
import { getDualregMemoryRequirements } from "../../lib/stages/dualreg/dualreg.ts";
import { estimateGroupBytes } from "../../lib/stages/gica/combine.ts";
import { estimateStudyMiB } from "../../lib/stages/study/memory.ts";
import { formatMarkdownTable } from "../generated.ts";
import { SMALL } from "./estimates.ts";
import { BOLDRANK, CACHE, formatSeconds, measureCommand, type Measurement, PEERS } from "./measure.ts";

const VOLUMES = 200, NETWORKS = 20;

/** Simulates `count` subjects, unless they are cached. Returns the paths of their runs and of their mask. */
async function ensureStudy(count: number): Promise<{ runs: string[]; mask: string }> {
  const prefixes = range(count).map((i) => join(CACHE, `group/sub-${i + 1}`));
  const options = ["--grid", SMALL, "--volumes", VOLUMES, "--sources", NETWORKS, "--peak", "1.2,2.2", "--ar", 0.3];
  for (const [i, prefix] of prefixes.entries()) {
    if (!tryStat(`${prefix}_truth.json`)) {
      await measureCommand([...BOLDRANK, "simulate", prefix, ...options, "--subject", i + 1]);
    }
  }
  return {
    runs: prefixes.map((prefix) => `${prefix}_desc-preproc_bold.nii.gz`),
    mask: `${prefixes[0]}_desc-brain_mask.nii.gz`,
  };
}

/** Measures `gica`, and then `dualreg` on its maps. `formula` is the predicted peak memory in MiB. */
async function measureGroupCommands(
  runs: readonly string[],
  repeats: number,
): Promise<(Measurement & { formula: number })[]> {
  const directory = Deno.makeTempDirSync({ dir: CACHE }),
    group = join(directory, "study.gica"),
    flags = ["--overwrite", "--json"];
  const gica = await measureCommand([...BOLDRANK, "gica", ...runs, "-o", group, ...flags], repeats);
  const dualreg = await measureCommand(
    [...BOLDRANK, "dualreg", group, ...runs, "-o", join(directory, "study.dr"), ...flags],
    repeats,
  );
  Deno.removeSync(directory, { recursive: true });
  const { VoxelCount: voxels, ComponentCount } = JSON.parse(gica.stdout),
    sizes = runs.map(() => ({ voxels, volumes: VOLUMES }));
  const voxelSet = { grid: createDefaultGrid([voxels, 1, 1], [1, 1, 1]), voxels: new Int32Array(voxels) };
  return [
    {
      ...gica,
      formula: estimateStudyMiB(
        { runs: sizes, maps: 0, sharedBytes: estimateGroupBytes(voxelSet, {}) },
        countUsableCores(),
      ),
    },
    {
      ...dualreg,
      formula: estimateStudyMiB(getDualregMemoryRequirements(sizes, voxelSet, ComponentCount), countUsableCores()),
    },
  ];
}

export async function benchmarkGroup(): Promise<string> {
  const { runs, mask } = await ensureStudy(40), [gica, dualreg] = await measureGroupCommands(runs, 2);
  const canica = await measureCommand([...PEERS, "canica", mask, NETWORKS, ...runs], 2);
  const rows = Object.entries({
    [`\`gica\`, which chooses ${JSON.parse(gica.stdout).ComponentCount} components`]: gica,
    [`CanICA, given ${NETWORKS}`]: canica,
    "`dualreg`": dualreg,
  }).map((
    [name, { seconds, MiB }],
  ) => [name, formatSeconds(seconds), `${(seconds / canica.seconds).toFixed(2)}×`, MiB]);
  return formatMarkdownTable(["40 runs", "Time", "Of CanICA's", "Peak, MiB"], rows);
}

export async function benchmarkSubjectCounts(): Promise<string> {
  const rows = [];
  for (const count of [20, 40, 200]) {
    const measurements = await measureGroupCommands((await ensureStudy(count)).runs, 1);
    rows.push([count, ...measurements.flatMap(({ MiB, formula }) => [MiB, formula])]);
  }
  return formatMarkdownTable(["Subjects", "`gica`, MiB", "Formula", "`dualreg`, MiB", "Formula"], rows);
}
