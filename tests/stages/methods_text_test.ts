// Compares each methods paragraph with its sidecar, over combinations of options. A claim must appear if and only if the
// sidecar supports it.
import assert from "node:assert/strict";
import { join } from "node:path";
import { describeDecomposition, describeEstimate } from "../../lib/stages/dimest/methods_text.ts";
import { describeOrderChoice } from "../../lib/stages/gica/describe.ts";
import { classify, clean, dimest, gica, ica } from "../../mod.ts";
import { assertSucceeds, readJson, testInTemporaryDirectory } from "../helpers/common.ts";
import { put } from "../helpers/fmriprep_directory.ts";
import { simulateMovingRun, writeCsfMap, writeMovingRun } from "../helpers/moving_runs.ts";
import { getWarningCodes, mapRunValues } from "../helpers/runs.ts";
import { simulateSubjects } from "../helpers/study.ts";

function extractMethods(page) {
  const [, paragraph] = /<h2>Methods<\/h2>\s*<p>(.*?)<\/p>/s.exec(page);
  return paragraph.replace(/&#(\d+);/g, (_, code) => String.fromCharCode(code));
}

/** @param claims Pairs of a phrase, and whether it must appear. It may never appear twice. */
function assertClaims(text, claims) {
  for (const [phrase, isExpected] of claims) {
    assert.equal(text.split(phrase).length - 1, Number(Boolean(isExpected)), `"${phrase}" in: ${text}`);
  }
  assert.doesNotMatch(text, /undefined|NaN|null|\b1 (degree|component|volume|run|map|dimension)s/);
}

function listStepClaims(steps) {
  const find = (name) => steps.find(({ Step }) => Step === name), [smooth, highPass] = ["Smooth", "HighPass"].map(find);
  return [
    ["smoothing", smooth],
    [`${smooth?.Kind === "susan" ? "SUSAN" : "Gaussian"} smoothing at ${smooth?.FWHM} mm`, smooth],
    ["high-pass", highPass],
    [`high-pass filtering at ${highPass?.Cutoff} s`, highPass],
    ["polynomial trend", find("Detrend")],
    ["as in FEAT", find("FeatMask")],
  ];
}

const PREPROCESSING = [
  {},
  { preset: "feat" },
  { smooth: 5, smoothKind: "gaussian", detrend: 2 },
  { highPass: 40, dummyScans: 2 },
];

function writeRunWithOutlier(directory, seed = 1) {
  const moving = simulateMovingRun({ volumes: 50, seed }),
    run = mapRunValues(moving.run, (value, t) => t === 20 ? 0 : value);
  return writeMovingRun(directory, `sub-0${seed}/func/sub-0${seed}_task-rest`, { ...moving, run });
}

/** Writes the prepared run with a sidecar of its steps, as `bids` does. */
async function decomposeAndPrepare(bold, output, prepared, ...options) {
  await assertSucceeds("ica", bold, ...options, "--dim", 4, "-o", output, "--write-prepared", prepared);
  const { Preprocessing } = readJson(output, "boldrank.json");
  put(
    prepared.replace(".nii.gz", ".json"),
    JSON.stringify({ Preprocessing, DroppedVolumeCount: 0, SpoiledVolumes: [21] }),
  );
}

testInTemporaryDirectory(
  "the paragraphs of an estimate and a decomposition match their sidecars",
  async (directory) => {
    const bold = writeRunWithOutlier(directory);
    for (const [i, steps] of PREPROCESSING.entries()) {
      const options = { ...steps, ...i % 2 && { regress: ["trans_x"] }, ...i === 2 && { method: "melodic" } };
      const estimate = await dimest(bold, options),
        { sidecar } = await ica(bold, { ...options, ...i < 2 && { dim: 3 } });
      for (const [text, each] of [[describeEstimate(estimate), estimate], [describeDecomposition(sidecar), sidecar]]) {
        const count = (each === estimate ? each : each.Estimate)?.ModelOrder;
        assertClaims(text, [
          ...listStepClaims(each.Preprocessing),
          [`${each.ComponentCount} components was`, true],
          [
            `${each.VoxelCount.toLocaleString("en")} voxels and ${estimate.VolumeCount} volumes`,
            !options.method || each === estimate,
          ],
          ["regressing out trans_x", options.regress],
          ["dropping the first 2 volumes", options.dummyScans],
          ["excluding outlier volume 21", !options.method || each !== estimate],
          [`The count was ${count}`, count !== undefined],
          ["set in advance", count === undefined],
          ["Marchenko", count !== undefined && !options.method],
        ]);
      }
    }
  },
);

testInTemporaryDirectory(
  "a cleaning's paragraph describes the data that were cleaned, and their labels",
  async (directory) => {
    const bold = writeRunWithOutlier(directory),
      output = join(directory, "run.ica"),
      prepared = join(directory, "prepared.nii.gz");
    await decomposeAndPrepare(bold, output, prepared, "--smooth", 6, "--high-pass", 40);
    const labels = {
      rule: join(directory, "rule.txt"),
      csf: join(directory, "csf.txt"),
      hand: put(join(directory, "hand_labels_noise.txt"), "[2]"),
      none: [],
    };
    await classify(output, { output: labels.rule });
    await classify(output, { output: labels.csf, csf: writeCsfMap(join(directory, "csf.nii.gz")) });
    const removals = [
      {},
      { strategy: "regfilt" },
      { strategy: "regfilt", aggressive: true, regress: ["trans_x"] },
      { strategy: "regfilt", shrink: true },
    ];
    for (const [i, origin] of Object.keys(labels).entries()) {
      for (const [j, removal] of removals.entries()) {
        const isPrepared = (i + j) % 2 === 1 && !removal.regress;
        const { sidecar, report } = await clean(isPrepared ? prepared : bold, {
          ica: output,
          labels: labels[origin],
          ...removal,
        });
        const { NoiseComponents: { length: noiseCount }, Parameters, Runs: [run], CsfCriterion } = sidecar;
        // The first sentences describe the decomposition, which had the preprocessing in every case.
        const text = extractMethods(await report()).split("Beckmann and Smith (2004).")[1];
        assert.deepEqual(
          [run.Preprocessing.some(({ Step }) => Step === "Smooth"), CsfCriterion],
          [isPrepared, { rule: false, csf: true }[origin]],
        );
        assertClaims(text, [
          ...listStepClaims(run.Preprocessing),
          ["none of the ICA's preprocessing", !isPrepared],
          ["Pruim", sidecar.LabelOrigin === "rule"],
          ["CSF criterion was not applied", origin === "rule"],
          ["by hand", origin === "hand"],
          [`marked ${noiseCount} of the 4`, sidecar.LabelOrigin === "rule"],
          ["no component was removed", noiseCount === 0],
          ["removed aggressively", noiseCount > 0 && Parameters.Aggressive],
          ["removed non-aggressively", noiseCount > 0 && !Parameters.Aggressive],
          ["Each noise map was weighted", noiseCount > 0 && (Parameters.Shrink || Parameters.Strategy === "adaptive")],
          ["A variance for each volume", Parameters.Strategy === "adaptive"],
          ["confounds trans_x were regressed", sidecar.Confounds.length],
          [`(${run.UncleanedVolumes.length} in all) took no part in the fit, and were interpolated`, true],
          [` ${Number(sidecar.DegreesOfFreedomSpent.toFixed(1))} degree`, true],
        ]);
      }
    }
  },
);

Deno.test("a group's paragraph gives its preprocessing, its threshold, and what decided its order", async () => {
  const runs = simulateSubjects(4).map((run) => ({ ...run, repetitionTime: 2, voxelSize: [3, 3, 3] }));
  for (const [i, steps] of PREPROCESSING.entries()) {
    const { sidecar, report } = await gica(runs, { ...steps, ...i % 2 && { dim: 7 } }),
      text = extractMethods(await report());
    const reproducibleCount = sidecar.Components.filter(({ Agreement }) => Agreement > 0.7).length;
    const reproducibility = `Of the ${sidecar.ComponentCount} maps, ${reproducibleCount} `;
    assert.ok(sidecar.OrderReason.startsWith(reproducibility));
    assertClaims(text, [
      ...listStepClaims(sidecar.StudyRuns[0].Preprocessing),
      ["cleaned", false],
      [`over 1.7 times`, true],
      [`gave ${sidecar.ModelOrder} shared`, true],
      ["8 dummy scans", steps.dummyScans],
      ["set to 7 in advance", i % 2],
      ["limited by the number of dimensions", i % 2 === 0],
      ["1.25 times", false],
      [reproducibility, true],
    ]);
  }
  const Agreements = [{ Order: 20, Returning: 8 }, { Order: 40, Returning: 6 }];
  assert.match(
    describeOrderChoice({ ModelOrder: 40, ComponentCount: 10, Agreements, Parameters: { Dim: null } }),
    /10, is about 1\.25 times.*\(8 on average, at order 20\)/,
  );
});

testInTemporaryDirectory(
  "a group's paragraph describes each run's cleaning, and mixed cleaning is a warning",
  async (directory) => {
    const paths = [];
    for (const seed of [1, 2, 3]) {
      const stem = join(directory, String(seed));
      await decomposeAndPrepare(writeRunWithOutlier(directory, seed), `${stem}.ica`, `${stem}.nii.gz`, "--smooth", 6);
      await classify(`${stem}.ica`, { output: `${stem}_labels.txt` });
      paths.push(`${stem}_clean.nii.gz`);
      await clean(`${stem}.nii.gz`, {
        ica: `${stem}.ica`,
        labels: `${stem}_labels.txt`,
        output: paths.at(-1),
        ...seed === 3 && { strategy: "regfilt", aggressive: true },
      });
    }
    const [alike, mixed] = [await gica(paths.slice(0, 2), { dim: 2 }), await gica(paths, { dim: 2 })];
    assertClaims(extractMethods(await alike.report()), [
      ["Each run was cleaned, after SUSAN smoothing at 6 mm", true],
      ["without its CSF criterion", true],
      ["removed non-aggressively", true],
      ["excess variance", true],
      ["reproducible", false],
    ]);
    assert.match(
      extractMethods(await mixed.report()),
      /2 of the 3 runs were cleaned.*non-aggressively.*1 of the 3 runs was cleaned.*removed aggressively\./,
    );
    assert.deepEqual([alike, mixed].map(({ sidecar }) => getWarningCodes(sidecar).includes("MIXED_CLEANING")), [
      false,
      true,
    ]);
  },
);
