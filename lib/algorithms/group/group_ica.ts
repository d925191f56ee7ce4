// Group ICA of reduced runs: the shared map count, the order, the maps and each run's fit. See docs/methods/ica.md.
import { BoldrankError } from "../../errors.ts";
import { type ConvergenceCriteria, iterateFastIca } from "../ica/fast_ica.ts";
import { computeSkewnessStep } from "../ica/contrast.ts";
import type { Component } from "../ica/decompose.ts";
import { fitMaps } from "../ica/regression.ts";
import { runStarts } from "../ica/starts.ts";
import type { VoxelSet } from "../../image/grid_geometry.ts";
import { createVector, dot, getRow, type Matrix, scaleAxes, sliceRows } from "../../compute/linalg/matrix.ts";
import { dotRows, dotRowsSingle, multiply } from "../../compute/linalg/multiply.ts";
import { sum } from "../../compute/linalg/statistics.ts";
import { computeColumnEnergy } from "../../compute/threads/passes.ts";
import { createScaling, sliceSeries } from "../../compute/threads/series.ts";
import type { Workers } from "../../compute/threads/workers.ts";
import {
  type Agreement,
  chooseOrder,
  createGroupSkewness,
  HALVES,
  listCandidateOrders,
  measureAgreement,
  measureMapAgreement,
} from "./agreement.ts";
import { assignToFolds, getFoldRowCount, MAX_TESTED_MAP_COUNT, type Study } from "./folds.ts";
import { countShared } from "./shared_count.ts";
import { computeMaps, computePrincipalSpace, createGroup, type Group, type Space } from "./spaces.ts";

/** One subject per fold. */
export const MIN_SUBJECTS = 4;

export interface GroupRequest {
  /** If omitted, the order is chosen automatically, which requires `MIN_SUBJECTS` subjects. */
  readonly components?: number;
  readonly seed: number;
  readonly onProgress?: (stage: string) => void;
}

export interface GroupComponent extends Component {
  /** The loading on each row of the stack, which takes the role of a single run's time course. */
  readonly timeCourse: Float64Array;
  /** The split-half correlation. Undefined with fewer than `MIN_SUBJECTS` subjects. */
  readonly agreement?: number;
}

export interface GroupDecomposition {
  /** The number of shared maps, and each tested map's held-out variance ratio. Undefined with too few subjects. */
  readonly shared?: { readonly count: number; readonly ratios: Float64Array };
  /** Sorted by ascending order. */
  readonly agreements: readonly Omit<Agreement, "halves">[];
  /** Sorted by descending fraction of variance. */
  readonly components: readonly GroupComponent[];
  /** The stack's eigenvalues. `explained` is the fraction of its variance that the components explain. */
  readonly eigenvalues: Float64Array;
  readonly explained: number;
  readonly unconvergedCount: number;
  /** For each run, the fraction of its reduced variance that lies in the span of the components. */
  readonly fits: readonly number[];
}

const START_COUNT = 4;
// MELODIC's defaults.
const FINAL_CRITERIA: ConvergenceCriteria = { maxIterations: 500, tolerance: 5e-5 };

/** Returns the weights of the maximally skewed maps in the span of the `principal` maps. */
async function unmixGroup(
  workers: Workers,
  group: Group,
  principal: Matrix,
  seed: number,
): Promise<{ weights: Matrix; unconvergedCount: number }> {
  const K = principal.rows, skewness = await createGroupSkewness(workers, group, principal);
  const starts = await runStarts(workers, skewness, { components: K, dimensions: K, starts: START_COUNT, seed });
  const [best] = starts.sort((a, b) => sum(b.contrasts) - sum(a.contrasts));
  const { directions, unconvergedCount } = iterateFastIca(
    (w) => computeSkewnessStep(skewness, w),
    best.directions,
    FINAL_CRITERIA,
  );
  return { weights: multiply(directions, principal), unconvergedCount };
}

async function computeRunFits(workers: Workers, group: Group, study: Study, weights: Matrix): Promise<number[]> {
  const maps = await computeMaps(workers, group, weights), fits: number[] = [];
  for (const run of study.flat()) {
    const rows = sliceSeries(group.scratch, maps.rows, maps.rows + run.rows);
    run.read(rows);
    const { data } = dotRowsSingle({ ...rows, data: rows.values }, { ...maps, data: maps.values });
    fits.push(dot(data, data) / maps.columns / sum(await computeColumnEnergy(workers, { series: rows })));
  }
  return fits;
}

/** Computes z maps by regressing the stack on the maps' loadings, as a single run is regressed on its time courses. */
async function fitComponents(
  workers: Workers,
  { stack: series, covariance, scratch: spare }: Group,
  { eigenvalues }: Space,
  weights: Matrix,
): Promise<{ components: GroupComponent[]; explained: number }> {
  const { rows, columns } = series, loadings = dotRows(weights, covariance);
  const unitVarianceScales = createVector(
    loadings.rows,
    (k) => Math.sqrt((rows - 1) / dot(getRow(loadings, k), getRow(loadings, k))),
  );
  const timeCourses = scaleAxes(loadings, { left: unitVarianceScales }),
    gain = rows / sum(eigenvalues),
    mean = new Float64Array(columns);
  const moments = { mean, centredSquares: Float64Array.from(await computeColumnEnergy(workers, { series })) };
  const normalisation = {
    scaling: createScaling(mean, () => Math.sqrt(gain)),
    kept: Int32Array.from(mean, (_, v) => v),
    eigenvalues: eigenvalues.map((value) => gain * value),
  };
  const { maps, explained } = await fitMaps(workers, { series, moments }, normalisation, {
    timeCourses,
    orient: true,
    outputBuffer: spare.values,
  });
  const components = maps.map(({ sign, ...map }, k): Component => ({
    ...map,
    timeCourse: getRow(timeCourses, k).map((x) => sign * x),
    chosenFor: "skewness",
  }));
  return { components, explained };
}

/** Computes the shared map count, the order, and the split-half agreement at each evaluated order. */
async function analyseSplitHalves(
  workers: Workers,
  group: Group,
  study: Study,
  voxelSet: VoxelSet,
  { components, onProgress }: GroupRequest,
): Promise<Required<Pick<GroupDecomposition, "shared">> & { order: number; agreements: Agreement[] }> {
  onProgress?.("Counting what the subjects share");
  const spaces = HALVES.map((half) =>
    computePrincipalSpace(group, half, Math.max(MAX_TESTED_MAP_COUNT, components ?? 0))
  );
  const shared = await countShared(workers, group, study, spaces.slice(0, 2), voxelSet);
  const maximum = Math.min(...spaces.map(({ weights }) => weights.rows)), count = Math.min(shared.count, maximum);
  const onHalf = (halfIndex: number): void => onProgress?.(`Decomposing half ${halfIndex + 1} of ${HALVES.length}`);
  const agreements = components || !count
    ? []
    : await measureAgreement(workers, group, spaces, listCandidateOrders(count), onHalf);
  const order = components ?? (count && chooseOrder(count, agreements));
  if (order > 0 && order <= maximum && !agreements.some((agreement) => agreement.order === order)) {
    agreements.push(...await measureAgreement(workers, group, spaces, [order], onHalf));
  }
  return { shared, order, agreements: agreements.sort((a, b) => a.order - b.order) };
}

export async function decomposeGroup(
  workers: Workers,
  study: Study,
  voxelSet: VoxelSet,
  request: GroupRequest,
): Promise<GroupDecomposition> {
  const { components: requested, seed, onProgress } = request, runCount = study.flat().length;
  let readCount = 0;
  const onRun = (): void => onProgress?.(`Combining run ${++readCount} of ${runCount}`);
  const layout = { columns: voxelSet.voxels.length, kept: getFoldRowCount(requested), onRun };
  const group = await createGroup(workers, await assignToFolds(workers, study, layout));
  const splitHalf = study.length >= MIN_SUBJECTS
    ? await analyseSplitHalves(workers, group, study, voxelSet, request)
    : undefined;
  const K = splitHalf?.order ?? requested!, fullSpace = computePrincipalSpace(group, [0, 1, 2, 3], K);
  const agreements =
    splitHalf?.agreements.map(({ order, match, reproducibleCount }) => ({ order, match, reproducibleCount })) ?? [];
  const summary = {
    shared: splitHalf?.shared,
    agreements,
    eigenvalues: fullSpace.eigenvalues.slice(0, fullSpace.rank),
  };
  if (K === 0) return { ...summary, components: [], explained: 0, unconvergedCount: 0, fits: [] };
  // Z statistics need residual degrees of freedom.
  if (K > fullSpace.rank - 2) {
    const cause = `these runs can give at most ${
      Math.max(0, fullSpace.rank - 2)
    } components, and not ${K}. Ask for fewer.`;
    throw new BoldrankError("TOO_LITTLE_DATA", cause);
  }
  onProgress?.(`Unmixing ${K} components`);
  const { weights, unconvergedCount } = await unmixGroup(workers, group, sliceRows(fullSpace.weights, 0, K), seed);
  const atOrder = splitHalf?.agreements.find(({ order }) => order === K);
  const agreement = atOrder && measureMapAgreement(group, weights, atOrder);
  onProgress?.(`Fitting ${K} maps`);
  const fits = await computeRunFits(workers, group, study, weights);
  const { components, explained } = await fitComponents(workers, group, fullSpace, weights);
  const withAgreement = components.map((component, k) => ({ ...component, agreement: agreement?.[k] }));
  return {
    ...summary,
    components: withAgreement.sort((a, b) => b.fraction - a.fraction),
    explained,
    unconvergedCount,
    fits,
  };
}
