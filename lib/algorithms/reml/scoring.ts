// The one Fisher-scoring loop. Each covariance structure supplies a Likelihood. See docs/methods/reml.md.
import { factoriseCholesky, solveCholesky } from "../../compute/linalg/cholesky.ts";
import { dot, type Matrix } from "../../compute/linalg/matrix.ts";
import { clamp } from "../../compute/linalg/statistics.ts";

export interface Score {
  readonly gradient: Float64Array;
  readonly information: Matrix;
}

/** F at one point. The score costs more, and is asked for only at points that are accepted. */
export interface Evaluation {
  readonly objective: number;
  score(): Score;
}

/** Undefined where the covariance is not positive definite. */
export type Likelihood<E extends Evaluation = Evaluation> = (h: Float64Array) => E | undefined;

export interface ScoringOptions {
  /** Stop once gᵀW⁻¹g, twice the predicted gain, is no more than this. It does not depend on units. */
  readonly tolerance: number;
  readonly maxIterations: number;
  /** λ of a prior −½λ‖h‖². */
  readonly ridge?: number;
  /** Whether to stop once consecutive steps have left the set of positive definite matrices. */
  readonly stopAtBoundary?: boolean;
}

export interface ScoringResult<E extends Evaluation> {
  readonly h: Float64Array;
  readonly evaluation: E;
  /** At the final h, without the prior. */
  readonly information: Matrix;
  readonly iterations: number;
  readonly converged: boolean;
  /** Whether the last step reached that boundary, with the fit not converged. */
  readonly blocked: boolean;
}

const MAX_HALVINGS = 40;
const MAX_BLOCKED_STEPS = 8;
// F's own rounding error, below which a decrease is not informative.
const OBJECTIVE_NOISE = 1e-12;
// Under this gain, F is nearly quadratic over a step.
const QUADRATIC_GAIN = 0.01;

interface Point<E> {
  readonly h: Float64Array;
  readonly evaluation: E;
  /** The fraction of the scoring step that led here, and how many steps in a row have met the boundary. */
  readonly length: number;
  readonly blockedSteps: number;
}

interface Step {
  readonly slope: Float64Array;
  readonly direction: Float64Array;
  readonly gain: number;
}

function computeScoringStep({ gradient, information }: Score, h: Float64Array, ridge: number): Step | undefined {
  const slope = gradient.map((g, i) => g - ridge * h[i]);
  const factor = factoriseCholesky(information, ridge), direction = factor && solveCholesky(factor, slope);
  return direction && { slope, direction, gain: dot(slope, direction) };
}

/**
 * Where the model fits badly, W is not F's curvature, and full steps converge slowly or oscillate.
 * The previous step gives a correction (Barzilai and Borwein).
 */
function computeStepLength(step: Step, previous: Step | undefined, previousLength: number): number {
  if (!previous || previous.gain > QUADRATIC_GAIN) return 1;
  const length = previousLength * previous.gain / (previous.gain - dot(step.slope, previous.direction));
  return length > 0 ? clamp(length, 0.05, 4) : 1;
}

/** Maximises the likelihood from a positive definite start, halving each step until it is one too, and no worse. */
export function runFisherScoring<E extends Evaluation>(
  likelihood: Likelihood<E>,
  start: Float64Array,
  { tolerance, maxIterations, ridge = 0, stopAtBoundary }: ScoringOptions,
): ScoringResult<E> {
  const computePenalisedObjective = ({ objective }: E, h: Float64Array): number => objective - ridge / 2 * dot(h, h);

  function searchLine(from: Point<E>, direction: Float64Array, length: number): Point<E> | undefined {
    const current = computePenalisedObjective(from.evaluation, from.h),
      minimum = current - OBJECTIVE_NOISE * (1 + Math.abs(current));
    for (let halvings = 0, blockedSteps = 0; halvings < MAX_HALVINGS; halvings++, length /= 2) {
      const h = from.h.map((value, i) => value + length * direction[i]), evaluation = likelihood(h);
      if (!evaluation) blockedSteps = from.blockedSteps + 1;
      else if (computePenalisedObjective(evaluation, h) >= minimum) return { h, evaluation, length, blockedSteps };
    }
  }

  let point: Point<E> = { h: start, evaluation: likelihood(start)!, length: 1, blockedSteps: 0 },
    previous: Step | undefined;
  for (let iterations = 0;; iterations++) {
    const { h, evaluation, length, blockedSteps } = point,
      score = evaluation.score(),
      step = computeScoringStep(score, h, ridge);
    const converged = step !== undefined && step.gain <= tolerance;
    const done = converged || iterations >= maxIterations || stopAtBoundary && blockedSteps >= MAX_BLOCKED_STEPS;
    const next = step && !done && searchLine(point, step.direction, computeStepLength(step, previous, length));
    if (!next) {
      return {
        h,
        evaluation,
        information: score.information,
        iterations,
        converged,
        blocked: !converged && blockedSteps > 0,
      };
    }
    [point, previous] = [next, step];
  }
}
