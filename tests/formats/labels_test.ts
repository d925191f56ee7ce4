import assert from "node:assert/strict";
import { join } from "node:path";
import * as fc from "fast-check";
import { findHandLabels, readLabels } from "../../lib/formats/fsl/label_files.ts";
import { formatLabels, getComponentLabels, isValidLabel, parseLabels } from "../../lib/formats/fsl/labels.ts";
import { openMelodicDirectory } from "../../lib/formats/fsl/melodic_directory.ts";
import { readMixDigest } from "../../lib/formats/fsl/mix_digest.ts";
import { testInTemporaryDirectory } from "../helpers/common.ts";
import { formatFixLabels } from "../helpers/feat_directories.ts";
import { put } from "../helpers/fmriprep_directory.ts";

const IDENTITY = { directory: "12.feat/x.ica", mixDigest: "0123456789abcdef".repeat(4) };

function writeDecomposition(directory, mix) {
  put(join(directory, "melodic_mix"), mix);
  return openMelodicDirectory(directory);
}

Deno.test("every form of a label file gives the same noise components", () => {
  const noiseLists = fc.uniqueArray(fc.integer({ min: 1, max: 20 })).map((list) => list.sort((a, b) => a - b));
  const property = fc.property(noiseLists, fc.constantFrom("\n", "\r\n"), (noise, newline) => {
    const formatFull = (noiseFields, signalFields) => {
      const rows = Array.from(
        { length: 20 },
        (_, i) => `${i + 1}, ${noise.includes(i + 1) ? noiseFields : signalFields}`,
      );
      return ["/data/12.feat/filtered_func_data.ica", ...rows, `[${noise.join(", ")}]`, ""].join(newline);
    };
    const lists = [noise.join(","), `[${noise.join(", ")}]${newline}`, noise.join(newline), `[${noise.join(" ")}]`];
    const fullForms = [formatFull("Movement, Cardiac, True", "Unknown, False, 0.5"), formatFull("MRI", "Signal")];
    for (const text of [...lists, ...fullForms]) {
      assert.deepEqual(parseLabels(text, 20, "classified_motion_ICs.txt").noise, noise, text);
    }
  });
  fc.assert(property, { seed: 1 });
});

Deno.test("a truncated, inconsistent or out-of-range label file is rejected", () => {
  const cases = [
    ["\n", /is empty/],
    ["[1, 2", /lacks a bracket/],
    ["[0, 2]", /names component 0/],
    ["[1]\n[2]", /line 2 starts a second list/],
    ["[1-3]", /line 1 is neither/],
    ["[1-3]\n[2]", /line 1 is neither/],
    [formatFixLabels(5, 2).replace("[1, 2]", "[1]"), /component 2 disagree/],
    [formatFixLabels(5, 2).replace("[1, 2]", ""), /lacks its last line/],
    [formatFixLabels(6, 2), /names component 6/],
  ];
  for (const [text, message] of cases) assert.throws(() => parseLabels(text, 5), { message });
});

Deno.test("multiple labels, probabilities and the digest survive formatting and parsing", () => {
  const names = [["Signal"], ["50Hz noise", "MRI"], ["Unknown"], ["Ärger"]], probabilities = [1, 1e-7, undefined, 0];
  const components = names.map((names, index) => ({ names, probability: probabilities[index] }));
  assert.deepEqual(
    parseLabels(formatLabels(IDENTITY, components), 4),
    { noise: [2, 4], names, probabilities, folder: "12.feat/x.ica", mixDigest: "0123456789abcdef" },
  );
  for (const directory of ["../run #2.ica", "../a, b; c.ica", "../1,2", '../"a".ica']) {
    assert.equal(parseLabels(formatLabels({ ...IDENTITY, directory }, components), 4).mixDigest, "0123456789abcdef");
  }
});

Deno.test("every name that isValidLabel accepts is parsed back unchanged", () => {
  const property = fc.property(fc.string().filter(isValidLabel), (name) => {
    const names = ["Signal", name];
    assert.deepEqual(parseLabels(formatLabels(IDENTITY, [{ names }]), 1).names, [names]);
  });
  fc.assert(property, { seed: 1, numRuns: 2000 });
  assert.deepEqual(["V1", "DMN #2", "7", "true", "a;b", ""].filter(isValidLabel), ["V1"]);
});

Deno.test("getComponentLabels makes each row agree with the noise list", () => {
  const labels = parseLabels("1, Visual, False\n2, Unknown, True\n[2, 3]", 4);
  assert.deepEqual(
    getComponentLabels(labels).map(({ names }) => names),
    [["Signal", "Visual"], ["Unclassified noise"], ["Unclassified noise"], ["Signal"]],
  );
});

Deno.test("notes and comments may precede the list", () => {
  const texts = ["Second pass, 3 May\nIC 3 is doubtful\n[2, 4]", "2nd pass\n2,4", "2, # motion\n4", "[2,\n4]# done"];
  for (const text of texts) assert.deepEqual(parseLabels(text, 4).noise, [2, 4], text);
});

Deno.test("a first line that could be part of the list is rejected", () => {
  for (const text of ["1-3\n4", "noise: 1, 2\n4", "1 and 2\n4", "1, 2\n[4]", "1, Movement, True\n[4]"]) {
    assert.throws(() => parseLabels(text, 4), { code: "BAD_TABLE" }, text);
  }
});

Deno.test("long sequences of whitespace, commas or digits do not hang the parser", () => {
  for (const filler of [" ", ",", "\n", "\t;"]) {
    assert.deepEqual(parseLabels(`x${filler.repeat(300_000)}x\n[1${filler.repeat(300_000)}]`, 4).noise, [1]);
  }
  assert.deepEqual(parseLabels(`${"1".repeat(300_000)}x\n2`, 4).noise, [2]);
});

testInTemporaryDirectory("the digest identifies a decomposition regardless of its directory's name", (root) => {
  const original = writeDecomposition(join(root, "a/run.ica"), "1 2\n3 4\n");
  const other = writeDecomposition(join(root, "b/run.ica"), "1 2\n3 5\n");
  const copy = writeDecomposition(join(root, "sub-09.ica"), "1.0  2.0  \r\n3e0  4  \r\n");
  const identity = { directory: "../run.ica", mixDigest: readMixDigest(original.path) };
  const path = put(join(other.path, "labels.txt"), formatLabels(identity, [{ names: ["MRI"] }, { names: ["Signal"] }]));
  assert.throws(() => readLabels(path, other), /was written for another decomposition.*b\/run\.ica/);
  for (const directory of [original, copy]) assert.deepEqual(readLabels(path, directory).noise, [1]);
});

testInTemporaryDirectory("a file without a digest belongs to the decomposition that it is stored with", (root) => {
  const expected = writeDecomposition(join(root, "a.ica"), "1 2\n3 4\n");
  for (const name of ["b.ica", "b.feat/filtered_func_data.ica", "aroma/melodic.ica"]) {
    const other = writeDecomposition(join(root, name), "1 2\n3 5\n"), path = join(root, name.split("/")[0], "l.txt");
    for (const text of ["[2]", "/moved/run.ica\n[2]"]) {
      assert.throws(() => readLabels(put(path, text), expected), /was written for another decomposition/);
      assert.deepEqual(readLabels(path, other).noise, [2]);
    }
    assert.deepEqual(readLabels(put(path, "../a.ica\n[2]"), expected).noise, [2]);
  }
  assert.deepEqual(readLabels(put(join(root, "l.txt"), "[2]"), expected).noise, [2]);
  const named = writeDecomposition(join(root, "sub-01.ica"), "1 2\n3 4\n");
  assert.throws(() => readLabels(put(join(named.path, "l.txt"), "../sub-02.ica\n[2]"), named), /sub-02\.ica/);
});

testInTemporaryDirectory("findHandLabels names both paths if the .feat and .ica files differ", (root) => {
  const directory = writeDecomposition(join(root, "run.feat/filtered_func_data.ica"), "1 2\n3 4\n");
  assert.equal(findHandLabels(directory), undefined);
  const inner = put(join(directory.path, "hand_labels_noise.txt"), "[1]");
  assert.equal(findHandLabels(directory), inner);
  const outer = put(join(root, "run.feat/hand_labels_noise.txt"), "[1]");
  assert.equal(findHandLabels(directory), outer);
  put(inner, "[2]");
  assert.throws(() => findHandLabels(directory), ({ message }) => message.includes(`${outer} and ${inner}`));
});
