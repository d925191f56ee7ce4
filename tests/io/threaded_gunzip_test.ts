import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { join } from "node:path";
import { constants, deflateRawSync, gzipSync } from "node:zlib";
import { findBlockStart } from "../../lib/io/deflate_blocks.ts";
import { canInflateInParallel, gunzipInThreads } from "../../lib/io/threaded_gunzip.ts";
import { createRandomStream } from "../../lib/random.ts";
import { withWorkers } from "../../lib/compute/threads/workers.ts";
import { testInTemporaryDirectory } from "../helpers/common.ts";

const MIB = 2 ** 20;

function createNoise(ArrayType, bytes, isInside = () => true) {
  const { uniform } = createRandomStream(1), values = new ArrayType(bytes / ArrayType.BYTES_PER_ELEMENT);
  for (let i = 0; i < values.length; i++) values[i] = isInside(i) ? 1000 + 200 * uniform() : 0;
  return Buffer.from(values.buffer);
}

/**
 * Returns the content and the number of successful speculative chunks. Waits after the first chunk so that workers
 * claim them.
 */
function gunzip(path, length, threads) {
  return withWorkers(threads, async (workers) => {
    const offload = workers.offload.bind(workers), results = [], chunks = [];
    workers.offload = (...request) => results[results.push(offload(...request)) - 1];
    for await (const chunk of gunzipInThreads(workers, path, length)) {
      if (chunks.push(Buffer.from(chunk)) === 1) await Promise.all(results);
    }
    return {
      content: Buffer.concat(chunks),
      speculativeCount: (await Promise.all(results)).filter((result) => result?.span).length,
    };
  });
}

testInTemporaryDirectory(
  "parallel gunzip matches zlib, including when speculative output never converges",
  async (directory) => {
    const path = join(directory, "run.gz"), floats = createNoise(Float32Array, 32 * MIB, (i) => i % 90 < 60);
    // Each repeat is a back-reference to the previous one, so a worker never recovers these bytes.
    const marked = Buffer.from(floats);
    for (let offset = 0; offset < marked.length - 99; offset += 9000) floats.copy(marked, offset, 0, 99);
    const cases = [
      [floats, { level: 2 }, 2],
      [floats, { level: 1, strategy: constants.Z_RLE }, 3],
      [createNoise(Int16Array, 30 * MIB), { level: 2 }, 4],
      [marked, { level: 6 }, 2],
    ];
    for (const [content, options, threads] of cases) {
      Deno.writeFileSync(path, gzipSync(content, options));
      const actual = await gunzip(path, content.length, threads);
      assert.ok(actual.content.equals(content));
      assert.ok(actual.speculativeCount > 0);
    }
  },
);

testInTemporaryDirectory(
  "parallel gunzip reads files with no dynamic block, and files that overflow a worker's output buffer",
  async (directory) => {
    const path = join(directory, "run.gz"), noise = createNoise(Float32Array, 10 * MIB);
    const cases = [
      [Buffer.concat([noise, noise]), 0],
      [Buffer.concat([noise, Buffer.alloc(60 * MIB), noise, noise, noise]), 1],
    ];
    for (const [content, level] of cases) {
      Deno.writeFileSync(path, gzipSync(content, { level }));
      assert.ok((await gunzip(path, content.length, 2)).content.equals(content));
    }
  },
);

testInTemporaryDirectory(
  "corruption is detected in any thread's range, and only a single complete member is inflated in parallel",
  async (directory) => {
    const path = join(directory, "run.gz"),
      content = createNoise(Float32Array, 44 * MIB),
      bytes = gzipSync(content, { level: 2 });
    for (const offset of [2 * MIB, 9 * MIB, bytes.length - 99, bytes.length - 6]) {
      Deno.writeFileSync(path, bytes.with(offset, bytes[offset] ^ 16));
      await assert.rejects(gunzip(path, content.length, 2), { code: "IMAGE_DAMAGED" });
    }
    const isParallel = (file, length = content.length) => {
      Deno.writeFileSync(path, file);
      return canInflateInParallel({ threads: 2 }, path, length);
    };
    assert.ok(isParallel(bytes));
    assert.ok(!isParallel(bytes.subarray(0, -9)) && !isParallel(content));
    assert.ok(!isParallel(Buffer.concat([bytes, bytes]), 2 * content.length));
  },
);

testInTemporaryDirectory("findBlockStart finds a real block boundary, and none in random bytes", (directory) => {
  const path = join(directory, "blocks");
  const stream = deflateRawSync(createNoise(Float32Array, 8 * MIB), { level: 2 });
  Deno.writeFileSync(path, Buffer.concat([stream.subarray(5000, 8001), stream]));
  assert.equal(findBlockStart(path, 0, MIB), 3001);
  const { uniform } = createRandomStream(2);
  Deno.writeFileSync(path, new Uint8Array(4 * MIB).map(() => 256 * uniform()));
  assert.equal(findBlockStart(path, 0, 4 * MIB), undefined);
});
