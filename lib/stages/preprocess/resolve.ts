// Resolves the user's arguments to a run, its mask, its confounds and its repetition time.
import { BoldrankError, throwUsageError } from "../../errors.ts";
import { readDesignRepetitionTime } from "../../formats/fsl/design.ts";
import { createImageFromArrays, type RunArrays } from "../../image/arrays.ts";
import type { Image } from "../../image/image.ts";
import { readSidecarRepetitionTime } from "../../formats/companions.ts";
import { resolveRealPath } from "../../io/files.ts";
import { openImage } from "../../formats/images.ts";
import { readTable, type Table } from "../../formats/table.ts";
import { pairHemispheres } from "./hemispheres.ts";
import type { Input } from "./input.ts";
import { joinInputs, matchRuns } from "./joined_input.ts";
import { type CompanionPaths, locateRun, type RunFiles } from "./locate.ts";
import { readMask } from "./mask.ts";
import type { InputOptions } from "./options.ts";
import { checkVolumes } from "../../workflow/resources.ts";

/** A run as a file or as arrays, or a list: several runs of one subject, or both hemispheres of each. */
export type RunSource = string | RunArrays | readonly (string | RunArrays)[];

function createConfoundsLoader(path: string | undefined, { volumes }: Image): () => Table | undefined {
  let table: Table | undefined;
  return () => {
    if (path === undefined) return undefined;
    table ??= readTable(path);
    if (table.rows === volumes) return table;
    throw new BoldrankError("BAD_TABLE", `has ${table.rows} rows, but the run has ${volumes} volumes.`, path);
  };
}

type InputOverrides = CompanionPaths & Pick<InputOptions, "tr">;

/** The values in `named` override those that are discovered with the run. */
async function resolveRun(
  image: Image,
  label: string,
  named: InputOverrides,
  arrayMask?: ArrayLike<number>,
): Promise<Input> {
  const files = image.path === undefined ? undefined : locateRun(image.path, named);
  const { found = {}, sidecars = [], layout, feat }: Partial<RunFiles> = files ?? {};
  const tr = named.tr ?? readSidecarRepetitionTime(sidecars) ??
    (feat?.design ? readDesignRepetitionTime(feat.design) : undefined) ?? image.repetitionTime;
  const path = files?.named.mask ?? named.mask ?? (image.grid.surface?.kind === "CIFTI" ? undefined : found.mask);
  const origin = path && !named.mask ? layout! : "given", values = path ? await readMask(path, image) : arrayMask;
  const fmriprepConfounds = createConfoundsLoader(found.confounds, image);
  const confounds = named.confounds ? createConfoundsLoader(named.confounds, image) : fmriprepConfounds;
  return { image, label, tr, mask: values && { values, origin, path }, confounds, fmriprepConfounds, feat };
}

async function openRun(source: string | RunArrays): Promise<Image> {
  if (typeof source === "string") return await openImage(locateRun(source).bold, checkVolumes);
  const image = createImageFromArrays(source);
  checkVolumes(image);
  return image;
}

/**
 * Resolves each run of `source` separately, in argument order.
 *
 * @throws A usage error if `source` is empty or repeats a run, or if `named.confounds` is set for several runs.
 */
export async function resolveRuns(source: RunSource, named: InputOverrides = {}): Promise<Input[]> {
  const sources = [source].flat(), images: Image[] = [], runs: Input[] = [];
  if (sources.length === 0) throwUsageError("give at least one run.");
  for (const each of sources) images.push(await openRun(each));
  const identities = images.map(({ path }, i) => path === undefined ? sources[i] : resolveRealPath(path));
  const getLabel = (image: Image): string => image.path ?? `run ${images.indexOf(image) + 1}`;
  const repeated = images.find((_, i) => identities.indexOf(identities[i]) < i);
  if (repeated) throwUsageError(`${getLabel(repeated)} is given twice, and its noise would pass for signal.`);
  const paired = pairHemispheres(images);
  if (paired.length > 1 && named.confounds) {
    throwUsageError(
      "--confounds names one run's table. With several runs, each takes fMRIPrep's table from beside it.",
    );
  }
  for (const image of paired) {
    const arrays = image.path === undefined ? sources[images.indexOf(image)] as RunArrays : undefined;
    runs.push(await resolveRun(image, getLabel(image), named, arrays?.mask));
  }
  return runs.length > 1 ? matchRuns(runs) : runs;
}

/** Resolves `source` to one input, and joins its runs if there are several. */
export async function resolveInput(source: RunSource, named: InputOverrides = {}): Promise<Input> {
  const runs = await resolveRuns(source, named);
  return runs.length > 1 ? await joinInputs(runs) : runs[0];
}
