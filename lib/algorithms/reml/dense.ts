// Components of any form, and diagonal ones. Both need only KᵀVK to be positive definite, and not V itself.
import { computeLogDeterminant, factoriseCholesky, invertLower } from "../../compute/linalg/cholesky.ts";
import {
  addScaled,
  apply,
  dot,
  fromRows,
  getDiagonal,
  getRows,
  identity,
  type Matrix,
  scaleAxes,
  scaleMatrix,
  transpose,
} from "../../compute/linalg/matrix.ts";
import { applyCongruence, dotRows, dotRowsSymmetric } from "../../compute/linalg/multiply.ts";
import { mean } from "../../compute/linalg/statistics.ts";
import { projectOut } from "../../compute/linalg/subspace.ts";
import type { Score } from "./scoring.ts";
import type { RemlData, Structure } from "./structure.ts";

/** Σ hᵢ·rowᵢ */
export function combineComponents(components: Matrix, h: Float64Array): Float64Array {
  const total = new Float64Array(components.columns);
  getRows(components).forEach((values, i) => {
    for (let j = 0; j < total.length; j++) total[j] += h[i] * values[j];
  });
  return total;
}

/** `information` gives 2W from P and the components. */
function createStructure(
  { covariance, design }: RemlData,
  { pack, unpack }: Pick<Structure, "pack" | "unpack">,
  information: (P: Matrix, components: Matrix) => Matrix,
): Structure {
  const insideDesign = dotRowsSymmetric(transpose(design));
  const likelihood: Structure["likelihood"] = (components) => (h) => {
    // Filling the design's span with a typical variance makes RVR invertible, and does not affect its complement.
    const residual = projectOut(unpack(combineComponents(components, h)), design), fill = mean(getDiagonal(residual));
    const factor = factoriseCholesky(addScaled(residual, fill, insideDesign));
    if (!factor) return undefined;
    const P = projectOut(dotRowsSymmetric(transpose(invertLower(factor))), design),
      misfit = dot(P.data, covariance.data);
    const score = (): Score => ({
      gradient: apply(components, pack(addScaled(applyCongruence(P, covariance), -1, P))).map((value) => value / 2),
      information: scaleMatrix(information(P, components), 0.5),
    });
    return { objective: -(computeLogDeterminant(factor) - design.rows * Math.log(fill) + misfit) / 2, misfit, score };
  };
  return { pack, unpack, likelihood };
}

export function createDenseStructure(data: RemlData): Structure {
  const m = data.covariance.rows, unpack = (values: Float64Array): Matrix => ({ rows: m, columns: m, data: values });
  return createStructure(data, { pack: (matrix) => matrix.data, unpack }, (P, components) => {
    const products = getRows(components).map((Q) => dotRows(P, unpack(Q)));
    return dotRowsSymmetric(
      fromRows(products.map((PQ) => PQ.data)),
      fromRows(products.map((PQ) => transpose(PQ).data)),
    );
  });
}

export function createDiagonalStructure(data: RemlData): Structure {
  const unpack = (values: Float64Array): Matrix => scaleAxes(identity(values.length), { left: values });
  return createStructure(
    data,
    { pack: getDiagonal, unpack },
    (P, components) => applyCongruence(components, { ...P, data: P.data.map((p) => p * p) }),
  );
}
