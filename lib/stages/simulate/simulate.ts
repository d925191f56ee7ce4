import { throwUsageError } from "../../errors.ts";
import { convertImageToArrays, type MadeRun } from "../../image/arrays.ts";
import { createTriple } from "../../image/grid.ts";
import { checkOptions } from "../../options.ts";
import { createSimulation, type Simulation, type SimulationParameters } from "../../algorithms/simulation/simulate.ts";
import { GENERATED_BY } from "../../version.ts";
import { roundToFloat32Digits } from "../../workflow/provenance.ts";
import { SIMULATE_DEFAULTS, SIMULATE_OPTIONS, type SimulateOptions } from "./options.ts";

/** The ground truth of a simulated run. */
export interface Truth {
  /** The number of sources. */
  SourceCount: number;
  /** Each source's peak amplitude, blobs (in voxels) and time course. */
  PlantedSources: { Kind: string; Peak: number; Blobs: { Centre: number[]; FWHM: number }[]; TimeCourse: number[] }[];
  /** The program name and version. */
  GeneratedBy: { Name: string; Version: string }[];
  /** The options, including defaults. */
  Parameters: SimulateOptions;
}

/**
 * Validates `options`, and returns a lazily generated run with its ground truth.
 * @throws {BoldrankError} `USAGE` if an option is invalid.
 */
export function planSimulation(options: SimulateOptions, withHead: boolean = false): Simulation & { truth: Truth } {
  checkOptions(options, SIMULATE_OPTIONS);
  const definedOptions = Object.entries(options).filter(([, value]) => value !== undefined);
  const resolved: typeof SIMULATE_DEFAULTS = { ...SIMULATE_DEFAULTS, ...Object.fromEntries(definedOptions) },
    widths = [resolved.fwhm].flat();
  const grid = createTriple((axis) => resolved.grid[axis]), fwhm = createTriple((axis) => widths[axis] ?? widths[0]);
  if (resolved.sources >= resolved.volumes) {
    throwUsageError(`${resolved.volumes} volumes cannot hold ${resolved.sources} sources. Lower --sources.`);
  }
  const parameters: SimulationParameters = { ...resolved, grid, fwhm, peak: [resolved.peak[0], resolved.peak[1]] },
    result = createSimulation(parameters, withHead);
  const PlantedSources = result.sources.map(({ kind, peak, blobs, timeCourse }) => ({
    Kind: kind,
    Peak: roundToFloat32Digits(peak),
    Blobs: blobs.map(({ centre, fwhm }) => ({ Centre: centre, FWHM: roundToFloat32Digits(fwhm) })),
    TimeCourse: Array.from(timeCourse, roundToFloat32Digits),
  }));
  return {
    ...result,
    truth: { SourceCount: resolved.sources, GeneratedBy: GENERATED_BY, Parameters: parameters, PlantedSources },
  };
}

/**
 * Simulates a seeded in-memory run with a known number of sources.
 *
 * @example
 * ```ts
 * import { simulate } from "@boldrank/boldrank";
 * import assert from "node:assert/strict";
 *
 * const { run, truth } = simulate({ grid: [16, 16, 8], volumes: 40, fwhm: [2, 2, 0], sources: 3 });
 * assert.deepEqual(run.shape, [16, 16, 8, 40]);
 * assert.equal(truth.PlantedSources.length, 3);
 * ```
 */
export function simulate(options: SimulateOptions = {}): { run: MadeRun; truth: Truth } {
  const { image, mask, truth } = planSimulation(options);
  return { run: convertImageToArrays(image, mask), truth };
}
