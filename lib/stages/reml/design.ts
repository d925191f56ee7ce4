import { BoldrankError } from "../../errors.ts";
import { matchColumns } from "../../formats/confounds.ts";
import { createCosineBasis } from "../../compute/linalg/cosines.ts";
import { dot, fromRows, getRows, type Matrix, stack, tabulate, transpose } from "../../compute/linalg/matrix.ts";
import { orthonormaliseRows, residualiseRows } from "../../compute/linalg/subspace.ts";
import type { PoolingDesign } from "../../algorithms/reml/pooling.ts";
import type { NamedMatrix } from "../../formats/named_matrix.ts";

// The full names that nilearn, fMRIPrep and SPM give to columns of no interest. A condition may begin like one.
const NUISANCE_NAMES = [
  /constant|intercept/,
  /(drift|cosine|highpass|spoiled|r|rp|reg)_?\d+/,
  /(trans|rot|rp)_?[xyz]|[rt][xyz]/,
  /csf|csf_wm|white_?matter|global_?signal|framewise_?displacement|(std_?)?dvars|rmsd/,
  /([tacw]_?)?comp_?cor_?\d*|edge_comp_\d+/,
  /(motion_outlier|non_?steady_?state_?outlier|aroma_motion|aromaaggrcomp)_?\d+/,
];
const EXPANSIONS = /(_derivative1?)?(_power2)?(_session\d+)?/;
const NUISANCE = new RegExp(`^(${NUISANCE_NAMES.map(({ source }) => source).join("|")})${EXPANSIONS.source}$`, "i");
const MIN_DEGREES_OF_FREEDOM = 3;
// A design saved to six digits still has its true rank.
const RANK_TOLERANCE = 1e-5;

export interface Column {
  readonly name: string;
  readonly values: Float64Array;
}

function listColumns(X?: NamedMatrix): Column[] {
  return X ? getRows(transpose(X)).map((values, i) => ({ name: X.names?.[i] ?? String(i + 1), values })) : [];
}

function isVarying({ values }: Column): boolean {
  return values.some((value) => value !== values[0]);
}

function createSpikeRegressors(outliers: ArrayLike<number>, m: number): Matrix {
  return tabulate(outliers.length, m, (i, t) => Number(t === outliers[i]));
}

/** The user's columns that vary, and then the added regressors that they do not span. */
export function listFittedColumns(
  drifts: Matrix,
  outliers: ArrayLike<number>,
  first: number,
  X?: NamedMatrix,
): Column[] {
  const m = drifts.columns, columns = listColumns(X).filter(isVarying);
  const added = [
    { name: "constant", values: new Float64Array(m).fill(1) },
    ...getRows(drifts).map((values, k) => ({ name: `highpass_${k + 1}`, values })),
    ...getRows(createSpikeRegressors(outliers, m)).map((values, i) => ({
      name: `spoiled_${first + outliers[i] + 1}`,
      values,
    })),
  ];
  let basis = orthonormaliseRows(fromRows(columns.map(({ values }) => values), m), RANK_TOLERANCE);
  for (const column of added) {
    const { data } = residualiseRows(fromRows([column.values]), basis), norm = Math.sqrt(dot(data, data));
    if (norm <= RANK_TOLERANCE * Math.sqrt(dot(column.values, column.values))) continue;
    columns.push(column);
    basis = stack(basis, fromRows([data.map((value) => value / norm)]));
  }
  return columns;
}

/** The design, with the mean, the drifts and a spike for each outlier volume, and the names of its effects of interest. */
export function createPoolingDesign(
  drifts: Matrix,
  outliers: ArrayLike<number>,
  X?: NamedMatrix,
  interest?: readonly string[],
): PoolingDesign & { names: string[] } {
  const m = drifts.columns, columns = listColumns(X);
  const selectedNames = X && interest && (interest[0] === "none" ? [] : matchColumns(X, interest));
  const effects = columns.filter(isVarying).filter(({ name }) => selectedNames?.includes(name) ?? !NUISANCE.test(name));
  const stackColumns = (subset: typeof columns): Matrix => fromRows(subset.map(({ values }) => values), m);
  const nuisance = orthonormaliseRows(
    stack(
      createSpikeRegressors(outliers, m),
      createCosineBasis(m, 1),
      drifts,
      stackColumns(columns.filter((column) => !effects.includes(column))),
    ),
    RANK_TOLERANCE,
  );
  const basis = orthonormaliseRows(stack(nuisance, stackColumns(effects)), RANK_TOLERANCE);
  if (m - basis.rows < MIN_DEGREES_OF_FREEDOM) {
    const cause =
      `the design and the high-pass take ${basis.rows} of ${m} degrees of freedom, which leaves no residual to fit.`;
    throw new BoldrankError("BAD_MODEL", `${cause} The cut-off is a period in seconds.`, X?.label);
  }
  return { basis, drifts: drifts.rows, effects: basis.rows - nuisance.rows, names: effects.map(({ name }) => name) };
}
