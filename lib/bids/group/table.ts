// `group.tsv`, which has a row for every run of the study.
import { type Columns, DATA_COLUMNS, ORDER_COLUMNS, writeTable } from "../../stages/dimest/metrics_table.ts";
import type { OmittedRun } from "./gather.ts";
import { formatSpace } from "./run_result.ts";
import type { GroupRun, Stratum } from "./stratum.ts";

type IncludedRun = GroupRun & { readonly stratum: Stratum };
type Row = IncludedRun | OmittedRun;

/** Extends columns to omitted runs, for which they have no value. */
function forIncludedRuns(columns: Columns<IncludedRun>): Columns<Row> {
  return Object.fromEntries(
    Object.entries(columns).map((
      [name, column],
    ) => [name, { ...column, getValue: (row: Row) => "status" in row ? undefined : column.getValue(row) }]),
  );
}

const { melodic_order, fwhm, ...OTHER_DATA_COLUMNS } = DATA_COLUMNS;

const GROUP_COLUMNS: Columns<Row> = {
  participant_id: {
    Description: "The participant.",
    getValue: ({ file, name }) => file ? `sub-${file.name.entities.get("sub")}` : name.split("/")[0],
  },
  session: { Description: "The session's label.", getValue: ({ file }) => file?.name.entities.get("ses") },
  task: { Description: "The task's label.", getValue: ({ file }) => file?.name.entities.get("task") },
  name: { Description: "All of the run's entities.", getValue: (row) => row.name },
  space: {
    Description: "The space, with any cohort and resolution.",
    getValue: ({ file }) => file && formatSpace(file),
  },
  preset: { Description: "The preprocessing that was applied before the estimate.", getValue: (row) => row.preset },
  ...forIncludedRuns({
    order: {
      Description: "The number of components of the run's decomposition, or else the number that it would get.",
      getValue: (run) => run.order,
    },
    ...ORDER_COLUMNS,
    suggested_dim: {
      Description: "One -d for each run's own ICA, where the pool's runs agree. It is not the order of a group ICA.",
      getValue: (run) => run.stratum.suggestedDim,
    },
    melodic_order,
    fwhm,
  }),
  mean_framewise_displacement: {
    Description: "From fMRIPrep's confounds, without dummy scans.",
    Units: "mm",
    getValue: (row) => row.meanDisplacement,
  },
  ...forIncludedRuns({
    ...OTHER_DATA_COLUMNS,
    pool: { Description: "The set of runs with which this one is compared.", getValue: (run) => run.stratum.label },
    components_removed: {
      Description: "The number of components that cleaning removed.",
      getValue: (run) => run.cleaning?.removedCount,
    },
    labelled_by: {
      Description: "rule for ICA-AROMA's rule, and hand for the labels in the run's decomposition.",
      getValue: (run) => run.cleaning?.labelledBy,
    },
    degrees_of_freedom_spent: {
      Description: "The temporal degrees of freedom lost to cleaning, as a mean over the voxels.",
      getValue: (run) => run.cleaning?.lostDegreesOfFreedom,
    },
    motion_before: {
      Description: "The correlation of DVARS with framewise displacement before cleaning.",
      getValue: (run) => run.cleaning?.motionBefore,
    },
    motion_left: { Description: "The same correlation after cleaning.", getValue: (run) => run.cleaning?.motionAfter },
  }),
  status: {
    Description: "done, failed, stale, excluded or missing. Only runs that are done are analysed.",
    getValue: (row) => "status" in row ? row.status : "done",
  },
  reason: { Description: "Why the run is not done.", getValue: (row) => "status" in row ? row.reason : undefined },
};

export function writeGroupTable(
  stem: string,
  strata: readonly Stratum[],
  omitted: readonly OmittedRun[],
): Promise<void> {
  const included = strata.flatMap((stratum) => stratum.runs.map((run) => ({ ...run, stratum })));
  return writeTable(stem, GROUP_COLUMNS, [...included, ...omitted]);
}
