// The default ICA: a search in an extended PCA space selects a temporal subspace, in which standard ICA is run.
import { createCosineBasis } from "../../compute/linalg/cosines.ts";
import { addScaled, createVector, type Matrix, scaleAxes, sliceRows, stack } from "../../compute/linalg/matrix.ts";
import { dotRows, multiply } from "../../compute/linalg/multiply.ts";
import { orthonormaliseRows, residualiseRows } from "../../compute/linalg/subspace.ts";
import type { Normalisation } from "../order/criteria/spectrum.ts";
import { createImpulses, findUnpredictedVolumes, SPARSE_KURTOSIS } from "../order/transients.ts";
import { computeRowKurtoses } from "../../compute/threads/passes.ts";
import type { Series } from "../../compute/threads/series.ts";
import type { Workers } from "../../compute/threads/workers.ts";
import { computeUncentredAxes, projectOntoSubspace, selectAnchoredSubspace } from "./anchor.ts";
import { createSkewnessContrast, type Skewness } from "./contrast.ts";
import { findNarrowBandArtefacts } from "./narrow_band.ts";
import { runStarts, type Search } from "./starts.ts";
import { unmix, type Unmixing } from "./unmix.ts";
import { computeLoadings, computeWhitenedSpace, type WhitenedSpace } from "./whitened_space.ts";

/** A run's leading principal components and their contrast, reusable for any order up to their dimension. */
export interface SearchSpace {
  readonly series: Series;
  readonly normalisation: Normalisation;
  readonly whitened: WhitenedSpace;
  readonly skewness: Skewness;
}

/** Whitens the run to `options.dimensions` principal components, and prepares the skewness contrast. */
export async function createSearchSpace(
  workers: Workers,
  series: Series,
  normalisation: Normalisation,
  options: Parameters<typeof computeWhitenedSpace>[3],
): Promise<SearchSpace> {
  const whitened = await computeWhitenedSpace(workers, series, normalisation, options);
  return { series, normalisation, whitened, skewness: await createSkewnessContrast(workers, whitened) };
}

/** Adds the time courses' components along `excludedDirections`, estimated by regression on their maps. */
function extendTimeCourses(
  excludedDirections: Matrix,
  timeCourses: Matrix,
  { axes, variances }: WhitenedSpace,
  covariance: Matrix,
): Matrix {
  const filters = multiply(scaleAxes(dotRows(timeCourses, axes), { right: variances.map((value) => 1 / value) }), axes);
  return addScaled(
    timeCourses,
    1,
    multiply(dotRows(filters, dotRows(excludedDirections, covariance)), excludedDirections),
  );
}

/**
 * Estimates `search.components` time courses.
 *
 * @param outputBuffer Receives the K maps. May alias `whitened.scores`, which is then overwritten.
 */
export async function unmixAnchored(
  workers: Workers,
  { series, normalisation, whitened, skewness }: SearchSpace,
  search: Search,
  outputBuffer: Float32Array,
): Promise<Unmixing> {
  const { scaling, kept, covariance, eigenvalues: values } = normalisation,
    axes = sliceRows(whitened.axes, 0, search.dimensions);
  // ICA would mix a transient into the networks, so each becomes a separate component and is excluded from the
  // subspace.
  const { volumes, filters } = findUnpredictedVolumes({ values, leading: axes });
  const kurtoses = await computeRowKurtoses(workers, { series, scaling, filters }, kept.length);
  const transientVolumes = volumes.filter((_, i) => kurtoses[i] > SPARSE_KURTOSIS).slice(0, search.components >> 1);
  const impulses = createImpulses(transientVolumes, series.rows);
  const transients = residualiseRows(impulses, createCosineBasis(series.rows, 1));
  // Narrow-band artefacts are separated in the same way. At least one component remains for ICA.
  const candidates = computeUncentredAxes(normalisation, axes, search.components - transients.rows - 1);
  const artefacts = stack(transients, await findNarrowBandArtefacts(workers, series, normalisation, candidates));
  const excludedDirections = orthonormaliseRows(artefacts);
  const K = search.components - artefacts.rows, starts = await runStarts(workers, skewness, search);
  const loadings = computeLoadings(whitened, stack(...starts.map(({ directions }) => directions)));
  const contrasts = starts.flatMap((start) => [...start.contrasts]);
  const subspace = projectOntoSubspace(
    normalisation,
    selectAnchoredSubspace(normalisation, { axes, loadings, contrasts }, excludedDirections, K),
  );
  const subspaceSearch = await createSearchSpace(workers, series, subspace, {
    dimensions: K,
    centred: true,
    outputBuffer,
  });
  const unmixing = await unmix(workers, subspaceSearch.whitened, subspaceSearch.skewness, { ...search, components: K });
  return {
    ...unmixing,
    timeCourses: stack(
      extendTimeCourses(orthonormaliseRows(transients), unmixing.timeCourses, subspaceSearch.whitened, covariance),
      artefacts,
    ),
    stability: createVector(search.components, (k) => k < K ? unmixing.stability[k] : 1),
  };
}
