import { RUNS_ARGUMENT } from "../../cli/definition.ts";
import { defineStageCommand } from "../../cli/stage_command.ts";
import { METHOD_OPTIONS } from "../dimest/options.ts";
import { INPUT_OPTIONS, PREPARE_OPTIONS } from "../preprocess/options.ts";
import { TRIAL_OPTIONS } from "./options.ts";
import { SWEEP_STAGE } from "./stage.ts";
import { buildSweepTable, formatSweepAdvice } from "./table.ts";

export const COMMAND = defineStageCommand(SWEEP_STAGE, {
  summary: "measure which order is better on your own run",
  description: `Plants known networks in a copy of the run, and decomposes it at several orders, with our ICA and with \
MELODIC's kind. Prints what each recovers, how many of its components are stable, and the degrees of freedom that \
cleaning would spend. It averages several random sets of networks, and ends with the order that it would take.`,
  arguments: RUNS_ARGUMENT,
  options: {
    "Input": INPUT_OPTIONS,
    "What to try": TRIAL_OPTIONS,
    "Our order": METHOD_OPTIONS,
    "What your pipeline does before ICA": PREPARE_OPTIONS,
  },
  summarise: ({ sidecar }) => ({
    stdout: `${alignColumns(buildSweepTable(sidecar))}\n${formatSweepAdvice(sidecar)}\n`,
  }),
});

function alignColumns(rows: string[][]): string {
  const widths = rows[0].map((_, j) => Math.max(...rows.map((cells) => cells[j].length)));
  return rows.map((cells) => cells.map((cell, j) => cell.padEnd(widths[j])).join("  ").trimEnd() + "\n").join("");
}
