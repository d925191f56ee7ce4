// Every generated input must give a result or a BoldrankError. FUZZ sets the number of inputs per parser, and SEED the
// seed.
import assert from "node:assert/strict";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import * as fc from "fast-check";
import { createSelection, parseFilter } from "../../lib/bids/selection.ts";
import { formatEntities, parseName } from "../../lib/formats/bids_names.ts";
import { parseHeader } from "../../lib/formats/nifti_header.ts";
import { convertTableToMatrix, parseTable } from "../../lib/formats/table.ts";
import { BoldrankError, dimest, reml, simulate } from "../../mod.ts";
import { testInTemporaryDirectory } from "../helpers/common.ts";
import { encodeTestNifti } from "../helpers/nifti_files.ts";
import { encodeTestCifti, formatTestGifti, simulateSurfaceRows } from "../helpers/surface_files.ts";

const INPUT_COUNT = Number(Deno.env.get("FUZZ") ?? 1000);
const MIN_ACCEPTED_FRACTION = 0.05;

/** `parse` returns false to reject an input without throwing. The test fails if too few inputs are accepted. */
async function assertHandlesInputs(inputs, parse, numRuns = INPUT_COUNT) {
  let accepted = 0;
  const countAccepted = (result) => void (accepted += Number(result !== false));
  const assertKnownError = (error) =>
    assert.ok(error instanceof BoldrankError && !error.message.includes("\n"), error.stack);
  await fc.assert(
    fc.asyncProperty(inputs, (input) => Promise.resolve(input).then(parse).then(countAccepted, assertKnownError)),
    {
      numRuns,
    },
  );
  assert.ok(accepted >= MIN_ACCEPTED_FRACTION * numRuns, `only ${accepted} of ${numRuns} inputs were accepted`);
}

const byte = fc.oneof(fc.constantFrom(0, 1, 0x7f, 0x80, 0xff), fc.nat(255));

/** Generates copies of `bytes` with some of the first `span` bytes overwritten, and sometimes truncated. */
function corruptBytes(bytes, span = bytes.length) {
  const index = fc.nat().map((n) => n % span);
  return fc.tuple(fc.array(fc.tuple(index, byte), { maxLength: 8 }), fc.option(index, { freq: 2 }), fc.nat(4)).map(
    ([edits, end, truncation]) => {
      const copy = Uint8Array.from(bytes);
      for (const [offset, value] of edits) copy[offset] = value;
      return truncation === 0 ? copy.subarray(0, end ?? undefined) : copy;
    },
  );
}

const joinFragments = (...parts) => fc.array(fc.constantFrom(...parts), { maxLength: 30 }).map((list) => list.join(""));
const isFinite = (value) =>
  typeof value === "number"
    ? Number.isFinite(value)
    : typeof value !== "object" || Object.values(value ?? {}).every(isFinite);

Deno.test("fuzz: NIfTI headers", () => {
  const headers = [1, 2].flatMap((version) =>
    [true, false].map((little) => encodeTestNifti([4, 4, 4, 8], [], { version, little, qform: 1 }))
  );
  return assertHandlesInputs(
    fc.oneof(...headers.flatMap((bytes) => [corruptBytes(bytes), corruptBytes(bytes, 130)])),
    (bytes) => {
      const { grid, volumes, dataOffset } = parseHeader(bytes);
      assert.ok([...grid.shape, volumes, dataOffset + 1].every((n) => Number.isInteger(n) && n > 0));
    },
  );
});

testInTemporaryDirectory("fuzz: NIfTI streams, through a full estimate", (directory) => {
  const { run } = simulate({ grid: [4, 4, 3], maskShape: "box", volumes: 12, sources: 1 }),
    bytes = encodeTestNifti(run.shape, run.data);
  const files = fc.oneof(
    corruptBytes(bytes),
    corruptBytes(bytes, 130),
    corruptBytes(gzipSync(bytes)),
    corruptBytes(bytes, 130).map((damage) => gzipSync(damage)),
  );
  const options = fc.constantFrom({}, {}, { method: "melodic" }, { method: "matched" }, { preset: "feat" });
  return assertHandlesInputs(fc.tuple(files, options), async ([content, options]) => {
    Deno.writeFileSync(join(directory, "a.nii"), content);
    assert.ok(isFinite(await dimest(join(directory, "a.nii"), options)));
  }, INPUT_COUNT / 2);
});

Deno.test("fuzz: tiny and degenerate runs", () => {
  const shape = fc.tuple(
    fc.integer({ min: 1, max: 9 }),
    fc.integer({ min: 1, max: 9 }),
    fc.integer({ min: 1, max: 4 }),
    fc.integer({ min: 6, max: 40 }),
  );
  const corruptions = [
    (x) => x,
    (x) => Math.round(x / 40),
    (_, t) => t % 3,
    (x, t) => t === 2 ? 0 : x,
    (x, t) => t === 1 ? 1e9 * x : x,
    (x, t, v) => t === v ? x : 0,
  ];
  const estimators = [
    dimest,
    (run) => dimest(run, { method: "derived" }),
    (run) => dimest(run, { method: "matched" }),
    async (run) => (await reml(run)).sidecar,
  ];
  return assertHandlesInputs(
    fc.tuple(shape, fc.nat(5), fc.nat(5), fc.nat(3)),
    async ([[x, y, z, volumes], fwhm, corruption, estimator]) => {
      const { run } = simulate({ grid: [x, y, z], volumes, maskShape: "box", fwhm, sources: 1 }), size = x * y * z;
      const data = run.data.map((value, i) => corruptions[corruption](value, Math.floor(i / size), i % size));
      assert.ok(isFinite(await estimators[estimator]({ ...run, data })));
    },
    INPUT_COUNT / 4,
  );
});

Deno.test("fuzz: tables", () => {
  const text = joinFragments(
    "1",
    "-2.5",
    "e",
    "1e400",
    "\t",
    "\t",
    ",",
    ";",
    " ",
    "\n",
    "\n",
    "\r",
    '"',
    "n/a",
    "x",
    "#",
    "/Matrix",
    "\u00a0",
    "0",
  );
  const spliced = fc.tuple(fc.nat(20), fc.constantFrom("", "1", ",", "\n", " ", "x", '"'))
    .map(([offset, piece]) => "a\tb\n1.5\t-2\n3e-1\t4\n".split("").toSpliced(offset, 1, piece).join(""));
  return assertHandlesInputs(fc.oneof(text, text, spliced, fc.string({ unit: "binary" })), (text) => {
    const { rows, columns, data } = convertTableToMatrix(parseTable(text));
    assert.ok(rows > 0 && columns > 0 && data.every(Number.isFinite));
  });
});

Deno.test("fuzz: BIDS names", () => {
  const text = joinFragments(
    "sub-01_",
    "run-1_",
    "space-a+b_",
    "-",
    "_",
    "bold",
    ".nii",
    ".",
    "/",
    "<",
    "__proto__",
    "é",
    "\n",
  );
  const selection = createSelection({ participantLabel: ["01"], space: ["a:res-2"] });
  return assertHandlesInputs(
    fc.oneof(text, fc.stringMatching(/^([a-z]{1,4}-[\w.+-]{1,4}_){0,4}bold\.nii$/)),
    (text) => {
      const name = parseName(text);
      if (!name) return false;
      assert.equal([formatEntities(name.entities), name.suffix].filter(Boolean).join("_") + name.extension, text);
      assert.equal(selection.includes(name), false);
    },
  );
});

Deno.test("fuzz: filter files", () => {
  const query = fc.dictionary(
    fc.constantFrom("task", "run", "session", "suffix", "constructor", "__proto__", ""),
    fc.jsonValue({ maxDepth: 2 }),
  );
  return assertHandlesInputs(
    fc.dictionary(fc.constantFrom("bold", "bold", "t1w", "task"), fc.oneof(query, query, fc.jsonValue())),
    (filter) => {
      for (const labels of parseFilter(filter).values()) {
        assert.ok(
          labels.every((label) => label === null || typeof label === "string"),
        );
      }
    },
  );
});

testInTemporaryDirectory("fuzz: CIFTI and GIFTI, through a full estimate", (directory) => {
  const rows = simulateSurfaceRows({ side: 5, volumes: 10 }),
    words = ["", "0", "-1", "2", "1e9", "0.5", "x", "ASCII", "constructor"];
  const replaceAttribute = (text, index, word) => {
    const values = [...text.matchAll(/(?<==")[^"]*/g)], { index: offset, 0: old } = values[index % values.length];
    return text.slice(0, offset) + word + text.slice(offset + old.length);
  };
  const edits = fc.tuple(fc.nat(), fc.constantFrom(...words)).map((edit) => (text) => replaceAttribute(text, ...edit));
  const texts = [{}, { encoding: "ASCII" }, { encoding: "Base64Binary", order: "RowMajorOrder" }].map((kind) =>
    formatTestGifti(rows, kind)
  );
  const encode = (text) => new TextEncoder().encode(text);
  const giftis = texts.flatMap((text) => [corruptBytes(encode(text)), edits.map((edit) => encode(edit(text)))]);
  const ciftis = [
    corruptBytes(encodeTestCifti(rows)),
    corruptBytes(encodeTestCifti(rows), 180),
    edits.map((edit) => encodeTestCifti(rows, { edit })),
  ];
  const withFileName = (name, contents) => fc.tuple(fc.constant(join(directory, name)), fc.oneof(...contents));
  return assertHandlesInputs(
    fc.oneof(withFileName("a.func.gii", giftis), withFileName("a.dtseries.nii", ciftis)),
    async ([path, content]) => {
      Deno.writeFileSync(path, content);
      assert.ok(isFinite(await dimest(path)));
    },
    INPUT_COUNT / 4,
  );
});
