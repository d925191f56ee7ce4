// Selects runs by their BIDS entities, from the command line and a filter file.
import { BoldrankError } from "../errors.ts";
import { type BidsName, isSameLabel, NATIVE_SPACES, normaliseSpace } from "../formats/bids_names.ts";
import { isRecord, readJsonObject } from "../io/files.ts";
import { defineOption, formatFlag, listOf, NAME, type OptionTable, PATH } from "../options.ts";
import { computeDigest } from "../workflow/cache_key.ts";

export interface SelectionOptions {
  participantLabel?: string[];
  sessionLabel?: string[];
  taskId?: string[];
  space?: string[];
  bidsFilterFile?: string;
}

export const SELECTION_OPTIONS: OptionTable<SelectionOptions> = {
  participantLabel: defineOption("<labels...>", listOf(NAME), "with or without sub-", "--participant_label"),
  sessionLabel: defineOption("<labels...>", listOf(NAME), "with or without ses-"),
  taskId: defineOption("<labels...>", listOf(NAME), "with or without task-"),
  space: defineOption(
    "<labels...>",
    listOf(NAME),
    "such as MNI152NLin6Asym:res-2, T1w, native or fsLR (default: all volumes)",
  ),
  bidsFilterFile: defineOption("<json>", PATH, 'entities to match, under "bold"'),
};

/** For each entity, the labels that it may have. null stands for its absence, and "*" for any label. */
type Query = ReadonlyMap<string, readonly (string | null)[]>;

export interface Selection {
  /** Without their prefix. Undefined for all. */
  readonly participants?: readonly string[];
  /** Surface runs are selected only if the spaces are given explicitly. */
  readonly hasExplicitSpaces: boolean;
  includes(name: BidsName): boolean;
  /** The labels that were given and that none of these names has, each with its option. */
  listUnmatched(names: readonly BidsName[]): string[];
  /** Identifies this selection in a file name. */
  getTag(): string;
}

// PyBIDS spells these entities out.
const LONG_NAMES: Record<string, string> = {
  subject: "sub",
  session: "ses",
  acquisition: "acq",
  ceagent: "ce",
  reconstruction: "rec",
  direction: "dir",
  resolution: "res",
  density: "den",
};
const ENTITIES = [...Object.values(LONG_NAMES), "task", "run", "echo", "part", "chunk", "space", "cohort", "hemi"];
// These are the same for every run that boldrank reads.
const FIXED_KEYS = ["datatype", "suffix", "extension", "desc"];
const OTHER_QUERIES = /^(t1w|t2w|flair|fmap|sbref|roi|pet|dwi|asl)$/i;
const SPECIAL_LABELS: Record<string, string | null> = {
  "<Query.NONE: 1>": null,
  "<Query.ANY: 2>": "*",
  "<Query.REQUIRED: 2>": "*",
};

function getEntityKey(name: string): string {
  return Object.hasOwn(LONG_NAMES, name) ? LONG_NAMES[name] : name;
}

function stripPrefix(key: string, label: string): string {
  return label.startsWith(`${key}-`) ? label.slice(key.length + 1) : label;
}

/** The query under "bold" in a filter file of fMRIPrep's kind. */
export function parseFilter(filter: Record<string, unknown>, path?: string): Query {
  const throwInvalid = (cause: string): never => {
    throw new BoldrankError("BAD_JSON", cause, path);
  };
  const unknownKey = Object.keys(filter).find((key) => key !== "bold" && !OTHER_QUERIES.test(key)),
    { bold = {} } = filter;
  if (unknownKey !== undefined || !isRecord(bold)) {
    return throwInvalid(
      `cannot use ${JSON.stringify(unknownKey ?? "bold")}. A filter looks like {"bold": {"task": "rest"}}.`,
    );
  }
  const requested = Object.entries(bold).filter(([name]) => !FIXED_KEYS.includes(name));
  return new Map(requested.map(([name, value]) => {
    const key = getEntityKey(name);
    if (!ENTITIES.includes(key)) throwInvalid(`${JSON.stringify(name)} is not an entity of a BOLD run.`);
    const labels = [value].flat().map((label) => {
      if (label === null) return null;
      if (typeof label !== "string" && !Number.isInteger(label)) {
        throwInvalid(`${name} must be a label, a list of labels, or null.`);
      }
      return Object.hasOwn(SPECIAL_LABELS, String(label))
        ? SPECIAL_LABELS[String(label)]
        : stripPrefix(key, String(label));
    });
    // fMRIPrep selects raw files by their echo, and the run that it combines them into has none.
    return [key, key === "echo" ? [...labels, null] : labels];
  }));
}

// fMRIPrep takes fsaverage:den-10k, and names the files for FreeSurfer's own fsaverage5.
const FSAVERAGE_DENSITIES = new Map([
  ["fsaverage3", "642"],
  ["fsaverage4", "2562"],
  ["fsaverage5", "10k"],
  ["fsaverage6", "41k"],
  ["fsaverage", "164k"],
]);

function matchesQuery(name: BidsName, query: Query): boolean {
  const { entities } = name;
  const matchesEntities = (candidate: BidsName["entities"]): boolean =>
    Array.from(query).every(([key, labels]) => {
      const actual = candidate.get(key);
      return labels.some((label) =>
        label === "*" ? actual !== undefined : isSameLabel(key, label ?? undefined, actual)
      );
    });
  const density = query.has("den") && !entities.has("den") && FSAVERAGE_DENSITIES.get(entities.get("space") ?? "");
  return matchesEntities(entities) || matchesEntities(normaliseSpace(name).entities) ||
    !!density && matchesEntities(new Map([...entities, ["space", "fsaverage"], ["den", density]]));
}

/** A space as fMRIPrep's --output-spaces names it, such as MNI152NLin6Asym:res-2. A repeated modifier adds a choice. */
function parseSpaceQuery(text: string): Query {
  const [space, ...modifiers] = stripPrefix("space", text).replace("+", ":cohort-").split(/[:_]/);
  const spaces = space === "anat"
    ? ["anat", "T1w"]
    : NATIVE_SPACES.includes(space)
    ? [null, ...NATIVE_SPACES]
    : [space];
  const query = new Map<string, (string | null)[]>([["space", spaces]]);
  for (const [name, label] of modifiers.map((modifier) => modifier.split("-"))) {
    // The run's own resolution is left out of its name.
    const key = getEntityKey(name), labels = key === "res" && label === "native" ? [label, null] : [label];
    query.set(key, [...query.get(key) ?? [], ...labels]);
  }
  return query;
}

const OPTION_ENTITIES = { participantLabel: "sub", sessionLabel: "ses", taskId: "task", space: "space" } as const;
const MAX_TAG_LENGTH = 80;

/** One option: a run must satisfy the query of one of its labels. */
interface OptionFilter {
  readonly flag: string;
  readonly key: string;
  readonly labels: readonly string[];
  readonly queries: readonly Query[];
}

function createOptionFilters(options: SelectionOptions): OptionFilter[] {
  return Object.entries(OPTION_ENTITIES).flatMap(([name, key]) => {
    const labels = options[name as keyof typeof OPTION_ENTITIES]?.map((label) => stripPrefix(key, label));
    const parseQuery = (label: string): Query => key === "space" ? parseSpaceQuery(label) : new Map([[key, [label]]]);
    return labels ? [{ flag: formatFlag(name), key, labels, queries: labels.map(parseQuery) }] : [];
  });
}

/** The labels themselves if they are short and safe in a file name, and otherwise a digest. */
function formatTag(optionFilters: readonly OptionFilter[], filter: Query): string {
  const text = optionFilters.map(({ key, labels }) => `${key}-${[...new Set(labels)].sort().join("+")}`).join("_");
  const tag = text.replaceAll(":", "_");
  if (filter.size === 0 && tag.length <= MAX_TAG_LENGTH && /^[\w+.-]*$/.test(tag)) return tag;
  return `selection-${computeDigest([], JSON.stringify([text, [...filter]])).slice(0, 8)}`;
}

export function createSelection(options: SelectionOptions): Selection {
  const { bidsFilterFile: path } = options, optionFilters = createOptionFilters(options);
  const filter: Query = path === undefined ? new Map() : parseFilter(readJsonObject(path), path);
  return {
    participants: optionFilters.find(({ key }) => key === "sub")?.labels,
    hasExplicitSpaces: options.space !== undefined || filter.has("space"),
    includes: (name) =>
      matchesQuery(name, filter) &&
      optionFilters.every(({ queries }) => queries.some((query) => matchesQuery(name, query))),
    listUnmatched: (names) =>
      optionFilters.flatMap(({ flag, labels, queries }) =>
        labels.filter((_, i) => !names.some((name) => matchesQuery(name, queries[i]))).map((label) =>
          `${flag} ${label}`
        )
      ),
    getTag: () => formatTag(optionFilters, filter),
  };
}
