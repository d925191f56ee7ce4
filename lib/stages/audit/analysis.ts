// Reads an earlier analysis: its run, its preprocessing, its decomposition and its labels.
import { basename, join, resolve } from "node:path";
import { BoldrankError, getErrorMessage } from "../../errors.ts";
import { openFeatDirectory, resolveRunPath } from "../../formats/fsl/feat_directory.ts";
import { readLabels } from "../../formats/fsl/label_files.ts";
import { MELODIC } from "../../formats/fsl/layout.ts";
import {
  containsDecomposition,
  type MelodicDirectory,
  openMelodicDirectory,
} from "../../formats/fsl/melodic_directory.ts";
import { findDecomposedRun, readRecordedRuns } from "../../formats/fsl/recorded_runs.ts";
import { findImage, stripImageExtension } from "../../formats/image_names.ts";
import { resolveRealPath } from "../../io/files.ts";
import { fromParameters } from "../../options.ts";
import { getIcaSidecar } from "../classify/origin.ts";
import type { DimestOptions } from "../dimest/options.ts";
import { locateRun } from "../preprocess/locate.ts";
import { INPUT_OPTIONS, PREPARE_OPTIONS } from "../preprocess/options.ts";
import type { CountedLabels } from "./assessment.ts";

export interface AuditedInput {
  /** The run's file, its hemispheres' files, or the files of joined runs. */
  readonly bolds: readonly string[];
  /** The options that reproduce the decomposed data from `bolds`. */
  readonly options: DimestOptions;
}

export interface EarlierAnalysis extends AuditedInput {
  /** Undefined for a FEAT directory with no ICA. */
  readonly decomposition?: MelodicDirectory;
  /** In order of precedence. */
  readonly labels: CountedLabels[];
  /** A message for each label file that could not be read. */
  readonly labelErrors: string[];
}

function countLabels(decomposition: MelodicDirectory): Pick<EarlierAnalysis, "labels" | "labelErrors"> {
  const labels: CountedLabels[] = [], labelErrors: string[] = [];
  for (const file of decomposition.labelFiles()) {
    try {
      labels.push({ ...file, noiseCount: readLabels(file.path, decomposition).noise.length });
    } catch (error) {
      labelErrors.push(getErrorMessage(error));
    }
  }
  return { labels, labelErrors };
}

/**
 * The source files and the options that boldrank recorded for a decomposition, if those files can be found. A copy of the
 * preprocessed run would not do, because the estimate must know the filters that were applied.
 */
function findRecordedInput(decomposition: MelodicDirectory): AuditedInput | undefined {
  const sidecar = getIcaSidecar(decomposition), runs = sidecar && readRecordedRuns(decomposition);
  if (!sidecar?.Preprocessing.length || !runs!.every(({ files }) => files)) return undefined;
  const { Parameters, SourcesFromFolder = [], MaskOrigin } = sidecar, bolds = runs!.flatMap(({ files }) => files!);
  const options = { ...fromParameters(PREPARE_OPTIONS, Parameters), ...fromParameters(INPUT_OPTIONS, Parameters) };
  const companions = SourcesFromFolder.map((path) => resolve(resolveRealPath(decomposition.path), path)).slice(
    bolds.length,
  );
  const isImage = (path: string): boolean => stripImageExtension(path) !== path;
  const mask = MaskOrigin === "given" ? companions.find(isImage) : undefined;
  const confounds = options.regress && runs!.length === 1 ? companions.find((path) => !isImage(path)) : undefined;
  return { bolds, options: { ...options, mask, confounds } };
}

/** @throws BAD_DATASET if the directory's ICA is incomplete, or if its run cannot be found. */
export function readAnalysis(directory: string): EarlierAnalysis {
  if (!containsDecomposition(directory)) {
    if (/\.feat\+*$/.test(directory) || openFeatDirectory(directory).run) {
      return { bolds: [resolveRunPath(directory)], options: {}, labels: [], labelErrors: [] };
    }
    throw new BoldrankError("BAD_DATASET", `has no ${MELODIC.mix}, so its ICA did not finish.`, directory);
  }
  const decomposition = openMelodicDirectory(directory), recorded = findRecordedInput(decomposition);
  if (recorded) return { ...recorded, decomposition, ...countLabels(decomposition) };
  const bolds = findDecomposedRun(decomposition);
  if (!bolds) {
    const cause = "the run that it decomposed is neither at its recorded path nor next to it.";
    const link = `${basename(directory).replace(/\.ica\+*$/, "")}_bold.nii.gz`;
    throw new BoldrankError("BAD_DATASET", `${cause} Create a link to the run next to it, named ${link}.`, directory);
  }
  const mask = locateRun(bolds[0]).found.mask ? undefined : findImage(join(directory, MELODIC.mask));
  return { bolds, options: { mask }, decomposition, ...countLabels(decomposition) };
}
