import { getCoordinates, type Triple } from "../../image/grid.ts";
import { findIndices } from "../../indices.ts";
import { createVector, dot } from "../../compute/linalg/matrix.ts";
import { mean, range, standardDeviation } from "../../compute/linalg/statistics.ts";
import { SIGMA_PER_FWHM } from "../filters/smooth.ts";
import type { Random } from "../../random.ts";

export const COURSE_KINDS = ["mixed", "haemodynamic", "broadband", "block", "slow"] as const;

/** The time courses of simulated sources. `mixed` alternates broadband and haemodynamic ones. */
export type CourseKind = "mixed" | "haemodynamic" | "broadband" | "block" | "slow";

/** The outer product of a sparse map and a time course. */
export interface Signal {
  readonly timeCourse: Float64Array;
  /** The map's nonzero entries: indices into the mask, with their values in `weights`. */
  readonly support: Int32Array;
  readonly weights: Float64Array;
}

export interface Source extends Signal {
  readonly kind: Exclude<CourseKind, "mixed">;
  /** In noise SDs, at a blob's centre. */
  readonly peak: number;
  readonly blobs: readonly { readonly centre: Triple; readonly fwhm: number }[];
}

const BLOB_COUNT = 3;
const BLOB_FWHM = { minimum: 3, maximum: 6 };
const BLOCK_SECONDS = { minimum: 10, maximum: 40 };
const SLOW_SECONDS = 12;
const KERNEL_SECONDS = 72;

/** The double-gamma haemodynamic response function of SPM and Glover. */
function evaluateHrf(seconds: number): number {
  const gamma = (shape: number): number =>
    range(shape - 1).reduce((value, i) => value * seconds / (i + 1), Math.exp(-seconds));
  return gamma(6) - gamma(16) / 6;
}

function drawTimeCourse({ uniform, normal }: Random, kind: Source["kind"], volumes: number, tr: number): Float64Array {
  const block = BLOCK_SECONDS.minimum + uniform() * (BLOCK_SECONDS.maximum - BLOCK_SECONDS.minimum),
    phase = 2 * uniform();
  const evaluateSlowKernel = (seconds: number): number =>
    Math.exp(-0.5 * ((seconds - KERNEL_SECONDS / 2) / SLOW_SECONDS) ** 2);
  const length = Math.ceil(KERNEL_SECONDS / tr) + 1;
  const kernel = kind === "broadband"
    ? Float64Array.of(1)
    : createVector(length, (i) => (kind === "slow" ? evaluateSlowKernel : evaluateHrf)(i * tr)).reverse();
  const input = createVector(
    volumes + kernel.length,
    (t) => kind === "block" ? Math.floor(t * tr / block + phase) % 2 : normal(),
  );
  const timeCourse = createVector(volumes, (t) => dot(kernel, input.subarray(t))),
    centre = mean(timeCourse),
    deviation = standardDeviation(timeCourse) || 1;
  return timeCourse.map((value) => (value - centre) / deviation);
}

interface SourceParameters {
  readonly grid: Triple;
  readonly volumes: number;
  readonly tr: number;
  readonly course: CourseKind;
  readonly sources: number;
  readonly peak: readonly [number, number];
  /** The voxels at which a blob may be centred. Default: the entire mask. */
  readonly centres?: Int32Array;
}

function drawSource(
  random: Random,
  parameters: SourceParameters,
  mask: Int32Array,
  index: number,
  peak: number,
): Source {
  const { grid, volumes, tr, course, centres = mask } = parameters;
  const kind = course !== "mixed" ? course : index % 2 === 0 ? "broadband" : "haemodynamic";
  const blobs = range(BLOB_COUNT).map(() => ({
    centre: getCoordinates(grid, centres[Math.floor(random.uniform() * centres.length)]),
    fwhm: BLOB_FWHM.minimum + random.uniform() * (BLOB_FWHM.maximum - BLOB_FWHM.minimum),
  }));
  const map = new Float64Array(mask.length);
  for (const { centre: [cx, cy, cz], fwhm } of blobs) {
    const sigma = fwhm * SIGMA_PER_FWHM,
      maxIndexDistance = 5 * sigma * grid[0] * grid[1],
      centre = cx + grid[0] * (cy + grid[1] * cz);
    for (let i = 0; i < mask.length; i++) {
      if (Math.abs(mask[i] - centre) > maxIndexDistance) continue;
      const [x, y, z] = getCoordinates(grid, mask[i]),
        squared = ((x - cx) ** 2 + (y - cy) ** 2 + (z - cz) ** 2) / sigma ** 2;
      if (squared < 25) map[i] += Math.exp(-squared / 2);
    }
  }
  const support = findIndices(map.length, (i) => map[i] > 0);
  const weights = createVector(support.length, (j) => peak * map[support[j]]);
  return { kind, peak, blobs, support, weights, timeCourse: drawTimeCourse(random, kind, volumes, tr) };
}

/** Draws sources whose peaks are geometrically spaced over the range `peak`. */
export function drawSources(random: Random, parameters: SourceParameters, mask: Int32Array): Source[] {
  const { sources, peak: [weakest, strongest] } = parameters;
  return range(sources).map((i) => {
    const peak = weakest * (strongest / weakest) ** (i / Math.max(sources - 1, 1));
    return drawSource(random, parameters, mask, i, peak);
  });
}

export function redrawTimeCourses(
  random: Random,
  { volumes, tr }: SourceParameters,
  sources: readonly Source[],
): Source[] {
  return sources.map((source) => ({ ...source, timeCourse: drawTimeCourse(random, source.kind, volumes, tr) }));
}

/** Adds the sources' values at volume `t` to `y`, which has one value per mask voxel. */
export function addSources(y: Float64Array, sources: readonly Signal[], t: number): void {
  for (const { timeCourse, support, weights } of sources) {
    for (let j = 0; j < support.length; j++) y[support[j]] += timeCourse[t] * weights[j];
  }
}
