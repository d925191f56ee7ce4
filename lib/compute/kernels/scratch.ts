// The only entry point to the kernels: a scope that allocates arrays in their WebAssembly memory.
import type { Kernels } from "./compiled.ts";
import { getKernelModule } from "./module.ts";

type ArrayConstructor = Float32ArrayConstructor | Float64ArrayConstructor | Int32ArrayConstructor;

/** The constructor and length of each array, by name. */
export type Layout = Record<string, readonly [ArrayConstructor, number]>;
export type Arrays<L extends Layout> = { [Name in keyof L]: InstanceType<L[Name][0]> };

type Arena = Kernels & { readonly memory: WebAssembly.Memory };

const PAGE_BYTES = 65536;
export const CACHE_LINE_BYTES = 64;

// Growing a memory detaches its views, so each open scope has its own instance.
const idleArenas: Arena[] = [];

function allocateArrays<L extends Layout>(memory: WebAssembly.Memory, layout: L): Arrays<L> {
  let end = 0;
  const allocations = Object.entries(layout).map(([name, [ArrayType, length]]) => {
    const start = end;
    end = roundUp(start + length * ArrayType.BYTES_PER_ELEMENT, CACHE_LINE_BYTES);
    return { name, Kind: ArrayType, length, start };
  });
  new Uint8Array(memory.buffer).fill(0, 0, end);
  if (end > memory.buffer.byteLength) memory.grow(Math.ceil((end - memory.buffer.byteLength) / PAGE_BYTES));
  const buffer = memory.buffer as ArrayBuffer;
  return Object.fromEntries(
    allocations.map(({ name, Kind: ArrayType, length, start }) => [name, new ArrayType(buffer, start, length)]),
  ) as Arrays<L>;
}

/**
 * Calls `callback` with zeroed arrays in WebAssembly memory, and the kernels that can address them. Scopes may nest.
 * `callback` must be synchronous, because the arrays are detached when it returns.
 *
 * Runs are stored outside this memory and copied in one tile at a time, so its 4 GiB limit does not cap their size.
 */
export function withScratch<const L extends Layout, T>(
  layout: L,
  callback: (arrays: Arrays<L>, kernels: Kernels) => T,
): T {
  const arena = idleArenas.pop() ?? new WebAssembly.Instance(getKernelModule()).exports as unknown as Arena;
  try {
    return callback(allocateArrays(arena.memory, layout), arena);
  } finally {
    arena.memory.grow(0);
    idleArenas.push(arena);
  }
}

export function roundUp(value: number, multiple: number): number {
  return Math.ceil(value / multiple) * multiple;
}
