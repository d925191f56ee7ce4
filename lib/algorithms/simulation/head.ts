// A simple anatomy for a simulated brain, with motion and CSF pulsation artefacts for cleaning to remove.
import { computeDepths } from "../../image/depth.ts";
import { getCoordinates, type Triple } from "../../image/grid.ts";
import type { VoxelSet } from "../../image/grid_geometry.ts";
import { findIndices } from "../../indices.ts";
import { createVector } from "../../compute/linalg/matrix.ts";
import { range } from "../../compute/linalg/statistics.ts";
import type { Random } from "../../random.ts";
import type { Signal } from "./sources.ts";

/** Each map has one value per mask voxel. */
export interface Head {
  readonly t1: Float32Array;
  /** The probability of CSF: 1 in two ventricles, and 0 elsewhere. */
  readonly csf: Float32Array;
  /** For each axis, the effect of a translation on the brain's edge: one side brightens and the other darkens. */
  readonly rims: readonly Float32Array[];
  /** The voxels at which a network may be centred, away from the edge and the ventricles. */
  readonly tissue: Int32Array;
}

export interface Artefacts {
  /** One row per volume, in MCFLIRT's order: three rotations in radians, then three translations in millimetres. */
  readonly motion: number[][];
  readonly signals: readonly Signal[];
}

const RIM_MM = 6;
const CORTEX_MM = 12;
// As fractions of the grid size, relative to its centre.
const VENTRICLE = { offset: 0.09, radii: [0.07, 0.17, 0.09] };
const BRIGHTNESS = { csf: 150, grey: 550, white: 800 };
// Motion is a mean-reverting AR(1) process with occasional large steps.
const MOTION = { autocorrelation: 0.8, stepMm: 0.03, spikeMm: 0.3, spikeProbability: 0.04, radiansPerMm: 0.01 };
// In noise SDs.
const STRENGTH = { perMm: 25, pulse: 3 };

export function drawHead(voxelSet: VoxelSet): Head {
  const { grid: { shape }, voxels } = voxelSet, depth = computeDepths(voxelSet, CORTEX_MM);
  const positions = Array.from(
    voxels,
    (voxel) => getCoordinates(shape, voxel).map((coordinate, axis) => (coordinate + 0.5) / shape[axis] - 0.5) as Triple,
  );
  // Normalised so that it is 1 on a ventricle's wall.
  const ventricleDistances = positions.map(([x, y, z]) =>
    Math.hypot(...[Math.abs(x) - VENTRICLE.offset, y, z].map((coordinate, axis) => coordinate / VENTRICLE.radii[axis]))
  );
  const csf = Float32Array.from(ventricleDistances, (distance) => Number(distance < 1));
  const interior = voxels.filter((_, i) => depth[i] > CORTEX_MM && ventricleDistances[i] > 2);
  return {
    csf,
    t1: depth.map((mm, i) => BRIGHTNESS[csf[i] ? "csf" : mm > CORTEX_MM ? "white" : "grey"]),
    rims: range(3).map((axis) => depth.map((mm, i) => mm < RIM_MM ? 2 * positions[i][axis] : 0)),
    tissue: interior.length > 0 ? interior : voxels,
  };
}

function drawShifts({ normal, uniform }: Random, volumes: number): Float64Array {
  let mm = 0;
  const drawStep = (): number => normal() * (uniform() < MOTION.spikeProbability ? MOTION.spikeMm : MOTION.stepMm);
  return createVector(volumes, () => mm = MOTION.autocorrelation * mm + drawStep());
}

function createSignal(map: Float32Array, strength: number, timeCourse: Float64Array): Signal {
  const support = findIndices(map.length, (i) => map[i] !== 0);
  return { timeCourse, support, weights: createVector(support.length, (j) => strength * map[support[j]]) };
}

/** Draws an edge artefact for each translation axis, and an aliased cardiac pulsation in the ventricles. */
export function drawArtefacts(random: Random, { rims, csf }: Head, volumes: number): Artefacts {
  const shifts = range(6).map(() => drawShifts(random, volumes));
  return {
    motion: range(volumes).map((t) => shifts.map((mm, j) => mm[t] * (j < 3 ? MOTION.radiansPerMm : 1))),
    signals: [
      ...rims.map((rim, axis) => createSignal(rim, STRENGTH.perMm, shifts[3 + axis])),
      createSignal(csf, STRENGTH.pulse, createVector(volumes, random.normal)),
    ],
  };
}
