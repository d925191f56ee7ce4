import { tmpdir } from "node:os";
import { join } from "node:path";

export const BOLDRANK = [Deno.execPath(), "run", "-A", "cli.ts"];
export const PEERS = ["python3", "scripts/bench/peers.py"];

/** The directory in which simulated inputs are cached. */
export const CACHE = join(tmpdir(), "boldrank-bench");

export interface Measurement {
  readonly seconds: number;
  readonly MiB: number;
  readonly stdout: string;
}

// Remove the variables that would limit numpy's thread count.
const env = Object.fromEntries(Object.entries(Deno.env.toObject()).filter(([name]) => !/^(OPENBLAS|OMP)_/.test(name)));

/** Runs `command` `repeats` times, and returns the wall time, peak RSS and output of the fastest run. */
export async function measureCommand(command: readonly (string | number)[], repeats: number = 1): Promise<Measurement> {
  const runs: Measurement[] = [];
  while (runs.length < repeats) {
    const start = performance.now(), args = ["-f", "%M", ...command.map(String)];
    const output = await new Deno.Command("time", { args, env, clearEnv: true }).output(),
      seconds = (performance.now() - start) / 1000;
    const [stdout, stderr] = [output.stdout, output.stderr].map((bytes) => new TextDecoder().decode(bytes).trim());
    if (!output.success) throw new Error(`${command.join(" ")} failed:\n${stderr}`);
    runs.push({ seconds, stdout, MiB: Math.round(Number(stderr.split("\n").at(-1)) / 1024) });
  }
  return runs.reduce((a, b) => b.seconds < a.seconds ? b : a);
}

export function formatSeconds(seconds: number): string {
  return `${Number(seconds.toPrecision(seconds < 1 ? 2 : 3))} s`;
}
