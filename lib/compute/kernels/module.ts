import { KERNELS_WASM } from "./compiled.ts";

let compiled: WebAssembly.Module | undefined;

/** Returns the compiled kernels. A worker passes the main thread's module as `shared`, to reuse its optimised code. */
export function getKernelModule(shared?: WebAssembly.Module): WebAssembly.Module {
  return compiled ??= shared ?? new WebAssembly.Module(Uint8Array.from(atob(KERNELS_WASM), (c) => c.charCodeAt(0)));
}
