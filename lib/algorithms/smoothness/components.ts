import type { Eigensystem } from "../../compute/linalg/eigen.ts";
import { countAbove, mean } from "../../compute/linalg/statistics.ts";
import { solveCovarianceEigensystems } from "../../compute/threads/eigens.ts";
import { computeGram } from "../../compute/threads/passes.ts";
import type { View } from "../../compute/threads/series.ts";
import type { Workers } from "../../compute/threads/workers.ts";

export interface Components {
  readonly system: Eigensystem;
  /**
   * The number of dimensions that preprocessing has left. `leading` is the number of components that may be sources.
   */
  readonly rank: number;
  readonly leading: number;
}

// Relative to the mean eigenvalue. The stop band of a temporal filter falls below this.
const MIN_RELATIVE_EIGENVALUE = 1e-3;

/** Computes a preliminary PCA of `view`, with no noise model. */
export async function computeLeadingComponents(workers: Workers, view: View): Promise<Components> {
  const { products } = await computeGram(workers, { ...view, reducedPrecision: true });
  const [system] = await solveCovarianceEigensystems(workers, [products], Infinity);
  const rank = countAbove(system.values, MIN_RELATIVE_EIGENVALUE * mean(system.values));
  // The number of sources grows sublinearly with the run length.
  return { system, rank, leading: Math.ceil(Math.min(rank / 4, 4 * Math.sqrt(rank))) };
}
