import { join } from "node:path";
import { formatMarkdownTable } from "../generated.ts";
import { LARGE, SMALL } from "./estimates.ts";
import { ensureRun } from "./inputs.ts";
import { BOLDRANK, CACHE, formatSeconds, measureCommand, PEERS } from "./measure.ts";

const VOLUMES = 200, COMPONENTS = 40;

/** Times a complete `ica`, including its output files, against one start of scikit-learn's FastICA with no output. */
export async function benchmarkIca(): Promise<string> {
  const rows = [], directory = Deno.makeTempDirSync({ dir: CACHE });
  for (const grid of [SMALL, LARGE]) {
    const [bold, mask] = await ensureRun(grid, VOLUMES);
    const ours = await measureCommand([
      ...BOLDRANK,
      "ica",
      bold,
      "--dim",
      COMPONENTS,
      "-o",
      join(directory, `${grid}.ica`),
    ]);
    const peer = await measureCommand([...PEERS, "fastica", bold, mask, COMPONENTS]);
    rows.push([
      `${grid.replaceAll("x", "×")}×${VOLUMES}`,
      COMPONENTS,
      `${formatSeconds(ours.seconds)} (${ours.MiB})`,
      `${(peer.seconds / ours.seconds).toFixed(1)}× (${peer.MiB})`,
    ]);
  }
  Deno.removeSync(directory, { recursive: true });
  return formatMarkdownTable(["Run", "Components", "`ica`", "scikit-learn"], rows);
}
