// Prints boldrank's order beside MELODIC's, and then takes a simulated study to cleaned data and group maps.
import { join } from "node:path";
import { dimest, simulate } from "../mod.ts";
import { REPORTS, runWalkthrough } from "./walk.ts";

const SOURCE_COUNT = 10, VOLUME_COUNT = 300;
const FWHMS_IN_VOXELS = [1, 2, 3, 4];

const formatRow = (...cells: (string | number)[]): string => cells.map((cell) => `${cell}`.padStart(14)).join("");

console.log(`The order of a simulated run with ${SOURCE_COUNT} sources and ${VOLUME_COUNT} volumes, by smoothness:\n`);
console.log(formatRow("FWHM (voxels)", "MELODIC", "boldrank"));
for (const fwhm of FWHMS_IN_VOXELS) {
  const { run } = simulate({ sources: SOURCE_COUNT, volumes: VOLUME_COUNT, fwhm });
  const melodic = await dimest(run, { method: "melodic" }), edge = await dimest(run);
  console.log(formatRow(fwhm, melodic.sidecar.MelodicDim, edge.sidecar.MelodicDim));
}

const directory = await runWalkthrough();
console.log("\nEach participant was given 6 shared networks and 4 artefacts. Open these reports in a browser:");
for (const [name, path] of Object.entries(REPORTS)) console.log(`  ${name.padEnd(11)} ${join(directory, path)}`);
