import { constants, createGunzip, createGzip, type Gzip, type ZlibOptions } from "node:zlib";
import { BoldrankError } from "../errors.ts";
import { createReadError, tryStat } from "./files.ts";

// Large enough to amortise the zlib call overhead, and small enough to stay in cache.
export const CHUNK_BYTES = 2 ** 18;
export const EMPTY_LAST_BLOCK = Uint8Array.of(3, 0);

export type Span = readonly [start: number, trailer: number];

/**
 * Frees a large buffer immediately, since garbage collection lets them accumulate in every thread. Small buffers are
 * skipped because they may be slices of Node's shared pool.
 */
export function releaseBuffer({ buffer }: Uint8Array): void {
  if (buffer.byteLength > 2 ** 15) (buffer as ArrayBuffer).transfer(0);
}

/** Yields the raw bytes of a file, or of the byte range `span`. The next iteration overwrites the yielded chunk. */
export function* readFileChunks(path: string, size: number = CHUNK_BYTES, span?: Span): Generator<Uint8Array> {
  const buffer = new Uint8Array(size);
  let file: Deno.FsFile | undefined;
  try {
    file = Deno.openSync(path);
    if (span) file.seekSync(span[0], Deno.SeekMode.Start);
    let remaining = span ? span[1] - span[0] : Infinity;
    for (let count; (count = file.readSync(buffer.subarray(0, remaining))); remaining -= count) {
      yield buffer.subarray(0, count);
    }
  } catch (error) {
    throw createReadError(path, error);
  } finally {
    file?.close();
    releaseBuffer(buffer);
  }
}

export type Chunks = AsyncIterable<Uint8Array> | Iterable<Uint8Array>;

/** Writes one chunk at a time to `codec`. With several chunks queued, zlib's output would depend on timing. */
async function* pipeThroughCodec(chunks: Chunks, codec: Gzip): AsyncGenerator<Uint8Array> {
  async function writeChunks(): Promise<void> {
    for await (const chunk of chunks) {
      await new Promise((resolve) => {
        // A destroyed codec never calls back, but the source must still be closed.
        codec.once("close", resolve).write(chunk, () => resolve(codec.off("close", resolve)));
      });
      if (codec.destroyed) return;
    }
    codec.end();
  }
  writeChunks().catch((error) => codec.destroy(error));
  yield* codec;
}

function isGzipped(path: string): boolean {
  // Opening a pipe would block until it has a writer, and reading its magic number would consume it.
  const info = tryStat(path);
  if (info && !info.isFile && !info.isDirectory) {
    const cause = "is a pipe or a device, but an image is read more than once. Save it to a file, and give that.";
    throw new BoldrankError("FILE_UNREADABLE", cause, path);
  }
  const [magic] = readFileChunks(path, 2);
  return magic?.[0] === 0x1f && magic[1] === 0x8b;
}

// DEFLATE's maximum compression ratio: a match of 258 bytes takes at least 2 bits.
const MAX_COMPRESSION_RATIO = 1032;

/** Returns an upper bound on the number of bytes that `readBytes` yields. */
export function getMaxInflatedSize(path: string): number {
  return (isGzipped(path) ? MAX_COMPRESSION_RATIO : 1) * (tryStat(path)?.size ?? Infinity);
}

/**
 * Returns the size of a gzip file, and the CRC-32 and uncompressed length (modulo 2³²) of its last member. Returns
 * undefined for other files.
 */
export function readGzipTrailer(path: string): Record<"size" | "checksum" | "length", number> | undefined {
  const size = tryStat(path)?.size ?? 0;
  if (size < 8 || !isGzipped(path)) return;
  const [trailer] = readFileChunks(path, 8, [size - 8, size]), [checksum, length] = new Uint32Array(trailer.buffer);
  return { size, checksum, length };
}

export function createGzipError(path: string, isTruncated: boolean = false): BoldrankError {
  const cause = isTruncated
    ? "is truncated: its gzip stream ends early."
    : "is corrupt: its gzip stream fails its checksum, or cannot be inflated.";
  return new BoldrankError("IMAGE_DAMAGED", `${cause} Copy or download it again.`, path);
}

/**
 * Decompresses `chunks` of the file at `path`. A yielded chunk is valid only until the next iteration.
 * @throws {BoldrankError} `IMAGE_DAMAGED` if the stream is truncated or corrupt.
 */
export async function* inflateChunks(path: string, chunks: Chunks, codec: Gzip): AsyncGenerator<Uint8Array> {
  let previous: Uint8Array | undefined;
  try {
    for await (const chunk of pipeThroughCodec(chunks, codec)) {
      // zlib allocates a new output buffer when one is full.
      if (previous && previous.buffer !== chunk.buffer) releaseBuffer(previous);
      yield previous = chunk;
    }
  } catch (error) {
    if (error instanceof BoldrankError) throw error;
    throw createGzipError(path, (error as { code?: string }).code === "Z_BUF_ERROR");
  } finally {
    if (previous) releaseBuffer(previous);
  }
}

/** Yields a file's bytes, decompressed if it is gzipped. A yielded chunk is valid only until the next iteration. */
export async function* readBytes(path: string, chunkSize: number = CHUNK_BYTES): AsyncGenerator<Uint8Array> {
  const chunks = readFileChunks(path, chunkSize);
  yield* isGzipped(path) ? inflateChunks(path, chunks, createGunzip({ chunkSize })) : chunks;
}

/**
 * Noisy images have few repeats except runs of zeros, so run-length encoding is up to twice as fast at a similar size.
 */
export const RLE_OPTIONS: ZlibOptions = { level: 1, strategy: constants.Z_RLE };

export function gzip(chunks: Chunks): AsyncGenerator<Uint8Array> {
  return pipeThroughCodec(chunks, createGzip({ ...RLE_OPTIONS, chunkSize: CHUNK_BYTES }));
}
