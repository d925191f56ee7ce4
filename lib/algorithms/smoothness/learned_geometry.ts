// Infers the neighbourhood structure of surface vertices from the data, since the files hold no mesh. See
// docs/methods/order.md.
import { createLists, type Geometry } from "../../image/geometry.ts";
import { type MeasuredRun, partitionRunLengths } from "../../image/run.ts";
import { roundUp } from "../../compute/kernels/scratch.ts";
import { createVector, scaleAxes } from "../../compute/linalg/matrix.ts";
import { median, sum } from "../../compute/linalg/statistics.ts";
import { storeView } from "../../compute/threads/passes.ts";
import { allocateShared, createScaling, sliceSeries } from "../../compute/threads/series.ts";
import type { Workers } from "../../compute/threads/workers.ts";
import { computeLeadingComponents } from "./components.ts";
import { buildAdjacency, createRingFinder, growLinkedCells } from "./linked_cells.ts";
import { findLinks, type Links, MAX_LINKS, type Traces } from "./links.ts";
import type { Smoothness } from "./resels.ts";

// With this many dimensions, chance correlations stay below 0.35. More would only cost time.
const MAX_DIMENSIONS = 192;
// The rank of a typical link: the third strongest of a vertex's six neighbours.
const TYPICAL_LINK = 2;

/**
 * Returns each varying column's whitened scores on the non-leading principal components. The leading components are
 * skipped because sources would link distant vertices.
 */
async function computeNoiseTraces(workers: Workers, run: MeasuredRun): Promise<Traces & { dimensions: number }> {
  const { varying, runLengths = [run.series.rows], moments: { mean, centredSquares } } = run;
  // The first group of joined runs provides enough dimensions.
  const series = sliceSeries(run.series, 0, sum(partitionRunLengths(runLengths)[0])), { columns } = series;
  const view = { series, scaling: createScaling(mean, (v) => centredSquares[v] > 0 ? centredSquares[v] ** -0.5 : 0) };
  const { system, rank, leading } = await computeLeadingComponents(workers, view);
  const first = Math.min(leading, rank - 1), dimensions = Math.min(rank - first, MAX_DIMENSIONS);
  const gains = system.values.subarray(first, first + dimensions).map((value) => 1 / Math.sqrt(value));
  const filters = scaleAxes(system.vectors(first, first + dimensions), { left: gains });
  const length = roundUp(dimensions, 4), values = allocateShared(Float32Array, varying.length * length);
  await workers.withPooledSeries(dimensions, columns, async (maps) => {
    await storeView(workers, { ...view, filters, reducedPrecision: true }, maps);
    varying.forEach((column, i) => {
      let squares = 0;
      for (let k = 0; k < dimensions; k++) squares += maps.values[k * columns + column] ** 2;
      const scale = squares && 1 / Math.sqrt(squares);
      for (let k = 0; k < dimensions; k++) values[i * length + k] = scale * maps.values[k * columns + column];
    });
  });
  return { count: varying.length, length, values, dimensions };
}

/** Returns the smoothness of a 2-D Gaussian field with the same neighbour correlation as the median vertex. */
function estimateSmoothness({ strengths }: Links): Smoothness {
  const typical = median(createVector(strengths.length / MAX_LINKS, (i) => strengths[i * MAX_LINKS + TYPICAL_LINK]));
  const width = Math.sqrt(-2 * Math.LN2 / Math.log(Math.min(typical, 0.99)));
  return { fwhm: [width, width], resels: Math.fround(width ** 2) };
}

export async function learnGeometry(
  workers: Workers,
  run: MeasuredRun,
): Promise<{ geometry: Geometry; smoothness: Smoothness }> {
  const { varying, series, moments: { centredSquares } } = run, traces = await computeNoiseTraces(workers, run);
  // About one vertex in ten exceeds this threshold by chance. A lower one would mistake chance correlations for
  // smoothness.
  const links = await findLinks(workers, traces, Math.sqrt(1 - traces.count ** (-2 / traces.dimensions)));
  // Pseudo-random sort keys from the low digits of each vertex's data, so that they do not depend on the storage order.
  const sortKeys = createVector(
    varying.length,
    (i) => (Math.log(centredSquares[varying[i]]) + series.values[varying[i]]) * 1e4 % 1,
  );
  const order = varying.map((_, i) => i).sort((a, b) => Math.abs(sortKeys[a]) - Math.abs(sortKeys[b]));
  const adjacency = buildAdjacency(links);

  const createCells: Geometry["createCells"] = (columns, side) => {
    // Twice the width of a grid cell, because cells grown from random seeds vary in size.
    const { members, neighbours } = growLinkedCells(adjacency, order, (2 * side) ** 2), requested = new Set(columns);
    const count = members.length,
      getMembers = (cell: number): number[] => members[cell].map((i) => varying[i]).filter((v) => requested.has(v));
    return {
      count,
      members: createLists(count, getMembers),
      neighbours: createLists(count, (cell) => neighbours[cell]),
    };
  };
  const findDistantNeighbours: Geometry["findDistantNeighbours"] = (columns, distance) => {
    // On a 2-D surface, about π·d² vertices lie within distance d, and 2π·d in the ring just beyond it.
    const findRing = createRingFinder(
      adjacency,
      Math.round(Math.PI * distance ** 2),
      Math.round(2 * Math.PI * distance),
    );
    const isRequested = new Uint8Array(series.columns), rings = new Array<number[]>(series.columns).fill([]);
    for (const column of columns) isRequested[column] = 1;
    varying.forEach((column, node) => {
      if (isRequested[column]) {
        rings[column] = Array.from(findRing(node), (i) => varying[i]).filter((v) => isRequested[v]);
      }
    });
    return [createLists(series.columns, (column) => rings[column])];
  };
  // Each column is its own class: a ring is large enough that any sample includes part of it.
  const assignLatticeClasses: Geometry["assignLatticeClasses"] = (columns) => ({
    count: columns.length,
    classIndices: columns.map((_, i) => i),
  });
  return {
    geometry: { isSurface: true, createCells, findDistantNeighbours, assignLatticeClasses },
    smoothness: estimateSmoothness(links),
  };
}
