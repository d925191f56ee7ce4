// Inflates a single gzip member in parallel.
//
// DEFLATE refers back to the last 32 KiB of output, so a range in the middle of a file cannot be inflated exactly on
// its own. A worker inflates it with a window of zeros, and in noisy data the resulting errors soon stop propagating.
// The calling thread re-inflates the start of the range with the true window until 32 KiB match. The worker's output is
// exact from there on.
import { Buffer } from "node:buffer";
import zlib from "node:zlib";
import type { Workers } from "../compute/threads/workers.ts";
import { CHUNK_BYTES, createGzipError, inflateChunks, readFileChunks, readGzipTrailer } from "./bytes.ts";
import { resumeInflation, WINDOW_BYTES } from "./deflate_blocks.ts";
import { MAX_PARALLEL_COMPRESSION_RATIO, type SpeculativeChunk, SpeculativeInflater } from "./speculative_inflate.ts";

// A smaller file is almost fully read by the time that a worker has started.
const MIN_FILE_BYTES = 2 ** 25;
// Small, so that a match is detected soon after it begins.
const COMPARISON_CHUNK_BYTES = 4 * WINDOW_BYTES;
const ALLOW_TRUNCATED_INPUT = { finishFlush: zlib.constants.Z_SYNC_FLUSH };

/** Yields the exact output of a speculative chunk, given the true preceding `window`. */
async function* correctChunk(
  path: string,
  { span, output }: SpeculativeChunk,
  window: Uint8Array,
): AsyncGenerator<Uint8Array> {
  let length = 0;
  for await (const chunk of resumeInflation(
    path,
    window,
    readFileChunks(path, COMPARISON_CHUNK_BYTES, span),
    COMPARISON_CHUNK_BYTES,
  )) {
    length += chunk.length;
    const last = chunk.subarray(-WINDOW_BYTES);
    const matches = last.length === WINDOW_BYTES &&
      !Buffer.compare(last, output.subarray(length - last.length, length));
    yield chunk;
    if (matches) break;
  }
  // Yield small pieces, so that each is still in cache when the consumer reads it.
  for (; length < output.length; length += CHUNK_BYTES) yield output.subarray(length, length + CHUNK_BYTES);
}

async function* mergeChunks(inflater: SpeculativeInflater, window: Uint8Array): AsyncGenerator<Uint8Array> {
  const { path } = inflater;
  for (let position = 0;;) {
    let reachedChunk: SpeculativeChunk | undefined;
    const readUntilChunk = async function* (): AsyncGenerator<Uint8Array> {
      for (let from; (from = inflater.from) !== undefined;) {
        yield* readFileChunks(path, CHUNK_BYTES, [position, position = Math.max(position, from)]);
        const chunk = await inflater.takeChunk();
        if (chunk?.span && chunk.span[0] >= position) {
          reachedChunk = chunk;
          return yield* readFileChunks(path, CHUNK_BYTES, [position, chunk.span[0]]);
        }
        inflater.scheduleChunk(chunk?.output.buffer);
      }
      yield* readFileChunks(path, CHUNK_BYTES, [position, Infinity]);
    };
    yield* position === 0
      ? inflateChunks(path, readUntilChunk(), zlib.createGunzip({ ...ALLOW_TRUNCATED_INPUT, chunkSize: CHUNK_BYTES }))
      : resumeInflation(path, window, readUntilChunk(), CHUNK_BYTES);
    if (!reachedChunk) return;
    yield* correctChunk(path, reachedChunk, window);
    position = reachedChunk.span![1];
    inflater.scheduleChunk(reachedChunk.output.buffer);
  }
}

/**
 * Whether the file is a single gzip member of `length` inflated bytes, and large and incompressible enough to benefit.
 */
export function canInflateInParallel(workers: Workers, path: string, length: number): boolean {
  if (workers.threads === 1) return false;
  const trailer = readGzipTrailer(path);
  return trailer?.length === length % 2 ** 32 &&
    trailer.size > Math.max(MIN_FILE_BYTES, length / MAX_PARALLEL_COMPRESSION_RATIO);
}

/** Like `readBytes`, for a file that passes `canInflateInParallel`. */
export async function* gunzipInThreads(workers: Workers, path: string, length: number): AsyncGenerator<Uint8Array> {
  const { size, checksum: expected } = readGzipTrailer(path)!, window = new Uint8Array(WINDOW_BYTES);
  let checksum = 0;
  for await (const chunk of mergeChunks(new SpeculativeInflater(workers, path, size, length), window)) {
    const last = chunk.subarray(-WINDOW_BYTES);
    window.copyWithin(0, last.length).set(last, WINDOW_BYTES - last.length);
    checksum = zlib.crc32(chunk, checksum);
    yield chunk;
  }
  if (checksum !== expected) throw createGzipError(path);
}
