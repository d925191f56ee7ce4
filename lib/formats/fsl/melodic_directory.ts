// Reads a volume or surface decomposition written by FSL or boldrank. docs/reference/commands.md lists its files.
import { basename, join, resolve } from "node:path";
import { BoldrankError } from "../../errors.ts";
import type { Image } from "../../image/image.ts";
import { createReadError, readText, tryStat } from "../../io/files.ts";
import { findImageFiles } from "../image_names.ts";
import { openImageFiles } from "../images.ts";
import { convertTableToMatrix, readTable } from "../table.ts";
import type { Matrix } from "../../compute/linalg/matrix.ts";
import { readDesignRepetitionTime } from "./design.ts";
import { type FeatFolder, openFeatDirectory } from "./feat_directory.ts";
import { getEnclosingDirectory, type LabelFile, listLabelFiles } from "./label_files.ts";
import { AROMA_ICA, FEAT, getThresholdedName, MELODIC } from "./layout.ts";
import { readStoredSidecar, type StoredSidecar } from "./stored_sidecar.ts";

/** A decomposition on disk. Its images are opened on demand, and are undefined if missing. */
export interface MelodicDirectory {
  /** The directory that holds melodic_mix. */
  readonly path: string;
  /** The FEAT directory that contains the decomposition, directly or within ICA-AROMA's directory. */
  readonly feat?: FeatFolder;
  /** Set if boldrank wrote the decomposition. */
  readonly sidecar?: StoredSidecar;
  readonly volumes: number;
  readonly components: number;
  /** The mixing matrix: one row per volume, and one column per component. */
  readonly mix: Matrix;
  /** One row per frequency, from the lowest above 0 up to Nyquist, and one column per component. */
  spectra(): Matrix | undefined;
  /** Each component's fraction of the explained variance, from 0 to 1. */
  fractions(): number[] | undefined;
  /** The z maps, one volume per component. */
  maps(): Promise<Image>;
  /** The thresholded map of the component with this one-based number. Use its last volume. */
  thresholded(number: number): Promise<Image | undefined>;
  mask(): Promise<Image | undefined>;
  mean(): Promise<Image | undefined>;
  /**
   * In seconds, from boldrank's sidecar, FEAT's design or MELODIC's log. If undefined, use the run's: see
   * ./recorded_runs.ts.
   */
  repetitionTime(): number | undefined;
  /** In descending order of precedence. */
  labelFiles(): LabelFile[];
}

export function containsDecomposition(directory: string): boolean {
  return tryStat(join(directory, MELODIC.mix), false) !== undefined;
}

/** Returns the value of the option `long` (or `short`) in the command line that MELODIC logged. */
export function readLoggedOption(directory: string, long: string, short?: string): string | undefined {
  const log = join(directory, MELODIC.log), lines = tryStat(log) ? readText(log).split("\n") : [];
  const words = lines.find((line) => /melodic\S{0,8} +-/.test(line))?.trim().split(/\s+/) ?? [];
  const getOptionValue = (word: string, i: number): string | undefined =>
    word.startsWith(`${long}=`) ? word.slice(long.length + 1) : word === short ? words[i + 1] : undefined;
  return words.map(getOptionValue).find(Boolean);
}

function findEnclosingFeat(path: string): FeatFolder | undefined {
  const parent = getEnclosingDirectory(path);
  if (!parent) return undefined;
  if (basename(resolve(path)) === FEAT.ica) return openFeatDirectory(parent);
  const feat = openFeatDirectory(join(parent, ".."));
  return feat.run ? feat : undefined;
}

/**
 * Opens the decomposition at `name`, which may also be a FEAT or ICA-AROMA directory that contains one.
 * @throws {BoldrankError} `FILE_UNREADABLE` if `name` does not exist, and `BAD_DATASET` if it has no melodic_mix.
 */
export function openMelodicDirectory(name: string): MelodicDirectory {
  const path = [name, join(name, FEAT.ica), join(name, AROMA_ICA)].find(containsDecomposition);
  if (path === undefined) {
    if (!tryStat(name)) throw createReadError(name, new Deno.errors.NotFound());
    throw new BoldrankError("BAD_DATASET", `has no ${MELODIC.mix}. Give a decomposition, such as run.ica.`, name);
  }
  const findFile = (fileName: string): string | undefined =>
    tryStat(join(path, fileName), false) && join(path, fileName);
  const openImageIfPresent = async (fileName: string): Promise<Image | undefined> => {
    const files = findImageFiles(join(path, fileName));
    return files && await openImageFiles(files);
  };
  const mix = convertTableToMatrix(readTable(join(path, MELODIC.mix))),
    feat = findEnclosingFeat(path),
    parent = getEnclosingDirectory(path);
  const sidecar = findFile(MELODIC.sidecar) ? readStoredSidecar(join(path, MELODIC.sidecar)) : undefined;
  const checkComponentCount = (count: number, fileName: string): void => {
    if (count === mix.columns) return;
    throw new BoldrankError(
      "BAD_DATASET",
      `its ${fileName} has ${count} components, and its ${MELODIC.mix} ${mix.columns}.`,
      path,
    );
  };
  return {
    path,
    feat,
    sidecar,
    volumes: mix.rows,
    components: mix.columns,
    mix,
    spectra(): Matrix | undefined {
      if (!findFile(MELODIC.spectra)) return undefined;
      const spectra = convertTableToMatrix(readTable(join(path, MELODIC.spectra)));
      checkComponentCount(spectra.columns, MELODIC.spectra);
      return spectra;
    },
    fractions(): number[] | undefined {
      if (!findFile(MELODIC.fractions)) return undefined;
      const percents = readTable(join(path, MELODIC.fractions)).column(0);
      checkComponentCount(percents.length, MELODIC.fractions);
      return Array.from(percents, (percent) => percent / 100);
    },
    async maps(): Promise<Image> {
      const maps = await openImageIfPresent(MELODIC.maps);
      if (!maps) throw new BoldrankError("BAD_DATASET", `has no ${MELODIC.maps}, the components' maps.`, path);
      checkComponentCount(maps.volumes, MELODIC.maps);
      return maps;
    },
    thresholded: (number) => openImageIfPresent(join(MELODIC.stats, getThresholdedName(number))),
    mask: () => openImageIfPresent(MELODIC.mask),
    mean: () => openImageIfPresent(MELODIC.mean),
    repetitionTime: () =>
      sidecar?.RepetitionTime ?? ((feat?.design && readDesignRepetitionTime(feat.design)) ||
        Number(readLoggedOption(path, "--tr")) || undefined),
    labelFiles: () => listLabelFiles(...parent ? [parent] : [], path),
  };
}
