// The columns of audit.tsv.
import { basename } from "node:path";
import { type Columns, DATA_COLUMNS, ORDER_COLUMNS } from "../dimest/metrics_table.ts";
import type { AuditRun } from "./assessment.ts";

export const AUDIT_COLUMNS: Columns<AuditRun> = {
  folder: { Description: "The decomposition, or a FEAT directory that has none.", getValue: (run) => run.name },
  bold: { Description: "The run.", getValue: (run) => run.bold },
  used_dim: { Description: "The number of components in the decomposition.", getValue: (run) => run.usedOrder },
  verdict: { Description: "How used_dim compares with the estimate.", getValue: (run) => run.assessment },
  labelled_by: {
    Description: "The author of the labels that take precedence: hand, FIX, AROMA or other.",
    getValue: (run) => run.labels[0]?.by,
  },
  noise_components: {
    Description:
      "The number of components that those labels mark as noise, which is the degrees of freedom lost by removing them.",
    getValue: (run) => run.labels[0]?.noiseCount,
  },
  degrees_of_freedom_cleaned: {
    Description: "The volumes, less the mean and noise_components. Filters and other regressors are not counted.",
    getValue: ({ labels: [labels], volumeCount }) => labels && volumeCount - 1 - labels.noiseCount,
  },
  label_files: {
    Description: "Each label file, in order of precedence, with its number of noise components.",
    getValue: (run) => run.labels.map(({ path, noiseCount }) => `${basename(path)}:${noiseCount}`).join(","),
  },
  ...ORDER_COLUMNS,
  ...DATA_COLUMNS,
  redo: {
    Description: "The command that decomposes the run again, and replaces nothing.",
    getValue: (run) => run.redoCommand,
  },
};
