// Memory and thread limits, and estimates of a run's requirements.
import process from "node:process";
import { BoldrankError } from "../errors.ts";
import type { Image } from "../image/image.ts";
import { readInheritedMemoryLimit } from "../io/memory_limit.ts";
import { MAX_PARTITIONS } from "../compute/threads/workers.ts";

export const MIN_VOLUMES = 6;
export const MAX_VOLUMES = 10_000;

const MIB = 2 ** 20;
// A run with fewer values is processed faster than a worker thread starts.
const MIN_PARALLEL_VALUE_COUNT = 1e6;

/** Counts the usable cores. The runtime respects affinity and cgroups, but Slurm may set neither. */
export function countUsableCores(): number {
  return Math.min(navigator.hardwareConcurrency, Number(process.env.SLURM_CPUS_PER_TASK) || Infinity);
}

export function getMemoryLimitMiB({ memMb = Infinity }: Limits): number {
  const bytes = Math.min(
    Deno.systemMemoryInfo().total,
    process.constrainedMemory?.() || Infinity,
    readInheritedMemoryLimit(),
  );
  return Math.floor(Math.min(bytes / MIB, memMb));
}

/** Estimates the bytes for noise maps, compiled code and garbage, which stop growing at 35,000 voxels. */
export function estimateWorkingBytes(voxels: number): number {
  return 1300 * Math.min(voxels, 35_000);
}

/** Estimates the peak memory in MiB for the `voxels` that are read. See docs/reference/performance.md. */
export function estimateBaseMiB(voxels: number, volumes: number, threads: number): number {
  const bytes = (4 * volumes + 260) * voxels + (68 + 10 * threads) * volumes ** 2 + estimateWorkingBytes(voxels);
  return Math.ceil(bytes / MIB + 62 + 15 * threads);
}

/** The additional memory of the plotting library, in MiB. */
export const REPORT_MIB = 45;

/** Estimates the additional bytes for joining `runs` runs, and for estimating a surface's geometry. */
export function estimateLayoutBytes({ grid }: Pick<Image, "grid">, voxels: number, runs: number = 0): number {
  return 200 * voxels * runs + (grid.surface ? 2400 * voxels : 0);
}

export function checkVolumes({ volumes, path }: Image, dropped: number = 0): void {
  const found = `has ${volumes} volume${volumes === 1 ? "" : "s"}${dropped ? `, of which ${dropped} are dropped` : ""}`;
  if (volumes - dropped < MIN_VOLUMES) {
    const cause = `${volumes === 1 ? "is a 3-D image: it " : ""}${found}. A run needs at least ${MIN_VOLUMES}.`;
    throw new BoldrankError("TOO_LITTLE_DATA", cause, path);
  }
  if (volumes > MAX_VOLUMES) {
    throw new BoldrankError("PAST_LIMIT", `${found}, past the limit of ${MAX_VOLUMES}.`, path);
  }
}

/** The values of `--threads` and `--mem-mb`. */
export interface Limits {
  readonly threads?: number;
  readonly memMb?: number;
}

export function chooseThreadCount(voxels: number, volumes: number, { threads = countUsableCores() }: Limits): number {
  return voxels * volumes < MIN_PARALLEL_VALUE_COUNT ? 1 : Math.min(threads, MAX_PARTITIONS);
}

/**
 * @param subject A plural noun phrase for the message, such as "100 maps".
 * @throws OUT_OF_MEMORY if `requiredMiB` exceeds the memory limit.
 */
export function requireMiB(requiredMiB: number, limits: Limits, subject: string): void {
  const limitMiB = getMemoryLimitMiB(limits);
  if (requiredMiB <= limitMiB) return;
  const cause = `${subject} need about ${requiredMiB} MiB, and this process may use ${limitMiB} MiB.`;
  throw new BoldrankError("OUT_OF_MEMORY", `${cause} Ask for more memory, or give a tighter mask.`);
}

/**
 * Chooses the thread count for a run.
 *
 * @param extraBytes The memory that later steps need.
 * @throws OUT_OF_MEMORY if the run exceeds the memory limit.
 */
export function chooseThreadCountWithinMemory(
  voxels: number,
  volumes: number,
  limits: Limits,
  extraBytes: number = 0,
): number {
  const threads = chooseThreadCount(voxels, volumes, limits);
  requireMemory(voxels, volumes, threads, limits, extraBytes);
  return threads;
}

/**
 * Checks the memory for a later stage, whose `extraBytes` were unknown when the threads were started.
 *
 * @throws OUT_OF_MEMORY if the total exceeds the memory limit.
 */
export function requireMemory(
  voxels: number,
  volumes: number,
  threads: number,
  limits: Limits,
  extraBytes: number,
): void {
  const requiredMiB = estimateBaseMiB(voxels, volumes, threads) + Math.ceil(extraBytes / MIB);
  requireMiB(requiredMiB, limits, `${voxels} voxels by ${volumes} volumes`);
}
