// Benchmarks each step from fMRIPrep's output to the group maps, through each interface that offers it.
import { join, resolve } from "node:path";
import { formatShellCommand } from "../../lib/stages/dimest/report/melodic_command.ts";
import { formatMarkdownTable } from "../generated.ts";
import { LARGE, SMALL, TINY } from "./estimates.ts";
import { ensureFmriprepDirectory, type FmriprepDirectory } from "./inputs.ts";
import { BOLDRANK, CACHE, formatSeconds, measureCommand } from "./measure.ts";

interface Step {
  readonly command: string[];
  /** The arguments of the mod.ts function of the same name. */
  readonly call: unknown[];
  /** The parameters of a pipeline that ends with this step. */
  readonly pipeline?: string[];
}

const SIZES = { "Small": [TINY, 100], "Usual": [SMALL, 200], "Ten times": [LARGE, 300] } as const;

function listSteps({ runs }: FmriprepDirectory, directory: string): Step[] {
  const [bold] = runs, getOutputPath = (name: string): string => join(directory, name);
  const ica = getOutputPath("run.ica"), labels = getOutputPath("labels.txt"), maps = getOutputPath("study.gica");
  return [
    { command: ["dimest", bold], call: [bold] },
    { command: ["ica", bold, "-o", ica], call: [bold, { output: getOutputPath("module.ica") }] },
    { command: ["classify", ica, "-o", labels], call: [ica, { output: getOutputPath("module_labels.txt") }] },
    {
      command: ["clean", bold, "--ica", ica, "--labels", labels, "-o", getOutputPath("clean.nii.gz")],
      call: [bold, { ica, labels, output: getOutputPath("module_clean.nii.gz") }],
      pipeline: ["--clean", "--participant_label", "sub-01"],
    },
    { command: ["gica", ...runs, "-o", maps], call: [runs, { output: getOutputPath("module.gica") }] },
    {
      command: ["dualreg", maps, ...runs, "-o", getOutputPath("study.dr")],
      call: [maps, runs, { output: getOutputPath("module.dr") }],
      pipeline: ["--gica"],
    },
  ];
}

async function timeModuleCall({ command: [name], call }: Step): Promise<number> {
  const script = [...BOLDRANK.slice(0, -1), "scripts/bench/call.ts"];
  return Number((await measureCommand([...script, name, JSON.stringify(call)])).stdout);
}

async function timePipeline(input: string, parameters: readonly string[], directory: string): Promise<number> {
  const launchDirectory = Deno.makeTempDirSync({ dir: directory });
  const script = `#!/bin/sh\nexec ${formatShellCommand([...BOLDRANK.slice(0, -1), resolve("cli.ts")])} "$@"\n`;
  Deno.writeTextFileSync(join(launchDirectory, "boldrank"), script, { mode: 0o755 });
  const launchPrefix = ["env", "-C", launchDirectory, `PATH=${launchDirectory}:${Deno.env.get("PATH")}`];
  const pipeline = ["nextflow", "run", resolve("."), "--input", input, "--outdir", "out", "--preset", "none"];
  return (await measureCommand([...launchPrefix, ...pipeline, ...parameters])).seconds;
}

export async function benchmarkInterfaces(): Promise<string> {
  const rows = [];
  for (const [label, [grid, volumes]] of Object.entries(SIZES)) {
    const directory = Deno.makeTempDirSync({ dir: CACHE }), study = await ensureFmriprepDirectory(grid, volumes);
    for (const step of listSteps(study, directory)) {
      const { seconds, MiB } = await measureCommand([...BOLDRANK, ...step.command]);
      rows.push([
        label,
        `\`${step.command[0]}\``,
        `${formatSeconds(seconds)} (${MiB})`,
        formatSeconds(await timeModuleCall(step)),
        step.pipeline ? formatSeconds(await timePipeline(study.root, step.pipeline, directory)) : "",
      ]);
    }
    Deno.removeSync(directory, { recursive: true });
  }
  return formatMarkdownTable(["Size", "Step", "Command", "Module", "Nextflow"], rows);
}
