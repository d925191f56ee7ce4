// The files of a cleaning.
import { basename, join } from "node:path";
import { toArrays } from "../../compute/linalg/matrix.ts";
import { range } from "../../compute/linalg/statistics.ts";
import { allocateShared } from "../../compute/threads/series.ts";
import { throwUsageError } from "../../errors.ts";
import { stripImageExtension } from "../../formats/image_names.ts";
import { listOutputFiles, writeRows } from "../../formats/images.ts";
import { readSidecar } from "../../formats/sidecars.ts";
import { getSurfaceExtension } from "../../formats/surface_writer.ts";
import { formatTable } from "../../formats/table.ts";
import type { Grid } from "../../image/grid.ts";
import { tryStat } from "../../io/files.ts";
import { createWriteError, removeFile, toJson, writeFileAtomic } from "../../io/write.ts";
import { fromParameters } from "../../options.ts";
import { readOwnSidecar } from "../../workflow/own_sidecar.ts";
import { defineReportOutput, type Stage } from "../../workflow/stage.ts";
import type { Input } from "../preprocess/input.ts";
import type { RunSource } from "../preprocess/resolve.ts";
import { resolveJobInput } from "../preprocess/stage.ts";
import { formatInterpolationTable, formatSharedConfounds, isSharedConfoundTable } from "./confound_table.ts";
import { readSourceMetadata } from "./metadata.ts";
import { type CleanContext, type CleanStageOptions, hasDofMap, REMOVAL_OPTIONS } from "./options.ts";
import type { CleaningResult } from "./removal.ts";
import type { CleanSidecar } from "./sidecar.ts";

export interface CleanOutcome extends CleaningResult {
  /** Computed before the labels were read, so that any that arrive during the job make the result stale. */
  readonly directoryDigest?: string;
}

function getExtension({ surface }: Grid, isSeries: boolean): string {
  return surface ? getSurfaceExtension(surface, isSeries) : ".nii.gz";
}

/** Follows BIDS for a BIDS name, and otherwise FIX. A run in a FEAT directory is named after the directory. */
function getCleanedName({ image, feat, label }: Input): string {
  const stem = feat
    ? basename(feat.path).replace(/\.feat$/, "")
    : stripImageExtension(basename(label)).replace(" ", "-");
  const name = image.files?.length === 2 ? stem.replace(/_hemi-L(?=_)/, "") : stem;
  return /_desc-[^_]+_bold$/.test(name) ? name.replace(/_desc-[^_]+_bold$/, "_desc-clean_bold") : `${name}_clean`;
}

/** For `context.memoize`. The path of each cleaned run, from the `output` option. */
async function listCleanedPaths(context: CleanContext): Promise<string[]> {
  const { output } = context.options;
  if (output === undefined) return [];
  const { runs, image: { grid } } = await context.memoize(resolveJobInput), extension = getExtension(grid, true);
  if (!runs) {
    if (!/\.(nii|nii\.gz|gii)$/i.test(output)) {
      throwUsageError(`-o must name an image, such as clean${extension}, but is ${output}.`);
    }
    listOutputFiles(output, grid, true);
    return [output];
  }
  if (stripImageExtension(output) !== output) {
    throwUsageError(`joined runs are written one by one, so -o must name a directory, and not ${output}.`);
  }
  const names = runs.map(getCleanedName), areDistinct = new Set(names).size === names.length;
  return names.map((name, i) => join(output, `${areDistinct ? "" : `${i + 1}_`}${name}${extension}`));
}

function getSidecarPath(cleanedPath: string): string {
  return `${stripImageExtension(cleanedPath)}.json`;
}

function getDofMapPath(cleanedPath: string, grid: Grid): string {
  return `${stripImageExtension(cleanedPath)}_dof${getExtension(grid, false)}`;
}

function readEarlierSidecar(path: string): CleanSidecar | undefined {
  return readOwnSidecar(path, "DegreesOfFreedomSpent") as CleanSidecar | undefined;
}

/** Throws unless `path` is absent or a cleaning's sidecar. The user names only the cleaned run, not this file. */
export function checkSidecarPath(path: string): void {
  if (!tryStat(path) || readEarlierSidecar(path)) return;
  throw createWriteError(path, "it is not the sidecar of a cleaning. Move it, or give the cleaned run another name");
}

/** The source's metadata come first, so that the cleaning's own keys replace any of the same name. */
async function formatSidecar(
  { sidecar, input, voxelSet, directoryDigest }: CleanOutcome,
  context: CleanContext,
  index: number,
): Promise<string> {
  const metadata = readSourceMetadata(input.runs?.[index] ?? input),
    imageKeys = context.store?.describeSeries!(voxelSet.grid, index);
  const completed = await context.completeSidecar({ ...sidecar, ...imageKeys, SkullStripped: true });
  return toJson({
    ...metadata,
    ...completed,
    TaskName: metadata.TaskName ?? imageKeys?.TaskName,
    FolderDigest: directoryDigest,
  });
}

/** Removes the sidecar and the map that an earlier sidecar records. A store removes its own stale files instead. */
function removeEarlierCleaning(path: string, grid: Grid, sidecarText: string): void {
  const earlier = readEarlierSidecar(getSidecarPath(path));
  // A concurrent job may just have written the same result.
  if (!earlier || toJson(earlier) === sidecarText) return;
  const hadDofMap = hasDofMap(
    fromParameters(REMOVAL_OPTIONS, readSidecar<CleanSidecar>("clean", getSidecarPath(path)).Parameters),
  );
  [...hadDofMap ? listOutputFiles(getDofMapPath(path, grid), grid, false) : [], getSidecarPath(path)].forEach(
    removeFile,
  );
}

/** A row for each volume of the cleaned runs, with zeros where a volume was dropped before the ICA. */
function formatMixingTable({ directory, recordedRuns, sidecar }: CleanOutcome): string {
  const mix = toArrays(directory.mix),
    rows = recordedRuns.flatMap(({ start, volumes }, i) => {
      const padded = range(sidecar.Runs[i].VolumeCount).map(() => mix[0].map(() => 0));
      volumes.forEach((t, row) => padded[t] = mix[start + row]);
      return padded;
    });
  return formatTable(range(directory.components).map((k) => `ic_${k + 1}`), rows);
}

async function writeSharedConfounds(
  path: string,
  { input }: CleanOutcome,
  context: CleanContext,
  index: number,
): Promise<void> {
  const { image, confounds } = input.runs?.[index] ?? input;
  if (!tryStat(path) || isSharedConfoundTable(path)) {
    return await writeFileAtomic(path, formatSharedConfounds(image.volumes, confounds()));
  }
  const Message =
    `${path} is not boldrank's, and was left as it is. Regressing fMRIPrep's columns from the cleaned run restores noise.`;
  context.addWarnings([{ Code: "FOREIGN_CONFOUNDS", Message }]);
}

export async function renderReport(outcome: CleanOutcome, title?: string): Promise<string> {
  const { renderCleaningReport } = await import("./report.ts");
  return renderCleaningReport(outcome, title ?? outcome.sidecar.Runs.map(({ Source }) => basename(Source)).join(", "));
}

const PER_RUN = { getDescription: (presetLabel: string): string => `${presetLabel}Clean`, isPerRun: true };

export const CLEAN_OUTPUTS: Stage<RunSource, CleanStageOptions, CleanOutcome>["outputs"] = {
  output: {
    kind: "series",
    getPaths: (context) => context.memoize(listCleanedPaths),
    bids: { suffix: "_bold", ...PER_RUN },
    async write(path, outcome, context, index): Promise<void> {
      const { voxelSet, runs, sidecar: { RepetitionTime: repetitionTime } } = outcome;
      if (!context.store) removeEarlierCleaning(path, voxelSet.grid, await formatSidecar(outcome, context, index));
      await writeRows(context.getWorkers(), path, { ...voxelSet, rows: runs[index], series: { repetitionTime } });
    },
  },
  sidecar: {
    kind: "sidecar",
    getPaths: async (context) => (await context.memoize(listCleanedPaths)).map(getSidecarPath),
    bids: { suffix: "_bold.json", ...PER_RUN },
    write: async (path, outcome, context, index) => writeFileAtomic(path, await formatSidecar(outcome, context, index)),
  },
  dofMap: {
    kind: "map",
    async getPaths(context): Promise<string[]> {
      const { grid } = (await context.memoize(resolveJobInput)).image;
      return hasDofMap(context.options)
        ? (await context.memoize(listCleanedPaths)).map((path) => getDofMapPath(path, grid))
        : [];
    },
    bids: { suffix: "_dof", ...PER_RUN, ignorePattern: "*_dof.*", isRequested: hasDofMap },
    write(path, { voxelSet, lostDegreesOfFreedom }, context): Promise<void> {
      const map = allocateShared(Float32Array, lostDegreesOfFreedom.length);
      map.set(lostDegreesOfFreedom);
      return writeRows(context.getWorkers(), path, { ...voxelSet, rows: [map] });
    },
  },
  confoundTable: {
    kind: "text",

    bids: { suffix: "_timeseries.tsv", ...PER_RUN },
    write: (path, { sidecar }, _, index) => writeFileAtomic(path, formatInterpolationTable(sidecar.Runs[index])),
  },
  sharedConfoundTable: {
    kind: "text",
    bids: { suffix: "_timeseries.tsv", getDescription: () => "confounds", isPerRun: true, isSpaceIndependent: true },
    write: writeSharedConfounds,
  },
  mixingTable: {
    kind: "text",
    bids: { suffix: "_mixing.tsv", ignorePattern: "*_mixing.tsv", isRequested: ({ ica }) => !ica },
    write: (path, outcome) => writeFileAtomic(path, formatMixingTable(outcome)),
  },
  report: defineReportOutput(
    "write a report that shows the run before and after",
    (outcome, { store }) => renderReport(outcome, store?.title),
    { suffix: "_report.html", getDescription: PER_RUN.getDescription },
  ),
};
