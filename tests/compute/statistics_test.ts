import assert from "node:assert/strict";
import * as fc from "fast-check";
import { quantile } from "../../lib/compute/linalg/statistics.ts";
import { assertClose } from "../helpers/common.ts";

Deno.test("quantile interpolates between sorted values, including ties", () => {
  const values = fc.oneof(
    ...[2, 1000].map((max) => fc.array(fc.integer({ min: -max, max }), { minLength: 1, size: "medium" })),
  );
  fc.assert(fc.property(values, fc.integer({ min: 0, max: 20 }), (input, step) => {
    const sorted = input.toSorted((a, b) => a - b), position = step / 20 * (input.length - 1), weight = position % 1;
    const expected = (1 - weight) * sorted[Math.floor(position)] + weight * sorted[Math.ceil(position)];
    assert.ok(Math.abs(quantile(input, step / 20) - expected) < 1e-9);
  }));
});

Deno.test("quantile returns NaN for empty or all-NaN input, and terminates", () => {
  assert.deepEqual([quantile([], 0.5), quantile([NaN, NaN, NaN], 0.5)], [NaN, NaN]);
  assertClose(quantile([3, 1, 2], 0.25), 1.5, 1e-12);
});
