import { withScratch } from "./scratch.ts";

// Enough work to trigger V8's optimising compiler. SIZE is a multiple of every kernel's block size.
const SIZE = 96, CALLS = 16;

/**
 * Runs the kernels on dummy data so that V8 optimises them, which it only does for hot code and between calls. Threads
 * share the compiled code, so an idle worker can do this for all of them.
 */
export function warmUpKernels(): void {
  const square = [Float64Array, SIZE * SIZE] as const;
  withScratch({ first: square, second: square }, ({ first: { byteOffset: a }, second: { byteOffset: b } }, kernels) => {
    kernels.mixRows(a, SIZE, a, SIZE, SIZE, b);
    kernels.dotRowsQuantised(a, a, SIZE, a, a, SIZE, 2 * SIZE, b, false);
    kernels.mixQuantised(a, a, 2 * SIZE, SIZE, a, a, 2 * SIZE, SIZE, b);
    kernels.dotRowsF32(a, SIZE, a, SIZE, SIZE, b, false);
    kernels.dotRowsF64(a, SIZE, a, SIZE, SIZE, b, false);
    for (let call = 0; call < CALLS * CALLS; call++) {
      kernels.standardise(a, CALLS, SIZE, b, b);
      kernels.quantiseRows(a, CALLS, SIZE, a, b);
      kernels.quantiseColumns(a, CALLS, SIZE, a, b);
      kernels.addSingles(a, b, SIZE * CALLS);
    }
  });
}
