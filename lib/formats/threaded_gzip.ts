// Gzips a run in parallel. Each volume is deflated independently and flushed to a byte boundary, so that the pieces
// form a single gzip member. Some readers stop after the first of several members.
import { Buffer } from "node:buffer";
import zlib from "node:zlib";
import { countVoxels } from "../image/grid.ts";
import type { VoxelSet } from "../image/grid_geometry.ts";
import { allocateShared } from "../compute/threads/series.ts";
import { defineTask } from "../compute/threads/task.ts";
import type { Workers } from "../compute/threads/workers.ts";
import { EMPTY_LAST_BLOCK, releaseBuffer, RLE_OPTIONS } from "../io/bytes.ts";

const GZIP_HEADER = Uint8Array.of(0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 4, 3);
const VOLUMES_PER_THREAD = 4;

function deflatePiece(bytes: Buffer): Buffer {
  return zlib.deflateRawSync(bytes, {
    ...RLE_OPTIONS,
    finishFlush: zlib.constants.Z_SYNC_FLUSH,
    chunkSize: bytes.length + 1024,
  });
}

/** Multiplies two polynomials over GF(2) modulo the CRC-32 polynomial. The highest bit is the constant term. */
function multiplyPolynomials(a: number, b: number): number {
  let product = 0;
  for (; a !== 0; a <<= 1, b = b & 1 ? b >>> 1 ^ 0xedb88320 : b >>> 1) if (a >>> 31) product ^= b;
  return product;
}

/** Returns x^(8·bytes), the factor by which a CRC is multiplied when that many bytes are appended. */
function computeShiftFactor(bytes: number): number {
  let result = 1 << 31;
  for (let square = 1 << 23; bytes > 0; bytes >>>= 1, square = multiplyPolynomials(square, square)) {
    if (bytes & 1) result = multiplyPolynomials(result, square);
  }
  return result;
}

interface DeflateRequest {
  readonly size: number;
  readonly voxels: Int32Array;
  readonly rows: readonly Float32Array[];
  /** One output buffer per row. `lengths` and `checksums` receive each piece's compressed length and CRC. */
  readonly outputBuffers: readonly Uint8Array[];
  readonly lengths: Int32Array;
  readonly checksums: Int32Array;
}

const DEFLATE_VOLUMES = defineTask("deflateVolumes", (request: DeflateRequest, { index }) => {
  const { voxels } = request, values = request.rows[index], volume = new Float32Array(request.size);
  for (let i = 0; i < voxels.length; i++) volume[voxels[i]] = values[i];
  const bytes = Buffer.from(volume.buffer), piece = deflatePiece(bytes);
  request.outputBuffers[index].set(piece);
  request.lengths[index] = piece.length;
  request.checksums[index] = zlib.crc32(bytes);
  [bytes, piece].forEach(releaseBuffer);
});

/**
 * Yields a gzip stream of `header` and one float32 volume per row, zero outside the voxels. `rows` must be in shared
 * memory.
 */
export async function* gzipVolumes(
  workers: Workers,
  header: Uint8Array,
  voxelSet: VoxelSet,
  rows: readonly Float32Array[],
): AsyncGenerator<Uint8Array> {
  const size = countVoxels(voxelSet.grid.shape),
    shift = computeShiftFactor(4 * size),
    batchSize = VOLUMES_PER_THREAD * workers.threads;
  const voxels = allocateShared(Int32Array, voxelSet.voxels.length),
    [lengths, checksums] = [0, 1].map(() => allocateShared(Int32Array, batchSize));
  // DEFLATE expands incompressible data by less than an eighth. Untouched pages are not resident.
  const outputBuffers = Array.from(lengths, () => allocateShared(Uint8Array, Math.ceil(4.5 * size) + 1024));
  voxels.set(voxelSet.voxels);
  let checksum = zlib.crc32(header);
  yield Buffer.concat([GZIP_HEADER, deflatePiece(Buffer.from(header))]);
  for (let first = 0; first < rows.length; first += batchSize) {
    const batchRows = rows.slice(first, first + batchSize);
    await workers.run(
      DEFLATE_VOLUMES,
      { size, voxels, rows: batchRows, outputBuffers, lengths, checksums },
      batchRows.length,
    );
    for (let i = 0; i < batchRows.length; i++) {
      checksum = multiplyPolynomials(checksum, shift) ^ checksums[i];
      yield outputBuffers[i].slice(0, lengths[i]);
    }
  }
  yield EMPTY_LAST_BLOCK;
  yield new Uint8Array(Uint32Array.of(checksum, header.length + 4 * size * rows.length).buffer);
}
