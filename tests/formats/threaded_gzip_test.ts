import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { crc32, gunzipSync } from "node:zlib";
import { createDefaultGrid } from "../../lib/image/grid.ts";
import { findIndices } from "../../lib/indices.ts";
import { gzipVolumes } from "../../lib/formats/threaded_gzip.ts";
import { range } from "../../lib/compute/linalg/statistics.ts";
import { createSeries, getSeriesRow } from "../../lib/compute/threads/series.ts";
import { withWorkers } from "../../lib/compute/threads/workers.ts";
import { createRandomMatrix } from "../helpers/common.ts";

Deno.test("independently deflated volumes form one gzip member, with the same bytes for any thread count", async () => {
  const grid = createDefaultGrid([71, 69, 57], [2, 2, 2]), size = 71 * 69 * 57, header = Uint8Array.from(range(352));
  for (const voxels of [findIndices(size, (v) => v % 50 < 20), findIndices(size, () => true)]) {
    const series = createSeries(11, voxels.length), rows = range(11).map((t) => getSeriesRow(series, t));
    series.values.set(createRandomMatrix(11, voxels.length, 1).data);
    const compress = (threads) =>
      withWorkers(
        threads,
        async (workers) => Buffer.concat(await Array.fromAsync(gzipVolumes(workers, header, { grid, voxels }, rows))),
      );
    const bytes = await compress(1), expected = new Float32Array(11 * size);
    rows.forEach((row, t) => voxels.forEach((voxel, i) => expected[t * size + voxel] = row[i]));
    // Unlike zlib, DecompressionStream rejects a second member. Both verify the checksum and the length.
    const inflated = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip")))
      .bytes();
    assert.ok(Buffer.concat([header, new Uint8Array(expected.buffer)]).equals(inflated));
    assert.ok(bytes.equals(await compress(3)));
  }
});

Deno.test("the gzip checksum is valid for either value of the header CRC's highest bit", async () => {
  const voxelSet = { grid: createDefaultGrid([2, 2, 2], [1, 1, 1]), voxels: Int32Array.of(0, 5) };
  const headers = range(8).map((byte) => Uint8Array.of(byte));
  assert.equal(new Set(headers.map((header) => crc32(header) >>> 31)).size, 2);
  for (const header of headers) {
    const chunks = await withWorkers(
      1,
      (workers) => Array.fromAsync(gzipVolumes(workers, header, voxelSet, [Float32Array.of(1, 2)])),
    );
    assert.equal(gunzipSync(Buffer.concat(chunks)).length, 1 + 4 * 8);
  }
});
