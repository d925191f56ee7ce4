// The memory that a study needs. It does not depend on the number of runs. docs/reference/performance.md has the measurements.
import { MAX_PARTITIONS } from "../../compute/threads/workers.ts";
import { BoldrankError } from "../../errors.ts";
import { countUsableCores, getMemoryLimitMiB, type Limits } from "../../workflow/resources.ts";

/** The voxels of a run that are read, and the volumes that are kept. */
export interface RunSize {
  readonly voxels: number;
  readonly volumes: number;
}

export interface StudyMemoryRequirements {
  readonly runs: readonly RunSize[];
  /** The number of maps that a thread allocates in addition to its run. */
  readonly maps: number;
  /** The size of the buffers that all threads share. */
  readonly sharedBytes: number;
}

/** The peak in MiB, when each thread holds the largest run. */
export function estimateStudyMiB({ runs, maps, sharedBytes }: StudyMemoryRequirements, threads: number): number {
  const estimateRunBytes = ({ voxels, volumes }: RunSize): number =>
    (4 * (volumes + maps) + 260) * voxels + 78 * volumes ** 2;
  const largest = runs.reduce((maximum, run) => Math.max(maximum, estimateRunBytes(run)), 0);
  return Math.ceil(75 + 30 * threads + (Math.min(threads, runs.length) * largest + sharedBytes) / 2 ** 20);
}

// The formula is accurate to 20%.
const MEMORY_SAFETY_FACTOR = 1.2;

/**
 * Returns the largest thread count that the cores and the memory limit allow.
 *
 * @throws OUT_OF_MEMORY if one thread would exceed the limit.
 */
export function chooseStudyThreadCount(requirements: StudyMemoryRequirements, limits: Limits): number {
  const limitMiB = getMemoryLimitMiB(limits), minimum = estimateStudyMiB(requirements, 1);
  if (minimum > limitMiB) {
    const cause = `this study needs about ${minimum} MiB, and this process may use ${limitMiB} MiB.`;
    throw new BoldrankError("OUT_OF_MEMORY", `${cause} Ask for more memory, or give a tighter mask.`);
  }
  let threads = Math.min(limits.threads ?? countUsableCores(), MAX_PARTITIONS);
  while (threads > 1 && MEMORY_SAFETY_FACTOR * estimateStudyMiB(requirements, threads) > limitMiB) threads--;
  return threads;
}
