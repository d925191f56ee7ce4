import { countVoxels, createDefaultGrid, getCoordinates, type Triple } from "../../image/grid.ts";
import type { Image } from "../../image/image.ts";
import { findIndices } from "../../indices.ts";
import { createRandomStream } from "../../random.ts";
import { createSmoothFieldSampler } from "./field.ts";
import { drawArtefacts, drawHead, type Head } from "./head.ts";
import { addSources, type CourseKind, drawSources, redrawTimeCourses, type Source } from "./sources.ts";

export interface SimulationParameters {
  readonly grid: Triple;
  readonly volumes: number;
  /** In voxels. */
  readonly fwhm: Triple;
  readonly ar: number;
  readonly white: number;
  readonly sources: number;
  readonly peak: readonly [number, number];
  readonly course: CourseKind;
  readonly tr: number;
  readonly voxelSize: number;
  readonly maskShape: "ellipsoid" | "box";
  readonly seed: number;
  /** Subjects with the same seed share the source maps, and nothing else. */
  readonly subject?: number;
}

export interface Simulation {
  readonly image: Image;
  readonly mask: Int32Array;
  readonly sources: readonly Source[];
  /** Set only if the run was simulated with a head. `motion` is in MCFLIRT's order. */
  readonly head?: Head;
  readonly motion?: number[][];
}

const BASELINE = 1000;
const NOISE_SD = 15;
// Drawing a time course consumes random numbers, so all subjects draw their maps with this fixed timing.
const PLACEHOLDER_TIMING = { volumes: 2, tr: 2 };

function drawMask({ grid, maskShape }: SimulationParameters): Int32Array {
  const normalisePosition = (position: number, axis: number): number =>
    (position - (grid[axis] - 1) / 2) / Math.max(grid[axis] / 2 - 1.5, 1);
  return findIndices(
    countVoxels(grid),
    (voxel) => maskShape === "box" || Math.hypot(...getCoordinates(grid, voxel).map(normalisePosition)) <= 1,
  );
}

/** Creates a run that is regenerated, one volume at a time, on each read. `withHead` adds anatomy and artefacts. */
export function createSimulation(parameters: SimulationParameters, withHead: boolean): Simulation {
  const { grid, volumes, ar, white, seed, subject = 0 } = parameters, mask = drawMask(parameters);
  const size = parameters.voxelSize, voxelSet = { grid: createDefaultGrid(grid, [size, size, size]), voxels: mask };
  const head = withHead ? drawHead(voxelSet) : undefined, subjectRandom = createRandomStream(seed, 2 * subject);
  const sharedSources = drawSources(
    createRandomStream(seed, 0),
    { ...parameters, ...subject ? PLACEHOLDER_TIMING : {}, centres: head?.tissue },
    mask,
  );
  const sources = subject ? redrawTimeCourses(subjectRandom, parameters, sharedSources) : sharedSources;
  const artefacts = head && drawArtefacts(subjectRandom, head, volumes),
    signals = [...sources, ...artefacts?.signals ?? []];

  function* stream(): Generator<Float32Array> {
    const random = createRandomStream(seed, 2 * subject + 1),
      drawField = createSmoothFieldSampler(grid, parameters.fwhm, mask, random);
    const coloured = new Float64Array(mask.length), y = coloured.slice(), volume = new Float32Array(countVoxels(grid));
    for (let t = 0; t < volumes; t++) {
      const autocorrelation = t === 0 ? 0 : ar,
        innovationScale = Math.sqrt(1 - autocorrelation * autocorrelation),
        field = drawField();
      for (let i = 0; i < mask.length; i++) {
        coloured[i] = autocorrelation * coloured[i] + innovationScale * field[i];
        y[i] = white > 0 ? Math.sqrt(1 - white) * coloured[i] + Math.sqrt(white) * random.normal() : coloured[i];
      }
      addSources(y, signals, t);
      for (let i = 0; i < mask.length; i++) volume[mask[i]] = BASELINE + NOISE_SD * y[i];
      yield volume;
    }
  }

  const image = { grid: voxelSet.grid, volumes, repetitionTime: parameters.tr, stream };
  return { image, mask, sources, head, motion: artefacts?.motion };
}
