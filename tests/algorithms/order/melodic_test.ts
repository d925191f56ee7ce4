import assert from "node:assert/strict";
import { join } from "node:path";
import { computeReferenceSpectrum } from "../../../lib/algorithms/order/criteria/adjust.ts";
import { dimest, simulate } from "../../../mod.ts";
import { assertClose, assertValidSidecar, DATA, readJson } from "../../helpers/common.ts";

const getWarningCodes = (sidecar) => sidecar.Warnings.map(({ Code }) => Code);

for (const { bold, mask, ...expected } of readJson(DATA, "melodic/expected.json")) {
  Deno.test(`melodic equals MELODIC 3.15 on ${bold}`, async () => {
    const sidecar = await dimest(join(DATA, "melodic", bold), { mask: join(DATA, "melodic", mask), method: "melodic" });
    for (const key of ["VoxelCount", "EffectiveSamples", "Criteria"]) assert.deepEqual(sidecar[key], expected[key]);
    for (const key of ["Resels", "Eigenvalues"]) assertClose(sidecar[key], expected[key], 2e-6);
    assert.equal(sidecar.ModelOrder, expected.Criteria.lap);
    assertValidSidecar("dimest", sidecar);
  });
}

Deno.test("the reference spectrum keeps MELODIC's minimum value if samples are few", () => {
  assertClose(
    computeReferenceSpectrum(8, 4),
    [5e-9, 5e-9, 5e-9, 5e-9, 2.9960706, 1.7186294, 0.8061713, 0.2326263],
    1e-7,
  );
});

Deno.test("derived and matched find the discount of a known field, and sources do not inflate matched", async () => {
  const parameters = { grid: [32, 32, 24], maskShape: "box", volumes: 150, fwhm: 2.5, sources: 0 },
    expected = (1.0645 * 2.5) ** 3;
  const { run } = simulate(parameters), derived = await dimest(run, { method: "derived" });
  assertClose(derived.Discount, expected, 0.05);
  assert.equal(derived.ModelOrder, 1);
  assertClose((await dimest(run, { method: "matched" })).Discount, expected, 0.15);
  assertClose(
    (await dimest(simulate({ ...parameters, sources: 15, peak: [4, 8] }).run, { method: "matched" })).Discount,
    expected,
    0.2,
  );
});

Deno.test("a user-supplied discount is used, and an excessive one gives a warning", async () => {
  const { run } = simulate({ grid: [20, 20, 20], volumes: 60, sources: 0 });
  const scaled = await dimest(run, { method: "melodic", reselConstant: 1.206, criterion: "bic" });
  assertClose(scaled.Discount, 1.206 * scaled.Resels);
  assert.equal(scaled.ModelOrder, scaled.Criteria.bic);
  assert.deepEqual(getWarningCodes(scaled), []);
  const heavy = await dimest(run, { method: "derived", discount: 100 });
  assert.equal(heavy.EffectiveSamples, Math.floor(heavy.VoxelCount / 100));
  assert.deepEqual(getWarningCodes(heavy), ["FEW_EFFECTIVE_SAMPLES"]);
});

Deno.test("only melodic depends on the units, and it warns when they matter", async () => {
  const { run } = simulate({ grid: [16, 16, 16], volumes: 60, sources: 3 }),
    rescale = (unit) => ({ ...run, data: run.data.map((x) => x * unit) });
  for (const method of ["derived", "matched"]) {
    assert.deepEqual((await dimest(rescale(2 ** -70), { method })).Criteria, (await dimest(run, { method })).Criteria);
  }
  assert.ok(getWarningCodes(await dimest(rescale(7e-4), { method: "melodic" })).includes("ABSOLUTE_CUTOFF"));
  await assert.rejects(dimest(rescale(1e-7), { method: "melodic" }), /Rescale/);
});
