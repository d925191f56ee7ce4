// Redraws the sweep's figure in docs/methods/results.md from one real run, and prints its values.
import { buildSweepTable } from "../../lib/stages/sweep/table.ts";
import { COLOURS } from "../../lib/report/chart.ts";
import { renderSweepChart } from "../../lib/stages/sweep/report.ts";
import { sweep } from "../../mod.ts";
import { formatMarkdownTable } from "../generated.ts";
import { getRealRunPaths } from "./real_runs.ts";

const { bold, mask } = getRealRunPaths("forrest");
const FIGURE = "docs/figures/sweep.svg";
const ORDERS = [15, 30, 45, 60, 80, 100];

const { sidecar } = await sweep(bold, { mask, highPass: 100, orders: ORDERS, repeats: 5 });
const style = { fontSize: "12px", color: COLOURS.ink, background: "white" };
const { text } = renderSweepChart(sidecar, "Match", { width: 640, height: 300, marginLeft: 50, style });
Deno.writeTextFileSync(FIGURE, text.replace("<svg", '<svg xmlns="http://www.w3.org/2000/svg"'));
new Deno.Command(Deno.execPath(), { args: ["fmt", "--quiet", FIGURE] }).outputSync();

const [header, ...rows] = buildSweepTable(sidecar);
console.log(formatMarkdownTable(header, rows));
