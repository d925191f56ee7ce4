// Finds the decompositions below some directories, and the FEAT directories that have none.
import { basename, join, resolve } from "node:path";
import { BoldrankError, getErrorMessage } from "../../errors.ts";
import { openFeatDirectory } from "../../formats/fsl/feat_directory.ts";
import { AROMA_ICA } from "../../formats/fsl/layout.ts";
import { containsDecomposition } from "../../formats/fsl/melodic_directory.ts";
import { listDirectory, resolveRealPath, tryStat } from "../../io/files.ts";
import type { UnusablePath } from "../../workflow/batch.ts";

export interface AnalysisListing {
  /** Absolute, in the order of their names. */
  readonly directories: string[];
  readonly unusable: UnusablePath[];
  /** Every .feat and .ica directory that was found. */
  readonly analyses: string[];
}

// FSL adds a + to a name that is taken.
const ANALYSIS_NAME = /\.(feat|ica)\+*$/;
// A group's filtered_func_data is not a run, and its mixing matrix holds no time courses. The last pattern matches
// boldrank's backups.
const SKIPPED_DIRECTORY = /\.(gfeat|gica)\+*$|\.old-\d+$/;

export function findAnalyses(roots: readonly string[]): AnalysisListing {
  const listing: AnalysisListing = { directories: [], unusable: [], analyses: [] }, visited = new Set<string>();

  /** Returns whether the directory is or contains an analysis. */
  function searchDirectory(directory: string): boolean {
    const isAnalysis = ANALYSIS_NAME.test(directory) || containsDecomposition(directory), info = tryStat(directory);
    if (info ? !info.isDirectory || SKIPPED_DIRECTORY.test(directory) : !isAnalysis) return false;
    // ICA-AROMA links a decomposition into its own directory, and labels it there.
    const identity = basename(directory) === AROMA_ICA ? directory : resolveRealPath(directory);
    if (visited.has(identity)) return isAnalysis;
    visited.add(identity);
    let names: string[];
    try {
      names = listDirectory(directory);
    } catch (error) {
      listing.unusable.push({ path: directory, cause: getErrorMessage(error).slice(`${directory}: `.length) });
      return isAnalysis;
    }
    const containsAnalysis = names.map((name) => searchDirectory(join(directory, name))).includes(true);
    if (!isAnalysis) return containsAnalysis;
    listing.analyses.push(directory);
    // Multi-run FIX leaves each run a .ica directory that holds only its motion.
    const hasOnlyMotion = names.includes("mc") && !/\.feat\+*$/.test(directory) && !openFeatDirectory(directory).run;
    if (containsDecomposition(directory) || !containsAnalysis && !hasOnlyMotion) listing.directories.push(directory);
    return true;
  }

  for (const root of roots) {
    if (!tryStat(root)?.isDirectory) throw new BoldrankError("BAD_DATASET", "directory not found.", root);
  }
  for (const root of roots) searchDirectory(resolve(root));
  if (listing.directories.length + listing.unusable.length === 0) {
    throw new BoldrankError(
      "BAD_DATASET",
      "holds no .feat directory or decomposition of a single run.",
      roots.join(", "),
    );
  }
  listing.directories.sort();
  return listing;
}
