// Prints the tables of docs/reference/performance.md, and updates them in that file. Usage: deno task bench [TABLE ...]
// Requires GNU time, Nextflow, and Python with numpy, scipy, nibabel, scikit-learn, nilearn and mapca for the peers.
import { benchmarkEstimates } from "./bench/estimates.ts";
import { benchmarkReml, benchmarkStudy } from "./bench/features.ts";
import { benchmarkGroup, benchmarkSubjectCounts } from "./bench/groups.ts";
import { benchmarkIca } from "./bench/ica.ts";
import { benchmarkInterfaces } from "./bench/interfaces.ts";
import { benchmarkJoined } from "./bench/joined.ts";
import { CACHE } from "./bench/measure.ts";
import { benchmarkWholeGrids } from "./bench/whole_grids.ts";
import { publishTable } from "./generated.ts";

const TABLES: Record<string, () => Promise<string>> = {
  estimate: benchmarkEstimates,
  grids: benchmarkWholeGrids,
  joined: benchmarkJoined,
  reml: benchmarkReml,
  study: benchmarkStudy,
  interfaces: benchmarkInterfaces,
  ica: benchmarkIca,
  groups: benchmarkGroup,
  subjects: benchmarkSubjectCounts,
};

Deno.mkdirSync(CACHE, { recursive: true });
for (const name of Deno.args.length > 0 ? Deno.args : Object.keys(TABLES)) {
  publishTable("docs/reference/performance.md", name, await TABLES[name]());
}
