// Encodes CIFTI and GIFTI from their standards, independently of the product's writers.
import { Buffer } from "node:buffer";
import { deflateSync } from "node:zlib";
import { simulate } from "../../mod.ts";
import { createNormalSampler } from "./common.ts";

/** Simulates a flat surface with shuffled vertices. Returns one row per volume. */
export function simulateSurfaceRows({ side = 50, shuffle = 1, ...options } = {}) {
  const { run } = simulate({ grid: [side, side, 1], maskShape: "box", volumes: 100, sources: 0, ...options });
  const normal = createNormalSampler(shuffle), sortKeys = Array.from(run.mask, () => normal());
  const order = sortKeys.map((_, v) => v).sort((a, b) => sortKeys[a] - sortKeys[b]);
  return Array.from({ length: run.shape[3] }, (_, t) => Float32Array.from(order, (v) => run.data[t * side * side + v]));
}

export function formatBrainModels(vertexCount) {
  const indices = Array.from({ length: vertexCount }, (_, v) => 2 * v).join(" ");
  return `<BrainModel IndexOffset="0" IndexCount="${vertexCount}" ModelType="CIFTI_MODEL_TYPE_SURFACE"
BrainStructure="CIFTI_STRUCTURE_CORTEX_LEFT" SurfaceNumberOfVertices="${2 * vertexCount}">
<VertexIndices>${indices}</VertexIndices></BrainModel>`;
}

export function encodeTestCifti(
  rows,
  { kinds = ["SERIES", "BRAIN_MODELS"], little = true, version = 2, edit = String } = {},
) {
  const T = rows.length, N = rows[0].length;
  const series = `NumberOfSeriesPoints="${T}" SeriesExponent="-3" SeriesStart="0" SeriesStep="720" SeriesUnit="SECOND"`;
  const maps = kinds.map((kind, i) =>
    `<MatrixIndicesMap AppliesToMatrixDimension="${i}" IndicesMapToDataType="CIFTI_INDEX_TYPE_${kind}" ` +
    `${kind === "SERIES" ? series : ""}>${kind === "BRAIN_MODELS" ? formatBrainModels(N) : ""}</MatrixIndicesMap>`
  );
  const xml = Buffer.from(edit(`<CIFTI Version="${version}"><Matrix>${maps.join("")}</Matrix></CIFTI>`));
  const size = 16 * Math.ceil((xml.length + 8) / 16), bytes = new Uint8Array(544 + size + 4 * T * N);
  const view = new DataView(bytes.buffer), timeFirst = kinds[1] !== "SERIES";
  for (const [offset, value] of [[0, 540], [504, 3002], [544, size], [548, 32]]) view.setInt32(offset, value, little);
  for (const [offset, value] of [[12, 16], [14, 32]]) view.setInt16(offset, value, little);
  [6, 1, 1, 1, 1, ...timeFirst ? [T, N] : [N, T], 1].forEach((n, i) => view.setBigInt64(16 + 8 * i, BigInt(n), little));
  view.setBigInt64(168, BigInt(544 + size), little);
  bytes.set(Buffer.from("n+2\0\r\n\x1a\n"), 4);
  bytes[540] = 1;
  bytes.set(xml, 552);
  rows.forEach((values, t) =>
    values.forEach((value, v) => view.setFloat32(544 + size + 4 * (timeFirst ? v * T + t : t * N + v), value, little))
  );
  return bytes;
}

/** With `order`, the run is stored as one 2-D array. `external` receives the bytes of the external file data.bin. */
export function formatTestGifti(
  rows,
  { encoding = "GZipBase64Binary", little = true, order, structure, external } = {},
) {
  const T = rows.length,
    N = rows[0].length,
    formatMetadata = (name, value) => `<MD><Name>${name}</Name><Value><![CDATA[${value}]]></Value></MD>`;
  const getValue = (_, i) =>
    order === "RowMajorOrder" ? rows[i % T][Math.floor(i / T)] : rows[Math.floor(i / N)][i % N];
  const arrays = order ? [Float32Array.from({ length: T * N }, getValue)] : rows;
  const stored = arrays.map((values) => Buffer.from(values.slice().buffer)).map((bytes) =>
    little ? bytes : bytes.swap32()
  );
  external?.(Buffer.concat(stored));
  const data = {
    ASCII: (i) => arrays[i].join(" \n"),
    Base64Binary: (i) => stored[i].toString("base64"),
    GZipBase64Binary: (i) => deflateSync(stored[i]).toString("base64"),
    ExternalFileBinary: () => "",
  }[encoding];
  const elements = arrays.map((
    _,
    i,
  ) => `<DataArray Intent="NIFTI_INTENT_TIME_SERIES" DataType="NIFTI_TYPE_FLOAT32" Encoding="${encoding}"
ArrayIndexingOrder="${order ?? "RowMajorOrder"}" Dimensionality="${order ? 2 : 1}" Dim0="${N}" ${
  order ? `Dim1="${T}"` : ""
}
Endian="${little ? "Little" : "Big"}Endian" ExternalFileName="data.bin" ExternalFileOffset="${4 * N * i}">
<MetaData>${formatMetadata("TimeStep", "2000.0")}</MetaData><Data>${data(i)}</Data></DataArray>`);
  return `<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE GIFTI SYSTEM "gifti.dtd">
<GIFTI Version="1.0" NumberOfDataArrays="${arrays.length}">
<MetaData>${structure ? formatMetadata("AnatomicalStructurePrimary", structure) : ""}</MetaData>${
  elements.join("\n")
}</GIFTI>`;
}
