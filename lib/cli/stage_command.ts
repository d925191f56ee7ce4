// Turns a stage into a command: its output flags, the call to the runner, and what is printed.
import { toJson } from "../io/write.ts";
import { defineSwitch, type OptionTable } from "../options.ts";
import type { Provenance } from "../workflow/provenance.ts";
import { runStages } from "../workflow/runner.ts";
import type { Stage } from "../workflow/stage.ts";
import type { CommandDefinition } from "./definition.ts";
import { logToStderr, logWarnings, printToStdout, showProgress } from "./terminal.ts";

/** What a command prints about its result. */
export interface CommandSummary {
  /** For standard error. */
  readonly message?: string;
  /** For standard output. `--json` prints the sidecar in its place. */
  readonly stdout?: string;
  readonly exitCode?: number;
}

interface StageCommand<Source, Options, Result>
  extends Pick<CommandDefinition<Options>, "summary" | "description" | "arguments"> {
  /** The tables of options, by their headings in the help. The stage's outputs are added under "Output". */
  readonly options: Record<string, Partial<OptionTable<Options>>>;
  /** The options that the arguments imply, and defaults that only the command line has. */
  completeOptions?(args: string[], options: Options): Options;
  /** By default, the source is the list of arguments. */
  getSource?(args: string[], options: Options): Source | Promise<Source>;
  summarise(result: Result, options: Options): CommandSummary;
}

export function defineStageCommand<Source, Options extends object, Result extends { readonly sidecar: Provenance }>(
  stage: Stage<Source, Options, Result>,
  command: StageCommand<Source, Options, Result>,
): CommandDefinition<Options & { json?: boolean }> {
  const flags = Object.entries(stage.outputs).flatMap(([name, { flag }]) => flag ? [[name, flag]] : []);
  const Output = { ...command.options.Output, ...Object.fromEntries(flags), json: defineSwitch("print the sidecar") };
  return {
    ...command,
    options: { ...command.options, Output } as CommandDefinition<Options & { json?: boolean }>["options"],
    async run(args, flags): Promise<number> {
      const options = command.completeOptions?.(args, flags) ?? flags,
        source = await command.getSource?.(args, options) ?? args;
      const { results, warnings } = await runStages([stage], { source, options, onProgress: showProgress });
      const result = results.get(stage.name) as Result,
        { message, stdout, exitCode = 0 } = command.summarise(result, options);
      if (message) logToStderr(message);
      logWarnings([...result.sidecar.Warnings, ...warnings]);
      printToStdout(flags.json ? toJson(result.sidecar) : stdout ?? "");
      return exitCode;
    },
  };
}
