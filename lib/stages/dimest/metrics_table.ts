// TSV tables with a row for each run, and their BIDS data dictionaries.
import { type Cell, formatTable } from "../../formats/table.ts";
import { toJson, writeFileAtomic } from "../../io/write.ts";
import type { RunMetrics } from "./metrics.ts";

interface Column<Run> {
  readonly Description: string;
  readonly Units?: string;
  getValue(run: Run): Cell;
}

export type Columns<Run> = Record<string, Column<Run>>;

export const ORDER_COLUMNS: Columns<RunMetrics> = {
  model_order: { Description: "The count: the number of components above the noise.", getValue: (run) => run.count },
  model_order_low: { Description: "The count under a stricter noise model.", getValue: (run) => run.countRange?.[0] },
  model_order_high: {
    Description: "The count under a more lenient noise model.",
    getValue: (run) => run.countRange?.[1],
  },
  melodic_dim: { Description: "The -d to give MELODIC for this run.", getValue: (run) => run.melodicDim },
};

export const DATA_COLUMNS: Columns<RunMetrics> = {
  melodic_order: {
    Description: "The order that MELODIC would choose for itself.",
    getValue: (run) => run.melodicOrder,
  },
  fwhm: { Description: "The smoothness in voxels: the geometric mean over the axes.", getValue: (run) => run.fwhm },
  voxels: { Description: "The number of voxels that were used.", getValue: (run) => run.voxelCount },
  volumes: { Description: "The number of volumes that were used.", getValue: (run) => run.volumeCount },
  degrees_of_freedom: {
    Description:
      "The temporal degrees of freedom that remain after the mean, any filter, and as many components as boldrank's order.",
    getValue: (run) => run.degreesOfFreedom,
  },
  warnings: { Description: "The codes of the sidecars' warnings.", getValue: (run) => run.warningCodes.join(",") },
  flags: {
    Description: "Reasons to inspect the run, such as an outlying value or a serious warning.",
    getValue: (run) => run.flags.join(","),
  },
};

/** Writes `stem`.tsv, and its data dictionary `stem`.json. */
export async function writeTable<Run>(stem: string, columns: Columns<Run>, runs: readonly Run[]): Promise<void> {
  const dictionary = Object.entries(columns).map(([name, { Description, Units }]) => [name, { Description, Units }]);
  const rows = runs.map((run) => Object.values(columns).map((column) => column.getValue(run)));
  await writeFileAtomic(`${stem}.json`, toJson(Object.fromEntries(dictionary)));
  await writeFileAtomic(`${stem}.tsv`, formatTable(Object.keys(columns), rows));
}
