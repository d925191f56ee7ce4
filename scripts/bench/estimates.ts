import { formatMarkdownTable } from "../generated.ts";
import { ensureRun } from "./inputs.ts";
import { BOLDRANK, formatSeconds, measureCommand, type Measurement, PEERS } from "./measure.ts";

// Each grid's ellipsoid holds about as many voxels as a brain at 3 mm, or at 2 mm.
export const SMALL = "48x48x36";
export const LARGE = "74x90x76";
export const TINY = "24x24x20";

/** Compares both order methods with the numpy lower bound and with maPCA. */
export async function benchmarkEstimates(): Promise<string> {
  const rows = [];
  for (const [grid, volumes, repeats] of [[SMALL, 200, 5], [LARGE, 200, 3]] as const) {
    const [bold, mask] = await ensureRun(grid, volumes),
      floor = await measureCommand([...PEERS, "floor", bold, mask], repeats);
    const formatRelative = ({ seconds, MiB }: Measurement): string =>
      `${(seconds / floor.seconds).toFixed(2)}× (${MiB})`;
    rows.push([
      `${grid.replaceAll("x", "×")}×${volumes}`,
      `${formatSeconds(floor.seconds)} (${floor.MiB})`,
      formatRelative(await measureCommand([...BOLDRANK, "dimest", bold], repeats)),
      formatRelative(await measureCommand([...BOLDRANK, "dimest", bold, "--method", "melodic"], repeats)),
      formatRelative(await measureCommand([...PEERS, "mapca", bold, mask])),
    ]);
  }
  return formatMarkdownTable(["Run", "numpy floor", "`edge`", "`melodic`", "maPCA"], rows);
}
