// CIFTI-2: a NIfTI-2 file with an XML extension that describes the rows and columns of its matrix.
import { BoldrankError } from "../errors.ts";
import { countVoxels, createSurfaceGrid } from "../image/grid.ts";
import { calibrate, type Image } from "../image/image.ts";
import { readStart, streamVolumes } from "./nifti.ts";
import { CIFTI_EXTENSION, type Header, HEADER_BYTES } from "./nifti_header.ts";
import { type Attributes, createDamagedFileError, createXmlReader } from "./xml.ts";

/** One axis of the matrix. */
interface Axis {
  readonly attributes: Attributes;
  readonly xml: string;
  /** The brain models in a normalised form, which is equal for files with the same grayordinates. */
  readonly layout: string;
  readonly vertexCount: number;
}

const MAX_XML_BYTES = 2 ** 26;
// A dtseries is grayordinate-major, so yielding volumes takes one pass over the file per block of this many values.
// `fillRows` reads a full run in a single pass.
const VALUES_PER_BLOCK = 2 ** 24;
// Number of time courses transposed at a time, so that each row is written several cache lines at once.
const TRANSPOSE_BLOCK_SIZE = 64;

async function readXml(path: string, { dataOffset, littleEndian }: Header): Promise<string> {
  if (dataOffset > MAX_XML_BYTES) {
    throw new BoldrankError("PAST_LIMIT", "has a header past the limit of 64 MiB.", path);
  }
  const bytes = await readStart(path, dataOffset), view = new DataView(bytes.buffer);
  for (let offset = HEADER_BYTES + 4, size = 8; size >= 8 && offset + 8 <= bytes.length; offset += size) {
    size = view.getInt32(offset, littleEndian);
    if (view.getInt32(offset + 4, littleEndian) !== CIFTI_EXTENSION) continue;
    return new TextDecoder().decode(bytes.subarray(offset + 8, offset + size)).split("\0", 1)[0].trim();
  }
  throw createDamagedFileError(path, "it is marked as CIFTI, but has no CIFTI extension");
}

/** Returns the axes, indexed by matrix dimension. */
function parseAxes(path: string, xml: string): (Axis | undefined)[] {
  const axes: Axis[] = [];
  let layout = "", vertexCount = 0;
  const reader = createXmlReader(path, ({ name, attributes, text, start, end }, [root]) => {
    if (root && parseInt(root.attributes.Version ?? "") !== 2) {
      const cause = "is not CIFTI-2. Convert it with wb_command -file-convert -cifti-version-convert.";
      throw new BoldrankError("IMAGE_UNSUPPORTED", cause, path);
    }
    if (name === "VertexIndices" || name === "VoxelIndicesIJK") layout += text.trim().replace(/\s+/g, " ");
    if (name === "BrainModel") {
      layout += ` ${attributes.BrainStructure} at ${attributes.IndexOffset};`;
      vertexCount += Number(attributes.IndexCount);
    }
    if (name !== "MatrixIndicesMap") return;
    const axis = { attributes, xml: xml.slice(start, xml.lastIndexOf("<", end - 1)), layout, vertexCount };
    for (const dimension of [0, 1]) {
      if (attributes.AppliesToMatrixDimension?.includes(String(dimension))) axes[dimension] = axis;
    }
    [layout, vertexCount] = ["", 0];
  });
  reader.write(xml);
  reader.close();
  return axes;
}

function getKind(axis?: Axis): string {
  return axis?.attributes.IndicesMapToDataType?.replace("CIFTI_INDEX_TYPE_", "") ?? "";
}

function describeUnsupportedKind(kinds: string[]): string {
  if (kinds.includes("PARCELS")) return "is a parcellated CIFTI file. Parcels are too few to show the noise.";
  if (kinds.every((kind) => kind === "BRAIN_MODELS")) return "is a CIFTI dconn, which holds connectivity and no time.";
  if (kinds.includes("SCALARS")) return "is a CIFTI dscalar, which holds maps and no time.";
  return kinds.includes("LABELS") ? "is a CIFTI dlabel, which holds labels and no time." : "is not a dense CIFTI run.";
}

function findRepetitionTime({ SeriesUnit, SeriesStep, SeriesExponent = "0" }: Attributes): number | undefined {
  const step = Number(SeriesStep) * 10 ** Number(SeriesExponent);
  if (SeriesUnit !== "SECOND" || !(step > 0 && step < Infinity)) return undefined;
  // As in NIfTI headers, a step of 100 or more is in milliseconds.
  return Number((step >= 100 ? step / 1000 : step).toPrecision(7));
}

async function* streamTransposed(path: string, header: Header): AsyncGenerator<ArrayLike<number>> {
  const volumes = countVoxels(header.grid.shape), vertexCount = header.volumes;
  const volumesPerBlock = Math.min(volumes, Math.ceil(VALUES_PER_BLOCK / vertexCount)),
    block = new Float32Array(volumesPerBlock * vertexCount);
  for (let first = 0; first < volumes; first += volumesPerBlock) {
    const count = Math.min(volumesPerBlock, volumes - first);
    let vertex = 0;
    for await (const timeCourse of streamVolumes(path, header)) {
      copyStrided(timeCourse, first, count, block, vertex++, vertexCount);
    }
    for (let t = 0; t < count; t++) yield block.subarray(t * vertexCount, (t + 1) * vertexCount);
  }
}

async function fillRows(
  path: string,
  header: Header,
  voxels: Int32Array,
  rows: readonly (Float32Array | undefined)[],
): Promise<void> {
  const volumes = countVoxels(header.grid.shape), timeCourses = new Float32Array(TRANSPOSE_BLOCK_SIZE * volumes);
  let vertex = 0, writtenCount = 0, bufferedCount = 0;
  for await (const timeCourse of streamVolumes(path, header)) {
    if (vertex++ !== voxels[writtenCount + bufferedCount]) continue;
    timeCourses.set(timeCourse, volumes * bufferedCount++);
    if (bufferedCount < TRANSPOSE_BLOCK_SIZE && writtenCount + bufferedCount < voxels.length) continue;
    calibrate(timeCourses.subarray(0, volumes * bufferedCount), header);
    rows.forEach((row, t) => {
      for (let i = 0; row && i < bufferedCount; i++) row[writtenCount + i] = timeCourses[i * volumes + t];
    });
    [writtenCount, bufferedCount] = [writtenCount + bufferedCount, 0];
  }
}

function copyStrided(
  from: ArrayLike<number>,
  first: number,
  count: number,
  to: Float32Array,
  offset: number,
  step: number,
): void {
  for (let t = 0; t < count; t++) to[offset + t * step] = from[first + t];
}

/**
 * Opens a CIFTI-2 file. `header` has the first matrix dimension as its grid, and the second as its volumes.
 * @param isMask Accepts dscalar and dlabel files in addition to dtseries.
 */
export async function openCifti(path: string, header: Header, isMask: boolean): Promise<Image> {
  const axes = parseAxes(path, await readXml(path, header)), kinds = [getKind(axes[0]), getKind(axes[1])];
  const space = kinds.indexOf("BRAIN_MODELS"), time = 1 - space;
  if (space < 0 || !(isMask ? ["SERIES", "SCALARS", "LABELS"] : ["SERIES"]).includes(kinds[time])) {
    throw new BoldrankError("IMAGE_UNSUPPORTED", `${describeUnsupportedKind(kinds)} Give a dtseries.`, path);
  }
  const sizes = [countVoxels(header.grid.shape), header.volumes],
    { xml: brainModels, layout, vertexCount } = axes[space]!;
  if (vertexCount !== sizes[space]) {
    throw createDamagedFileError(
      path,
      `its brain models list ${vertexCount} grayordinates, and its matrix has ${sizes[space]}`,
    );
  }
  return {
    path,
    grid: createSurfaceGrid({ kind: "CIFTI", brainModels, layout }, vertexCount),
    volumes: sizes[time],
    repetitionTime: findRepetitionTime(axes[time]!.attributes),
    calibration: header.calibration,
    stream: time === 0
      ? Object.assign(() => streamTransposed(path, header), { fill: fillRows.bind(null, path, header) })
      : () => streamVolumes(path, header),
  };
}
