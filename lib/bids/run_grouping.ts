// Groups the files that are estimated together: a run's two hemispheres, and on request a participant's runs.
import { dirname } from "node:path";
import { type BidsFile, formatRunName } from "./file.ts";

export type JoinLevel = "session" | "participant";

// Runs that differ in one of these entities have different grids, or duplicate the same time points.
const GROUPING_ENTITIES = ["sub", "space", "cohort", "res", "den", "echo", "part", "rec", "chunk"];

function getGroupKey({ name: { entities, extension } }: BidsFile, level?: JoinLevel): string {
  const isGroupingKey = (key: string): boolean =>
    level ? GROUPING_ENTITIES.includes(key) || key === "ses" && level === "session" : key !== "hemi";
  return JSON.stringify([extension.replace(/\.gz$/i, ""), [...entities].filter(([key]) => isGroupingKey(key))]);
}

/** Merges `files` under their common entities. BIDS requires a task, so different tasks are joined with `+`. */
function mergeFiles(files: readonly BidsFile[]): BidsFile {
  const [first] = files;
  if (files.length === 1) return first;
  const entities = new Map(
    Array.from(first.name.entities.keys()).flatMap((key): [string, string][] => {
      const labels = [...new Set(files.map(({ name }) => name.entities.get(key)))];
      return labels.length === 1 || key === "task" ? [[key, labels.filter(Boolean).sort().join("+")]] : [];
    }),
  );
  const isSameDirectory = files.every(({ path }) => dirname(path) === dirname(first.path));
  const directory = isSameDirectory ? dirname(first.path) : `${first.path.split("/")[0]}/func`;
  return { path: first.path, name: { ...first.name, entities }, directory, members: files.map(({ path }) => path) };
}

/** Adds `acq-joined` if the name is among `singles`, so that the group's result does not replace a single run's. */
function disambiguateName(set: BidsFile, singles: ReadonlySet<string>): BidsFile {
  if (!singles.has(formatRunName(set))) return set;
  const entities = [...set.name.entities], precedesAcq = (key: string): boolean => ["sub", "ses", "task"].includes(key);
  const acq = [set.name.entities.get("acq"), "joined"].filter(Boolean).join("+");
  const rest = entities.filter(([key]) => !precedesAcq(key) && key !== "acq");
  const name = {
    ...set.name,
    entities: new Map([...entities.filter(([key]) => precedesAcq(key)), ["acq", acq], ...rest]),
  };
  return disambiguateName({ ...set, name }, singles);
}

/**
 * Pairs hemispheres, and joins runs at `level` if it is set.
 *
 * @param all All runs of the study, including unselected ones, whose names a group must avoid.
 */
export function groupRunFiles(
  files: readonly BidsFile[],
  level?: JoinLevel,
  all: readonly BidsFile[] = files,
): BidsFile[] {
  const groups = new Map<string, BidsFile[]>();
  for (const file of files) {
    const key = getGroupKey(file, level);
    groups.set(key, [...groups.get(key) ?? [], file]);
  }
  const singles = new Set(level ? [...all, ...groupRunFiles(all)].map(formatRunName) : []);
  const isOneRun = (group: BidsFile[]): boolean => group.every((file) => getGroupKey(file) === getGroupKey(group[0]));
  return Array.from(
    groups.values(),
    (group) => isOneRun(group) ? mergeFiles(group) : disambiguateName(mergeFiles(group), singles),
  );
}
