import assert from "node:assert/strict";
import * as fc from "fast-check";
import { createVector } from "../../../lib/compute/linalg/matrix.ts";
import { mean } from "../../../lib/compute/linalg/statistics.ts";
import { computeGaussianJumps, computeNoiseLaw } from "../../../lib/algorithms/order/noise_law.ts";
import { assertClose } from "../../helpers/common.ts";

// γ, d, the edge, the spread, and the values exceeded by 10%, 50% and 80%.
const TABULATED = [
  [0.25, 0, 2.25, 0.8585, 1.7515, 0.916, 0.5162],
  [0.01, 3, 1.2158, 0.1223, 1.1418, 0.9949, 0.9018],
  [0.25, 2, 2.3577, 1.0644, 1.7645, 0.8919, 0.5294],
  [0.25, 3, 2.4384, 1.2562, 1.7674, 0.8804, 0.5387],
  [2, 3, 7.8697, 10.867, 2.9542, 0.3733, 0.0912],
];

Deno.test("the law has its tabulated edge, spread and quantiles", () => {
  for (const [gamma, d, edge, spread, ...quantiles] of TABULATED) {
    const law = computeNoiseLaw(gamma, computeGaussianJumps(d));
    assertClose(law.edge, edge, 1e-4);
    assertClose(law.spread, spread, 1e-3);
    [0.1, 0.5, 0.8].forEach((fraction, i) =>
      assert.ok(Math.abs(law.getUpperQuantile(fraction) - quantiles[i]) < 2e-3, `${gamma}, ${d}, ${fraction}`)
    );
  }
});

Deno.test("with no smoothing, the edge is Marchenko and Pastur's", () => {
  for (const gamma of [1e-4, 0.5, 3]) {
    assertClose(computeNoiseLaw(gamma, computeGaussianJumps(0)).edge, (1 + Math.sqrt(gamma)) ** 2, 1e-8);
  }
});

Deno.test("the law has mean 1 and variance γ", () => {
  fc.assert(
    fc.property(fc.double({ min: 1e-3, max: 0.9, noNaN: true }), fc.integer({ min: 0, max: 12 }), (gamma, halves) => {
      const law = computeNoiseLaw(gamma, computeGaussianJumps(halves / 2)),
        values = createVector(20000, (i) => law.getUpperQuantile((i + 0.5) / 20000));
      assertClose(mean(values), 1, 3e-3);
      assertClose(mean(values.map((x) => (x - 1) ** 2)), gamma, 0.03);
    }),
    { numRuns: 30 },
  );
});
