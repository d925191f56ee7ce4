/** A parsed BIDS file name. */
export interface BidsName {
  /** In the order in which they appear in the name. */
  readonly entities: ReadonlyMap<string, string>;
  readonly suffix: string;
  /** Starts at the first dot after the last underscore. */
  readonly extension: string;
}

// BIDS allows only letters, digits and + in a label, but fMRIPrep passes on such labels as n-back and 1.5mm.
const ENTITY_PATTERN = /^([A-Za-z0-9]+)-([^/]+)$/;
// Entities with numeric values, for which run-1 and run-01 are equal.
const INDEX_ENTITIES = new Set(["run", "echo", "flip", "inv", "split", "chunk", "res", "cohort"]);

/** Returns undefined unless `name` consists of key-label pairs, a suffix and an extension. */
export function parseName(name: string): BidsName | undefined {
  const dot = name.indexOf(".", name.lastIndexOf("_") + 1),
    parts = name.slice(0, dot).split("_"),
    suffix = parts.pop()!;
  const pairs = parts.map((part) => ENTITY_PATTERN.exec(part)),
    entities = new Map(pairs.map((pair) => [pair?.[1]!, pair?.[2]!]));
  if (dot < 0 || !/^[A-Za-z0-9]+$/.test(suffix) || pairs.includes(null) || entities.size < pairs.length) {
    return undefined;
  }
  return { entities, suffix, extension: name.slice(dot) };
}

export function formatEntities(entities: Iterable<readonly [string, string]>): string {
  return Array.from(entities, ([key, value]) => `${key}-${value}`).join("_");
}

export function isSameLabel(key: string, a: string | undefined, b: string | undefined): boolean {
  return a === b || INDEX_ENTITIES.has(key) && /^\d+$/.test(`${a}${b}`) && Number(a) === Number(b);
}

/** Whether `specific` has every entity of `general` with the same label, apart from the keys in `ignored`. */
export function appliesTo(general: BidsName, specific: BidsName, ignored: readonly string[] = []): boolean {
  return Array.from(general.entities)
    .every(([key, value]) => ignored.includes(key) || isSameLabel(key, value, specific.entities.get(key)));
}

export function isNifti({ extension }: BidsName): boolean {
  return /^\.nii(\.gz)?$/i.test(extension);
}

export function isSurface({ extension }: BidsName): boolean {
  return [".dtseries.nii", ".func.gii"].includes(extension);
}

/**
 * The names that fMRIPrep's --output-spaces accepts for a run's native space. The file name then has no space entity.
 */
export const NATIVE_SPACES = ["native", "func", "run", "bold", "boldref", "sbref"];

export function isNative({ entities }: BidsName): boolean {
  return NATIVE_SPACES.includes(entities.get("space") ?? "native");
}

/**
 * Rewrites `name` so that all fMRIPrep releases spell its space alike. A native space, such as fMRIPrep 26's
 * `space-run`, is removed, and `space-MNIPediatricAsym+2` becomes `space-MNIPediatricAsym_cohort-2`.
 */
export function normaliseSpace(name: BidsName): BidsName {
  const entities = new Map(name.entities), [space, cohort] = entities.get("space")?.split("+") ?? [];
  if (isNative(name)) entities.delete("space");
  else if (cohort) entities.set("space", space).set("cohort", cohort);
  return { ...name, entities };
}
