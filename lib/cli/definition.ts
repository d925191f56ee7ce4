// A command's declaration, and the flags that are derived from its option schemas.
import { type Command, Option as Flag } from "commander";
import * as v from "valibot";
import { checkOptions, formatFlag, type Option, type OptionTable, PATH } from "../options.ts";
import type { AnyBatch } from "./batch_runner.ts";

export interface CommandDefinition<Options> {
  readonly summary: string;
  readonly description: string;
  /** Each argument's help, by its name in the usage line. */
  readonly arguments: Record<string, string>;
  /** The option tables, by help heading. */
  readonly options: Record<string, Partial<OptionTable<Options>>>;

  /** The batch that the command runs, if any. */
  readonly batch?: AnyBatch;
  /** Runs the command with validated `options`, and returns the exit code. */
  run(args: string[], options: Options): Promise<number>;
}

export const RUNS_ARGUMENT: Record<string, string> = {
  "<bold...>": "a NIfTI, CIFTI or GIFTI run, or a FEAT directory; several runs of one subject are joined",
};

/** Converts a flag's `text` to the type of `schema`. Unconvertible text is returned for the schema to reject. */
function parseFlagValue(schema: v.GenericSchema, text: string, previous?: unknown): unknown {
  if (schema.type === "number") return text.trim() === "" || Number.isNaN(Number(text)) ? text : Number(text);
  if (schema.type === "union") {
    const { options } = schema as unknown as { options: v.GenericSchema[] };
    const values = options.map((each) => parseFlagValue(each, text));
    return values.find((value, i) => v.is(options[i], value)) ?? values[0];
  }
  if (schema.type !== "array") return text;
  const { item } = schema as unknown as { item: v.GenericSchema };
  if (item.type === "number") return text.split(/[,x×]/).map((part) => parseFlagValue(item, part));
  // Names and paths accumulate when the flag is repeated.
  return [...previous as string[] ?? [], ...item === PATH ? [text] : text.split(/[,\s]+/).filter(Boolean)];
}

/** Creates the option's primary flag, and a hidden flag for each long alias. */
function createFlags(
  key: string,
  { schema, value, help, aliases = [], negated, default: defaultValue }: Option<unknown>,
): Flag[] {
  const short = aliases.filter((alias) => !alias.startsWith("--")),
    long = aliases.filter((alias) => alias.startsWith("--"));
  const primaryNames = [...short, negated ? formatFlag(key).replace("--", "--no-") : formatFlag(key)].join(", ");
  const aliasNote = long.length > 0 ? `; also ${long.join(", ")}` : "";
  const description = help + (defaultValue === undefined ? "" : ` (default: ${defaultValue})`) + aliasNote;
  return [primaryNames, ...long].map((names, i) => {
    const flag = new Flag(value ? `${names} ${value}` : names, description).hideHelp(i > 0);
    flag.attributeName = () => key;
    return value ? flag.argParser((text, previous) => parseFlagValue(schema, text, previous)) : flag;
  });
}

/** Adds the arguments, options and action of `definition` to `command`. `onExit` receives the exit code. */
export function registerCommand(
  command: Command,
  definition: CommandDefinition<Record<string, unknown>>,
  onExit: (code: number) => void,
): void {
  command.summary(definition.summary).description(definition.description);
  for (const [name, help] of Object.entries(definition.arguments)) command.argument(name, help);
  for (const [heading, table] of Object.entries(definition.options)) {
    const flags = Object.entries(table).flatMap(([key, each]) => createFlags(key, each!));
    for (const flag of flags) command.addOption(flag.helpGroup(`${heading}:`));
  }
  command.action(async () => {
    checkOptions(command.opts(), Object.assign({}, ...Object.values(definition.options)));
    onExit(await definition.run(command.args, command.opts()));
  });
}
