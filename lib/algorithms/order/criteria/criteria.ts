// MELODIC's model-order criteria. docs/methods/order.md lists how they differ from the published forms.
import { createVector } from "../../../compute/linalg/matrix.ts";
import { median, sum } from "../../../compute/linalg/statistics.ts";

export const CRITERIA = ["lap", "bic", "mdl", "aic", "rrn", "aut", "mean", "median"] as const;

/** One of MELODIC's `--dimest` choices. */
export type Criterion = "lap" | "bic" | "mdl" | "aic" | "rrn" | "aut" | "mean" | "median";

// Listed in MELODIC's summation order for `mean`, whose result depends on rounding.
const CURVES = ["lap", "bic", "mdl", "rrn", "aic"] as const;

/** Each criterion's value at k = 1…d, mapped onto [0, 1]. */
export type Curves = Record<typeof CURVES[number], Float64Array>;

function rescaleToUnitRange(values: Float64Array): Float64Array {
  const minimum = Math.min(...values), maximum = Math.max(...values);
  return values.map((value) => (value - minimum) / (maximum - minimum));
}

function computeLogOrZero(x: number): number {
  return x > 0 ? Math.log(x) : 0;
}

/** Returns ln Γ(i/2) at index i, for i = 1…count, by the recurrence Γ(x + 1) = x·Γ(x). */
function tabulateLogGammaOfHalves(count: number): number[] {
  const table = [NaN, Math.log(Math.PI) / 2, 0];
  for (let i = 3; i <= count; i++) table[i] = table[i - 2] + Math.log(i / 2 - 1);
  return table;
}

/** Returns the criterion curves for the adjusted spectrum `l` and `n` effective samples. */
export function computeCriterionCurves(l: Float64Array, n: number): Curves {
  const d = l.length,
    H = Math.floor(n / 2),
    logs = l.map(Math.log),
    logGamma = tabulateLogGammaOfHalves(d),
    logN = Math.log(n);
  const R = createVector(d, (i) => i === d - 1 ? 0.95 * l[i] : sum(l.subarray(i + 1)));
  const q = createVector(d, (i) => Math.max(d - 1 - i, 1)), v = R.map((rest, i) => Math.max(rest / q[i], 0.01));
  const [lap, bic, mdl, rrn, aic] = CURVES.map(() => new Float64Array(d));
  let U = 0, A = 0, leadingSum = 0, leadingLogSum = 0;
  for (let i = 0, k = 1; i < d; i++, k++) {
    leadingSum += l[i];
    leadingLogSum += logs[i];
    U += logGamma[d - i] - (d - i) / 2 * Math.log(Math.PI) - Math.LN2;
    for (let j = k; j < d; j++) A += computeLogOrZero(l[i] - l[j]) + computeLogOrZero(1 / v[j] - 1 / l[i]);
    const G = k === d ? logs[i] : sum(logs.subarray(k)), Lambda = G / q[i] - Math.log(Math.max(R[i], 0.01) / q[i]);
    const m = d * k - k * (k + 1) / 2, kappa = 1 + d * k + (k - 1) / 2;
    const E = -H * (d - k) * Math.log(v[i]), B = E - H * leadingLogSum;
    lap[i] = U + B + A + (m + k) / 2 * Math.log(2 * Math.PI) - k / 2 * logN;
    bic[i] = B - (m + k) / 2 * logN;
    mdl[i] = n * q[i] * Lambda - kappa / 2 * logN;
    rrn[i] = E - n * k / 2 * Math.log(leadingSum / k);
    aic[i] = 2 * n * q[i] * Lambda - 2 * kappa;
  }
  return {
    lap: rescaleToUnitRange(lap),
    bic: rescaleToUnitRange(bic),
    mdl: rescaleToUnitRange(mdl),
    rrn: rescaleToUnitRange(rrn),
    aic: rescaleToUnitRange(aic),
  };
}

function findFirstMaximum(curve: Float64Array): number {
  let k = 1;
  while (k < curve.length - 1 && curve[k] > curve[k - 1]) k++;
  return k;
}

/** Returns each criterion's order, given the adjusted spectrum `l` and its `curves`. */
export function pickOrders(l: Float64Array, curves: Curves): Record<Criterion, number> {
  const picks = CURVES.map((name) => findFirstMaximum(curves[name])), [lap, bic, mdl, rrn, aic] = picks;
  const rescaled = rescaleToUnitRange(l);
  const aut = bic < lap && sum(rescaled.subarray(0, bic)) > 0.8 * sum(rescaled) ? bic : lap;
  return { lap, bic, mdl, aic, rrn, aut, mean: Math.trunc(sum(picks.map((pick) => pick / 5))), median: median(picks) };
}
