// Reads a stored group ICA and its network matrices, for the study's table and report.
import { join } from "node:path";
// @ts-types="@types/d3-dsv"
import { tsvParseRows } from "d3-dsv";
import { tryReading } from "../../errors.ts";
import { getMatrixPath, MATRIX_KINDS, type MatrixKind } from "../../formats/fsl/dual_regression_directory.ts";
import { MELODIC } from "../../formats/fsl/layout.ts";
import { readText, tryStat } from "../../io/files.ts";
import { encodePath, type PageLink } from "../../report/html.ts";
import type { GicaSidecar } from "../../stages/gica/sidecar.ts";
import { isCacheValid } from "../../workflow/cache_key.ts";
import type { DatasetPaths } from "../store.ts";
import type { Group } from "./gather.ts";
import { computeRegressionKey, readGroupSidecar } from "./gica.ts";
import { selectBidsStudy } from "./gica_study.ts";
import type { RunResult } from "./run_result.ts";

export interface NetworkMatrices {
  readonly names: readonly string[];
  /** The means over the runs. An undefined correlation is NaN. */
  readonly means: Record<MatrixKind, number[][]>;
}

export interface GicaSummary {
  /** Undefined if the group ICA was made from other runs than the study now has. */
  readonly sidecar?: GicaSidecar;
  readonly flags?: ReadonlyMap<RunResult, readonly string[]>;
  readonly links: readonly PageLink[];
  readonly networks?: NetworkMatrices;
}

function readNetworkMatrices(directory: string): NetworkMatrices | undefined {
  const paths = MATRIX_KINDS.map((kind) => getMatrixPath(directory, kind));
  if (!paths.every((path) => tryStat(path))) return undefined;
  const tables = paths.map((path) => tsvParseRows(readText(path)));
  const [correlation, partial_correlation] = tables.map((rows) =>
    rows.slice(1).map((cells) => cells.slice(1).map(Number))
  );
  return { names: tables[0][0].slice(1), means: { correlation, partial_correlation } };
}

/** Returns undefined if the study has no group ICA. */
export async function readGicaSummary(dataset: DatasetPaths, group: Group): Promise<GicaSummary | undefined> {
  const stem = join(dataset.output, group.stem), sidecar = await tryReading(() => readGroupSidecar(stem));
  if (!sidecar) return undefined;
  const study = await tryReading(() => selectBidsStudy(dataset, group));
  if (!study || study.SourceDigest !== sidecar.SourceDigest) return { links: [] };
  const flagsByLabel = new Map(sidecar.StudyRuns.map(({ Source, Flags }) => [Source, Flags]));
  const flags = new Map(Array.from(
    Map.groupBy(study.runs, ({ result }) => result),
    ([result, runs]) => [result, [...new Set(runs.flatMap(({ label }) => flagsByLabel.get(label) ?? []))]],
  ));
  const links = [["Group ICA", MELODIC.report], ["Label the group maps", MELODIC.labellingPage]]
    .filter(([, page]) => tryStat(join(`${stem}.gica`, page)))
    .map(([text, page]) => ({ text, href: encodePath(`${group.stem}.gica/${page}`) }));
  const hasRegression = sidecar.ComponentCount > 0 &&
    isCacheValid(join(`${stem}.dr`, MELODIC.sidecar), computeRegressionKey({ stem, ...study }, study.SourceDigest), {
      anyRelease: true,
    });
  return { sidecar, flags, links, networks: hasRegression ? readNetworkMatrices(`${stem}.dr`) : undefined };
}
