import { Buffer } from "node:buffer";
import { BoldrankError, withErrorPath } from "../errors.ts";
import { countVoxels } from "../image/grid.ts";
import { calibrate, type Image } from "../image/image.ts";
import type { Workers } from "../compute/threads/workers.ts";
import { getMaxInflatedSize, gzip, readBytes, readGzipTrailer } from "../io/bytes.ts";
import { tryStat } from "../io/files.ts";
import { formatHeader, type Header, HEADER_BYTES, parseHeader } from "./nifti_header.ts";
import { canInflateInParallel, gunzipInThreads } from "../io/threaded_gunzip.ts";
import { writeFileAtomic } from "../io/write.ts";

const PAIR_EXTENSION = /\.(hdr|img)(\.gz)?$/i;
// Data after the last volume are read only to reach the gzip checksum.
const MAX_TRAILING_BYTES = 2 ** 24;

/** Returns the path of the .hdr or .img file of a pair, gzipped or not, in the same letter case as `path`. */
function getPairPath(path: string, extension: "hdr" | "img"): string {
  const match = PAIR_EXTENSION.exec(path);
  if (!match || match[1].toLowerCase() === extension) return path;
  const matchCase = (text: string): string => match[1] === match[1].toUpperCase() ? text.toUpperCase() : text;
  const uncompressedPath = path.slice(0, match.index) + matchCase(`.${extension}`),
    names = [uncompressedPath + (match[2] ?? ""), uncompressedPath, uncompressedPath + matchCase(".gz")];
  return names.find((name) => tryStat(name, false)) ?? names[0];
}

/** Returns `path`, and the other file of its .hdr/.img pair if it has one. */
export function listImageFiles(path: string): string[] {
  return [...new Set([getPairPath(path, "hdr"), getPairPath(path, "img")])];
}

/** Reads at least the first `length` bytes of a file, or all of a shorter file. */
export async function readStart(path: string, length: number): Promise<Uint8Array> {
  const chunks: Buffer[] = [];
  let total = 0;
  for await (const chunk of readBytes(path, Math.min(2 * length, 2 ** 16))) {
    chunks.push(Buffer.from(chunk));
    if ((total += chunk.length) >= length) break;
  }
  return new Uint8Array(Buffer.concat(chunks));
}

export function readHeader(path: string): Promise<Header> {
  return withErrorPath(path, async () => parseHeader(await readStart(getPairPath(path, "hdr"), HEADER_BYTES)));
}

/**
 * Returns a function that decodes the current bytes of `buffer` to numbers. It byte-swaps `buffer` in place if needed.
 */
export function createDecoder(
  { StoredArray, littleEndian }: Pick<Header, "StoredArray" | "littleEndian">,
  buffer: ArrayBuffer,
): () => ArrayLike<number> {
  const swap = ({ 2: "swap16", 4: "swap32", 8: "swap64" } as const)[StoredArray.BYTES_PER_ELEMENT];
  const values = new StoredArray(buffer);
  return () => {
    if (!littleEndian && swap) Buffer.from(buffer)[swap]();
    return typeof values[0] === "bigint" ? Float64Array.from(values, Number) : values as ArrayLike<number>;
  };
}

function getContentBytes({ grid, volumes, StoredArray, dataOffset }: Header): number {
  return dataOffset + countVoxels(grid.shape) * StoredArray.BYTES_PER_ELEMENT * volumes;
}

/** Yields the stored values of each volume. `workers`, if given, inflate the file in parallel. */
export async function* streamVolumes(
  path: string,
  header: Header,
  workers?: Workers,
): AsyncGenerator<ArrayLike<number>> {
  const length = getContentBytes(header), isParallel = workers && canInflateInParallel(workers, path, length);
  const volume = new Uint8Array(countVoxels(header.grid.shape) * header.StoredArray.BYTES_PER_ELEMENT);
  const decode = createDecoder(header, volume.buffer);
  let bytesToSkip = header.dataOffset, filled = 0, volumeCount = 0, trailing = 0;
  for await (const chunk of isParallel ? gunzipInThreads(workers, path, length) : readBytes(path)) {
    let offset = Math.min(bytesToSkip, chunk.length);
    bytesToSkip -= offset;
    while (offset < chunk.length && volumeCount < header.volumes) {
      const piece = chunk.subarray(offset, offset + volume.length - filled);
      volume.set(piece, filled);
      offset += piece.length;
      filled = (filled + piece.length) % volume.length;
      if (filled > 0) continue;
      volumeCount++;
      yield decode();
    }
    if ((trailing += chunk.length - offset) > MAX_TRAILING_BYTES) break;
  }
  if (volumeCount < header.volumes) {
    throw createTruncationError(path, `it holds ${volumeCount} of its ${describeVolumeCount(header)}`);
  }
}

function describeVolumeCount({ volumes, isCifti }: Header): string {
  return `${volumes} ${isCifti ? "rows" : "volumes"}`;
}

function createTruncationError(path: string, cause: string): BoldrankError {
  return new BoldrankError("IMAGE_DAMAGED", `is truncated: ${cause}. Copy or download it again.`, path);
}

/**
 * Throws if a gzipped image is truncated. Gzip ends with the uncompressed length, so the file is read in full only if
 * that differs from the size that the header implies.
 */
export async function checkGzipTrailer(path: string): Promise<void> {
  if (!/\.nii\.gz$/i.test(path)) return;
  const header = await readHeader(path);
  if (readGzipTrailer(path)?.length === getContentBytes(header) % 2 ** 32) return;
  for await (const _ of streamVolumes(path, header));
}

/** Throws if the file is too small for the size in its header. Call it before allocating memory for that size. */
export function checkSize(path: string, header: Header): void {
  const { grid, volumes, StoredArray, dataOffset } = header;
  const volumeBytes = countVoxels(grid.shape) * StoredArray.BYTES_PER_ELEMENT;
  const maximum = Math.max(0, Math.floor((getMaxInflatedSize(path) - dataOffset) / volumeBytes));
  if (maximum < volumes) {
    throw createTruncationError(path, `it holds at most ${maximum} of its ${describeVolumeCount(header)}`);
  }
}

/**
 * Opens a NIfTI-1 or NIfTI-2 image. Only the header is read until the image is streamed.
 * @param validate Called with the image as the header describes it, before the file size is checked. It may throw.
 */
export async function openNifti(path: string, validate?: (image: Image) => void): Promise<Image> {
  return createNiftiImage(path, await readHeader(path), validate);
}

export function createNiftiImage(path: string, header: Header, validate?: (image: Image) => void): Image {
  if (header.isCifti) throw new BoldrankError("IMAGE_UNSUPPORTED", "is a CIFTI file, where a volume is needed.", path);
  if (header.isPair && !PAIR_EXTENSION.test(path)) {
    throw new BoldrankError("NOT_NIFTI", "is the header of a NIfTI pair. Name it .hdr, next to its .img file.", path);
  }
  const { grid, volumes, repetitionTime, calibration } = header,
    dataPath = header.isPair ? getPairPath(path, "img") : path;
  const image: Image = {
    path,
    grid,
    volumes,
    repetitionTime,
    calibration,
    stream: (workers) => streamVolumes(dataPath, header, workers),
  };
  validate?.(image);
  checkSize(dataPath, header);
  return image;
}

/** Writes `image` as float32, or as uint8 if it is one uncalibrated volume of bytes. A `path` ending in .gz is gzipped. */
export function writeNifti(path: string, image: Image): Promise<void> {
  async function* generateBytes(): AsyncGenerator<Uint8Array> {
    let isFirstVolume = true;
    for await (const volume of image.stream()) {
      const isUint8 = image.volumes === 1 && volume instanceof Uint8Array && !image.calibration;
      if (isFirstVolume) yield formatHeader(image, isUint8);
      isFirstVolume = false;
      yield isUint8 ? new Uint8Array(volume) : new Uint8Array(calibrate(new Float32Array(volume), image).buffer);
    }
  }
  return writeFileAtomic(path, () => /\.gz$/i.test(path) ? gzip(generateBytes()) : generateBytes());
}
