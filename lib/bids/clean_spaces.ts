// `--clean-space`: fMRIPrep's runs of the same acquisition in other spaces, to which a decomposition is applied.
import { BoldrankError, throwUsageError } from "../errors.ts";
import { listFunctionalFiles, listPreprocessedRuns } from "./discovery.ts";
import { type BidsFile, formatAcquisitionName, formatRunName } from "./file.ts";
import { listMemberRuns } from "./output_paths.ts";
import { groupRunFiles } from "./run_grouping.ts";
import { createSelection } from "./selection.ts";

/** @throws A usage error if two decompositions of one acquisition would write the same cleaned run. */
export function checkOneDecompositionEach(runs: readonly BidsFile[]): void {
  const byAcquisition = Map.groupBy(runs.flatMap((run) => listMemberRuns(run)), formatAcquisitionName);
  const repeated = [...byAcquisition.values()].find(({ length }) => length > 1);
  if (!repeated) return;
  throwUsageError(
    `--clean-space needs one decomposition for each run, but ${
      repeated.map(formatRunName).join(" and ")
    } are both selected. Choose one with --space.`,
  );
}

/**
 * @returns For each of `spaces`, and each resolution in it, the files that match `run`. They are joined if it is.
 * @throws BAD_DATASET if fMRIPrep did not write the run in one of the spaces.
 */
export function findRunsInSpaces(root: string, run: BidsFile, spaces: readonly string[]): BidsFile[] {
  const acquisitions = listMemberRuns(run).map(formatAcquisitionName);
  const files = listPreprocessedRuns(listFunctionalFiles(root, [run.name.entities.get("sub")!])).filter((file) =>
    acquisitions.includes(formatAcquisitionName(file))
  );
  const selection = createSelection({ space: [...spaces] }),
    [missing] = selection.listUnmatched(files.map(({ name }) => name));
  if (missing) {
    throw new BoldrankError(
      "BAD_DATASET",
      `fMRIPrep wrote no such run for ${missing.replace("--space", "--clean-space")}.`,
    );
  }
  return groupRunFiles(
    files.filter(({ name }) => selection.includes(name)),
    acquisitions.length > 1 ? "participant" : undefined,
  );
}
