// The SIMD kernels, in AssemblyScript. `deno task kernels` compiles them into ../compiled.ts.
export { factorCholesky, invertLower } from "./cholesky";
export { addEvenPowers, columnSquares, computeColumnMoments, dotRuns, standardise, zeroBelow } from "./columns";
export { addSlabGradient, multiplyRows } from "./cubic";
export { convolve, transform } from "./fourier";
export { reduceRow } from "./householder";
export { mixQuantised, mixRows } from "./mix";
export { dotRowsF32, dotRowsF64, dotRowsQuantised } from "./products";
export { quantiseColumns, quantiseRows } from "./quantise";
export { applyReflectors } from "./reflect";
export { computeWindowMeans, computeWindowWeights } from "./stencil";
export { computeTridiagonalEigenvalues, computeTridiagonalEigenvectors } from "./tridiagonal";
export { addSingles, axpy, dot, dotSingles } from "./vector";
