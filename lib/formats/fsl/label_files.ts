// Finds and reads the label files of a decomposition.
import { basename, dirname, join, resolve } from "node:path";
import { BoldrankError } from "../../errors.ts";
import { listDirectory, readText, tryStat } from "../../io/files.ts";
import { AROMA_LABELS, checkLabelIdentity, HAND_LABELS, type Labels, parseLabels } from "./labels.ts";
import { AROMA_ICA, FEAT, MELODIC } from "./layout.ts";
import { readMixDigest } from "./mix_digest.ts";

/** A label file, and its author as inferred from the file name. */
export interface LabelFile {
  /** `other` is any file whose name contains "labels", as FSLeyes saves them. */
  readonly by: "hand" | "FIX" | "AROMA" | "other";
  /** The file's path. */
  readonly path: string;
}

// In order of precedence.
const AUTHOR_MATCHERS: [LabelFile["by"], (name: string) => boolean][] = [
  ["hand", (name) => name === HAND_LABELS],
  ["FIX", (name) => /^fix4melview_.*\.txt$/.test(name)],
  ["AROMA", (name) => name === AROMA_LABELS],
  ["other", (name) => /labels.*\.txt$/i.test(name)],
];

// Allows 100 bytes for each component at the maximum component count.
const MAX_FILE_MIB = 1;

/** The parent directory of a decomposition that has FEAT's or ICA-AROMA's name. Those tools store labels there. */
export function getEnclosingDirectory(decomposition: string): string | undefined {
  const name = basename(resolve(decomposition));
  return name === FEAT.ica || name === AROMA_ICA ? join(decomposition, "..") : undefined;
}

/** The author that a label file's name indicates. Undefined if the name is not that of a label file. */
export function getLabelAuthor(path: string): LabelFile["by"] | undefined {
  return AUTHOR_MATCHERS.find(([, matches]) => matches(basename(path)))?.[0];
}

/** The label files directly in `directories`, in order of precedence. */
export function listLabelFiles(...directories: string[]): LabelFile[] {
  const paths = directories.flatMap((directory) => listDirectory(directory).map((name) => join(directory, name)));

  return AUTHOR_MATCHERS.flatMap(([by]) =>
    paths.filter((path) => getLabelAuthor(path) === by).map((path) => ({ by, path }))
  );
}

/**
 * The path of a decomposition's hand_labels_noise.txt, in its own or its enclosing directory.
 *
 * @throws {BoldrankError} `BAD_DATASET` if both directories have one, and the contents differ.
 */
export function findHandLabels(directory: { labelFiles(): LabelFile[] }): string | undefined {
  const paths = directory.labelFiles().filter(({ by }) => by === "hand").map(({ path }) => path);
  if (new Set(paths.map((path) => readText(path, MAX_FILE_MIB))).size <= 1) return paths[0];
  throw new BoldrankError(
    "BAD_DATASET",
    `${paths.join(" and ")} both label this decomposition, and they differ. Remove the outdated file.`,
  );
}

function containsMix(directory: string): boolean {
  return tryStat(join(directory, MELODIC.mix)) !== undefined;
}

/** For a file without a digest: the decomposition that its first line names, or else the one that it is stored with. */
function findLabelledDirectory(path: string, { folder }: Labels): string | undefined {
  const parent = resolve(dirname(path));
  return [folder ?? [], ".", FEAT.ica, AROMA_ICA].flat().map((name) => resolve(parent, name)).find(containsMix);
}

/**
 * Reads a label file of FIX, FSLeyes, ICA-AROMA or boldrank, and checks that it belongs to `decomposition`.
 *
 * @example
 * ```ts ignore
 * import { readDecomposition, readLabels } from "@boldrank/boldrank";
 *
 * const decomposition = readDecomposition("run.feat");
 * console.log(readLabels("run.feat/hand_labels_noise.txt", decomposition).noise);
 * ```
 *
 * @param decomposition Its `path` is the directory that contains melodic_mix, and `components` is the component count.
 * @throws {BoldrankError} `BAD_TABLE` if the file is malformed, or if its digest, its first line or its location
 * identifies another decomposition.
 */
export function readLabels(
  path: string,
  decomposition: { readonly path: string; readonly components: number },
): Labels {
  const labels = parseLabels(readText(path, MAX_FILE_MIB), decomposition.components, path);
  const expected = { directory: resolve(decomposition.path), mixDigest: readMixDigest(decomposition.path) };
  const directory = labels.mixDigest ? undefined : findLabelledDirectory(path, labels);
  // A first line that no longer resolves can still have another run's BIDS name.
  if (!directory || directory !== resolve(dirname(path), labels.folder ?? ".")) {
    checkLabelIdentity(labels, expected, path);
  }
  if (directory) checkLabelIdentity({ folder: directory, mixDigest: readMixDigest(directory) }, expected, path);
  return labels;
}
