// Encodes NIfTI files from the standard's field offsets, independently of the product's writer.

const TYPES = {
  Uint8: [2, 1],
  Int16: [4, 2],
  Int32: [8, 4],
  Float32: [16, 4],
  Float64: [64, 8],
  Int8: [256, 1],
  Uint16: [512, 2],
  Uint32: [768, 4],
  BigInt64: [1024, 8],
  BigUint64: [1280, 8],
};
export const TYPE_NAMES = Object.keys(TYPES);

const LAYOUTS = {
  1: {
    size: 348,
    magic: 344,
    int: "Int16",
    real: "Float32",
    code: "Int16",
    dim: 40,
    datatype: 70,
    pixdim: 76,
    slope: 112,
    units: 123,
    qform: 252,
    sform: 254,
    srow: 280,
    intent: 68,
  },
  2: {
    size: 540,
    magic: 4,
    int: "BigInt64",
    real: "Float64",
    code: "Int32",
    dim: 16,
    datatype: 12,
    pixdim: 104,
    slope: 176,
    units: 500,
    qform: 344,
    sform: 348,
    srow: 400,
    intent: 504,
  },
};

export function encodeTestNifti(shape, values, options = {}) {
  const { version = 1, type = "Float32", little = true, slope = 0, intercept = 0, extension = 0, pair = false } =
    options;
  const { step = 2, units = 10, qform = 0, sform = 1, qfac = 1, intent = 0, datatype = TYPES[type][0] } = options;
  const { affine = [[-2, 0, 0, 0], [0, 2, 0, 0], [0, 0, 2, 0]], size = 2 } = options;
  const layout = LAYOUTS[version],
    start = layout.size + 4 + extension,
    bytes = new Uint8Array(start + values.length * TYPES[type][1]);
  const writeValues = (kind, offset, list) =>
    Array.from(list).forEach((value, i) =>
      new DataView(bytes.buffer)[`set${kind}`](
        offset + i * TYPES[kind][1],
        kind.startsWith("Big") ? BigInt(value) : value,
        little,
      )
    );
  writeValues("Int32", 0, [layout.size]);
  bytes.set(
    new TextEncoder().encode(`n${pair ? "i" : "+"}${version}\0${version === 2 ? "\r\n\x1a\n" : ""}`),
    layout.magic,
  );
  writeValues(layout.int, layout.dim, [shape.length, ...shape, ...Array(7 - shape.length).fill(1)]);
  writeValues("Int16", layout.datatype, [datatype, 8 * TYPES[type][1]]);
  writeValues(layout.real, layout.pixdim, [qfac, size, size, size, step]);
  writeValues(version === 1 ? "Float32" : "BigInt64", version === 1 ? 108 : 168, [pair ? 0 : start]);
  writeValues(layout.real, layout.slope, [slope, intercept]);
  writeValues(version === 1 ? "Uint8" : "Int32", layout.units, [units]);
  writeValues(layout.code, layout.qform, [qform, sform]);
  writeValues(layout.code, layout.intent, [intent]);
  writeValues(layout.real, layout.srow, affine.flat());
  if (extension) {
    bytes[layout.size] = 1;
    writeValues("Int32", layout.size + 4, [extension, 6]);
  }
  writeValues(type, start, values);
  return pair ? [bytes.subarray(0, start), bytes.subarray(start)] : bytes;
}
