// Resolves the file paths of a run. No file content is read.
import { computeDigest } from "../../workflow/cache_key.ts";
import { type FeatFolder, findFeatDirectory, resolveRunPath } from "../../formats/fsl/feat_directory.ts";
import { findConfounds, findMask, findSidecars } from "../../formats/companions.ts";
import { tryStat } from "../../io/files.ts";
import { resolveImagePath } from "../../formats/image_names.ts";
import { listImageFiles } from "../../formats/nifti.ts";
import { getHemispherePair, GIFTI_EXTENSION } from "../../formats/surface_names.ts";
import { findCortexMask } from "./anatomy.ts";

/** Paths of a run's companion files. */
export interface CompanionPaths {
  readonly mask?: string;
  readonly confounds?: string;
}

export interface RunFiles {
  readonly bold: string;
  readonly named: CompanionPaths;
  /** Companion files that were discovered, used for each entry that `named` lacks. */
  readonly found: CompanionPaths;
  /** The software whose naming conventions were used for `found`. */
  readonly layout: "fmriprep" | "feat";
  /** The applicable BIDS sidecars, in order of precedence. */
  readonly sidecars: readonly string[];
  /** The FEAT directory that contains the run. */
  readonly feat?: FeatFolder;
}

function findRunMask(bold: string): string | undefined {
  return GIFTI_EXTENSION.test(bold) ? findCortexMask(bold) : findMask(bold);
}

/** Resolves `source` to a run's files. As in FSL, `source` may omit the extension or be a FEAT directory. */
export function locateRun(source: string, { mask, confounds }: CompanionPaths = {}): RunFiles {
  const bold = resolveRunPath(source), feat = findFeatDirectory(bold);
  return {
    bold,
    named: { mask: mask && resolveImagePath(mask), confounds },
    found: { mask: feat?.mask ?? findRunMask(bold), confounds: findConfounds(bold) },
    layout: feat?.mask ? "feat" : "fmriprep",
    sidecars: findSidecars(bold),
    feat,
  };
}

/** Lists every file that may be read for the run, including both files of an image or hemisphere pair. */
function listRunFiles({ bold, named, found, sidecars, feat }: RunFiles): string[] {
  const images = [bold, named.mask, found.mask].flatMap((path) => path === undefined ? [] : listImageFiles(path));
  if (named.mask && GIFTI_EXTENSION.test(named.mask)) {
    images.push(...getHemispherePair(named.mask).filter((path) => tryStat(path)));
  }
  return [...new Set([...images, named.confounds, found.confounds, ...sidecars, feat?.design])].filter((path) =>
    path !== undefined
  );
}

/** Lists every file that may be read for the runs at `bolds`. */
export function listInputFiles(bolds: readonly string[], named?: CompanionPaths): string[] {
  return bolds.flatMap((bold) => listRunFiles(locateRun(bold, named)));
}

/** The content digest of the runs and their companion files. Links whose content is absent are omitted. */
export function computeSourceDigest(bolds: readonly string[]): string {
  return computeDigest(listInputFiles([...bolds].sort()).filter((path) => tryStat(path)));
}
