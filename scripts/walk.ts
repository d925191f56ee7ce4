// The commands of docs/guide/walk.md, for the demo and the guide's screenshots.
import { fileURLToPath } from "node:url";

const CLI = fileURLToPath(new URL("../cli.ts", import.meta.url));
const COMMANDS = [
  "simulate fmriprep --study 8",
  "bids fmriprep/ out/ participant --preset aroma --clean",
  "bids fmriprep/ out/ group --gica",
];
const RUN = "out/sub-01/func/sub-01_task-rest_space-MNI152NLin6Asym_desc-boldrankAroma";

/** Paths relative to the directory that `runWalkthrough` returns. */
export const REPORTS = {
  order: `${RUN}_report.html`,
  components: `${RUN}.ica/report.html`,
  cleaning: `${RUN}Clean_report.html`,
  study: "out/group.html",
  networks: "out/group.gica/report.html",
};

/** Prints and runs each command in a new temporary directory, and returns that directory. */
export async function runWalkthrough(): Promise<string> {
  const cwd = Deno.makeTempDirSync({ prefix: "boldrank-demo-" });
  for (const command of COMMANDS) {
    console.log(`\n$ boldrank ${command}`);
    const { success, code } = await new Deno.Command(Deno.execPath(), {
      args: ["run", "-A", CLI, ...command.split(" ")],
      cwd,
    })
      .spawn().status;
    if (!success) Deno.exit(code);
  }
  return cwd;
}
