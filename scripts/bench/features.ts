import { join } from "node:path";
import { formatMatrix } from "../../lib/formats/table.ts";
import { writeFileAtomic } from "../../lib/io/write.ts";
import { createCosineBasis } from "../../lib/compute/linalg/cosines.ts";
import { type Matrix, scaleMatrix, tabulate } from "../../lib/compute/linalg/matrix.ts";
import { dotRowsSymmetric } from "../../lib/compute/linalg/multiply.ts";
import { projectOut } from "../../lib/compute/linalg/subspace.ts";
import { createAr1Basis, createFastBasis } from "../../lib/algorithms/reml/bases.ts";
import { fitSerial } from "../../lib/algorithms/reml/serial.ts";
import { simulate } from "../../mod.ts";
import { formatMarkdownTable } from "../generated.ts";
import { TINY } from "./estimates.ts";
import { createLinkedStudy, ensureRun } from "./inputs.ts";
import { BOLDRANK, CACHE, formatSeconds, measureCommand, PEERS } from "./measure.ts";

async function writeMatrix(name: string, matrix: Matrix): Promise<string> {
  await writeFileAtomic(join(CACHE, name), formatMatrix(matrix));
  return join(CACHE, name);
}

/** Returns the sample covariance of unit-variance AR(1) plus white noise. */
function simulateNoiseCovariance(volumes: number): Matrix {
  const { data, mask } =
    simulate({ grid: [16, 16, 16], maskShape: "box", volumes, fwhm: 0, ar: 0.3, white: 0.3, sources: 0 }).run;
  return scaleMatrix(
    dotRowsSymmetric(tabulate(volumes, mask.length, (t, v) => (data[t * mask.length + v] - 1000) / 15)),
    1 / mask.length,
  );
}

/** Times the ReML fit at 1,200 volumes against dense Fisher scoring with the same start and tolerance. */
export async function benchmarkReml(): Promise<string> {
  const m = 1200,
    tr = 0.72,
    design = createCosineBasis(m, 14),
    covariance = projectOut(simulateNoiseCovariance(m), design),
    rows = [];
  const files = [await writeMatrix("Cy.tsv", covariance), await writeMatrix("X.tsv", design)];
  for (const [model, basis] of [["ar1", createAr1Basis(m)], ["fast", createFastBasis(m, tr)]] as const) {
    const start = performance.now(),
      fit = fitSerial({ covariance, design }, basis, { tolerance: 1e-8, maxIterations: 200 });
    const seconds = (performance.now() - start) / 1000;
    const peer = JSON.parse(
      (await measureCommand([...PEERS, "reml", ...files, await writeMatrix("basis.tsv", basis)])).stdout,
    );
    const cells = [
      `${formatSeconds(peer.seconds)} (${peer.iterations})`,
      `${formatSeconds(seconds)} (${fit.iterations})`,
      `${(peer.seconds / seconds).toFixed(0)}×`,
    ];
    rows.push([`\`${model}\``, ...cells, Math.abs(fit.objective - peer.objective).toExponential(0)]);
  }
  return formatMarkdownTable(["Model", "Dense numpy (iterations)", "boldrank", "Faster by", "Difference in F"], rows);
}

/** Times `bids` on many small runs, where its overhead dominates. */
export async function benchmarkStudy(): Promise<string> {
  const [bold, mask] = await ensureRun(TINY, 100),
    files = { "desc-preproc_bold.nii.gz": bold, "desc-brain_mask.nii.gz": mask };
  const [study, largeStudy, output, serialOutput] = [
    createLinkedStudy("study", 100, files),
    createLinkedStudy("huge", 10000, files),
    createLinkedStudy("output", 0, {}),
    createLinkedStudy("alone", 0, {}),
  ];
  const getResultPath = (extension: string): string =>
    join(output, `sub-0/func/sub-0_task-rest_desc-boldrank_${extension}`);
  const getParticipantArgs = (input: string): string[] => ["bids", input, output, "participant", "--preset", "none"];
  const results = createLinkedStudy("results", 2000, { "desc-boldrank_mask.json": getResultPath("mask.json") }),
    rows = [];
  for (
    const [name, args] of Object.entries({
      "`bids` on 100 runs of 24×24×20×100, with reports": getParticipantArgs(study),
      "… on one thread": [...getParticipantArgs(study).with(2, serialOutput), "--threads", "1"],
      "Again, all up to date": getParticipantArgs(study),
      "`bids --dry-run` on 10,000 runs": [...getParticipantArgs(largeStudy), "--dry-run"],
      "`bids group` on 2,000 runs": ["bids", join(CACHE, "absent"), results, "group"],
    })
  ) rows.push([name, formatSeconds((await measureCommand([...BOLDRANK, ...args])).seconds)]);
  for (const directory of [study, largeStudy, output, serialOutput, results]) {
    Deno.removeSync(directory, { recursive: true });
  }
  return formatMarkdownTable(["", "Time"], rows);
}
