// A pool of shared memory. Buffers are reused because workers release a SharedArrayBuffer only on garbage collection.
import { CACHE_LINE_BYTES, roundUp } from "../kernels/scratch.ts";
import { allocateShared } from "./series.ts";

/** A buffer whose allocations are stacked. */
interface Block {
  readonly buffer: SharedArrayBuffer;
  /** The end offset of each live allocation, in bytes. */
  readonly ends: Set<number>;
  /** The largest end offset ever allocated. Pages beyond it are not resident. */
  highWaterMark: number;
}

// Filling this many bytes takes longer than a garbage collection.
const MIN_BYTES_FOR_GC = 2 ** 24;

const getStackTop = ({ ends }: Block): number => Math.max(0, ...ends);

export class Pool {
  /** Called before a large block is allocated, so that the block can reuse the freed memory. */
  collectGarbage?: () => void;
  #blocks: Block[] = [];

  /** Returns the block in which an allocation of `bytes` touches the fewest new pages. */
  #selectBlock(bytes: number): Block {
    const getCost = (block: Block): number => Math.max(0, getStackTop(block) + bytes - block.highWaterMark);
    const [best] = this.#blocks.filter((block) => getStackTop(block) + bytes <= block.buffer.byteLength)
      .sort((a, b) => getCost(a) - getCost(b) || a.highWaterMark - b.highWaterMark);
    if (best) return best;
    // The new block replaces the idle ones. Its spare capacity lets a larger allocation reuse it.
    this.#blocks = this.#blocks.filter(({ ends }) => ends.size > 0);
    if (bytes > MIN_BYTES_FOR_GC) this.collectGarbage?.();
    const { buffer } = allocateShared(Uint8Array<SharedArrayBuffer>, Math.ceil(1.5 * bytes));
    this.#blocks.push({ buffer, ends: new Set(), highWaterMark: 0 });
    return this.#blocks.at(-1)!;
  }

  /** Calls `callback` with an uninitialised array, which is released when the returned promise settles. */
  async acquire<Acquired, T>(
    ArrayType: { new (buffer: SharedArrayBuffer, start: number, length: number): Acquired; BYTES_PER_ELEMENT: number },
    length: number,
    callback: (array: Acquired) => Promise<T>,
  ): Promise<T> {
    const bytes = roundUp(ArrayType.BYTES_PER_ELEMENT * length + 1, CACHE_LINE_BYTES), block = this.#selectBlock(bytes);
    const start = getStackTop(block), end = start + bytes;
    block.ends.add(end);
    block.highWaterMark = Math.max(block.highWaterMark, end);
    try {
      return await callback(new ArrayType(block.buffer, start, length));
    } finally {
      block.ends.delete(end);
    }
  }
}
