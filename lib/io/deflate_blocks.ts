// Finds block boundaries in the middle of a DEFLATE stream (RFC 1951, 3.2.7). One block in eight is byte-aligned. A
// dynamic block's header describes three Huffman codes, and random bytes almost never describe complete codes.
import { Buffer } from "node:buffer";
import { createInflateRaw } from "node:zlib";
import { type Chunks, EMPTY_LAST_BLOCK, inflateChunks, readFileChunks, releaseBuffer } from "./bytes.ts";

/** The maximum distance of a DEFLATE back-reference. */
export const WINDOW_BYTES = 2 ** 15;
// An upper bound on the size of a block header.
const MAX_HEADER_BYTES = 600;
// The code-length code encodes the lengths of the other two codes. Its own lengths are stored in this order.
const CODE_LENGTH_ORDER = [16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15];
// Symbols 16 to 18 of the code-length code are repeats: [extra bits, minimum repeat count].
const REPEAT_CODES = [[2, 3], [3, 3], [7, 11]];
const KRAFT_TOTAL = 2 ** 15;

/** Reads `count` bits (at most 9) at the bit offset `position`. */
function readBits(bytes: Uint8Array, position: number, count: number): number {
  return (bytes[position >> 3] | bytes[(position >> 3) + 1] << 8) >> (position & 7) & (1 << count) - 1;
}

/** Returns the Kraft weight of a codeword of `length` bits, scaled by KRAFT_TOTAL. Length 0 marks an unused symbol. */
function getKraftWeight(length: number): number {
  return KRAFT_TOTAL >> length & KRAFT_TOTAL - 1;
}

const TRIPLE_KRAFT_WEIGHTS = Int32Array.from(
  { length: 512 },
  (_, i) => getKraftWeight(i & 7) + getKraftWeight(i >> 3 & 7) + getKraftWeight(i >> 6),
);

/** Whether the code lengths at bit offset `offset` describe complete literal and distance codes. */
function hasCompleteCodes(
  bytes: Uint8Array,
  offset: number,
  codeLengths: Uint8Array,
  literals: number,
  total: number,
): boolean {
  // Canonical Huffman codewords are assigned in order of increasing length.
  const symbols = [], counts = new Uint8Array(8), kraftSum = [0, 0];
  for (let length = 1; length < 8; length++) {
    for (let symbol = -1; (symbol = codeLengths.indexOf(length, symbol + 1)) >= 0; counts[length]++) {
      symbols.push(symbol);
    }
  }
  for (let decodedCount = 0, last = 0; decodedCount < total && kraftSum[0] <= KRAFT_TOTAL;) {
    let word = readBits(bytes, offset++, 1), symbolOffset = 0;
    for (let length = 1; word >= counts[length]; symbolOffset += counts[length++]) {
      word = 2 * (word - counts[length]) + readBits(bytes, offset++, 1);
    }
    const symbol = symbols[symbolOffset + word], [bits, minimum] = REPEAT_CODES[symbol - 16] ?? [0, 1];
    if (symbol !== 16) last = symbol < 16 ? symbol : 0;
    for (const end = decodedCount + minimum + readBits(bytes, offset, bits); decodedCount < end;) {
      kraftSum[+(decodedCount++ >= literals)] += getKraftWeight(last);
    }
    offset += bits;
  }
  return kraftSum[0] === KRAFT_TOTAL && kraftSum[1] === KRAFT_TOTAL;
}

function isHeader(bytes: Uint8Array, offset: number): boolean {
  const literals = 257 + readBits(bytes, 8 * offset + 3, 5), distances = 1 + readBits(bytes, 8 * offset + 8, 5);
  const storedCount = 4 + readBits(bytes, 8 * offset + 13, 4), start = 8 * offset + 17;
  let kraftSum = 0;
  for (let i = 0; i < storedCount; i += 3) {
    kraftSum += TRIPLE_KRAFT_WEIGHTS[readBits(bytes, start + 3 * i, 3 * Math.min(3, storedCount - i))];
  }
  if (kraftSum !== KRAFT_TOTAL || literals > 286 || distances > 30) return false;
  const codeLengths = new Uint8Array(CODE_LENGTH_ORDER.length);
  for (let i = 0; i < storedCount; i++) codeLengths[CODE_LENGTH_ORDER[i]] = readBits(bytes, start + 3 * i, 3);
  return hasCompleteCodes(bytes, start + 3 * storedCount, codeLengths, literals, literals + distances);
}

/**
 * Returns the offset of the first byte-aligned header, or −1. As a fast filter, bits 0 to 2 must mark a non-final
 * dynamic block, and bit 16 must be set: any block of image data stores at least 12 code-length code lengths.
 */
function findFirstHeader(bytes: Uint8Array): number {
  for (let offset = 0, end = bytes.length - MAX_HEADER_BYTES; offset < end; offset++) {
    if ((bytes[offset] & 7 | (bytes[offset + 2] & 1) << 3) === 0b1100 && isHeader(bytes, offset)) return offset;
  }
  return -1;
}

/** Returns the first byte offset found in [from, to) at which a block appears to start. */
export function findBlockStart(path: string, from: number, to: number): number | undefined {
  for (const bytes of readFileChunks(path, 2 ** 16, [from, to])) {
    const offset = findFirstHeader(bytes);
    if (offset >= 0) return from + offset;
    from += bytes.length;
  }
}

// The header of a stored block of WINDOW_BYTES. Deno's zlib ignores the dictionary option, so the window is passed as a
// stored block.
const STORED_WINDOW = Uint8Array.of(0, 0, 0x80, 0xff, 0x7f);

/** Inflates complete DEFLATE `blocks`, given the `window` of output that precedes them. */
export async function* resumeInflation(
  path: string,
  window: Uint8Array,
  blocks: Chunks,
  chunkSize: number,
): AsyncGenerator<Uint8Array> {
  const start = Buffer.concat([STORED_WINDOW, window]);
  async function* generateInput(): AsyncGenerator<Uint8Array> {
    yield start;
    releaseBuffer(start);
    yield* blocks;
    // This terminates the stream only at a true block boundary, so a false end offset raises an error.
    yield EMPTY_LAST_BLOCK;
  }
  let bytesToSkip = WINDOW_BYTES;
  for await (const chunk of inflateChunks(path, generateInput(), createInflateRaw({ chunkSize }))) {
    yield chunk.subarray(bytesToSkip);
    bytesToSkip = Math.max(0, bytesToSkip - chunk.length);
  }
}
