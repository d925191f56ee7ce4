// The commands that reports print. Each can be pasted into a POSIX shell.
import { resolve } from "node:path";
import { stripImageExtension } from "../../../formats/image_names.ts";
import { getImagePaths } from "../../../image/image.ts";
import { formatFlag } from "../../../options.ts";
import type { RemovalOptions } from "../../clean/options.ts";
import type { OrderEstimate } from "../dimest.ts";
import type { DimestOptions } from "../options.ts";
import type { DimestSidecar } from "../sidecar.ts";

function quoteShellWord(text: string): string {
  return /^[\w./+:=@,-]+$/.test(text) ? text : `'${text.replaceAll("'", `'\\''`)}'`;
}

export function formatShellCommand(words: readonly string[]): string {
  return words.map(quoteShellWord).join(" ");
}

/** Formats `options` as command-line arguments, without the resource limits. */
export function formatOptionArguments(options: DimestOptions & RemovalOptions): string[] {
  const { threads: _threads, memMb: _memMb, ...settings } = options;
  const entries = Object.entries<unknown>(settings).filter(([, value]) => value !== undefined && value !== false);
  return entries.sort().flatMap(([key, value]) =>
    value === true ? [formatFlag(key)] : [formatFlag(key), String(value)]
  );
}

export interface MelodicFiles {
  readonly run: string;
  /** Whether `run` is the source file, which still has its outlier volumes. In a prepared run they are filled. */
  readonly isSourceRun?: boolean;
  readonly mask: string;
  /** The prefix of the output directory's name. */
  readonly stem: string;
  /** The command that writes the run and the mask, if they do not exist yet. */
  readonly prerequisiteCommand?: readonly string[];
}

/** The command starts with `mkdir`, which fails if the directory exists, so MELODIC cannot replace labelled components. */
export function formatMelodicCommand(sidecar: DimestSidecar, files: MelodicFiles): string {
  const { MelodicDim, ComponentCount, RepetitionTime } = sidecar;
  const { run, isSourceRun, mask, stem, prerequisiteCommand } = files;
  const order = isSourceRun ? MelodicDim : ComponentCount, directory = `${stem}_d${order}.ica`;
  const options = [
    "-d",
    String(order),
    "--nobet",
    "--Ostats",
    ...RepetitionTime ? [`--tr=${RepetitionTime}`] : [],
  ];
  const melodic = ["melodic", "-i", run, "-m", mask, "-o", directory, ...options];
  return [...prerequisiteCommand ? [prerequisiteCommand] : [], ["mkdir", directory], melodic].map(formatShellCommand)
    .join(" &&\n");
}

/** @param written The outputs of the `dimest` call. The command has absolute paths, and writes next to the report. */
export function formatMelodicCommandForDimest(
  { sidecar, prepared: { input: { image }, plan } }: OrderEstimate,
  options: DimestOptions,
  written: { report: string; writePrepared?: string; writeMask?: string },
): string {
  const resolveOptional = (path?: string): string | undefined => path && resolve(path);
  const bolds = getImagePaths(image).map((path) => resolve(path)), [bold] = bolds;
  const stem = stripImageExtension(resolve(written.report).replace(/\.html?$/i, ""));
  const flags = formatOptionArguments({
    ...options,
    mask: resolveOptional(options.mask),
    confounds: resolveOptional(options.confounds),
  });
  // This MELODIC command needs a mask and a voxel grid, which a surface lacks.
  if (image.grid.surface) return formatShellCommand(["boldrank", "ica", ...bolds, ...flags, "-o", `${stem}.ica`]);
  const run = resolveOptional(written.writePrepared) ?? (sidecar.Preprocessing.length > 0 ? undefined : bold);
  const mask = resolveOptional(written.writeMask ?? (plan.spatial.feat ? undefined : plan.mask.path));
  const files = {
    run: run ?? `${stem}_prepared.nii.gz`,
    isSourceRun: run === bold,
    mask: mask ?? `${stem}_judged_mask.nii.gz`,
    stem,
  };
  if (run && mask) return formatMelodicCommand(sidecar, files);
  const outputFlags = [...run ? [] : ["--write-prepared", files.run], ...mask ? [] : ["--write-mask", files.mask]];
  return formatMelodicCommand(sidecar, {
    ...files,
    prerequisiteCommand: ["boldrank", "dimest", ...bolds, ...flags, ...outputFlags],
  });
}
