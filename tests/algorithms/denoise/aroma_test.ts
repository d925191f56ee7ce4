import assert from "node:assert/strict";
import {
  computeHighFrequencyContent,
  computeSpatialFeatures,
  findDecidingRule,
  segmentTissues,
  TISSUE,
} from "../../../lib/algorithms/denoise/aroma.ts";
import { computeMotionCorrelations } from "../../../lib/algorithms/denoise/motion_correlation.ts";
import { computeCorrelation } from "../../../lib/algorithms/denoise/quality.ts";
import { createDefaultGrid, getCoordinates } from "../../../lib/image/grid.ts";
import { findIndices } from "../../../lib/indices.ts";
import { createVector, fromRows, getRow, zeros } from "../../../lib/compute/linalg/matrix.ts";
import { assertClose, createRandomMatrix } from "../../helpers/common.ts";

Deno.test("each part of the rule decides just past its published limit", () => {
  const rule = (MotionCorrelation, EdgeFraction, CsfFraction = 0.1, HighFrequencyContent = 0.35) =>
    findDecidingRule({ MotionCorrelation, EdgeFraction, CsfFraction, HighFrequencyContent });
  assert.deepEqual(
    [rule(0, 0.8), rule(0, 0.81), rule(1, 0.4), rule(1, 0.41)],
    [undefined, "motion", undefined, "motion"],
  );
  assert.deepEqual([rule(0, 0, 0.11), rule(0, 0, 0, 0.36)], ["csf", "frequency"]);
});

Deno.test("a flat spectrum is halved in the middle, and drift is ignored", () => {
  assertClose(computeHighFrequencyContent(createVector(1000, (bin) => bin < 40 ? 1e9 : 1), 2), 0.5, 1e-9);
  assert.equal(computeHighFrequencyContent(createVector(10, () => 1), 60), 0);
});

Deno.test("a time course that is a motion parameter, or its difference, shift or magnitude, has a high motion correlation", () => {
  const T = 300,
    motion = createRandomMatrix(6, T, 1),
    x = getRow(motion, 4),
    other = getRow(createRandomMatrix(1, T, 2), 0);
  const timeCourses = [
    x.map((value) => 3 - 2 * value),
    x.map((value, t) => t && value - x[t - 1]),
    x.map((_, t) => x[t + 1] ?? 0),
    x.map((value, t) => value * Math.sign(other[t])),
    x.map((value, t) => 0.6 * value + 0.8 * other[t]),
    other,
  ];
  const found = computeMotionCorrelations(fromRows(timeCourses), [motion]);
  assertClose(found.slice(0, 4), [1, 1, 1, 1], 1e-9);
  assertClose(found[4], computeCorrelation(timeCourses[4], x), 0.01);
  assert.ok(found[5] < 0.25);
  assert.deepEqual(computeMotionCorrelations(fromRows([other]), [zeros(6, T)]), [0]);
});

Deno.test("the mean head position of each joined run is ignored", () => {
  const [first, second] = [1, 2].map((seed) => createRandomMatrix(6, 50, seed)),
    timeCourses = createRandomMatrix(4, 100, 3);
  const moved = { ...second, data: second.data.map((value) => value + 40) };
  assertClose(
    computeMotionCorrelations(timeCourses, [first, moved]),
    computeMotionCorrelations(timeCourses, [first, second]),
  );
});

Deno.test("the edge is the brain's outer 6 mm and all beyond, and CSF counts only inside it", () => {
  const grid = createDefaultGrid([11, 11, 11], [3, 3, 3]), voxels = findIndices(1331, () => true);
  const brain = findIndices(1331, (v) => getCoordinates(grid.shape, v).every((at) => at > 0 && at < 10));
  const values = Float32Array.from(voxels, (v) => getCoordinates(grid.shape, v)[0] < 5 ? 0.9 : 0.7);
  const tissues = segmentTissues({ grid, voxels }, brain, { grid, values });
  const count = (tissue) => tissues.filter((each) => each === tissue).length;
  assert.deepEqual([count(TISSUE.csf), count(TISSUE.inner), count(TISSUE.edge)], [50, 75, 1331 - 125]);
  const ofMap = (z) => computeSpatialFeatures(new Float32Array(1331).fill(z), tissues);
  assert.deepEqual(ofMap(-2), { EdgeFraction: 1206 / 1281, CsfFraction: 50 / 1331 });
  assert.deepEqual(ofMap(0), { EdgeFraction: 0, CsfFraction: 0 });
});
