import assert from "node:assert/strict";
import * as fc from "fast-check";
import { Matrix, pseudoInverse } from "ml-matrix";
import { getRow, pickRows, stack, tabulate, toArrays, transpose } from "../../../lib/compute/linalg/matrix.ts";
import { mean, range } from "../../../lib/compute/linalg/statistics.ts";
import { assertClose, createRandomMatrix } from "../../helpers/common.ts";
import { denoiseMatrix } from "../../helpers/denoise.ts";

// The top four slices are outside the mask.
const T = 60, V = 2400;

async function applyRegfilt(y, regressors, shrink = false, threads = 1) {
  const result = await denoiseMatrix(y, { ...regressors, strategy: "regfilt", shrink }, { threads });
  return { ...result, values: result.cleaned.data };
}

/** The published formulas, computed with another library's SVD. */
function computeReference(y, { timeCourses, noiseIndices, confounds, aggressive }) {
  const centreColumns = (a) => new Matrix(toArrays(a)).center("column"), means = new Matrix(toArrays(y)).mean("column");
  let Y = centreColumns(y), A = centreColumns(transpose(timeCourses));
  if (confounds.rows > 0) {
    const C = centreColumns(transpose(confounds));
    [Y, A] = [Y, A].map((x) => Matrix.sub(x, C.mmul(pseudoInverse(C).mmul(x))));
  }
  const An = A.subMatrixColumn(noiseIndices);
  const B = aggressive ? pseudoInverse(An).mmul(Y) : pseudoInverse(A).mmul(Y).subMatrixRow(noiseIndices);
  return Y.sub(An.mmul(B)).addRowVector(means).to1DArray();
}

Deno.test("cleaning equals the formulas, with and without confounds", async () => {
  const choices = [fc.subarray(range(8), { minLength: 1 }), fc.nat(4), fc.boolean(), fc.nat(1e6)];
  const property = fc.asyncProperty(...choices, async (noiseIndices, count, aggressive, seed) => {
    const y = createRandomMatrix(T, V, seed), confounds = createRandomMatrix(count, T, seed + 1);
    const regressors = { timeCourses: createRandomMatrix(8, T, seed + 2), noiseIndices, confounds, aggressive };
    y.data.forEach((value, i) => y.data[i] = value + 10 + i % V % 7);
    const { values, lostDegreesOfFreedom } = await applyRegfilt(y, regressors);
    assertClose(values, computeReference(y, regressors), 1e-6);
    assert.deepEqual(new Set(lostDegreesOfFreedom), new Set([noiseIndices.length + count]));
  });
  await fc.assert(property, { numRuns: 12 });
});

Deno.test("a repeated or constant confound removes no degree of freedom, and a voxel that is not finite is unchanged", async () => {
  const y = createRandomMatrix(T, V, 1), timeCourses = createRandomMatrix(5, T, 2), one = createRandomMatrix(1, T, 3);
  const confounds = stack(one, one, tabulate(1, T, () => 0.1), tabulate(1, T, (_, t) => 7 + 2 * one.data[t]));
  y.data[3] = NaN;
  const [repeated, single] = [
    await applyRegfilt(y, { timeCourses, noiseIndices: [1], confounds }),
    await applyRegfilt(y, { timeCourses, noiseIndices: [1], confounds: one }),
  ];
  assert.deepEqual(
    [repeated.lostDegreesOfFreedom[0], repeated.lostDegreesOfFreedom[3], repeated.values[V + 3]],
    [2, 0, Math.fround(y.data[V + 3])],
  );
  assertClose(repeated.values.subarray(V), single.values.subarray(V), 1e-6);
  // The component then lies in the confound's span.
  const absorbed = await applyRegfilt(y, { timeCourses, noiseIndices: [1], confounds: pickRows(timeCourses, [1]) });
  assertClose(
    absorbed.values.subarray(V),
    (await applyRegfilt(y, { timeCourses, noiseIndices: [1], aggressive: true })).values.subarray(V),
    1e-5,
  );
  await assert.rejects(
    () => applyRegfilt(y, { timeCourses, noiseIndices: [1], confounds: createRandomMatrix(55, T, 4) }),
    /cannot be told apart/,
  );
});

Deno.test("shrinking removes an artefact where it is, and removes few degrees of freedom elsewhere, for any thread count", async () => {
  const noise = createRandomMatrix(T, V, 1),
    timeCourses = createRandomMatrix(4, T, 2),
    centre = mean(getRow(timeCourses, 0));
  const y = tabulate(
    T,
    V,
    (t, v) => noise.data[t * V + v] + (v % 24 < 6 ? 2 * (getRow(timeCourses, 0)[t] - centre) : 0),
  );
  const { values, lostDegreesOfFreedom } = await applyRegfilt(y, { timeCourses, noiseIndices: [0, 1, 2] }, true);
  const [inside, outside] = [(x) => x < 6, (x) => x > 14].map((test) => range(V).filter((v) => test(v % 24)));
  const computeError = (voxels) =>
    mean(voxels.flatMap((v) => range(T).map((t) => (values[t * V + v] - noise.data[t * V + v]) ** 2)));
  assert.ok(
    Math.abs(mean(inside.map((v) => lostDegreesOfFreedom[v])) - 1.15) < 0.1 &&
      mean(outside.map((v) => lostDegreesOfFreedom[v])) < 0.3,
  );
  // Without shrinking, every voxel would lose 3/60 of its own variance.
  assert.ok(computeError(inside) < 1.3 / T && computeError(outside) < 0.1 / T);
  assert.deepEqual((await applyRegfilt(y, { timeCourses, noiseIndices: [0, 1, 2] }, true, 3)).values, values);
});

Deno.test("an artefact of uniform amplitude keeps the same weight on the mask's edge as inside it", async () => {
  const noise = createRandomMatrix(T, V, 1), timeCourses = createRandomMatrix(2, T, 2);
  const y = tabulate(T, V, (t, v) => noise.data[t * V + v] + 0.2 * getRow(timeCourses, 0)[t]);
  const { lostDegreesOfFreedom } = await applyRegfilt(y, { timeCourses, noiseIndices: [0] }, true),
    getSliceMean = (z) => mean(lostDegreesOfFreedom.subarray(240 * z, 240 * (z + 1)));
  assertClose([getSliceMean(0), getSliceMean(9)], [getSliceMean(4), getSliceMean(5)], 0.08);
});
