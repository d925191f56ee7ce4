// Converts a component count into the ICA order, which applies both to our ICA and to MELODIC's.
import type { Eigensystem } from "../../compute/linalg/eigen.ts";
import { dot, getRows, type Matrix } from "../../compute/linalg/matrix.ts";
import { dotRows } from "../../compute/linalg/multiply.ts";
import { orthonormaliseRows } from "../../compute/linalg/subspace.ts";

export interface ComponentCount {
  /** Time courses of the counted components, in descending order of variance. */
  readonly timeCourses: Matrix;
  /** Lower end of the count's range. */
  readonly minCount: number;
  /** Number of counted components that are only slightly above the threshold. */
  readonly nearEdgeCount: number;
  /** 0 if the sub-threshold spectrum is pure noise, and 1 if it has no eigengap, as in most real runs. */
  readonly gaplessFraction: number;
  readonly highVarianceVolumeCount: number;
  /** Principal components of the run without temporal whitening. */
  readonly unwhitened: Eigensystem;
  /** Number of temporal dimensions that remain after preprocessing. */
  readonly dimensions: number;
}

export interface Order {
  readonly components: number;
  /** Why `components` differs from the count, as a clause that follows "because". */
  readonly cause?: string;
}

// Fraction of one source's time course that an additional principal component must capture. Sampling error alone gives
// each component about half of this.
const MIN_CAPTURED_FRACTION = 0.08;
// Near-edge components indicate more sources just below the threshold. Each adds `perNearEdgeComponent` times the
// near-edge fraction of the count. The term is quadratic and amplifies the count's sampling error, so it is limited to
// `maxFraction` of the count.
const SUB_THRESHOLD = { perNearEdgeComponent: 3.5, maxFraction: 0.55 };
// Maximum order, as a multiple of the square root of the temporal dimensions. Each removed component costs one degree
// of freedom, and a classifier removes some signal with it.
const BUDGET = { withGap: 5, gapless: 3 };
// A short run has as many strong networks and artefacts as a longer one, and ICA merges networks at lower orders.
const MIN_BUDGET = 35;

/**
 * Returns the number of leading principal components that ICA needs to span `timeCourses`. The components are not
 * whitened, so slow noise can outrank a weak source. The result maximises the captured sum of squares, less
 * `MIN_CAPTURED_FRACTION` for each additional component.
 */
function countSpanningComponents(principalAxes: Matrix, timeCourses: Matrix): number {
  let best = { count: timeCourses.rows, netGain: 0 }, netGain = 0;
  getRows(dotRows(principalAxes, orthonormaliseRows(timeCourses))).forEach((projections, i) => {
    if (i >= timeCourses.rows) netGain += dot(projections, projections) - MIN_CAPTURED_FRACTION;
    if (netGain > best.netGain) best = { count: i + 1, netGain };
  });
  return best.count;
}

/** Returns the ICA order for an `edge` count, or 0 if the count is 0. */
export function chooseRunOrder(
  { timeCourses, minCount, nearEdgeCount, gaplessFraction, highVarianceVolumeCount, unwhitened, dimensions }:
    ComponentCount,
): Order {
  // Cleaning with more than 2/3 of the dimensions would leave too few degrees of freedom.
  const k = timeCourses.rows, maximum = Math.max(k, Math.floor(2 / 3 * dimensions));
  if (k === 0) return { components: 0 };
  const spanningCount = countSpanningComponents(unwhitened.vectors(0, Math.min(2 * k + 10, maximum)), timeCourses);
  const requested = spanningCount +
    Math.min(SUB_THRESHOLD.perNearEdgeComponent * nearEdgeCount ** 2 / k, SUB_THRESHOLD.maxFraction * k);
  const budgetFactor = BUDGET.withGap + gaplessFraction * (BUDGET.gapless - BUDGET.withGap);
  const lengthBudget = Math.max(MIN_BUDGET, budgetFactor * Math.sqrt(dimensions));
  const budget = Math.max(minCount, lengthBudget), baseOrder = Math.min(requested, budget, maximum);
  // High-variance volumes outrank the networks. Adjacent ones are correlated, so two need about one component. They may
  // at most double the budget.
  const components = Math.round(Math.min(baseOrder + Math.min(highVarianceVolumeCount / 2, budget), maximum));
  const baseCount = Math.round(baseOrder), motionCount = components - baseCount;
  if (baseCount === Math.round(requested)) {
    const cause = motionCount > baseCount - k
      ? "volumes with heavy motion take components of their own"
      : "weak components rank among the noise, where ICA can still unmix them";
    return { components, cause };
  }
  const cause = minCount > lengthBudget
    ? `the run's length allows only ${
      Math.round(lengthBudget)
    }, and the low end of the range raises that to ${baseCount}`
    : `the run's length limits it: more would cost too many of its ${dimensions} degrees of freedom`;
  return { components, cause: motionCount > 0 ? `${cause}. It includes ${motionCount} for heavy motion` : cause };
}

export interface Limits {
  /** Number of components that MELODIC needs for outlier volumes. Our ICA excludes those volumes. */
  readonly outliers: number;
  readonly volumes: number;
  readonly validVolumeCount: number;
  readonly maxDim: number;
}

export interface ClampedOrder {
  readonly components: number;
  readonly melodicDim: number;
  /** A sentence that explains the order, if it differs from the count. */
  readonly reason?: string;
  /** Whether a limit lowered `components` or `melodicDim`. */
  readonly capped: boolean;
}

/** Clamps any method's order to the range that `limits.maxDim`, the run length and the downstream programs allow. */
export function clampOrder(
  count: number,
  order: Order,
  { outliers, volumes, validVolumeCount, maxDim }: Limits,
): ClampedOrder {
  // MELODIC treats 0 as automatic estimation, ICA-AROMA fails at 1, and Z maps need a residual degree of freedom.
  const requested = Math.max(order.components, 2), components = Math.min(requested, maxDim, validVolumeCount - 2);
  const melodicDim = Math.min(components + outliers, maxDim, volumes - 2);
  const limitCause = components === maxDim ? "--max-dim allows no more" : "the run's length allows no more";
  const cause = components < requested
    ? limitCause
    : requested > order.components
    ? "ICA needs at least 2"
    : order.cause;
  const reason = components === count ? undefined : `The order is ${components}, because ${cause}.`;
  return { components, melodicDim, reason, capped: melodicDim < requested + outliers };
}
