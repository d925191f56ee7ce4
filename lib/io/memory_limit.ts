// Memory limits that Deno does not report. Deno reads only the process's own cgroup, but Slurm sets its limit on an
// ancestor.
import { dirname, join } from "node:path";
import process from "node:process";
import { readText, tryStat } from "./files.ts";

/** Returns the limits in bytes of the cgroup `group` (relative to `hierarchy`) and of all its ancestors. */
function readAncestorLimits(group: string, hierarchy: string, file: string): number[] {
  const path = join(hierarchy, group, file), limit = tryStat(path) ? Number(readText(path)) || Infinity : Infinity;
  return dirname(group) === group ? [limit] : [limit, ...readAncestorLimits(dirname(group), hierarchy, file)];
}

/** Returns the lowest cgroup v1 or v2 limit in bytes, or Infinity. `membership` is the text of /proc/self/cgroup. */
export function readCgroupLimit(membership: string, root: string = "/sys/fs/cgroup"): number {
  const limits = Array.from(membership.matchAll(/^\d+:([^:\n]*):(\/.*)$/gm), ([, controllers, group]) => {
    if (controllers === "") return readAncestorLimits(group, root, "memory.max");
    return controllers.split(",").includes("memory")
      ? readAncestorLimits(group, join(root, controllers), "memory.limit_in_bytes")
      : [];
  });
  return Math.min(...limits.flat());
}

/** Returns the job's allocation in bytes from Slurm's environment variables, or Infinity. */
function readSlurmLimit(): number {
  const { env } = process;
  const MiB = Number(env.SLURM_MEM_PER_NODE) || Number(env.SLURM_MEM_PER_CPU) * Number(env.SLURM_CPUS_ON_NODE);
  return MiB * 2 ** 20 || Infinity;
}

/**
 * Returns the limit in bytes. Deno exposes /proc and /sys only with all permissions; otherwise Slurm's variables are
 * used.
 */
export function readInheritedMemoryLimit(): number {
  try {
    return readCgroupLimit(readText("/proc/self/cgroup"));
  } catch {
    return readSlurmLimit();
  }
}
