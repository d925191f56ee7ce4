// Regenerates the figures of the manual and their tables. Usage: deno task figures [NAME ...]
// `reports` needs Chromium on the PATH. `sweep` and `real-orders` need BOLDRANK_DATA (see validation/README.md).
const FIGURES: Record<string, () => Promise<unknown>> = {
  reports: () => import("./figures/reports.ts"),
  published: () => import("./figures/published.ts"),
  sweep: () => import("./figures/sweep.ts"),
  order: () => import("./figures/order.ts"),
  "real-orders": () => import("./figures/real_orders.ts"),
};

const names = Deno.args.length > 0 ? Deno.args : Object.keys(FIGURES);
const unknown = names.find((name) => !Object.hasOwn(FIGURES, name));
if (unknown) throw new Error(`There is no figure "${unknown}". Choose from ${Object.keys(FIGURES).join(", ")}.`);
for (const name of names) await FIGURES[name]();
