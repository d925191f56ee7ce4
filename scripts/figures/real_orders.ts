// Rewrites the table of docs/guide/melodic.md, which compares boldrank's order with MELODIC's on real runs.
import { dimest } from "../../mod.ts";
import { formatMarkdownTable, publishTable } from "../generated.ts";
import { getRealRunPaths } from "./real_runs.ts";

const rows = [];
for (const name of ["forrest", "decnef", "opennft"]) {
  const { bold, mask } = getRealRunPaths(name), options = { mask, preset: "feat" } as const;
  const edge = (await dimest(bold, options)).sidecar;
  const melodic = (await dimest(bold, { ...options, method: "melodic" })).sidecar;
  rows.push([`\`${name}\``, edge.VolumeCount, edge.ModelOrder, edge.ComponentCount!, melodic.MelodicDim]);
}
const header = ["Run", "Volumes", "Count", "Order", "MELODIC's order"];
publishTable("docs/guide/melodic.md", "real-orders", formatMarkdownTable(header, rows));
