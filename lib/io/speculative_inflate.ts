// Workers speculatively inflate later byte ranges of a gzip file, with zeros in place of the unknown preceding window.
import { clamp } from "../compute/linalg/statistics.ts";
import { allocateShared } from "../compute/threads/series.ts";
import { defineTask } from "../compute/threads/task.ts";
import type { Workers } from "../compute/threads/workers.ts";
import { CHUNK_BYTES, readFileChunks, type Span } from "./bytes.ts";
import { findBlockStart, resumeInflation, WINDOW_BYTES } from "./deflate_blocks.ts";

// Limits on a chunk's compressed and inflated size. Speculative output converges within 0.25 MiB for floats and 1 MiB
// for integers, so larger chunks only cost memory.
const MAX_CHUNK_BYTES = { compressed: 6 * 2 ** 20, inflated: 16 * 2 ** 20 };
/** Above this compression ratio, a chunk holds too few blocks to reliably include a byte-aligned one. */
export const MAX_PARALLEL_COMPRESSION_RATIO = 16;
// The calling thread cannot consume more concurrent chunks than this.
const MAX_PENDING_CHUNKS = 5;

interface Request {
  readonly path: string;
  readonly approximateSpan: Span;
  readonly outputBuffer: ArrayBuffer;
  /**
   * PENDING, CLAIMED or DONE, in shared memory. Messages would arrive too late, since inflating blocks the event loop.
   */
  readonly state: Int32Array;
}

const [PENDING, CLAIMED, DONE] = [0, 1, 2];

/** Atomically claims a pending request. Returns false if another thread claimed it first. */
function tryClaim(state: Int32Array): boolean {
  return Atomics.compareExchange(state, 0, PENDING, CLAIMED) === PENDING;
}

/** A worker's output for the compressed byte range `span`. `span` is undefined if inflation failed. */
export interface SpeculativeChunk {
  readonly span?: Span;
  readonly output: Uint8Array<ArrayBuffer>;
}

async function inflateSpeculatively({ path, approximateSpan, outputBuffer }: Request): Promise<SpeculativeChunk> {
  const [start, end] = approximateSpan.map((offset) =>
    findBlockStart(path, offset, offset + (approximateSpan[1] - approximateSpan[0]) / 2)
  );
  const output = new Uint8Array(outputBuffer), zeros = new Uint8Array(WINDOW_BYTES);
  if (start === undefined || end === undefined) return { output };
  let length = 0;
  try {
    for await (
      const chunk of resumeInflation(path, zeros, readFileChunks(path, CHUNK_BYTES, [start, end]), CHUNK_BYTES)
    ) {
      output.set(chunk, length);
      length += chunk.length;
    }
    return { span: [start, end], output: output.subarray(0, length) };
  } catch {
    // A false block start, an output buffer overflow or a corrupt file. The calling thread detects corruption itself.
    return { output };
  }
}

const INFLATE_SPECULATIVELY = defineTask("inflateSpeculatively", async (request: Request) => {
  if (tryClaim(request.state)) {
    return await inflateSpeculatively(request).finally(() => Atomics.store(request.state, 0, DONE));
  }
});

/**
 * Schedules speculative chunks on the workers. The gaps between chunks adapt so that the calling thread, which inflates
 * them, has an equal load.
 */
export class SpeculativeInflater {
  #pending: { from: number; state: Int32Array; result: Promise<SpeculativeChunk | undefined> }[] = [];
  #chunkBytes: number;
  #outputBufferBytes: number;
  #gapBytes: number;
  #nextOffset: number;

  constructor(readonly workers: Workers, readonly path: string, readonly size: number, length: number) {
    const compressionRatio = length / size;
    this.#nextOffset = this.#chunkBytes = Math.round(
      Math.min(MAX_CHUNK_BYTES.inflated / compressionRatio, MAX_CHUNK_BYTES.compressed),
    );
    this.#gapBytes = this.#chunkBytes / workers.threads;
    // Untouched pages are not resident, so the spare capacity is free.
    this.#outputBufferBytes = Math.ceil(2 * compressionRatio * this.#chunkBytes);
    for (let i = 0; i < Math.min(workers.threads, MAX_PENDING_CHUNKS); i++) this.scheduleChunk();
  }

  scheduleChunk(outputBuffer: ArrayBuffer = new ArrayBuffer(this.#outputBufferBytes)): void {
    const { path } = this,
      from = this.#nextOffset,
      approximateSpan: Span = [from, from + this.#chunkBytes],
      state = allocateShared(Int32Array, 1);
    if (approximateSpan[1] > this.size) return void outputBuffer.transfer(0);
    const result = this.workers.offload(INFLATE_SPECULATIVELY, { path, approximateSpan, outputBuffer, state }, [
      outputBuffer,
    ]);
    // If the result is never awaited, a worker failure is reported by the next pass.
    result.catch(() => {});
    this.#pending.push({ from, state, result });
    this.#nextOffset = approximateSpan[1] + Math.round(this.#gapBytes);
  }

  /** A lower bound on the file offset at which the next chunk starts. */
  get from(): number | undefined {
    return this.#pending[0]?.from;
  }

  /** Dequeues the next chunk. If no worker has claimed it yet, cancels it and returns undefined. */
  takeChunk(): Promise<SpeculativeChunk | undefined> | undefined {
    const { state, result } = this.#pending.shift()!, isDone = Atomics.load(state, 0) === DONE;
    if (tryClaim(state)) return;
    this.#gapBytes = clamp(this.#gapBytes + (isDone ? -1 : 1) * this.#chunkBytes / 16, 0, this.#chunkBytes);
    return result;
  }
}
