import type { Matrix } from "../../compute/linalg/matrix.ts";
import type { Evaluation, Likelihood } from "./scoring.ts";

export interface RemlData {
  /** Cy, with the design projected out. */
  readonly covariance: Matrix;
  /** An orthonormal basis of the design's span, as rows. */
  readonly design: Matrix;
}

export interface LinearEvaluation extends Evaluation {
  /** tr(P·Cy). */
  readonly misfit: number;
}

/** A way to store the components of V = Σ hᵢQᵢ, one to a row, and to score them. */
export interface Structure {
  /** The row that stands for a symmetric matrix of this structure. */
  pack(matrix: Matrix): Float64Array;
  unpack(row: Float64Array): Matrix;
  likelihood(components: Matrix): Likelihood<LinearEvaluation>;
}
