// Encodes tables and images as they are stored in FSL's directories.
import { Buffer } from "node:buffer";
import { gzipSync } from "node:zlib";
import { countVoxels } from "../../image/grid.ts";
import type { VoxelSet } from "../../image/grid_geometry.ts";
import { gzip, RLE_OPTIONS } from "../../io/bytes.ts";
import { stripImageExtension } from "../image_names.ts";
import { formatHeader } from "../nifti_header.ts";
import { encodeSurfaceFiles, getSurfaceExtension } from "../surface_writer.ts";
import type { Vector } from "../../compute/linalg/matrix.ts";

/** Rounds to ten significant digits. */
export function roundToStoredDigits(value: number): number {
  return Number(value.toPrecision(10));
}

/** Formats a text matrix with two spaces after each value. */
export function formatRows(rows: readonly Vector[]): string {
  const formatValue = (value: number): string => `${roundToStoredDigits(value)}  `;
  return rows.map((values) => Array.from(values, formatValue).join("") + "\n").join("");
}

function formatMapsHeader({ grid }: VoxelSet, volumes: number): Uint8Array {
  // The fourth axis is not time, but readers require a time step.
  return formatHeader({ grid, volumes, repetitionTime: 1 }, false);
}

function scatter(map: Float32Array, voxels: Int32Array, volume: Float32Array): void {
  for (let i = 0; i < voxels.length; i++) volume[voxels[i]] = map[i];
}

/** Replaces the .nii.gz of `path` with the extension of the surface's format. */
function writeSurfaceMaps(path: string, voxelSet: VoxelSet, rows: readonly Float32Array[]): void {
  const surfacePath = stripImageExtension(path) + getSurfaceExtension(voxelSet.grid.surface!, false);
  for (const [file, content] of encodeSurfaceFiles(surfacePath, { ...voxelSet, rows })) {
    Deno.writeFileSync(file, Buffer.concat([...content()]));
  }
}

/** Writes a float32 image with one volume per map, zero outside the voxels. Only one volume is in memory at a time. */
export async function writeMaps(
  path: string,
  voxelSet: VoxelSet,
  maps: Iterable<Float32Array> & { readonly length: number },
): Promise<void> {
  if (voxelSet.grid.surface) return writeSurfaceMaps(path, voxelSet, [...maps]);
  Deno.writeFileSync(path, new Uint8Array());
  function* generateChunks(): Generator<Uint8Array> {
    yield formatMapsHeader(voxelSet, maps.length);
    const volume = new Float32Array(countVoxels(voxelSet.grid.shape));
    for (const map of maps) {
      scatter(map, voxelSet.voxels, volume);
      yield new Uint8Array(volume.buffer);
    }
  }
  for await (const chunk of gzip(generateChunks())) {
    Deno.writeFileSync(path, chunk, { append: true });
  }
}

/** A synchronous `writeMaps` that holds the full image in memory, for one or two volumes. */
export function writeMapsSync(path: string, voxelSet: VoxelSet, maps: readonly Float32Array[]): void {
  if (voxelSet.grid.surface) return writeSurfaceMaps(path, voxelSet, maps);
  const header = formatMapsHeader(voxelSet, maps.length), size = countVoxels(voxelSet.grid.shape);
  const bytes = new Uint8Array(header.length + 4 * size * maps.length);
  bytes.set(header);
  maps.forEach((map, i) => scatter(map, voxelSet.voxels, new Float32Array(bytes.buffer, header.length + 4 * size * i)));
  const chunkSize = bytes.length, compressed = gzipSync(Buffer.from(bytes.buffer), { ...RLE_OPTIONS, chunkSize });
  Deno.writeFileSync(path, compressed);
  // Free both buffers now: garbage collection would let up to 60 MiB accumulate in every thread.
  for (const { buffer } of [bytes, compressed]) {
    if (buffer.byteLength === chunkSize) (buffer as ArrayBuffer).transfer(0);
  }
}
