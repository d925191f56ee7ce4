// Writes a decomposition's directory atomically. Labels refer to its components by number, so it is replaced only with
// `overwrite`.
import { basename, dirname, join, relative } from "node:path";
import { BoldrankError, throwUsageError } from "../../errors.ts";
import { isSurface, parseName } from "../../formats/bids_names.ts";
import { createFeatTarget, fillFeatDirectory } from "../../formats/fsl/feat_writer.ts";
import { FEAT, MELODIC } from "../../formats/fsl/layout.ts";
import { createMelodicTarget, fillMelodicDirectory, isResultFile } from "../../formats/fsl/melodic_writer.ts";
import { checkDirectory, warnOfBackup, writeDirectoryAtomic } from "../../io/atomic_directory.ts";
import { listDirectory, resolveRealPath, tryStat } from "../../io/files.ts";
import { isCacheValid } from "../../workflow/cache_key.ts";

import { type AnatomyFiles, findAnatomy } from "../preprocess/anatomy.ts";
import { type PreparedOutputOptions, warnOfDroppedVolumes } from "../preprocess/outputs.ts";
import { resolveJobInput, type RunContext } from "../preprocess/stage.ts";
import type { FeatInputs } from "./feat.ts";
import type { DecomposedRun } from "./ica.ts";
import { findDecompositionPath } from "./location.ts";
import type { IcaOptions } from "./options.ts";
import type { IcaSidecar } from "./sidecar.ts";

/** `writeFeat` is an option of `bids`. */
export type IcaContext = RunContext<IcaOptions & PreparedOutputOptions & { writeFeat?: boolean }>;

/** For `context.memoize`. Resolves the anatomy's paths without reading the files. */
export function findFeatAnatomy({ source, options }: IcaContext): AnatomyFiles | undefined {
  if (!options.writeFeat) return undefined;
  const [bold] = source as string[];
  if (!isSurface(parseName(basename(bold))!)) return findAnatomy(bold, "--write-feat needs");
  const cause = "--write-feat needs a volume, from which FIX takes its features. For a surface, use --ica.";
  throw new BoldrankError("BAD_DATASET", cause, bold);
}

export function listAnatomyFiles(context: IcaContext): string[] {
  const anatomy = context.memoize(findFeatAnatomy);
  return anatomy ? [anatomy.image, anatomy.mask, ...anatomy.transforms] : [];
}

/** For `context.memoize`. */
export async function readJobFeatInputs(context: IcaContext): Promise<FeatInputs | undefined> {
  const anatomy = context.memoize(findFeatAnatomy);
  // Only --write-feat needs the matrix library that this module loads.
  return anatomy && await (await import("./feat.ts")).readFeatInputs(await context.memoize(resolveJobInput), anatomy);
}

function getMelodicPath(directory: string, { options }: IcaContext): string {
  return options.writeFeat ? join(directory, FEAT.ica) : directory;
}

/** Checks the directory's cache key. Without `overwrite`, a key from another release is valid too. */
export async function isDirectoryCached(context: IcaContext): Promise<boolean> {
  const sidecarPath = join(getMelodicPath(findDecompositionPath(context)!, context), MELODIC.sidecar);
  return isCacheValid(sidecarPath, await context.getCacheKey(), { anyRelease: !context.options.overwrite });
}

/** @throws If writing the directory would lose an earlier result, an input or another output. */
export async function checkDirectoryOutput(context: IcaContext): Promise<void> {
  const path = findDecompositionPath(context), { overwrite } = context.options;
  if (path === undefined) return;
  if (!context.store) {
    checkOutsideResult(
      path,
      ["report", "writePrepared", "preparedConfounds", "writeMask"].flatMap((name) => context.getPaths(name)),
    );
    return void checkDirectory(createMelodicTarget(path, overwrite), await context.listInputFiles());
  }
  if (await isDirectoryCached(context) || overwrite || !tryStat(path) || listDirectory(path).length === 0) return;
  const cause = "was made from other inputs or settings, and any labels refer to its components.";
  throw new BoldrankError("FILE_UNWRITABLE", `${cause} Move it away, or give --overwrite.`, path);
}

/** @throws A usage error if one of `outputs` has the name of a file of the MELODIC directory at `directory`. */
export function checkOutsideResult(directory: string, outputs: readonly string[]): void {
  const conflict = outputs.find((path) => isResultFile(relative(resolveRealPath(directory), resolveRealPath(path))));
  if (conflict) throwUsageError(`each output needs a name of its own, and ${conflict} is taken by the directory.`);
}

async function buildStoredSidecar(path: string, { sidecar }: DecomposedRun, context: IcaContext): Promise<IcaSidecar> {
  const { store } = context, { Sources, Estimate } = sidecar;
  if (store) {
    return await context.completeSidecar({
      ...sidecar,
      Sources: [...Sources, ...listAnatomyFiles(context)],
      Estimate: Estimate && store.describeResult!(Estimate),
    });
  }
  sidecar.SourcesFromFolder = Sources.map((source) =>
    relative(resolveRealPath(path), join(resolveRealPath(dirname(source)), basename(source)))
  );
  return sidecar;
}

export async function writeDirectoryOutput(
  path: string,
  decomposed: DecomposedRun,
  context: IcaContext,
): Promise<void> {
  const { store, options } = context, feat = await context.memoize(readJobFeatInputs);
  const stored = { ...decomposed, sidecar: await buildStoredSidecar(path, decomposed, context) };
  const isWrittenByOtherJob = async (): Promise<boolean> => store !== undefined && await isDirectoryCached(context);

  async function fillDirectory(directory: string): Promise<void> {
    if (feat) await fillFeatDirectory(directory, (await import("./feat.ts")).buildFeatContent(decomposed, feat));
    await fillMelodicDirectory(context.getWorkers(), getMelodicPath(directory, context), stored);
    if (store?.hasReports) {
      const { renderIcaReport } = await import("../classify/report/ica_report.ts");
      const { suggestLabels } = await import("../classify/classify.ts");
      const page = await renderIcaReport(stored, getMelodicPath(path, context), await suggestLabels(decomposed));
      await Deno.writeTextFile(join(directory, MELODIC.report), page);
    }
    // Even with `overwrite`, an equal result that a concurrent job has finished first is kept.
    if (await isWrittenByOtherJob()) throw new Error("another job finished first");
  }

  context.onProgress(`Writing ${path}`);
  try {
    const backupPath = await writeDirectoryAtomic(
      (feat ? createFeatTarget : createMelodicTarget)(path, options.overwrite),
      fillDirectory,
    );
    context.addWarnings([...warnOfBackup(backupPath), ...feat ? warnOfDroppedVolumes(decomposed.prepared) : []]);
  } catch (error) {
    if (!await isWrittenByOtherJob()) throw error;
  }
}
