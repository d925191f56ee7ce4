// Interprets NIfTI-1 and NIfTI-2 headers according to the standards. nifti-reader-js parses the raw fields.
import { NIFTI1, NIFTI2 } from "nifti-reader-js";
import { BoldrankError, type ErrorCode } from "../errors.ts";
import { computeDeterminant, countVoxels, createTriple, type Grid } from "../image/grid.ts";
import type { Image } from "../image/image.ts";

export const HEADER_BYTES = 540;
const NIFTI1_BYTES = 348;
export const CIFTI_EXTENSION = 32;
export const MAX_VOXELS = 2 ** 27;

type StoredArrayConstructor = { new (buffer: ArrayBuffer): ArrayLike<number | bigint>; BYTES_PER_ELEMENT: number };

const ARRAY_TYPES: Record<number, StoredArrayConstructor> = {
  [NIFTI1.TYPE_UINT8]: Uint8Array,
  [NIFTI1.TYPE_INT8]: Int8Array,
  [NIFTI1.TYPE_INT16]: Int16Array,
  [NIFTI1.TYPE_UINT16]: Uint16Array,
  [NIFTI1.TYPE_INT32]: Int32Array,
  [NIFTI1.TYPE_UINT32]: Uint32Array,
  [NIFTI1.TYPE_INT64]: BigInt64Array,
  [NIFTI1.TYPE_UINT64]: BigUint64Array,
  [NIFTI1.TYPE_FLOAT32]: Float32Array,
  [NIFTI1.TYPE_FLOAT64]: Float64Array,
};

/** Returns the array type for a name such as NIFTI_TYPE_FLOAT32. */
export function findDataType(name: string = ""): StoredArrayConstructor | undefined {
  return /^NIFTI_TYPE_\w+$/.test(name) ? ARRAY_TYPES[Reflect.get(NIFTI1, name.slice("NIFTI_".length))] : undefined;
}

const SPACE_FIELDS = [
  "sform_code",
  "qform_code",
  "quatern_b",
  "quatern_c",
  "quatern_d",
  "qoffset_x",
  "qoffset_y",
  "qoffset_z",
] as const;

export interface Header extends Omit<Image, "stream" | "path"> {
  readonly StoredArray: StoredArrayConstructor;
  readonly littleEndian: boolean;
  /** Whether the voxels are in a separate .img file. */
  readonly isPair: boolean;
  readonly dataOffset: number;
  /** If true, `grid` is the first dimension of the CIFTI matrix, and `volumes` the second. */
  readonly isCifti: boolean;
}

type Fields = NIFTI1 | NIFTI2;

function throwInvalid(code: ErrorCode, cause: string): never {
  throw new BoldrankError(code, cause);
}

function readFields(bytes: Uint8Array): { fields: Fields; size: number } {
  const view = new DataView(bytes.slice().buffer);
  const size = [NIFTI1_BYTES, HEADER_BYTES].find((n) =>
    bytes.length >= 4 && [true, false].some((order) => view.getInt32(0, order) === n)
  );
  if (!size) throwInvalid("NOT_NIFTI", `is ${bytes.length ? "not" : "empty, and not"} a NIfTI image.`);
  if (bytes.length < size) throwInvalid("IMAGE_DAMAGED", "is truncated inside its header. Copy or download it again.");
  const fields = size === NIFTI1_BYTES ? new NIFTI1() : new NIFTI2();
  // Pass only the header, so that extensions are skipped.
  fields.readHeader(view.buffer.slice(0, size));
  if (!/^n[+i][12]/.test(fields.magic)) {
    throwInvalid("NOT_NIFTI", "is not NIfTI, though it may be Analyze 7.5. Convert it to NIfTI.");
  }
  // The library prefers the qform if its code is higher. FSL and nibabel prefer any sform that is set.
  if (size === NIFTI1_BYTES && fields.sform_code > 0) {
    fields.affine = [0, 1, 2].map((i) =>
      [0, 1, 2, 3].map((j) => view.getFloat32(280 + 16 * i + 4 * j, fields.littleEndian))
    );
  }
  return { fields, size };
}

function readGrid(fields: Fields, dims: number[]): Grid {
  const { sform_code, qform_code, pixDims } = fields, shape = createTriple((axis) => dims[axis]);
  if (countVoxels(shape) > MAX_VOXELS) {
    throwInvalid("PAST_LIMIT", `its grid of ${shape.join("×")} is past the limit of ${MAX_VOXELS} voxels a volume.`);
  }
  const millimetresPerUnit = { 1: 1000, 3: 0.001 }[fields.xyzt_units & NIFTI1.SPATIAL_UNITS_MASK] ?? 1;
  const voxelSize = createTriple((axis) => millimetresPerUnit * Math.abs(pixDims[axis + 1]) || 1),
    qfac = pixDims[0] < 0 ? -1 : 1;
  const headerAffine = sform_code > 0 ? fields.affine : qform_code > 0 ? fields.getQformMat() : undefined;
  const affine = headerAffine?.slice(0, 3).map((row) => row.map((value) => millimetresPerUnit * value)) ??
    voxelSize.map((size, i) => [0, 1, 2, 3].map((j) => i === j ? size : 0));
  const neurological = headerAffine !== undefined && computeDeterminant(affine) > 0 && (qform_code <= 0 || qfac > 0);
  const space = { qfac, fields: Object.fromEntries(SPACE_FIELDS.map((name) => [name, fields[name]])) };
  const sizeUnknown = shape.some((length, axis) => length > 1 && !pixDims[axis + 1]);
  return { shape, voxelSize, sizeUnknown, affine, neurological, space };
}

function readRepetitionTime({ pixDims, xyzt_units }: Fields): number | undefined {
  const step = pixDims[4], unit = xyzt_units & NIFTI1.TEMPORAL_UNITS_MASK;
  // A step of 1 with no unit is the default that libraries write when the TR is unknown.
  if (!(step > 0 && step < Infinity) || unit > NIFTI1.UNITS_USEC || unit === 0 && step === 1) return undefined;
  // No TR is 100 s or more, so such a step is in milliseconds regardless of the declared unit.
  const perSecond = unit === NIFTI1.UNITS_USEC ? 1e6 : unit === NIFTI1.UNITS_MSEC || step >= 100 ? 1e3 : 1;
  // No TR is below 10 ms: such a step is in seconds, mislabelled as milliseconds.
  return Number((step / perSecond < 0.01 ? step : step / perSecond).toPrecision(7));
}

export function parseHeader(bytes: Uint8Array): Header {
  const { fields, size } = readFields(bytes), rank = fields.dims[0];
  const isCifti = size === HEADER_BYTES && fields.intent_code >= 3000 && fields.intent_code < 3100;
  const dims = [1, 2, 3, 4, 5, 6, 7].map((axis) => axis <= rank ? fields.dims[axis] : 1);
  if (!(rank >= 1 && rank <= 7) || dims.some((n) => n < 1)) {
    throwInvalid("IMAGE_DAMAGED", `has a corrupt header, with dimensions ${fields.dims.join(" ")}.`);
  }
  if (isCifti) dims.splice(0, 6, dims[0] * dims[1] * dims[2] * dims[3] * dims[4], 1, 1, dims[5], 1, 1);
  // Some converters put time on the fifth axis, which has the same memory layout.
  if (dims[3] === 1) dims.splice(3, 2, dims[4], 1);
  if (dims.slice(4).some((n) => n > 1)) {
    throwInvalid(
      "IMAGE_UNSUPPORTED",
      `is a ${rank}-D image of ${fields.dims.slice(1, rank + 1).join("×")}. A run is 4-D, with time last.`,
    );
  }
  const StoredArray = ARRAY_TYPES[fields.datatypeCode] ??
    throwInvalid(
      "IMAGE_UNSUPPORTED",
      `holds NIfTI data type ${fields.datatypeCode}, and not integers or floats of up to 64 bits.`,
    );
  const isPair = fields.magic[1] === "i", { vox_offset, scl_slope: slope, scl_inter } = fields;
  if (!Number.isSafeInteger(vox_offset) || vox_offset < 0) {
    throwInvalid("IMAGE_DAMAGED", `has a corrupt header, with the data at byte ${vox_offset}.`);
  }
  const intercept = Number.isFinite(scl_inter) ? scl_inter : 0;
  return {
    grid: readGrid(fields, dims),
    volumes: dims[3],
    repetitionTime: readRepetitionTime(fields),
    calibration: Number.isFinite(slope) && slope !== 0 && (slope !== 1 || intercept) ? { slope, intercept } : undefined,
    StoredArray,
    littleEndian: fields.littleEndian,
    isPair,
    isCifti,
    dataOffset: isPair ? vox_offset : Math.max(vox_offset, size + 4),
  };
}

/** Encodes a NIfTI-1 header: uint8 if `isMask`, and otherwise float32. */
export function formatHeader({ grid, volumes, repetitionTime }: Omit<Image, "stream">, isMask: boolean): Uint8Array {
  if (Math.max(...grid.shape) >= 2 ** 15) {
    throwInvalid("PAST_LIMIT", "a NIfTI-1 image cannot be longer than 32,767 voxels.");
  }
  const fields = Object.assign(new NIFTI1(), { sform_code: NIFTI1.XFORM_SCANNER_ANAT }, grid.space?.fields, {
    littleEndian: true,
    magic: "n+1",
    vox_offset: NIFTI1_BYTES + 4,
    dims: [volumes === 1 ? 3 : 4, ...grid.shape, volumes, 1, 1, 1],
    pixDims: [grid.space?.qfac ?? 1, ...grid.voxelSize, repetitionTime ?? 0, 0, 0, 0],
    xyzt_units: NIFTI1.UNITS_MM | NIFTI1.UNITS_SEC,
    datatypeCode: isMask ? NIFTI1.TYPE_UINT8 : NIFTI1.TYPE_FLOAT32,
    numBitsPerVoxel: isMask ? 8 : 32,
    affine: grid.affine,
  });
  return new Uint8Array(fields.toArrayBuffer());
}

/**
 * Encodes a NIfTI-2 header for a dense float32 matrix, followed by its XML extension, which the library cannot write.
 */
export function formatCiftiHeader(maps: number, vertexCount: number, isSeries: boolean, xml: string): Uint8Array {
  const text = new TextEncoder().encode(xml), start = HEADER_BYTES + 4, size = 16 * Math.ceil((text.length + 8) / 16);
  const fields = Object.assign(new NIFTI2(), {
    littleEndian: true,
    magic: "n+2\0\r\n\x1a\n",
    vox_offset: start + size,
    dims: [6, 1, 1, 1, 1, maps, vertexCount, 1],
    pixDims: [1, 1, 1, 1, 1, 1, 1, 1],
    datatypeCode: NIFTI1.TYPE_FLOAT32,
    numBitsPerVoxel: 32,
    intent_code: isSeries ? 3002 : 3006,
    intent_name: isSeries ? "ConnDenseSeries" : "ConnDenseScalar",
  });
  const bytes = new Uint8Array(start + size);
  bytes.set(new Uint8Array(fields.toArrayBuffer(), 0, HEADER_BYTES));
  new Int32Array(bytes.buffer, HEADER_BYTES, 3).set([1, size, CIFTI_EXTENSION]);
  bytes.set(text, start + 8);
  return bytes;
}
