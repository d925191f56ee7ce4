// The correlation of a time course with head motion, as ICA-AROMA measures it. See docs/methods/ica.md.
import {
  fromRows,
  getRow,
  getRows,
  type Matrix,
  pickMatrixColumns,
  stack,
  tabulate,
  transpose,
} from "../../compute/linalg/matrix.ts";
import { dotRows } from "../../compute/linalg/multiply.ts";
import { mean, range, standardDeviation } from "../../compute/linalg/statistics.ts";
import { createRandomStream } from "../../random.ts";

// ICA-AROMA draws 1,000. These leave the average within about 0.005 of its limit.
const SUBSET_COUNT = 400;
const SUBSET_FRACTION = 0.9;
// Of a variance of 1. A regressor whose only spike is left out has nothing but rounding error.
const MIN_VARIANCE = 1e-9;

/** The six parameters of one run and their backward differences, each also one volume later and earlier. */
function expandMotion(motion: Matrix): Matrix {
  const T = motion.columns,
    differences = tabulate(6, T, (i, t) => t && getRow(motion, i)[t] - getRow(motion, i)[t - 1]);
  const withDifferences = stack(motion, differences);
  return stack(...[0, -1, 1].map((lag) => tabulate(12, T, (i, t) => getRow(withDifferences, i)[t + lag] ?? 0)));
}

function mapRows(a: Matrix, transform: (values: Float64Array) => Float64Array): Matrix {
  return fromRows(getRows(a).map(transform), a.columns);
}

function subtractMean(values: Float64Array): Float64Array {
  const centre = mean(values);
  return values.map((value) => value - centre);
}

/** Gives each time course's largest absolute correlation with any regressor, once some volumes are left out. */
function createMaxCorrelationMeasure(
  timeCourses: Matrix,
  regressors: Matrix,
): (omittedIndices: readonly number[]) => number[] {
  const [a, b] = [timeCourses, regressors].map((rows) =>
    mapRows(rows, (values) => {
      const deviation = standardDeviation(values) || 1;
      return subtractMean(values).map((value) => value / deviation);
    })
  );
  const computeMoments = (rows: Matrix): number[][] =>
    getRows(rows).map((x) => [x.reduce((sum, value) => sum + value, 0), x.reduce((sum, value) => sum + value ** 2, 0)]);
  const products = dotRows(a, b), totals = [a, b].map(computeMoments);
  // Sums over a subset are the totals less those over the few volumes that it lacks.
  return (omittedIndices) => {
    const n = a.columns - omittedIndices.length,
      missing = [a, b].map((rows) => pickMatrixColumns(rows, omittedIndices));
    const [timeCourseMoments, regressorMoments] = missing.map((rows, side) =>
      computeMoments(rows).map(([first, second], i) => {
        const sum = totals[side][i][0] - first, squares = totals[side][i][1] - second - sum ** 2 / n;
        return { sum, scale: squares > MIN_VARIANCE * n ? 1 / Math.sqrt(squares) : 0 };
      })
    );
    const omittedProducts = dotRows(missing[0], missing[1]);
    return timeCourseMoments.map((x, k) =>
      regressorMoments.reduce((maximum, y, j) => {
        const product = products.data[k * b.rows + j] - omittedProducts.data[k * b.rows + j] - x.sum * y.sum / n;
        return Math.max(maximum, Math.abs(product) * x.scale * y.scale);
      }, 0)
    );
  };
}

/** `motions` has six rows for each of the runs whose volumes the time courses span. */
export function computeMotionCorrelations(timeCourses: Matrix, motions: readonly Matrix[]): number[] {
  // Joined runs are centred separately, so the motion parameters must be too.
  const models = motions.map((motion) => expandMotion(motions.length > 1 ? mapRows(motion, subtractMean) : motion));
  const model = transpose(stack(...models.map(transpose))), T = timeCourses.columns;
  const squareEntries = (a: Matrix): Matrix => ({ ...a, data: a.data.map((value) => value ** 2) });
  const measures = [
    createMaxCorrelationMeasure(timeCourses, model),
    createMaxCorrelationMeasure(squareEntries(timeCourses), squareEntries(model)),
  ];
  const { uniform } = createRandomStream(1), order = range(T), count = T - Math.round(SUBSET_FRACTION * T);
  const averages = range(timeCourses.rows).fill(0);
  for (let subset = 0; subset < SUBSET_COUNT; subset++) {
    for (let i = 0; i < count; i++) {
      const j = i + Math.floor(uniform() * (T - i));
      [order[i], order[j]] = [order[j], order[i]];
    }
    const [linear, quadratic] = measures.map((measure) => measure(order.slice(0, count)));
    linear.forEach((value, k) => averages[k] += Math.max(value, quadratic[k]) / SUBSET_COUNT);
  }
  return averages;
}
