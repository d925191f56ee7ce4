// The anatomical image that fMRIPrep or NiBabies wrote for a run, and the transforms that align the two.
import { basename, dirname, join, resolve } from "node:path";
import { BoldrankError } from "../../errors.ts";
import {
  appliesTo,
  type BidsName,
  isNative,
  isNifti,
  isSameLabel,
  normaliseSpace,
  parseName,
} from "../../formats/bids_names.ts";
import { findMatchingFiles } from "../../formats/companions.ts";
import { listDirectory } from "../../io/files.ts";
import { readItkAffine } from "../../formats/itk_transform.ts";

export interface AnatomyFiles {
  /** Path of the T1w image, or of the T2w image if there is no T1w, as in infant data. */
  readonly image: string;
  /** Path of the image's brain mask. */
  readonly mask: string;
  /** ITK transform files from the run to the image, in order. Empty if both are in the same space. */
  readonly transforms: readonly string[];
}

// In order of preference. Each also names the space of the participant's own image of that kind.
const CONTRASTS = ["T1w", "T2w"];
const INDIVIDUAL_SPACES = [...CONTRASTS, "anat"];
// The `space` labels that fMRIPrep releases use for a run's BOLD reference, and for a session or subject reference.
const RUN_SPACES = ["boldref", "run", "scanner"];
const SHARED_BOLD_SPACES = ["session", "subject"];

const parsePathName = (path: string): BidsName => normaliseSpace(parseName(basename(path))!);

/** Returns whether `space` is an individual anatomical space rather than a template. */
export function isOwnSpace(space: string): boolean {
  return INDIVIDUAL_SPACES.includes(space);
}

/** Lists the `datatype` directories in order of precedence: the run's session, the subject, then all sessions. */
function listNearbyDirectories(bold: string, datatype: string): string[][] {
  const own = join(dirname(bold), ".."), subject = /^ses-/.test(basename(own)) ? dirname(own) : own;
  const sessionDirectories = (/^sub-/.test(basename(resolve(subject))) ? listDirectory(subject) : []).filter((name) =>
    /^ses-/.test(name)
  ).map((name) => join(subject, name));
  return [[own], [subject], sessionDirectories].map((directories) =>
    directories.map((directory) => join(directory, datatype))
  );
}

/** Finds the shortest chain of transforms from the run to an individual anatomical space, and that space. */
function findTransforms(bold: string, run: BidsName): { transforms: string[]; space: string } | undefined {
  const labels = ["from", "to", "mode", "desc"], space = run.entities.get("space");
  const directories = [
    dirname(bold),
    ...["func", "anat"].flatMap((datatype) => listNearbyDirectories(bold, datatype).slice(0, 2).flat()),
  ];
  const isTransform = (name: BidsName): boolean =>
    name.suffix === "xfm" && name.extension === ".txt" && appliesTo(name, run, labels);
  // The most specific name first.
  const transformPaths = [...new Set(directories)].flatMap((directory) =>
    findMatchingFiles(directory, isTransform).reverse()
  );
  const startsFrom = (transform: BidsName, from: string): boolean =>
    transform.entities.get("from") === from &&
    (!RUN_SPACES.includes(from) || appliesTo(run, transform, ["desc", "echo", "part", "space"]));
  const starts = isNative(run) ? RUN_SPACES : [space!],
    chains = new Map(starts.map((start) => [start, [] as string[]]));
  // A Map iterator visits entries that are added during iteration, which makes this a breadth-first search.
  for (const [from, chain] of chains) {
    for (const transform of transformPaths.filter((path) => startsFrom(parsePathName(path), from))) {
      const to = parsePathName(transform).entities.get("to") ?? from;
      if (!chains.has(to)) chains.set(to, [...chain, transform]);
    }
  }
  const targetSpace = INDIVIDUAL_SPACES.find((own) => chains.has(own));
  return targetSpace === undefined ? undefined : { transforms: chains.get(targetSpace)!, space: targetSpace };
}

/** Finds the anatomical space that the run at `bold` is aligned with, and the transforms to that space. */
export function findAnatomicalSpace(bold: string): { transforms: string[]; space: string } | undefined {
  if (!parseName(basename(bold))) return undefined;
  const run = parsePathName(bold), space = run.entities.get("space");
  return isNative(run) || SHARED_BOLD_SPACES.includes(space!)
    ? findTransforms(bold, run)
    : { transforms: [], space: space! };
}

/** Finds the preprocessed anatomical images in `space`. Prefers the nearest directory, then T1w over T2w. */
export function findAnatomicalImages(bold: string, space: string): string[] {
  const run = parsePathName(bold);
  const isMatch = (name: BidsName, contrast: string): boolean => {
    const own = name.entities.get("space") ?? name.suffix;
    return name.suffix === contrast && isNifti(name) && name.entities.get("desc") === "preproc" &&
      (own === space || space === "anat" && !name.entities.has("space") || own === "anat" && space === contrast) &&
      isSameLabel("cohort", name.entities.get("cohort"), run.entities.get("cohort"));
  };
  const tiers = listNearbyDirectories(bold, "anat").flatMap((directories) =>
    CONTRASTS.map((contrast) =>
      directories.flatMap((directory) =>
        findMatchingFiles(directory, (name) => isMatch(normaliseSpace(name), contrast))
      )
    )
  );
  const nearest = tiers.find((found) => found.length > 0) ?? [];
  return nearest.filter((file) => !nearest.includes(`${file}.gz`));
}

/**
 * Finds a sibling of the anatomical `image` on the same grid, such as its mask or a tissue probability map.
 *
 * @param entities The entities that distinguish the sibling from `image`, such as `{ desc: "brain" }`.
 */
export function findAnatomyCompanion(
  image: string,
  suffix: string,
  entities: Record<string, string>,
): string | undefined {
  const anatomy = parseName(basename(image))!, ignored = ["desc", "space", ...Object.keys(entities)];
  const getSpace = (name: BidsName): string => name.entities.get("space") ?? anatomy.suffix;
  return findMatchingFiles(
    dirname(image),
    (name) =>
      name.suffix === suffix && isNifti(name) &&
      Object.entries(entities).every(([key, label]) => name.entities.get(key) === label) &&
      getSpace(name) === getSpace(anatomy) && appliesTo(name, anatomy, ignored) &&
      appliesTo(anatomy, name, ignored),
  ).at(-1);
}

/** Finds the nearest cortex mask on a GIFTI run's mesh. It is needed because fMRIPrep fills the medial wall too. */
export function findCortexMask(bold: string): string | undefined {
  const run = parseName(basename(bold)),
    getMeshKey = ({ entities }: BidsName): string =>
      [entities.get("hemi"), entities.get("space") ?? "fsnative", entities.get("den")].join();
  const isMatch = (name: BidsName): boolean =>
    name.suffix === "mask" && name.extension.endsWith(".gii") && name.entities.get("desc") === "cortex" &&
    getMeshKey(name) === getMeshKey(run!);
  if (!run?.entities.has("hemi")) return undefined;
  return [dirname(bold), ...listNearbyDirectories(bold, "anat").slice(0, 2).flat()].flatMap((directory) =>
    findMatchingFiles(directory, isMatch)
  )[0];
}

/**
 * Finds the anatomical image, mask and transforms for the run at `bold`.
 *
 * @param errorPrefix The start of each error message, such as "--write-feat needs".
 * @throws BAD_DATASET if a file is missing or the image is ambiguous.
 */
export function findAnatomy(bold: string, errorPrefix: string): AnatomyFiles {
  const throwInvalid = (cause: string): never => {
    throw new BoldrankError("BAD_DATASET", `${errorPrefix} ${cause}`, bold);
  };
  const { transforms, space } = findAnatomicalSpace(bold) ??
    throwInvalid(
      "the xfm.txt files that lead from the run to the anatomy, such as from-boldref_to-T1w, which are missing.",
    );
  const found = findAnatomicalImages(bold, space), isTemplate = !isOwnSpace(space);
  if (found.length === 0) {
    const name = `anat/*_${isTemplate ? `space-${space}_` : ""}desc-preproc_${space === "T2w" ? space : "T1w"}.nii.gz`;
    const advice = isTemplate ? `Add ${space} to its --output-spaces, or choose another --space.` : "Copy it in.";
    throwInvalid(`fMRIPrep's ${name}, which is missing. ${advice}`);
  }
  // Images in one template are aligned with each other, but each individual image defines a separate space.
  if (!isTemplate && found.length > 1) {
    throwInvalid(
      `the image that the run was registered to, which could be ${found.map((path) => basename(path)).join(" or ")}.`,
    );
  }
  const resolution = (path: string): string | undefined => parsePathName(path).entities.get("res");
  const image = found.find((path) => isSameLabel("res", resolution(path), resolution(bold))) ?? found[0];
  const mask = findAnatomyCompanion(image, "mask", { desc: "brain" }) ??
    throwInvalid(`fMRIPrep's desc-brain_mask beside ${image}, which is missing.`);
  return { image, mask, transforms };
}

/** Reads the 3 × 4 affine from anatomical to functional world coordinates, in mm. Undefined without `transforms`. */
export function readAnatomyToRun({ transforms }: Pick<AnatomyFiles, "transforms">): number[][] | undefined {
  if (transforms.length === 0) return undefined;
  return transforms.map(readItkAffine).reduce((a, b) =>
    a.map((row) =>
      [0, 1, 2, 3].map((j) => row[0] * b[0][j] + row[1] * b[1][j] + row[2] * b[2][j] + (j === 3 ? row[3] : 0))
    )
  );
}
