import { bisect, countAbove, quantile } from "../../../compute/linalg/statistics.ts";
import { computeGaussianJumps, computeNoiseLaw } from "../noise_law.ts";

// Wherever a discount is a valid approximation, smooth noise exceeds the Marchenko–Pastur edge by less than this
// factor.
const SOURCE_TO_EDGE_RATIO = 1.25;

/** Returns the discount at which the Marchenko–Pastur law has the quartile ratio of the non-source eigenvalues. */
export function computeMatchedDiscount(eigenvalues: Float64Array, voxels: number): number {
  const jumps = computeGaussianJumps(0),
    rank = countAbove(eigenvalues.subarray(0, -2), 1e-6 * quantile(eigenvalues, 0.9));
  for (let sourceCount = 0;;) {
    const bulk = eigenvalues.subarray(sourceCount, rank),
      upper = quantile(bulk, 0.75),
      ratio = upper / quantile(bulk, 0.25);
    const computeRatioError = (logGamma: number): number => {
      const law = computeNoiseLaw(Math.exp(logGamma), jumps);
      return law.getUpperQuantile(0.25) / law.getUpperQuantile(0.75) - ratio;
    };
    const gamma = Math.exp(bisect(computeRatioError, Math.log(1e-7), 0, 24)), law = computeNoiseLaw(gamma, jumps);
    const countAboveEdge = countAbove(
      eigenvalues,
      SOURCE_TO_EDGE_RATIO * law.edge * upper / law.getUpperQuantile(0.25),
    );
    if (countAboveEdge <= sourceCount) return gamma * voxels / bulk.length;
    sourceCount = countAboveEdge;
  }
}
