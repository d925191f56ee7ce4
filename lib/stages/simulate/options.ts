import * as v from "valibot";
import { MAX_VOLUMES, MIN_VOLUMES } from "../../workflow/resources.ts";
import { defineOption, integerInRange, listOf, numberInRange, oneOf, type OptionTable } from "../../options.ts";
import { COURSE_KINDS, type CourseKind } from "../../algorithms/simulation/sources.ts";

/** Options of {@linkcode simulate}. Each is the command line's option of the same name. */
export interface SimulateOptions {
  /** The voxels along each axis. By default, 44×48×36. */
  grid?: readonly number[];
  /** By default, 200. */
  volumes?: number;
  /** The noise's smoothness in voxels: one FWHM, or one for each axis. By default, 2. */
  fwhm?: number | readonly number[];
  /** The noise's AR(1) coefficient. By default, 0. */
  ar?: number;
  /** The share of the noise's variance that is white in both space and time. By default, 0. */
  white?: number;
  /** The number of sources, each of three Gaussian blobs. By default, 10. */
  sources?: number;
  /** The weakest and the strongest source, in noise SDs at a blob's centre. By default, 2 and 4. */
  peak?: readonly number[];
  /** The kind of time course. By default, `mixed`. */
  course?: CourseKind;
  /** The repetition time in seconds. By default, 2. */
  tr?: number;
  /** In millimetres. By default, 2. */
  voxelSize?: number;
  /** An ellipsoid, which is the default, or the whole grid. */
  maskShape?: "ellipsoid" | "box";
  /** Equal seeds give equal runs. By default, 1. */
  seed?: number;
  /** Makes one subject of a study. Those of one seed share the sources' maps, with their own time courses and noise. */
  subject?: number;
}

export const SIMULATE_DEFAULTS: Required<Omit<SimulateOptions, "subject">> = {
  grid: [44, 48, 36],
  volumes: 200,
  fwhm: 2,
  ar: 0,
  white: 0,
  sources: 10,
  peak: [2, 4],
  course: "mixed",
  tr: 2,
  voxelSize: 2,
  maskShape: "ellipsoid",
  seed: 1,
};

const WIDTH = numberInRange(0, 20);

export const SIMULATE_OPTIONS: OptionTable<SimulateOptions> = {
  grid: defineOption("<x,y,z>", listOf(integerInRange(1, 512), 3), "voxels along each axis"),
  volumes: defineOption("<n>", integerInRange(MIN_VOLUMES, MAX_VOLUMES), "the run's length"),
  fwhm: defineOption(
    "<voxels>",
    v.union([WIDTH, listOf(WIDTH, 1, 3)], "one width or three, from 0 to 20"),
    "the noise's smoothness: one width, or x,y,z",
  ),
  ar: defineOption("<rho>", numberInRange(-0.99, 0.99), "the noise's AR(1) coefficient"),
  white: defineOption("<share>", numberInRange(0, 1), "the share of the noise that is white in space and time"),
  sources: defineOption("<n>", integerInRange(0, 1000), "each of three Gaussian blobs"),
  peak: defineOption("<weakest,strongest>", listOf(numberInRange(1e-3, 1e3), 2), "in noise SDs at a source's centre"),
  course: defineOption("<kind>", oneOf(COURSE_KINDS), COURSE_KINDS.join(", ")),
  tr: defineOption("<seconds>", numberInRange(0.01, 10), "the repetition time"),
  voxelSize: defineOption("<mm>", numberInRange(0.01, 100), "along every axis"),
  maskShape: defineOption("<shape>", oneOf(["ellipsoid", "box"]), "ellipsoid or box"),
  seed: defineOption("<n>", integerInRange(0, 2 ** 31 - 1), "equal seeds give equal runs"),
  subject: defineOption("<n>", integerInRange(1, 10_000), "one of a study's subjects, who share the seed's maps"),
};
