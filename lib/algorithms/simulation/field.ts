import { countVoxels, getStrides, type Triple } from "../../image/grid.ts";
import type { Kernels } from "../../compute/kernels/compiled.ts";
import { withScratch } from "../../compute/kernels/scratch.ts";
import { createVector, dot } from "../../compute/linalg/matrix.ts";
import { SIGMA_PER_FWHM } from "../filters/smooth.ts";
import type { Random } from "../../random.ts";
import { gather } from "../../compute/threads/series.ts";

/** Returns a sampled Gaussian with unit Euclidean norm, which preserves the variance of white noise. */
function createGaussianKernel(fwhm: number): Float64Array {
  const sigma = fwhm * SIGMA_PER_FWHM, radius = Math.round(4 * sigma);
  const weights = createVector(2 * radius + 1, (i) => radius === 0 ? 1 : Math.exp(-0.5 * ((i - radius) / sigma) ** 2));
  return weights.map((weight) => weight / Math.sqrt(dot(weights, weights)));
}

/** Circular convolution along one axis, so that the field is stationary up to the edges. */
function convolveAxis(
  { axpy }: Kernels,
  from: Float64Array,
  to: Float64Array,
  stride: number,
  length: number,
  kernel: Float64Array,
): void {
  const span = stride * length;
  to.fill(0);
  for (let start = 0; start < from.length; start += span) {
    const source = from.byteOffset + 8 * start, target = to.byteOffset + 8 * start;
    for (let i = 0; i < kernel.length; i++) {
      const shift = i % length * stride;
      axpy(kernel[i], source + 8 * shift, target, span - shift);
      if (shift > 0) axpy(kernel[i], source, target + 8 * (span - shift), shift);
    }
  }
}

/**
 * Returns a function that draws a smooth unit-variance Gaussian field and returns its values at `mask`. Each call
 * overwrites the previous result. `fwhm` is in voxels.
 */
export function createSmoothFieldSampler(
  shape: Triple,
  fwhm: Triple,
  mask: Int32Array,
  random: Random,
): () => Float64Array {
  const size = countVoxels(shape), axes = [0, 1, 2].filter((axis) => fwhm[axis] > 0 && shape[axis] > 1);
  const values = new Float64Array(mask.length);
  return () =>
    withScratch({ field: [Float64Array, size], buffer: [Float64Array, size] }, ({ field, buffer }, kernels) => {
      random.fillNormal(field);
      for (const axis of axes) {
        convolveAxis(kernels, field, buffer, getStrides(shape)[axis], shape[axis], createGaussianKernel(fwhm[axis]));
        [field, buffer] = [buffer, field];
      }
      gather(field, mask, values);
      return values;
    });
}
