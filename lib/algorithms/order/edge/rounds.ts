// The estimator's three rounds. Each excludes the previous round's sources from its voxel scales and noise model.
import { BoldrankError } from "../../../errors.ts";
import type { Lists } from "../../../image/geometry.ts";
import { type MeasuredRun, partitionRunLengths } from "../../../image/run.ts";
import { toCosines } from "../../../compute/linalg/cosine_transform.ts";
import { dot, getRow, type Matrix, pickRows, sliceRows, stack } from "../../../compute/linalg/matrix.ts";
import { dotRows } from "../../../compute/linalg/multiply.ts";
import { computeSpans, countAbove, range, sum } from "../../../compute/linalg/statistics.ts";
import { orthonormaliseRows } from "../../../compute/linalg/subspace.ts";
import type { Smoothness } from "../../smoothness/resels.ts";
import { computeColumnMoments } from "../../../compute/threads/passes.ts";
import { solveCovarianceEigensystems } from "../../../compute/threads/eigens.ts";
import { sliceSeries } from "../../../compute/threads/series.ts";
import type { Workers } from "../../../compute/threads/workers.ts";
import { createImpulses, findUnpredictedVolumes } from "../transients.ts";
import { isCountedRule } from "./candidates.ts";
import { type HeldOut, INFORMATIVE_RANK_FRACTION, testHeldOut } from "./held_out_volumes.ts";
import { findRemovedDirections } from "./removed.ts";
import { createFullSample, type Sample, weightByInitialEstimate, withSubsample } from "./sample.ts";
import { findSparseMaps, findSparserThanMedian } from "./sparsity.ts";
import { type Classifications, classifyComponents } from "./classification.ts";
import { computeFractionsOutside, type RoundFindings, whiten, type WhitenedRun } from "./whitening.ts";

// Minimum number of temporal dimensions for fitting the noise law.
const MIN_DIMENSIONS = 4;
// Number of trailing components excluded from the spectral fit. A high-pass filter leaves 2 or 3 directions at the ends
// of the run with far less variance than their cosines, and a band-pass twice as many. Including them would raise the
// remainder of those cosines above the edge.
const TRAILING_COMPONENT_COUNT = 6;
// Number of sub-threshold components to retest. Missed sources rank within the first 4; 12 leaves a margin.
const SUB_THRESHOLD_TEST_COUNT = 12;
// A component with less variance than this many voxels may be the noise of individual voxels.
const MIN_SOURCE_VOXEL_COUNT = 3;
// Minimum γ (dimensions per independent sample) at which the held-out test rejects weak filter artefacts.
const INFORMATIVE_GAMMA = 0.1;
// `fraction` must stay below 3/4, the fraction of the volumes from which the held-out test estimates its maps.
const SHORT_RUN_TEST_DEPTH = { fraction: 0.6, maximum: 30 };

/** Returns the number of leading components that round 1 examines. Source counts grow sublinearly with run length. */
function getSearchDepth(dimensions: number, { voxels }: Sample): number {
  const rank = Math.min(dimensions, voxels);
  return Math.floor(Math.min(rank / 2, 6 * Math.sqrt(rank)));
}

/** Returns the number of components for the held-out test. Sources span over half of a short run's dimensions. */
function getTestDepth(dimensions: number, sample: Sample): number {
  const rank = Math.min(dimensions, sample.voxels);
  return Math.max(
    getSearchDepth(dimensions, sample),
    Math.min(SHORT_RUN_TEST_DEPTH.maximum, Math.floor(SHORT_RUN_TEST_DEPTH.fraction * rank)),
  );
}

/** Returns the variance of `MIN_SOURCE_VOXEL_COUNT` voxels, in the units of the sample's eigenvalues. */
function getMinSourceVariance({ view, voxels }: Sample): number {
  return MIN_SOURCE_VOXEL_COUNT * view.series.rows / voxels;
}

/**
 * Returns the number of components above the last twofold eigengap. Returns 0 if they only span a set of volumes
 * (high-variance volumes) or of cosines (a filter's pass band).
 */
function countAboveGap(values: Float64Array, leading: Matrix, { cosines }: Sample): number {
  const count = values.subarray(0, leading.rows).findLastIndex((value, i) => value > 2 * values[i + 1]) + 1;
  const above = sliceRows(leading, 0, count);
  const countSpannedAxes = (rows: Matrix): number =>
    sum(computeFractionsOutside(rows).map((outside) => (1 - outside) ** 2));
  return Math.max(countSpannedAxes(above), countSpannedAxes(toCosines(cosines, above))) > 0.7 * count + 1 ? 0 : count;
}

/** Round 1. The noise spectrum is still unknown, so only a sparse map or an eigengap identifies a source. */
async function runFirstRound(sample: Sample): Promise<RoundFindings & { transients: number[] }> {
  const data = await weightByInitialEstimate(sample), { workers, S, voxels } = data;
  const [system] = await solveCovarianceEigensystems(workers, [S], voxels), { values } = system;
  const filtered = findRemovedDirections(data, system), p = S.rows - filtered.rows;
  if (p < MIN_DIMENSIONS) {
    const cause =
      `the voxels' time courses span only ${p} dimensions, and the noise model needs at least ${MIN_DIMENSIONS}.`;
    throw new BoldrankError("TOO_LITTLE_DATA", cause);
  }
  const K = Math.min(getSearchDepth(p, sample), countAbove(values, getMinSourceVariance(sample))),
    leading = system.vectors(0, K);
  const { volumes, filters } = findUnpredictedVolumes({ values, leading });
  const sparse = await findSparseMaps(sample, stack(leading, filters), K);
  const countAboveEigengap = countAboveGap(values, leading, sample);
  const sources = pickRows(leading, range(K).filter((i) => i < countAboveEigengap || sparse.includes(i)));
  const transients = volumes.filter((_, i) => sparse.includes(K + i));
  const removed = orthonormaliseRows(stack(filtered, createImpulses(transients, S.rows)));
  const { runLengths, cosines } = sample;
  return { runLengths, cosines, removed, timeCourses: sources, ignored: sources, transients };
}

/** Raises both bounds by one per high-variance volume, since motion is not noise but fails the held-out test. */
function addMotionAllowance(
  { minSourceCount, maxSourceCount }: HeldOut,
  { highVarianceVolumeCount }: WhitenedRun,
  depth: number,
): HeldOut {
  return {
    minSourceCount: Math.min(minSourceCount + highVarianceVolumeCount, depth),
    maxSourceCount: maxSourceCount + highVarianceVolumeCount,
  };
}

/** Selects the components to exclude from the noise model: those above the threshold that pass the held-out test. */
async function selectSources(
  run: WhitenedRun,
  test: HeldOut,
  depth: number,
  previous: RoundFindings,
): Promise<RoundFindings> {
  const bounds = addMotionAllowance(test, run, depth), { rules, filters, fit } = await classifyComponents(run, bounds);
  const timeCourses = dotRows(filters, run.S), p = run.values.length;
  const hasMinVariance = (i: number): boolean =>
    dot(getRow(timeCourses, i), getRow(timeCourses, i)) > getMinSourceVariance(run);
  // Slow sources are classified as `few-cosines` until all are excluded from the whitening, so the test overrides that.
  const isConfirmedNarrowBand = (i: number): boolean =>
    rules[i] === "few-cosines" && i < test.minSourceCount && fit.gamma > INFORMATIVE_GAMMA;
  const isSource = (i: number): boolean =>
    rules[i] === "sparse-map" || isConfirmedNarrowBand(i) ||
    isCountedRule(rules[i]) && i < Math.max(bounds.minSourceCount, previous.ignored.rows);
  const found = range(rules.length).filter((i) => isSource(i) && hasMinVariance(i));
  // A source that inflates its own voxels' scales can fall below the threshold, but its map remains sparse.
  const first = Math.min(fit.count, Math.max(bounds.minSourceCount, ...found.map((i) => i + 1)));
  const candidates = run.getFilters(run.vectors(first, Math.min(first + SUB_THRESHOLD_TEST_COUNT, p)));
  const subThreshold = pickRows(candidates, await findSparserThanMedian(run, candidates));
  const trailing = run.getFilters(
    run.vectors(p - (run.voxels > p ? Math.min(TRAILING_COMPONENT_COUNT, Math.floor(p / 10)) : 0), p),
  );
  return {
    ...previous,
    timeCourses: stack(pickRows(timeCourses, found), dotRows(subThreshold, run.S)),
    ignored: stack(pickRows(filters, found), subThreshold, trailing),
  };
}

/**
 * Round 2. Sources that round 1 missed bias the whitening and the voxel scales, and noise then passes the held-out
 * test. If over twice as many components pass as round 1 found, the test is therefore repeated with the sources
 * excluded. A similar second result confirms the first, which is kept.
 */
async function runSecondRound(
  sample: Sample,
  displacements: Lists[],
  previous: RoundFindings,
): Promise<RoundFindings & HeldOut> {
  const run = await whiten(sample, [previous], false), depth = getTestDepth(run.values.length, sample);
  const first = await testHeldOut(run, displacements, depth), found = await selectSources(run, first, depth, previous);
  const repeated = first.minSourceCount > 2 * previous.ignored.rows &&
    await testHeldOut(await whiten(sample, [found], false), displacements, first.minSourceCount);
  const test = repeated && repeated.minSourceCount < INFORMATIVE_RANK_FRACTION * first.minSourceCount
    ? repeated
    : first;
  const { minSourceCount, maxSourceCount } = addMotionAllowance(test, run, depth);
  // If the mask is barely wider than the noise's FWHM, noise passes the test too, but little of it exceeds the edge.
  return { ...found, minSourceCount: Math.min(minSourceCount, 2 * found.timeCourses.rows), maxSourceCount };
}

export interface Rounds extends Classifications {
  readonly run: WhitenedRun;
  /** Indices of the volumes with a transient. Each counts as a component, and is projected out of `run`. */
  readonly transients: readonly number[];
}

type Findings = RoundFindings & HeldOut & { readonly transients: readonly number[] };

function runEarlyRounds(measured: MeasuredRun, fullSample: Sample): Promise<Findings> {
  return withSubsample(measured, fullSample, async (sample, displacements) => {
    const first = await runFirstRound(sample), second = await runSecondRound(sample, displacements, first);
    // A subsample misses weak sources that the full mask resolves, so it gives no upper bound.
    return { ...first, ...second, ...sample !== fullSample && { maxSourceCount: Infinity } };
  });
}

/** Runs rounds 1 and 2 separately on each batch of joined runs, since their cost is cubic in the volume count. */
async function runEarlyRoundsInBatches(
  measured: MeasuredRun,
  fullSample: Sample,
  smoothness: Smoothness,
): Promise<Findings[]> {
  const { workers } = fullSample, batches = partitionRunLengths(fullSample.runLengths), found: Findings[] = [];
  if (batches.length === 1) return [await runEarlyRounds(measured, fullSample)];
  let first = 0;
  for (const runLengths of batches) {
    const series = sliceSeries(measured.series, first, first += sum(runLengths));
    const moments = await computeColumnMoments(workers, series), { scale } = fullSample.view.scaling;
    for (let v = 0; v < scale.length; v++) if (!scale[v]) moments.centredSquares[v] = 0;
    const batch = { ...measured, series, moments, runLengths };
    found.push(await runEarlyRounds(batch, createFullSample(workers, batch, smoothness)));
  }
  return found;
}

/**
 * Runs all three rounds, and returns the final whitened run with its classification.
 *
 * @throws {BoldrankError} `TOO_LITTLE_DATA` if the run spans fewer than `MIN_DIMENSIONS` temporal dimensions.
 */
export async function runRounds(workers: Workers, measured: MeasuredRun, smoothness: Smoothness): Promise<Rounds> {
  const fullSample = createFullSample(workers, measured, smoothness),
    found = await runEarlyRoundsInBatches(measured, fullSample, smoothness);
  const spans = computeSpans(found.map(({ runLengths }) => sum(runLengths)));
  const transients = found.flatMap((batch, i) => batch.transients.map((t) => spans[i][0] + t));
  // The source count grows as the square root of the run length, and therefore of the number of batches.
  const minSourceCount = Math.round(Math.max(...found.map((batch) => batch.minSourceCount)) * Math.sqrt(found.length));
  const run = await whiten(fullSample, found, true),
    maxSourceCount = found.length > 1 ? Infinity : found[0].maxSourceCount;
  return { ...await classifyComponents(run, { minSourceCount, maxSourceCount }), run, transients };
}
