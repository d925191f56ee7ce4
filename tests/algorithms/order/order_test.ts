import assert from "node:assert/strict";
import { chooseRunOrder, clampOrder } from "../../../lib/algorithms/order/order.ts";
import { createImpulses } from "../../../lib/algorithms/order/transients.ts";
import { range } from "../../../lib/compute/linalg/statistics.ts";

/** Principal component k is an impulse at volume k. The counted time courses are the components at `ranks`. */
function chooseOrder({ count = 20, ranks = range(count), dimensions = 400, ...terms }) {
  return chooseRunOrder({
    timeCourses: createImpulses(ranks, dimensions),
    unwhitened: { vectors: (start, end) => createImpulses(range(end).slice(start), dimensions) },
    dimensions,
    minCount: 0,
    nearEdgeCount: 0,
    gaplessFraction: 1,
    highVarianceVolumeCount: 0,
    ...terms,
  });
}

const listOrders = (key, values, terms) => values.map((value) => chooseOrder({ ...terms, [key]: value }).components);

Deno.test("the order equals the count if no rule applies", () => {
  assert.deepEqual(listOrders("count", [0, 1, 20]), [0, 1, 20]);
});

Deno.test("the order grows to include a source that noise outranks, unless that adds over 12 components", () => {
  assert.deepEqual(listOrders("ranks", [[0, 1, 9], [0, 1, 14], [0, 1, 15]]), [10, 15, 3]);
});

Deno.test("near-edge components raise the order quadratically, by at most 55% of the count", () => {
  assert.deepEqual(listOrders("nearEdgeCount", [0, 4, 10, 20]), [20, 23, 31, 31]);
  assert.match(chooseOrder({ nearEdgeCount: 4 }).cause, /weak components/);
});

Deno.test("two high-variance volumes add one component, up to the budget", () => {
  assert.deepEqual(listOrders("highVarianceVolumeCount", [20, 120, 200]), [30, 80, 80]);
  assert.match(chooseOrder({ highVarianceVolumeCount: 20 }).cause, /heavy motion/);
});

Deno.test("the budget is 5 times the root of the dimensions with an eigengap, and 3 times without", () => {
  assert.deepEqual(listOrders("gaplessFraction", [0, 0.5, 1], { count: 150 }), [100, 80, 60]);
});

Deno.test("the budget of a short run is 35", () => {
  assert.deepEqual(listOrders("dimensions", [65, 100, 144, 169], { count: 42 }), [35, 35, 36, 39]);
});

Deno.test("the order is at most two thirds of the dimensions, unless the count is higher", () => {
  assert.deepEqual(listOrders("count", [18, 25], { dimensions: 30, nearEdgeCount: 18 }), [20, 25]);
});

Deno.test("the budget is at least the low end of the count's range", () => {
  const { components, cause } = chooseOrder({ count: 150, minCount: 90 });
  assert.equal(components, 90);
  assert.match(cause, /length allows only 60, and the low end of the range raises that to 90/);
});

Deno.test("the cause names the run's length whenever it limits the order, below or above the count", () => {
  for (const terms of [{ count: 150 }, { count: 50, nearEdgeCount: 30 }, { dimensions: 36, nearEdgeCount: 20 }]) {
    assert.match(chooseOrder(terms).cause, /the run's length limits it/);
  }
  const withMotion = chooseOrder({ count: 150, highVarianceVolumeCount: 10 });
  assert.match(withMotion.cause, /the run's length limits it.* It includes 5 for heavy motion$/);
});

Deno.test("only outlier volumes make MELODIC's -d differ from the order, and each clamp gives its reason", () => {
  const limits = { outliers: 0, volumes: 100, validVolumeCount: 100, maxDim: Infinity };
  const clamp = (count, changes) => clampOrder(count, { components: count }, { ...limits, ...changes });
  assert.deepEqual(clamp(9), { components: 9, melodicDim: 9, reason: undefined, capped: false });
  assert.deepEqual(clamp(9, { outliers: 2 }), { components: 9, melodicDim: 11, reason: undefined, capped: false });
  assert.match(clamp(0).reason, /is 2, because ICA needs at least 2/);
  assert.match(clamp(9, { maxDim: 5 }).reason, /is 5, because --max-dim/);
  assert.match(clamp(99).reason, /is 98, because the run's length/);
});
