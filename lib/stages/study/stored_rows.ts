// The intermediate file of one run's maps, which keeps a study's memory independent of its number of runs.
// Layout: the byte length of a JSON header as int32, the header, the voxel indices as int32, and the rows as float32.
import { BoldrankError } from "../../errors.ts";
import { createReadError, tryStat } from "../../io/files.ts";
import { VERSION } from "../../version.ts";

interface Header<Metadata> {
  readonly version: string;
  readonly rows: number;
  readonly columns: number;
  readonly metadata: Metadata;
}

/** The location and shape of the stored data. It holds no file handle. */
export interface StoredRows {
  readonly path: string;
  readonly rows: number;
  readonly columns: number;
  /** The byte offset of the voxel indices. */
  readonly offset: number;
}

const getBytes = ({ buffer, byteOffset, byteLength }: ArrayBufferView): Uint8Array =>
  new Uint8Array(buffer, byteOffset, byteLength);

export function writeStoredRows(
  path: string,
  metadata: unknown,
  voxels: Int32Array,
  rows: readonly Float32Array[],
): void {
  const header: Header<unknown> = { version: VERSION, rows: rows.length, columns: voxels.length, metadata };
  const text = new TextEncoder().encode(JSON.stringify(header));
  const file = Deno.openSync(path, { write: true, create: true, truncate: true });
  try {
    for (const bytes of [Int32Array.of(text.length), text, voxels, ...rows].map(getBytes)) {
      for (let written = 0; written < bytes.length;) written += file.writeSync(bytes.subarray(written));
    }
  } finally {
    file.close();
  }
}

function createDamageError(path: string): BoldrankError {
  return new BoldrankError(
    "IMAGE_DAMAGED",
    "is truncated, or is from another release. Repeat the step that wrote it.",
    path,
  );
}

function readAt<T extends ArrayBufferView>(path: string, offset: number, outputBuffer: T): T {
  const bytes = getBytes(outputBuffer);
  let file: Deno.FsFile | undefined, byteCount = 0;
  try {
    file = Deno.openSync(path);
    file.seekSync(offset, Deno.SeekMode.Start);
    for (let count; byteCount < bytes.length && (count = file.readSync(bytes.subarray(byteCount)));) byteCount += count;
  } catch (error) {
    throw createReadError(path, error);
  } finally {
    file?.close();
  }
  if (byteCount < bytes.length) throw createDamageError(path);
  return outputBuffer;
}

export function openStoredRows<Metadata>(path: string): { stored: StoredRows; metadata: Metadata } {
  const [length] = readAt(path, 0, new Uint32Array(1));
  const header: Header<Metadata> = JSON.parse(new TextDecoder().decode(readAt(path, 4, new Uint8Array(length))));
  if (header.version !== VERSION) throw createDamageError(path);
  if (tryStat(path)!.size !== 4 + length + 4 * header.columns * (1 + header.rows)) throw createDamageError(path);
  return {
    stored: { path, rows: header.rows, columns: header.columns, offset: 4 + length },
    metadata: header.metadata,
  };
}

export function readStoredVoxels({ path, offset, columns }: StoredRows): Int32Array {
  return readAt(path, offset, new Int32Array(columns));
}

/** Fills `outputBuffer` with consecutive rows, starting at the row index `first`. */
export function readStoredRows(
  { path, offset, columns }: StoredRows,
  first: number,
  outputBuffer: Float32Array,
): Float32Array {
  return readAt(path, offset + 4 * columns * (1 + first), outputBuffer);
}
