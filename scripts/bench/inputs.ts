// Simulated inputs for the benchmarks. Each is created on first use and then cached.
import { join } from "node:path";
import { createSurfaceGrid } from "../../lib/image/grid.ts";
import { tryStat } from "../../lib/io/files.ts";
import { encodeSurfaceFiles } from "../../lib/formats/surface_writer.ts";
import { writeFileAtomic } from "../../lib/io/write.ts";
import { range } from "../../lib/compute/linalg/statistics.ts";
import { simulate } from "../../mod.ts";
import { BOLDRANK, CACHE, measureCommand } from "./measure.ts";

/** Returns the paths of a simulated run and its mask. Different subjects share their source maps. */
export async function ensureRun(grid: string, volumes: number, subject: number = 1): Promise<[string, string]> {
  const prefix = join(CACHE, `sub-${grid}x${volumes}_run-${subject}`);
  const bold = `${prefix}_desc-preproc_bold.nii.gz`,
    options = ["--grid", grid, "--volumes", volumes, "--sources", 30, "--ar", 0.3, "--tr", 1];
  if (!tryStat(bold)) await measureCommand([...BOLDRANK, "simulate", prefix, ...options, "--subject", subject]);
  return [bold, `${prefix}_desc-brain_mask.nii.gz`];
}

export interface FmriprepDirectory {
  readonly root: string;
  readonly runs: string[];
}

/** Returns a simulated study of four participants, the minimum for which `gica` chooses an order. */
export async function ensureFmriprepDirectory(grid: string, volumes: number): Promise<FmriprepDirectory> {
  const root = join(CACHE, `fmriprep-${grid}x${volumes}`), labels = ["sub-01", "sub-02", "sub-03", "sub-04"];
  const options = ["--study", labels.length, "--grid", grid, "--volumes", volumes, "--sources", 20];
  if (!tryStat(root)) await measureCommand([...BOLDRANK, "simulate", root, ...options]);
  const suffix = "task-rest_space-MNI152NLin6Asym_desc-preproc_bold.nii.gz";
  return { root, runs: labels.map((label) => join(root, label, "func", `${label}_${suffix}`)) };
}

/** Returns the path of a CIFTI run on a flat surface of `side` × `side` vertices. */
export async function ensureSurfaceRun(side: number, volumes: number, subject: number): Promise<string> {
  const path = join(CACHE, `sheet-${side}x${volumes}-${subject}.dtseries.nii`),
    vertexCount = side * side,
    vertices = range(vertexCount);
  if (tryStat(path)) return path;
  const { data } = simulate({ grid: [side, side, 1], maskShape: "box", volumes, sources: 30, ar: 0.3, subject }).run;
  const brainModels = `<BrainModel IndexOffset="0" IndexCount="${vertexCount}" ModelType="CIFTI_MODEL_TYPE_SURFACE"
BrainStructure="CIFTI_STRUCTURE_CORTEX_LEFT" SurfaceNumberOfVertices="${vertexCount}">
<VertexIndices>${vertices.join(" ")}</VertexIndices></BrainModel>`;
  const [[, content]] = encodeSurfaceFiles(path, {
    grid: createSurfaceGrid({ kind: "CIFTI", brainModels, layout: brainModels }, vertexCount),
    voxels: Int32Array.from(vertices),
    rows: range(volumes).map((t) => data.subarray(t * vertexCount, (t + 1) * vertexCount)),
    series: { repetitionTime: 1 },
  });
  await writeFileAtomic(path, content);
  return path;
}

/**
 * Creates a directory of `count` subjects with symbolic links to the same files. `files` maps file name suffixes to
 * link targets.
 */
export function createLinkedStudy(name: string, count: number, files: Record<string, string>): string {
  const root = Deno.makeTempDirSync({ dir: CACHE, prefix: name });
  for (const subject of range(count)) {
    const directory = join(root, `sub-${subject}/func`);
    Deno.mkdirSync(directory, { recursive: true });
    for (const [suffix, target] of Object.entries(files)) {
      Deno.symlinkSync(target, join(directory, `sub-${subject}_task-rest_${suffix}`));
    }
  }
  return root;
}
