// GIFTI: XML with one data array per volume, or one array for the entire run.
import { Buffer } from "node:buffer";
import { dirname, resolve } from "node:path";
import { unzipSync } from "node:zlib";
import { BoldrankError } from "../errors.ts";
import { createSurfaceGrid } from "../image/grid.ts";
import type { Image } from "../image/image.ts";
import type { Hemisphere } from "../image/surface.ts";
import { readBytes } from "../io/bytes.ts";
import { createReadError, tryStat } from "../io/files.ts";
import { createDecoder } from "./nifti.ts";
import { findDataType, MAX_VOXELS } from "./nifti_header.ts";
import { parseHemisphere } from "./surface_names.ts";
import { type Attributes, createDamagedFileError, createXmlReader } from "./xml.ts";

interface DataArray {
  readonly attributes: Attributes;
  readonly text: string;
  /** The root element's attributes. `metadata` holds the entries parsed so far. */
  readonly file: Attributes;
  readonly metadata: ReadonlyMap<string, string>;
}

const HEMISPHERES = new Map<string | undefined, Hemisphere>([["CortexLeft", "L"], ["CortexRight", "R"]]);
const METADATA_KEYS = ["AnatomicalStructurePrimary", "TimeStep"];
const UNSUPPORTED_INTENTS = new Map<string | undefined, string>([
  ["NIFTI_INTENT_POINTSET", "a mesh"],
  ["NIFTI_INTENT_TRIANGLE", "a mesh"],
  ["NIFTI_INTENT_NODE_INDEX", "a sparse list of vertices"],
]);

// Limits on the text buffered per array, since a small gzipped file can inflate to any size.
const MAX_MARKUP_BYTES = 2 ** 23;
const MAX_BYTES_PER_VALUE = 48;
const MAX_ARRAY_BYTES = 500 * 2 ** 20;

async function* readDataArrays(path: string): AsyncGenerator<DataArray> {
  const parsedArrays: DataArray[] = [], metadata = new Map<string, string>(), utf8 = new TextDecoder();
  let key = "", data = "", bufferedBytes = 0;
  const reader = createXmlReader(path, ({ name, attributes, text }, [root]) => {
    if (name === "Name") key = text.trim();
    if (name === "Value" && METADATA_KEYS.includes(key)) metadata.set(key, text.trim());
    if (name === "Data") data = text;
    if (name !== "DataArray") return;
    parsedArrays.push({ attributes, text: data, file: root?.attributes ?? {}, metadata });
    [data, bufferedBytes] = ["", 0];
  });
  for await (const chunk of readBytes(path)) {
    bufferedBytes += chunk.length;
    reader.write(utf8.decode(chunk, { stream: true }));
    const { Dim0, Dim1 } = reader.open.find(({ name }) => name === "DataArray")?.attributes ?? {};
    const values = (Number(Dim0) || 0) * (Number(Dim1) || 1), inData = reader.open.at(-1)?.name === "Data";
    // Tags may follow an array's data, so the data allowance applies until the array closes.
    if (
      bufferedBytes > Math.min(MAX_MARKUP_BYTES + (inData || data ? MAX_BYTES_PER_VALUE * values : 0), MAX_ARRAY_BYTES)
    ) {
      throw new BoldrankError(
        "PAST_LIMIT",
        "holds far more text than its arrays need, or an array of over 500 MiB.",
        path,
      );
    }
    yield* parsedArrays.splice(0);
  }
  reader.close();
}

/** Returns the array's vertex count and volume count. */
function parseShape(path: string, { Dimensionality, Dim0, Dim1, Intent }: Attributes): [number, number] {
  if (UNSUPPORTED_INTENTS.has(Intent)) {
    const cause = `holds ${
      UNSUPPORTED_INTENTS.get(Intent)
    }. Give a func.gii with a value for every vertex, and nothing else.`;
    throw new BoldrankError("IMAGE_UNSUPPORTED", cause, path);
  }
  const vertices = Number(Dim0), volumes = Dimensionality === "1" ? 1 : Dimensionality === "2" ? Number(Dim1) : NaN;
  if (![vertices, volumes].every((n) => Number.isInteger(n) && n > 0)) {
    throw createDamagedFileError(path, "an array's dimensions are neither vertices, nor vertices by volumes");
  }
  if (vertices * volumes <= MAX_VOXELS) return [vertices, volumes];
  throw new BoldrankError("PAST_LIMIT", `has an array past the limit of ${MAX_VOXELS} values.`, path);
}

function readExternalBytes(
  path: string,
  { ExternalFileName = "", ExternalFileOffset }: Attributes,
  length: number,
): Uint8Array {
  const externalPath = resolve(dirname(path), ExternalFileName),
    offset = Number(ExternalFileOffset || 0),
    info = tryStat(externalPath);
  if (!info?.isFile) {
    throw createDamagedFileError(
      path,
      `its data are in ${JSON.stringify(ExternalFileName)}, which was not found in the same directory`,
    );
  }
  if (!(Number.isInteger(offset) && offset >= 0 && offset + length <= info.size)) return new Uint8Array();
  const bytes = new Uint8Array(length);
  let file: Deno.FsFile | undefined, filled = 0;
  try {
    file = Deno.openSync(externalPath);
    file.seekSync(offset, Deno.SeekMode.Start);
    for (let count; filled < length && (count = file.readSync(bytes.subarray(filled)));) filled += count;
  } catch (error) {
    throw createReadError(externalPath, error);
  } finally {
    file?.close();
  }
  return bytes.subarray(0, filled);
}

function readStoredBytes(path: string, { attributes, text }: DataArray, length: number): Uint8Array {
  const { Encoding } = attributes;
  if (Encoding === "ExternalFileBinary") return readExternalBytes(path, attributes, length);
  if (Encoding === "Base64Binary") return Buffer.from(text, "base64");
  if (Encoding !== "GZipBase64Binary") {
    throw createDamagedFileError(path, `GIFTI has no encoding ${JSON.stringify(Encoding)}`);
  }
  try {
    return unzipSync(Buffer.from(text, "base64"), { maxOutputLength: length });
  } catch {
    throw createDamagedFileError(path, "an array cannot be inflated to its declared size");
  }
}

function decodeValues(path: string, array: DataArray, count: number): ArrayLike<number> {
  const { Encoding, DataType, Endian } = array.attributes;
  const createCountError = (): BoldrankError =>
    createDamagedFileError(path, `an array does not hold the declared ${count} numbers`);
  if (Encoding === "ASCII") {
    const tokens = array.text.trim().split(/\s+/), values = Float64Array.from(tokens, Number);
    const isNumber = (token: string, i: number): boolean => !Number.isNaN(values[i]) || /^[+-]?(nan|inf)/i.test(token);
    if (tokens.length === count && tokens.every(isNumber)) return values;
    throw createCountError();
  }
  const StoredArray = findDataType(DataType);
  if (!StoredArray) throw createDamagedFileError(path, `GIFTI has no data type ${JSON.stringify(DataType)}`);
  const length = count * StoredArray.BYTES_PER_ELEMENT, bytes = readStoredBytes(path, array, length);
  if (bytes.length !== length) throw createCountError();
  return createDecoder({ StoredArray, littleEndian: Endian !== "BigEndian" }, new Uint8Array(bytes).buffer)();
}

async function* streamVolumes(path: string, vertices: number, volumes: number): AsyncGenerator<ArrayLike<number>> {
  const volume = new Float32Array(vertices);
  let volumeCount = 0;
  for await (const array of readDataArrays(path)) {
    const [length, count] = parseShape(path, array.attributes);
    if (length !== vertices) {
      throw createDamagedFileError(path, `its arrays have both ${vertices} and ${length} vertices`);
    }
    if ((volumeCount += count) > volumes) break;
    const values = decodeValues(path, array, vertices * count);
    const [vertexStride, volumeStride] = array.attributes.ArrayIndexingOrder === "ColumnMajorOrder"
      ? [1, vertices]
      : [count, 1];
    for (let t = 0; t < count; t++) {
      for (let v = 0; v < vertices; v++) volume[v] = values[v * vertexStride + t * volumeStride];
      yield volume;
    }
  }
  if (volumeCount !== volumes) throw createDamagedFileError(path, `it does not hold the declared ${volumes} volumes`);
}

/** Opens a GIFTI file. Only the first array is read until the image is streamed. */
export async function openGifti(path: string): Promise<Image> {
  for await (const { attributes, file, metadata } of readDataArrays(path)) {
    const [vertices, volumesPerArray] = parseShape(path, attributes),
      volumes = volumesPerArray * Number(file.NumberOfDataArrays);
    if (!(Number.isInteger(volumes) && volumes > 0)) {
      throw createDamagedFileError(path, "its NumberOfDataArrays is missing or invalid");
    }
    const hemisphere = HEMISPHERES.get(metadata.get("AnatomicalStructurePrimary")) ?? parseHemisphere(path);
    // FreeSurfer writes milliseconds, and other programs seconds.
    const step = Number(metadata.get("TimeStep")), seconds = step >= 100 ? step / 1000 : step;
    return {
      path,
      grid: createSurfaceGrid({ kind: "GIFTI", surfaces: [{ vertices, hemisphere }] }, vertices),
      volumes,
      repetitionTime: seconds >= 0.01 && seconds < 100 ? seconds : undefined,
      stream: () => streamVolumes(path, vertices, volumes),
    };
  }
  throw createDamagedFileError(path, "it holds no GIFTI data array");
}
