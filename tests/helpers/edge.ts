// Shared inputs for the tests of the `edge` estimator.
import { dimest, simulate } from "../../mod.ts";
import { addNoise } from "./runs.ts";

/** Simulation parameters for smooth, autocorrelated noise with no sources. */
export const BASE_PARAMETERS = { grid: [30, 30, 24], volumes: 150, ar: 0.3, sources: 0, peak: [3, 5] };

/** Returns the count. Small runs are fastest on one thread, which starts no workers. */
export const countComponents = async (run, options) => (await dimest(run, { threads: 1, ...options })).ModelOrder;

/** Simulates white thermal noise, plus smooth, slow physiological noise that makes up `fraction` of the variance. */
export function simulateScannerNoise({ fraction, fwhm, ar, ...parameters }) {
  const { run } = simulate({ ...BASE_PARAMETERS, ...parameters, fwhm: 0, ar: 0, seed: 11 });
  return addNoise(run, { ...BASE_PARAMETERS, ...parameters, fwhm, ar, seed: 12 }, fraction);
}
