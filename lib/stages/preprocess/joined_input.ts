// Several runs of one subject, as one input. See docs/methods/preprocessing.md.
import { basename, resolve } from "node:path";
import { BoldrankError } from "../../errors.ts";
import { parseName } from "../../formats/bids_names.ts";
import { stackTables } from "../../formats/stacked_table.ts";
import { concatenateImages } from "../../image/compose.ts";
import { describeGrid, isSameGrid } from "../../image/grid.ts";
import { readVolumes } from "../../image/image.ts";
import { compareText, padNumbers } from "../../text.ts";
import { findAnatomicalImages, isOwnSpace } from "./anatomy.ts";
import type { Input } from "./input.ts";

// Headers round a repetition time, and sidecars do not.
const TR_TOLERANCE = 1e-3;

/**
 * Checks that `runs` share a grid and a repetition time, and fills in missing repetition times from the others.
 *
 * @throws MASK_MISMATCH if the grids differ, or BAD_DATASET if the repetition times differ.
 */
export function matchRuns(runs: readonly Input[]): Input[] {
  const { grid } = runs[0].image, runWithTr = runs.find(({ tr }) => tr !== undefined);
  for (const { image, tr, label } of runs) {
    if (!isSameGrid(image.grid, grid)) {
      const [own, first] = [image.grid, grid].map(describeGrid);
      const cause = `has ${own}, but ${runs[0].label} has ${own === first ? "others" : first}.`;
      throw new BoldrankError("MASK_MISMATCH", `${cause} Runs that are joined must be on one grid.`, label);
    }
    if (tr !== undefined && Math.abs(tr / runWithTr!.tr! - 1) > TR_TOLERANCE) {
      const cause = `has a repetition time of ${tr} s, but ${runWithTr!.label} has ${runWithTr!.tr} s.`;
      throw new BoldrankError("BAD_DATASET", `${cause} Runs that are joined must share one TR.`, label);
    }
  }
  return runs.map((run) => ({ ...run, tr: run.tr ?? runWithTr?.tr }));
}

/** Returns the `sub-` entity of the file name, or else of the nearest parent directory that has one. */
function getSubject({ image: { path } }: Input): string | undefined {
  return path && resolve(path).split("/").reverse().map((name) => /^sub-[A-Za-z0-9]+/.exec(name)?.[0]).find(Boolean);
}

/** Finds the anatomical image that a run in an individual space was registered to, if it is unambiguous. */
function findRunAnatomy({ image: { path } }: Input): string | undefined {
  const name = path === undefined ? undefined : parseName(basename(path)), space = name?.entities.get("space");
  const found = space && isOwnSpace(space) && name!.entities.has("ses")
    ? findAnatomicalImages(resolve(path!), space)
    : [];
  return found.length === 1 ? found[0] : undefined;
}

/** Throws if the runs differ in subject or anatomical reference. Joined runs share their maps voxel by voxel. */
function checkSameAnatomy(runs: readonly Input[]): void {
  const checks = [
    [getSubject, "is of", "Only one person's runs can be joined. For a group, use gica."],
    [findRunAnatomy, "is aligned with", "Join each session alone, or take the runs in a template's space."],
  ] as const;
  for (const [getIdentity, verb, advice] of checks) {
    const identified = runs.map((run) => ({ label: run.label, identity: getIdentity(run) })).filter(({ identity }) =>
      identity
    );
    const other = identified.find(({ identity }) => identity !== identified[0].identity);
    if (!other) continue;
    const cause = `${verb} ${other.identity}, but ${identified[0].label} ${verb} ${identified[0].identity}.`;
    throw new BoldrankError("BAD_DATASET", `${cause} ${advice}`, other.label);
  }
}

// An echo's number as BIDS (_echo-1), dcm2niix (_e1) and afni_proc.py (.e01) write it.
const ECHO_PATTERN = /[_.-]?echo[-_]?\d+|[_.]e\d+(?=[_.])/gi;

/** Throws if two paths differ only in their echo. Echoes measure the same time points, so they are not separate runs. */
function checkDistinctAcquisitions(runs: readonly Input[]): void {
  const acquisitions = runs.map(({ image: { path } }) => path && resolve(path).replace(ECHO_PATTERN, ""));
  const index = acquisitions.findIndex((acquisition, i) => acquisition && acquisitions.indexOf(acquisition) < i);
  if (index < 0) return;
  throw new BoldrankError(
    "BAD_DATASET",
    `${runs[acquisitions.indexOf(acquisitions[index])].label} and ${
      runs[index].label
    } are echoes of one acquisition, ` +
      "and cannot be joined in time. Give their combination: fMRIPrep's desc-preproc_bold with no echo in its name, " +
      "or tedana's desc-optcom_bold.",
  );
}

/** Files are sorted by their paths, and arrays by a hash of their first volume. */
async function computeSortKey({ image }: Input): Promise<string> {
  if (image.path) return `${padNumbers(resolve(image.path))} ${image.path}`;
  const { value: volume } = await readVolumes(image, 0, 1).next();
  return String(new Int32Array(volume.buffer).reduce((hash, bits) => Math.imul(hash, 31) + bits | 0, image.volumes));
}

/**
 * Concatenates `inputs` in a canonical order, so that the result does not depend on the argument order.
 *
 * @throws BAD_DATASET if they differ in subject or anatomical reference, or are echoes of one acquisition.
 */
export async function joinInputs(inputs: readonly Input[]): Promise<Input> {
  checkSameAnatomy(inputs);
  checkDistinctAcquisitions(inputs);
  const keys = new Map(await Promise.all(inputs.map(async (run) => [run, await computeSortKey(run)] as const)));
  const runs = [...inputs].sort((a, b) => compareText(keys.get(a)!, keys.get(b)!));
  const confounds = (): ReturnType<Input["confounds"]> => stackTables(runs.map((run) => run.confounds()));
  const { tr, mask } = runs[0], label = `${runs[0].label} and ${runs.length - 1} more`;
  return {
    image: concatenateImages(runs.map(({ image }) => image)),
    label,
    tr,
    mask,
    confounds,
    fmriprepConfounds: confounds,
    runs,
  };
}
