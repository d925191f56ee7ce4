import type { Series } from "./series.ts";
import { defineTask } from "./task.ts";
import type { Workers } from "./workers.ts";

const VALUES_PER_PAGE = 1024;

/** An atomic OR with 0 touches a page without changing it, even while another thread writes to it. */
const PREFAULT_PAGES = defineTask("prefaultPages", ({ buffer, byteOffset, length }: Float32Array) => {
  const words = new Int32Array(buffer, byteOffset, length);
  for (let i = 0; i < length; i += VALUES_PER_PAGE) Atomics.or(words, i, 0);
});

/** Has a worker touch the pages of a new series while the caller fills it. A page fault costs more than the write. */
export function prefaultPages(workers: Workers, { values }: Series): void {
  // A worker failure is reported by the next pass.
  if (workers.threads > 1) workers.offload(PREFAULT_PAGES, values).catch(() => {});
}
