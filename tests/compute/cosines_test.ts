import * as fc from "fast-check";
import { computeCosinePower, createCosineFilter, filterRows } from "../../lib/compute/linalg/cosine_filter.ts";
import { createCosines, fromCosines, toCosines } from "../../lib/compute/linalg/cosine_transform.ts";
import { createCosineBasis } from "../../lib/compute/linalg/cosines.ts";
import { createBlockDiagonal, getDiagonal, scaleAxes, transpose } from "../../lib/compute/linalg/matrix.ts";
import { applyCongruence, dotRows, dotRowsSymmetric, multiply } from "../../lib/compute/linalg/multiply.ts";
import { filterCovariance } from "../../lib/compute/threads/filter_covariance.ts";
import { withWorkers } from "../../lib/compute/threads/workers.ts";
import { assertClose, createRandomMatrix } from "../helpers/common.ts";

const joinedRuns = fc.array(fc.integer({ min: 1, max: 180 }), { minLength: 1, maxLength: 3 });
const createBasis = (runLengths) => createBlockDiagonal(runLengths.map((length) => createCosineBasis(length)));

Deno.test("the fast DCT and its inverse match the dense matrix products for any length", () => {
  fc.assert(fc.property(joinedRuns, fc.nat(10), (runLengths, rows) => {
    const C = createBasis(runLengths),
      timeCourses = createRandomMatrix(rows, C.rows, 1),
      cosines = createCosines(runLengths);
    assertClose(toCosines(cosines, timeCourses), dotRows(timeCourses, C), 1e-6);
    assertClose(fromCosines(cosines, timeCourses), multiply(timeCourses, C), 1e-6);
  }));
});

Deno.test("DCT power and DCT filters match the dense matrix products", async () => {
  const check = (runLengths, rows) =>
    withWorkers(1, async (workers) => {
      const C = createBasis(runLengths), T = C.rows, S = dotRowsSymmetric(createRandomMatrix(T, 20, 1));
      const gains = createRandomMatrix(1, T, 2).data.map(Math.exp), filter = createCosineFilter(gains, runLengths);
      const F = multiply(transpose(C), scaleAxes(C, { left: gains })), timeCourses = createRandomMatrix(rows, T, 3);
      assertClose(computeCosinePower(S, runLengths), getDiagonal(applyCongruence(C, S)));
      assertClose(filterRows(filter, timeCourses), multiply(timeCourses, F), 1e-5);
      assertClose(await filterCovariance(workers, filter, S), applyCongruence(F, S), 1e-5);
    });
  // 171 volumes fill an FFT of length 512 exactly, and three such runs need more than one partition.
  const examples = [[[171, 170, 171], 9]];
  await fc.assert(fc.asyncProperty(joinedRuns, fc.nat(20), check), { numRuns: 25, examples });
});
