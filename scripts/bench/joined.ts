import { range } from "../../lib/compute/linalg/statistics.ts";
import { formatMarkdownTable } from "../generated.ts";
import { SMALL } from "./estimates.ts";
import { ensureRun, ensureSurfaceRun } from "./inputs.ts";
import { BOLDRANK, formatSeconds, measureCommand } from "./measure.ts";

const RUNS = 4, VOLUMES = 1200;
// SIDE² is about the number of grayordinates in an HCP run.
const SIDE = 302;

/** Times the estimate of joined long runs against the same number of separate estimates. */
export async function benchmarkJoined(): Promise<string> {
  const kinds: Record<string, (subject: number) => Promise<string>> = {
    "35,000 voxels": async (subject) => (await ensureRun(SMALL, VOLUMES, subject))[0],
    "91,000 vertices, CIFTI": (subject) => ensureSurfaceRun(SIDE, VOLUMES, subject),
  };
  const rows = [];
  for (const [name, ensureInput] of Object.entries(kinds)) {
    const runs = [];
    for (const i of range(RUNS)) runs.push(await ensureInput(i + 1));
    const single = await measureCommand([...BOLDRANK, "dimest", runs[0]]),
      joined = await measureCommand([...BOLDRANK, "dimest", ...runs]);
    const ratio = `${(joined.seconds / single.seconds / RUNS).toFixed(1)}×`;
    rows.push([name, ...[single, joined].map(({ seconds, MiB }) => `${formatSeconds(seconds)} (${MiB})`), ratio]);
  }
  return formatMarkdownTable(["Runs of 1,200 volumes", "One", "Four, joined", "Of four separate estimates"], rows);
}
