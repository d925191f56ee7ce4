import assert from "node:assert/strict";
import { join } from "node:path";
import { dimest, reml, remlMatrices, simulate } from "../../mod.ts";
import { createRandomMatrix, listFilesUnder, readJson, ROOT } from "../helpers/common.ts";
import { addRunSources, getWarningCodes, mapRunValues, simulateGaplessRun } from "../helpers/runs.ts";

const simulateSmallRun = (options) =>
  simulate({ grid: [20, 20, 16], volumes: 60, fwhm: 1, sources: 3, peak: [3, 4], ...options }).run;
const simulateWhiteNoise = (options) => simulateSmallRun({ fwhm: 0, sources: 0, ...options });
const EYE = [[1, 0, 0], [0, 1, 0], [0, 0, 1]], PROBLEM = { data: [[1, 2], [2, -3], [6, 1]], components: [EYE] };

const WARNING_CASES = {
  MASK_COMPUTED: () => dimest({ ...simulateSmallRun(), mask: undefined }),
  VOXELS_DROPPED: () => dimest({ ...simulateSmallRun(), mask: new Uint8Array(6400).fill(1) }),
  SPOILED_VOLUMES: () => dimest(mapRunValues(simulateSmallRun(), (x, t) => t === 7 ? 0 : x)),
  IMPOSSIBLE_VALUES: () => dimest(mapRunValues(simulateSmallRun(), (x, t, v) => v === 3410 && t % 2 ? 0 : x)),
  ABSOLUTE_CUTOFF: () =>
    dimest(mapRunValues(simulateSmallRun(), (x, _, v) => v % 9 ? x : 1e-4 * x), { method: "melodic" }),
  FEW_EFFECTIVE_SAMPLES: () => dimest(simulateSmallRun(), { method: "derived", discount: 100 }),
  NO_COMPONENTS: () => dimest(simulateWhiteNoise()),
  NO_GAP: () => dimest(simulateGaplessRun()),
  // Dense sources that fill most of the dimensions put a step in the bulk.
  POOR_NOISE_FIT: () =>
    dimest(addRunSources(simulateWhiteNoise(), createRandomMatrix(60, 45, 1), createRandomMatrix(45, 6400, 2))),
  SMALL_RUN: () => dimest(simulateSmallRun({ volumes: 20 })),
  // Every seventh volume shares its noise with the last, as when censored volumes are interpolated.
  FILTER_ARTEFACTS: () => {
    const run = simulateWhiteNoise({ maskShape: "box" }), last = (t, v) => run.data[(t - 1) * 6400 + v];
    return dimest(mapRunValues(run, (x, t, v) => t % 7 === 3 ? 0.6 * x + 0.8 * last(t, v) - 400 : x));
  },
  DIMENSION_CAPPED: () => dimest(simulateSmallRun(), { maxDim: 2 }),
  NOT_CONVERGED: () =>
    remlMatrices({ ...PROBLEM, components: [EYE, [[1, 0, 0], [0, 0, 0], [0, 0, 0]]] }, { maxIterations: 0 }).sidecar,
  COMPONENTS_NOT_ESTIMABLE: () => remlMatrices({ ...PROBLEM, components: [EYE, EYE] }).sidecar,
  RESIDUALS_NOT_WHITE: async () => (await reml(simulateWhiteNoise({ ar: 0.7 }), { model: "ar1" })).sidecar,
};

for (const [code, raise] of Object.entries(WARNING_CASES)) {
  Deno.test(`${code} is raised`, async () => assert.ok(getWarningCodes(await raise()).includes(code)));
}

Deno.test("a good run raises no warning", async () =>
  assert.deepEqual(getWarningCodes(await dimest(simulateSmallRun())), []));

Deno.test("every warning has a test that names it", () => {
  const tests = listFilesUnder(join(ROOT, "tests")).filter((path) => path.endsWith("_test.ts"));
  const text = tests.map((path) => Deno.readTextFileSync(path)).join("");
  const all = readJson(ROOT, "schemas/dimest.schema.json").definitions.WarningCode.enum;
  assert.deepEqual(all.filter((code) => !text.includes(code)), []);
});
