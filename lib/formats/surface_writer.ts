// Writes runs and maps as CIFTI-2 or GIFTI, with the same vertices as their source file.
import { Buffer } from "node:buffer";
import { deflateSync } from "node:zlib";
import type { VoxelSet } from "../image/grid_geometry.ts";
import type { GiftiSurface, Surface } from "../image/surface.ts";
import { formatCiftiHeader } from "./nifti_header.ts";
import { getHemispherePaths } from "./surface_names.ts";

/** One row per volume or map, with one value per entry of `voxels`. All other vertices are 0. */
export interface SurfaceData extends VoxelSet {
  readonly rows: readonly Float32Array[];
  /** Omitted for maps. */
  readonly series?: { readonly repetitionTime?: number };
}

const VERTICES_PER_CHUNK = 256;

function formatFirstAxis({ rows, series }: SurfaceData): string {
  const start = '<MatrixIndicesMap AppliesToMatrixDimension="0" IndicesMapToDataType="CIFTI_INDEX_TYPE_';
  if (!series) {
    const maps = rows.map((_, k) => `<NamedMap><MapName>${k + 1}</MapName></NamedMap>`);
    return `${start}SCALARS">${maps.join("")}</MatrixIndicesMap>`;
  }
  const steps = `SeriesExponent="0" SeriesStart="0" SeriesStep="${series.repetitionTime ?? 0}" SeriesUnit="SECOND"`;
  return `${start}SERIES" NumberOfSeriesPoints="${rows.length}" ${steps}/>`;
}

function* encodeCifti(data: SurfaceData, brainModels: string): Generator<Uint8Array> {
  const { grid: { shape: [vertexCount] }, voxels, rows } = data;
  const xml = `<?xml version="1.0" encoding="UTF-8"?>
<CIFTI Version="2"><Matrix>${formatFirstAxis(data)}
<MatrixIndicesMap AppliesToMatrixDimension="1" IndicesMapToDataType="CIFTI_INDEX_TYPE_BRAIN_MODELS">${brainModels}\
</MatrixIndicesMap></Matrix></CIFTI>`;
  yield formatCiftiHeader(rows.length, vertexCount, data.series !== undefined, xml);
  for (let start = 0, column = 0; start < vertexCount; start += VERTICES_PER_CHUNK) {
    const end = Math.min(start + VERTICES_PER_CHUNK, vertexCount),
      chunk = new Float32Array((end - start) * rows.length);
    for (; voxels[column] < end; column++) {
      for (let t = 0, offset = (voxels[column] - start) * rows.length; t < rows.length; t++) {
        chunk[offset + t] = rows[t][column];
      }
    }
    yield new Uint8Array(chunk.buffer);
  }
}

function formatMetadata(name: string, value?: string | number): string {
  return `<MetaData>${value ? `<MD><Name>${name}</Name><Value>${value}</Value></MD>` : ""}</MetaData>`;
}

function* encodeGifti(
  { grid, voxels, rows, series }: SurfaceData,
  surface: GiftiSurface,
  start: number,
): Generator<Uint8Array> {
  const structure = surface.hemisphere && { L: "CortexLeft", R: "CortexRight" }[surface.hemisphere];
  yield Buffer.from(`<?xml version="1.0" encoding="UTF-8"?>
<GIFTI Version="1.0" NumberOfDataArrays="${rows.length}">${
  formatMetadata("AnatomicalStructurePrimary", structure)
}<LabelTable/>\n`);
  // FreeSurfer expects milliseconds.
  const milliseconds = series?.repetitionTime && Number((1000 * series.repetitionTime).toPrecision(7));
  const openingTag = `<DataArray Intent="NIFTI_INTENT_${
    series ? "TIME_SERIES" : "NONE"
  }" DataType="NIFTI_TYPE_FLOAT32" \
ArrayIndexingOrder="RowMajorOrder" Dimensionality="1" Dim0="${surface.vertices}" Encoding="GZipBase64Binary" \
Endian="LittleEndian" ExternalFileName="" ExternalFileOffset="0">${formatMetadata("TimeStep", milliseconds)}`;
  const volume = new Float32Array(grid.shape[0]);
  for (const values of rows) {
    for (let i = 0; i < voxels.length; i++) volume[voxels[i]] = values[i];
    const compressed = deflateSync(Buffer.from(volume.buffer, 4 * start, 4 * surface.vertices), { level: 1 });
    yield Buffer.from(`${openingTag}<Data>${compressed.toString("base64")}</Data></DataArray>\n`);
  }
  yield Buffer.from("</GIFTI>\n");
}

export function getSurfaceExtension({ kind }: Surface, isSeries: boolean): string {
  return kind === "GIFTI" ? ".func.gii" : isSeries ? ".dtseries.nii" : ".dscalar.nii";
}

export function getSurfacePaths(path: string, surface: Surface): string[] {
  return surface.kind === "GIFTI" && surface.surfaces.length > 1 ? getHemispherePaths(path) : [path];
}

/** Returns each file that `path` expands to, with a generator of its bytes. */
export function encodeSurfaceFiles(path: string, data: SurfaceData): [string, () => Generator<Uint8Array>][] {
  const surface = data.grid.surface!;
  if (surface.kind === "CIFTI") return [[path, () => encodeCifti(data, surface.brainModels)]];
  const { surfaces } = surface;
  return getSurfacePaths(path, surface).map((
    file,
    i,
  ) => [file, () => encodeGifti(data, surfaces[i], i * surfaces[0].vertices)]);
}
