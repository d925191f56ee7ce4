import { Command, CommanderError } from "commander";
import { BoldrankError, getErrorMessage } from "./errors.ts";
import { removeTemporaryPathsOnSignals } from "./io/temporary_paths.ts";
import type { BatchWorkerMessage, ItemOutcome } from "./cli/batch_runner.ts";
import { VERSION } from "./version.ts";
import { type CommandDefinition, registerCommand } from "./cli/definition.ts";
import { logToStderr, printToStdout } from "./cli/terminal.ts";

// A command's code is loaded only when it runs, or when the help lists them all.
const COMMANDS: Record<string, () => Promise<{ COMMAND: unknown }>> = {
  dimest: () => import("./stages/dimest/command.ts"),
  ica: () => import("./stages/ica/command.ts"),
  classify: () => import("./stages/classify/command.ts"),
  clean: () => import("./stages/clean/command.ts"),
  gica: () => import("./stages/gica/command.ts"),
  dualreg: () => import("./stages/dualreg/command.ts"),
  sweep: () => import("./stages/sweep/command.ts"),
  reml: () => import("./stages/reml/command.ts"),
  bids: () => import("./bids/command.ts"),
  audit: () => import("./stages/audit/command.ts"),
  simulate: () => import("./stages/simulate/command.ts"),
};

function listCommandsToLoad([first]: string[]): string[] {
  if (first === "--version") return [];
  return Object.hasOwn(COMMANDS, first) ? [first] : Object.keys(COMMANDS);
}

function reportError(error: unknown): number {
  if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : 2;
  logToStderr(
    `error: ${error instanceof BoldrankError ? "" : "boldrank failed unexpectedly: "}${getErrorMessage(error)}`,
  );
  return error instanceof BoldrankError && error.code === "USAGE" ? 2 : 1;
}

/** The entry point of a batch worker's thread. */
export async function serveBatchWorker(
  message: BatchWorkerMessage,
  send: (outcome: ItemOutcome | null) => void,
): Promise<void> {
  const [{ serveBatch }, { COMMAND }] = await Promise.all([
    import("./cli/batch_runner.ts"),
    COMMANDS[message.assignment.command](),
  ]);
  await serveBatch((COMMAND as CommandDefinition<unknown>).batch!, message, send);
}

/** Runs the command line. Returns 0 on success, 1 for invalid input or a failed run, and 2 for a usage error. */
export async function main(args: string[]): Promise<number> {
  let code = 0;
  const program = new Command("boldrank")
    .description("ICA for fMRI: from the number of components to clean data and group maps.")
    .version(VERSION)
    .exitOverride()
    .configureOutput({ writeOut: printToStdout, writeErr: (text) => logToStderr(text.trimEnd()) });
  for (const name of listCommandsToLoad(args)) {
    const { COMMAND } = await COMMANDS[name]();
    registerCommand(
      program.command(name),
      COMMAND as CommandDefinition<Record<string, unknown>>,
      (result) => code = result,
    );
  }
  removeTemporaryPathsOnSignals();
  try {
    await program.parseAsync(args, { from: "user" });
    return code;
  } catch (error) {
    return reportError(error);
  }
}
