// Option declarations. One declaration gives an option's flag, its validation, its default, its entry in a sidecar's
// `Parameters`, and its part in the cache key.
import * as v from "valibot";
import { throwUsageError } from "./errors.ts";

/** Its message completes the sentence "it must be…". */
export type OptionSchema<T> = v.GenericSchema<unknown, T>;

export interface Option<T> {
  readonly schema: OptionSchema<T>;
  /** The placeholder for the value in the help, such as `<mm>`. A switch has none. */
  readonly value?: string;
  readonly help: string;
  /** Other spellings on the command line, such as `-o`. */
  readonly aliases?: readonly string[];
  /** Marks a switch that is on unless `--no-…` is given. */
  readonly negated?: boolean;
  /** Shown in the help, and recorded in `Parameters` when the option is absent. */
  readonly default?: T;
  /**
   * An option with no role is a parameter: its value goes into `Parameters` and the cache key. An `input` names files,
   * whose content goes into the cache key, and which no output may replace. A `control` cannot change the result.
   */
  readonly role?: "input" | "control";
  /** The key in `Parameters`, where that is not the option's key in upper camel case. */
  readonly parameterName?: string;
}

/** An option for each key of T. */
export type OptionTable<T> = { readonly [Key in keyof T]-?: Option<Exclude<T[Key], undefined>> };

/** The settings that affect a result, as its sidecar records them. */
export type Parameters = Record<string, string | number | boolean | string[] | null>;

export function defineOption<T>(value: string, schema: OptionSchema<T>, help: string, ...aliases: string[]): Option<T> {
  return { schema, value, help, aliases };
}

export function defineSwitch(help: string, negated: boolean = false): Option<boolean> {
  return { schema: v.boolean("true or false"), help, negated };
}

export function withDefault<T>(option: Option<T>, value: NoInfer<T>): Option<T> {
  return { ...option, default: value };
}

export function asInput<T>(option: Option<T>): Option<T> {
  return { ...option, role: "input" };
}

export function asControl<T>(option: Option<T>): Option<T> {
  return { ...option, role: "control" };
}

function describeRange(minimum: number, maximum: number): string {
  return maximum === Infinity ? `of at least ${minimum}` : `from ${minimum} to ${maximum}`;
}

export function numberInRange(minimum: number, maximum: number = Infinity): OptionSchema<number> {
  const schema = v.pipe(v.number(), v.finite(), v.minValue(minimum), v.maxValue(maximum));
  return v.message(schema, `a number ${describeRange(minimum, maximum)}`);
}

export function integerInRange(minimum: number, maximum: number = Infinity): OptionSchema<number> {
  const schema = v.pipe(v.number(), v.integer(), v.minValue(minimum), v.maxValue(maximum));
  return v.message(schema, `a whole number ${describeRange(minimum, maximum)}`);
}

export function oneOf<const T extends string>(choices: readonly T[]): OptionSchema<T> {
  return v.picklist(choices, `one of ${choices.join(", ")}`);
}

/** @param lengths The allowed lengths of the list. By default, any length is allowed. */
export function listOf<T>(item: OptionSchema<T>, ...lengths: number[]): OptionSchema<T[]> {
  const hasValidLength = (list: T[]): boolean => lengths.length === 0 || lengths.includes(list.length);
  return v.message(
    v.pipe(v.array(item), v.check(hasValidLength)),
    lengths.length ? `a list of ${lengths.join(" or ")}` : "a list",
  );
}

export const NAME: OptionSchema<string> = v.message(v.pipe(v.string(), v.nonEmpty()), "a name");

/** Unlike a name, a path in a list is never split at commas or spaces. */
export const PATH: OptionSchema<string> = v.message(v.pipe(v.string(), v.nonEmpty()), "a path");

export function formatFlag(key: string): string {
  return "--" + key.replace(/[A-Z]/g, (capital) => `-${capital.toLowerCase()}`);
}

function describeValue(value: unknown): string {
  if (Array.isArray(value)) return `a list of ${value.length}`;
  if (typeof value === "string") return JSON.stringify(value);
  return typeof value === "object" && value !== null ? "an object" : String(value);
}

/**
 * @param getName Gives a key's name in error messages.
 * @throws A usage error for a key that is not among `entries`, or a value that does not match its schema.
 */
export function checkKeys(input: unknown, entries: v.ObjectEntries, getName: (key: string) => string = String): void {
  const [issue] = v.safeParse(v.strictObject(entries), input, { abortEarly: true }).issues ?? [];
  if (!issue) return;
  const key = issue.path?.[0].key as string | undefined, keys = Object.keys(entries);
  if (key === undefined) {
    throwUsageError(`expected an object with keys among ${keys.join(", ")}, but got ${issue.received}.`);
  }
  if (!keys.includes(key)) throwUsageError(`there is no option "${key}". The options are ${keys.join(", ")}.`);
  if (issue.type === "strict_object") throwUsageError(`${getName(key)} is missing.`);
  const subject = issue.path!.length > 1 ? `each item of ${getName(key)}` : getName(key);
  throwUsageError(`${subject} must be ${issue.message}, but is ${describeValue(issue.input)}.`);
}

/** @throws A usage error for an option that is not in `table`, or whose value is invalid. */
export function checkOptions<T extends object>(options: T, table: OptionTable<T>): void {
  const entries = Object.entries<Option<unknown>>(table);
  checkKeys(options, Object.fromEntries(entries.map(([key, { schema }]) => [key, v.optional(schema)])), formatFlag);
}

/** Returns the options whose keys are in `table`. */
export function pickOptions<T extends object>(table: OptionTable<T>, options: NoInfer<T>): T {
  return Object.fromEntries(Object.entries(options).filter(([key]) => Object.hasOwn(table, key))) as T;
}

/** Yields each parameter's key among the options, its key in `Parameters`, and its declaration. */
function listParameters<T>(table: OptionTable<T>): [keyof T, string, Option<unknown>][] {
  return Object.entries<Option<unknown>>(table).filter(([, { role }]) => role === undefined)
    .map(([key, option]) => [key as keyof T, option.parameterName ?? key[0].toUpperCase() + key.slice(1), option]);
}

/** An absent option is recorded as its default, as false if it is a switch, and otherwise as null. */
export function toParameters<T extends object>(table: OptionTable<T>, options: NoInfer<T>): Parameters {
  return Object.fromEntries(
    listParameters(table).map((
      [key, name, option],
    ) => [name, options[key] ?? option.default ?? (option.value ? null : false)]),
  ) as Parameters;
}

/** The inverse of `toParameters`, for the options in `table`. Nulls and empty lists are omitted. */
export function fromParameters<T extends object>(
  table: OptionTable<T>,
  parameters: Readonly<Record<string, unknown>>,
): T {
  const entries = listParameters(table).map(([key, name]) => [key, parameters[name]]);
  return Object.fromEntries(entries.filter(([, value]) => String(value ?? "") !== ""));
}

/** Returns the paths in the options whose role is `input`. */
export function listInputOptionPaths<T extends object>(table: OptionTable<T>, options: NoInfer<T>): string[] {
  return Object.entries<Option<unknown>>(table).filter(([, { role }]) => role === "input")
    .flatMap(([key]): unknown => options[key as keyof T]).filter((path) => typeof path === "string");
}
