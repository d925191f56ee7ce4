// Reads FEAT output directories.
import { basename, dirname, join } from "node:path";
import { BoldrankError } from "../../errors.ts";
import { tryStat } from "../../io/files.ts";
import { findImage, resolveImagePath, stripImageExtension } from "../image_names.ts";
import { convertTableToMatrix, readTable } from "../table.ts";
import { toArrays } from "../../compute/linalg/matrix.ts";
import { readDesignFilters } from "./design.ts";
import { FEAT } from "./layout.ts";

/** The paths of the files in a FEAT directory. Each is undefined if the file is missing. */
export interface FeatFolder {
  /** The directory itself. */
  readonly path: string;
  /** `filtered_func_data`. */
  readonly run?: string;
  /** The run's mask. */
  readonly mask?: string;
  /** `design.fsf`. */
  readonly design?: string;
  /** The unfiltered motion parameters, in MCFLIRT's format. */
  readonly motion?: string;
  /** The brain-extracted anatomy, and FLIRT's matrix from it to the run. */
  readonly anatomy?: { readonly image: string; readonly matrix: string };
}

/** Locates the files of a FEAT directory, without reading them. */
export function openFeatDirectory(path: string): FeatFolder {
  const findFile = (name: string): string | undefined => tryStat(join(path, name), false) && join(path, name);
  const image = findImage(join(path, FEAT.anatomy)), matrix = findFile(FEAT.anatomyToRun);
  return {
    path,
    run: findImage(join(path, FEAT.run)),
    mask: findImage(join(path, FEAT.mask)),
    design: findFile(FEAT.design),
    motion: findFile(FEAT.measuredMotion) ?? findFile(FEAT.motion),
    anatomy: image && matrix ? { image, matrix } : undefined,
  };
}

/** Returns the FEAT directory of `bold`, if that is its filtered_func_data or FIX's cleaned version of it. */
export function findFeatDirectory(bold: string): FeatFolder | undefined {
  const isFeatRun = [FEAT.run, `${FEAT.run}_clean`].includes(stripImageExtension(basename(bold)));
  return isFeatRun ? openFeatDirectory(dirname(bold)) : undefined;
}

/** Like `resolveImagePath`, but resolves a FEAT directory to its run. */
export function resolveRunPath(name: string): string {
  const path = resolveImagePath(name);
  if (!tryStat(path)?.isDirectory) return path;
  const { run } = openFeatDirectory(path);
  if (run) return run;
  throw new BoldrankError(
    "FILE_UNREADABLE",
    `is a directory with no ${FEAT.run}. Give a run, or a FEAT directory.`,
    name,
  );
}

/**
 * Reads a numeric table.
 * @throws {BoldrankError} `BAD_TABLE` unless it has `columns` columns and, if given, `rows` rows.
 */
export function readRows(path: string, columns: number, rows?: number): number[][] {
  const table = readTable(path);
  if (table.rows === (rows ??= table.rows) && table.columns === columns) return toArrays(convertTableToMatrix(table));
  const cause = `has ${table.rows} rows of ${table.columns} values, and must have ${rows} rows of ${columns}.`;
  throw new BoldrankError("BAD_TABLE", cause, path);
}

/**
 * Throws a `USAGE` error if a preset would repeat FEAT's smoothing or high-pass. Both are assumed to have been applied,
 * as they are by default, unless the design says otherwise.
 */
export function checkNotFilteredTwice(bold: string, steps: { preset: string; smooth: number; highPass: number }): void {
  const feat = steps.preset === "none" ? undefined : findFeatDirectory(bold);
  if (!feat) return;
  const appliedFilters = feat.design ? readDesignFilters(feat.design) : {};
  const repeated = (["smooth", "highPass"] as const).find((step) => steps[step] > 0 && appliedFilters[step] !== 0);
  if (!repeated) return;
  const consequence = `--preset ${steps.preset} would ${repeated === "smooth" ? "smooth" : "high-pass"} it twice`;
  throw new BoldrankError("USAGE", `FEAT has filtered this run already, and ${consequence}. Give no preset.`, bold);
}
