// The derivative dataset, as the store of one run's results.
import { join, relative } from "node:path";
import type { Grid } from "../image/grid.ts";
import { describeSurface } from "../image/surface.ts";
import { tryStat } from "../io/files.ts";
import { type DerivativeKeys, type Provenance, roundToFloat32Digits } from "../workflow/provenance.ts";
import type { AnyStage, ResultStore } from "../workflow/stage.ts";
import { listStoredFiles } from "../workflow/stage_outputs.ts";
import { type BidsFile, formatRunName } from "./file.ts";
import { getOutputPath, listMemberPaths, listMemberRuns } from "./output_paths.ts";
import { listDecompositions } from "./run_pages.ts";

export interface DatasetPaths {
  /** fMRIPrep's directory. */
  readonly input: string;
  readonly output: string;
}

export interface StoreSettings extends DatasetPaths {
  readonly presetLabel: string;
  readonly report: boolean;
  /** The job's options, which decide the outputs that are requested. */
  readonly options: object;
}

/** The BIDS URI of a file in either dataset. */
export function formatUri({ input, output }: DatasetPaths, path: string): string {
  const fromInput = relative(input, path);
  return fromInput.startsWith("../") ? `bids::${relative(output, path)}` : `bids:fmriprep:${fromInput}`;
}

function replacePathsWithUris<Sidecar extends Provenance>(dataset: DatasetPaths, sidecar: Sidecar): Sidecar {
  const { Runs, Sessions } = sidecar as Partial<Record<"Runs" | "Sessions", { Source: string }[]>>;
  const replaceIn = (parts?: { Source: string }[]): unknown =>
    parts?.map((part) => ({ ...part, Source: formatUri(dataset, part.Source) }));
  return {
    ...sidecar,
    Sources: sidecar.Sources.map((path) => formatUri(dataset, path)),
    Runs: replaceIn(Runs),
    Sessions: replaceIn(Sessions),
  };
}

/** The keys that BIDS requires of an image in the run's space. */
function getSpaceKeys(
  { name: { entities }, path }: BidsFile,
  { voxelSize, surface, shape }: Grid,
): Partial<DerivativeKeys> {
  const Resolution = entities.has("res") ? `${voxelSize.map(roundToFloat32Digits).join(" x ")} mm` : undefined;
  const Density = surface && entities.has("den") ? describeSurface(surface, shape[0]) : undefined;
  return { SpatialReference: `bids:fmriprep:${path}`, Resolution, Density };
}

export function createRunStore(run: BidsFile, settings: StoreSettings): ResultStore {
  const { output, presetLabel, report, options } = settings, members = listMemberRuns(run);

  function listPaths(stage: AnyStage, name: string): string[] {
    const spec = stage.outputs[name];
    const paths = !spec.bids
      ? []
      : spec.bids.isPerRun
      ? listMemberPaths(members, presetLabel, spec)
      : [getOutputPath(run, presetLabel, spec)];
    return paths.map((path) => join(output, path));
  }

  // An output from an earlier call may neither stay stale nor be lost.
  const exists = (stage: AnyStage, name: string): boolean =>
    !!stage.outputs[name].bids?.isRefreshed &&
    listPaths(stage, name).flatMap(listStoredFiles).some((path) => tryStat(path));

  return {
    title: formatRunName(run),
    hasReports: report,
    findDecomposition: () => listDecompositions(output, run, presetLabel).map((path) => join(output, path))[0],
    listPaths,
    isRequested(stage, name): boolean {
      const { kind, bids } = stage.outputs[name], { companionOf = name } = bids ?? {};
      return kind === "report"
        ? report
        : (stage.outputs[companionOf].bids?.isRequested?.(options) ?? true) || exists(stage, companionOf);
    },
    describeResult: (sidecar, grid) => ({
      ...replacePathsWithUris(settings, sidecar),
      ...grid && { Type: "Brain", ...getSpaceKeys(run, grid) },
    }),
    describeSeries(grid, index): Record<string, unknown> {
      const own = index === undefined ? run : members[index];
      return { TaskName: own.name.entities.get("task"), SkullStripped: true, ...getSpaceKeys(own, grid) };
    },
  };
}
