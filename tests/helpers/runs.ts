// Transformations that give simulated runs the properties of real ones.
import { multiply } from "../../lib/compute/linalg/multiply.ts";
import { simulate } from "../../mod.ts";
import { createNormalSampler } from "./common.ts";

export const getWarningCodes = (sidecar) => sidecar.Warnings.map(({ Code }) => Code);

export const getVolumeSize = (run) => run.shape[0] * run.shape[1] * run.shape[2];

/** Returns the run with each value replaced by change(value, volume, voxel). */
export function mapRunValues(run, change) {
  const size = getVolumeSize(run);
  return { ...run, data: run.data.map((value, i) => change(value, Math.floor(i / size), i % size)) };
}

/** Returns the run with only the volumes whose index satisfies `keep`. */
export function selectVolumes(run, keep) {
  const size = getVolumeSize(run), data = run.data.filter((_, i) => keep(Math.floor(i / size)));
  return { ...run, data, shape: [...run.shape.slice(0, 3), data.length / size] };
}

/** Adds sources within the mask, in noise SDs. `timeCourses` has one column per source, and `maps` one row. */
export function addRunSources(run, timeCourses, maps) {
  const { data } = multiply(timeCourses, maps), size = getVolumeSize(run);
  return { ...run, data: run.data.map((value, i) => run.mask[i % size] && value + 15 * data[i]) };
}

/** Adds noise simulated with `parameters`, so that it makes up `fraction` of the noise variance. */
export function addNoise(run, parameters, fraction) {
  const { data } = simulate({ ...parameters, sources: 0 }).run;
  return { ...run, data: run.data.map((x, i) => x && x + Math.sqrt(fraction / (1 - fraction)) * (data[i] - 1000)) };
}

/**
 * Simulates a run with no eigengap: like a real run, it has more sources than volumes, and they fade into the noise.
 */
export function simulateGaplessRun(volumes = 100, seed = 1) {
  const parameters = { grid: [28, 28, 24], volumes, fwhm: 1, ar: 0.2, sources: volumes - 1 };
  const [strong, weak] = [[0.5, 5], [0.8, 1.3]].map((peak, i) =>
    simulate({ ...parameters, peak, seed: seed + 100 * i }).run
  );
  return { ...strong, data: strong.data.map((value, i) => value && value + weak.data[i] - 1000) };
}

/** Adds anatomical contrast that is translated by shift(volume) voxels along the first axis. */
export function addMotion(run, shift) {
  const normal = createNormalSampler(9), anatomy = Float32Array.from(run.mask, () => 150 * normal());
  return mapRunValues(
    run,
    (value, t, v) => value && value + anatomy[v] + shift(t) * ((anatomy[v + 1] ?? 0) - anatomy[v]),
  );
}
