// Cases of the `edge` estimator that only arise in long runs, or need several seeds.
import assert from "node:assert/strict";
import { dimest, simulate } from "../../mod.ts";
import { BASE_PARAMETERS, countComponents, simulateScannerNoise } from "../helpers/edge.ts";
import { selectVolumes } from "../helpers/runs.ts";

Deno.test("very smooth noise plus white noise is not counted in a long run, with or without sources", async () => {
  for (const [white, sources] of [[0.65, 0], [0.4, 6]]) {
    const { run } = simulate({ ...BASE_PARAMETERS, grid: [36, 36, 30], volumes: 450, fwhm: 3.5, white, sources });
    assert.equal(await countComponents(run), sources, `white ${white}`);
  }
});

Deno.test("most haemodynamic sources are counted at a short TR, where they share a narrow band", async () => {
  const shortTr = {
    ...BASE_PARAMETERS,
    volumes: 400,
    tr: 0.8,
    ar: 0.5,
    course: "haemodynamic",
    sources: 20,
    peak: [2, 4],
  };
  let totalCount = 0;
  for (const seed of [1, 2, 3, 4]) totalCount += await countComponents(simulate({ ...shortTr, seed }).run);
  assert.ok(totalCount >= 68 && totalCount <= 80, `${totalCount} of 80`);
});

Deno.test("thermal plus physiological noise gives 0, and sources in it are counted", async () => {
  for (const recipe of [{ fraction: 0.5, fwhm: 4.5, ar: 0.7 }, { fraction: 0.3, fwhm: 2.4, ar: 0.65 }]) {
    for (const sources of [0, 8]) {
      assert.equal(
        await countComponents(simulateScannerNoise({ ...recipe, volumes: 500, sources, peak: [5, 8] })),
        sources,
      );
    }
  }
});

Deno.test("joined runs of thermal plus physiological noise give 0", async () => {
  const run = simulateScannerNoise({ fraction: 0.5, fwhm: 4.5, ar: 0.7, volumes: 500 });
  assert.equal(await countComponents([selectVolumes(run, (t) => t < 240), selectVolumes(run, (t) => t >= 260)]), 0);
});

Deno.test("many sources in a small mask do not let its smoothest noise pass the held-out test", async () => {
  for (const [sources, fwhm] of [[20, 4.5], [40, 3.5]]) {
    const count = await countComponents(simulateScannerNoise({ fraction: 0.5, fwhm, ar: 0.2, volumes: 600, sources }));
    assert.ok(Math.abs(count - sources) <= 0.1 * sources, `${count} for ${sources}`);
  }
});

Deno.test("the thread count changes no byte of the sidecar", async () => {
  const { run } = simulate({ ...BASE_PARAMETERS, grid: [36, 36, 30], sources: 5 });
  for (const options of [{}, { method: "melodic" }, { preset: "feat" }]) {
    assert.deepEqual(await dimest(run, { ...options, threads: 3 }), await dimest(run, { ...options, threads: 1 }));
  }
});
