// Each case is a run that `edge` miscounts if one of its rules is removed.
import assert from "node:assert/strict";
import { createCosineBasis } from "../../../lib/compute/linalg/cosines.ts";
import { addScaled, identity } from "../../../lib/compute/linalg/matrix.ts";
import { multiply } from "../../../lib/compute/linalg/multiply.ts";
import { range } from "../../../lib/compute/linalg/statistics.ts";
import { createResidualProjector } from "../../../lib/compute/linalg/subspace.ts";
import { createRunningLineMatrix } from "../../../lib/algorithms/filters/temporal.ts";
import { simulate } from "../../../mod.ts";
import { countComponents } from "../../helpers/edge.ts";
import { applyTemporalMatrix, createButterworthMatrix, createInterpolationMatrix } from "../../helpers/filters.ts";
import { addNoise } from "../../helpers/runs.ts";

const [TINY, SMALL, MEDIUM, LARGE] = [[11, 11, 10], [18, 18, 16], [24, 24, 20], [30, 30, 24]];

// `slowNoise` adds physiological noise. `tolerance` is the allowed difference from the planted count.
const CASES = {
  "overlapping strong sources in a small mask add no noise components": {
    parameters: { grid: SMALL, volumes: 150, fwhm: 0, ar: 0.09, sources: 25, peak: [5, 8], seed: 17 },
    slowNoise: { fraction: 0.54, fwhm: 4.27, ar: 0.67 },
  },
  "the held-out test is repeated if round 1 missed most sources, even if they fill few dimensions": {
    parameters: { grid: SMALL, volumes: 250, fwhm: 1.5, ar: 0.1, sources: 24, peak: [3, 5], seed: 10 },
    slowNoise: { fraction: 0.53, fwhm: 3.6, ar: 0.45 },
  },
  "smooth plus white noise gives 0 in a mask of 450 voxels": {
    parameters: { grid: [13, 13, 12], volumes: 250, fwhm: 0, ar: 0.16, sources: 0, seed: 1 },
    slowNoise: { fraction: 0.51, fwhm: 3.56, ar: 0.49 },
  },
  "smooth plus white noise gives 0 in a mask of 224 voxels": {
    parameters: { grid: TINY, volumes: 100, fwhm: 0, ar: 0.08, sources: 0, seed: 17 },
    slowNoise: { fraction: 0.65, fwhm: 3.93, ar: 0.47 },
  },
  "sources that overlap too much for round 1 do not let the noise pass the held-out test": {
    parameters: { grid: SMALL, volumes: 150, fwhm: 0, ar: 0.3, sources: 26, peak: [5, 8], seed: 14 },
    slowNoise: { fraction: 0.4, fwhm: 4.5, ar: 0.6 },
    tolerance: 1,
  },
  "slow noise just above the edge is not counted, since it fails the held-out test": {
    parameters: { grid: LARGE, volumes: 450, fwhm: 0, ar: 0, sources: 20, peak: [3, 5], seed: 1 },
    slowNoise: { fraction: 0.15, fwhm: 2.8, ar: 0.7 },
  },
  "smooth noise that passes the held-out test at high ranks is not counted": {
    parameters: {
      grid: SMALL,
      volumes: 250,
      fwhm: 4,
      ar: 0.6,
      sources: 6,
      peak: [5, 8],
      course: "broadband",
      seed: 176,
    },
    slowNoise: { fraction: 0.2, fwhm: 4.5, ar: 0.6 },
    filter: (T) => createButterworthMatrix(T, 5),
    tolerance: 1,
  },
  "noise gives 0 in a mask that is barely wider than its FWHM": {
    parameters: { grid: TINY, volumes: 150, fwhm: 4, ar: 0.6, sources: 0, seed: 1 },
    filter: (T) => createResidualProjector(createCosineBasis(T, 6)),
  },
  "the edge transients of a band-pass are not counted, whatever their eigenvalue": {
    parameters: {
      grid: LARGE,
      volumes: 150,
      fwhm: 0,
      ar: 0.3,
      sources: 5,
      peak: [3, 5],
      course: "haemodynamic",
      seed: 131,
    },
    filter: (T) => createButterworthMatrix(T, 5, 0.2),
  },
  "gaps that were interpolated before a band-pass are not counted": {
    parameters: { grid: LARGE, volumes: 150, fwhm: 0, ar: 0.3, sources: 0, seed: 2 },
    filter: (T) => multiply(createButterworthMatrix(T, 2, 0.16), createInterpolationMatrix(T)),
  },
  "voxel scaling does not suppress strong sources": {
    parameters: {
      grid: LARGE,
      volumes: 40,
      fwhm: 2.5,
      ar: 0.6,
      sources: 8,
      peak: [5, 8],
      course: "broadband",
      seed: 98,
    },
    slowNoise: { fraction: 0.6, fwhm: 4.5, ar: 0.2 },
  },
  "a source that voxel scaling pushes below the threshold is found by its sparse map": {
    parameters: { grid: [40, 40, 32], volumes: 120, fwhm: 2, ar: 0, sources: 6, peak: [3, 5], seed: 8 },
    slowNoise: { fraction: 0.7, fwhm: 4, ar: 0.5 },
  },
  "a weak source in a narrow band is counted for its sparse map": {
    parameters: { grid: MEDIUM, volumes: 400, tr: 0.8, fwhm: 0, ar: 0.6, sources: 5, peak: [2, 4], seed: 57 },
    filter: (T) => addScaled(identity(T), -1, createRunningLineMatrix(range(T), 25)),
  },
  "sources may fill over half of a short run's dimensions": {
    parameters: { grid: MEDIUM, volumes: 40, fwhm: 1, sources: 22, peak: [4, 6], course: "broadband" },
    tolerance: 1,
  },
  "with about as few voxels as volumes, the threshold has a larger margin": {
    parameters: {
      grid: TINY,
      volumes: 400,
      tr: 0.8,
      fwhm: 0,
      ar: 0,
      sources: 6,
      peak: [5, 8],
      course: "haemodynamic",
      seed: 71,
    },
    filter: (T) => createButterworthMatrix(T, 5),
    tolerance: 1,
  },
};

for (const [name, { parameters, slowNoise, filter, tolerance = 0 }] of Object.entries(CASES)) {
  Deno.test(name, async () => {
    let { run } = simulate(parameters);
    if (slowNoise) {
      run = addNoise(
        run,
        { ...parameters, fwhm: slowNoise.fwhm, ar: slowNoise.ar, seed: parameters.seed + 1000 },
        slowNoise.fraction,
      );
    }
    const count = await countComponents(filter ? applyTemporalMatrix(run, filter(parameters.volumes)) : run);
    assert.ok(Math.abs(count - parameters.sources) <= tolerance, `${count} for ${parameters.sources}`);
  });
}
