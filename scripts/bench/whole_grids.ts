import { formatMarkdownTable } from "../generated.ts";
import { formatSeconds } from "./measure.ts";

const RESULT = /^(\w+): floor (\S+) s; edge (\S+)x, melodic (\S+)x .*; peak (\d+) MiB/gm;

/** Tabulates validation/speed.py, whose exit code says only whether its goals hold. */
export async function benchmarkWholeGrids(cases: string[] = ["epi", "mni", "hcp", "long"]): Promise<string> {
  const command = new Deno.Command("python3", { args: ["validation/speed.py", ...cases], stderr: "inherit" });
  const output = new TextDecoder().decode((await command.output()).stdout);
  const rows = Array.from(
    output.matchAll(RESULT),
    (
      [, name, floor, edge, melodic, peak],
    ) => [`\`${name}\``, formatSeconds(Number(floor)), `${edge}×`, `${melodic}×`, peak],
  );
  if (rows.length !== cases.length) throw new Error(`speed.py timed ${rows.length} of ${cases.length} cases.`);
  return formatMarkdownTable(["Run", "numpy floor", "`edge`", "`melodic`", "Peak, MiB"], rows);
}
