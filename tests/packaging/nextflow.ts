// Runs the real Nextflow from its jars, with this checkout's boldrank on the path.
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { runTask, TOOLS, tryCommand } from "./support.ts";

// Nextflow's own launcher opens these to its serialiser.
const OPENS = ["java.lang", "java.io", "java.nio", "java.net", "java.util", "java.nio.file.spi", "sun.nio.fs"];
const JAVA = [
  "java",
  "--enable-native-access=ALL-UNNAMED",
  "--sun-misc-unsafe-memory-access=allow",
  "-XX:TieredStopAtLevel=1",
  ...OPENS.map((name) => `--add-opens=java.base/${name}=ALL-UNNAMED`),
  "-cp",
  join(TOOLS, "nextflow-24.10.5/jars/*"),
  "nextflow.cli.Launcher",
];

const TRACE = "trace { enabled = true; overwrite = true; raw = true; file = 'trace.tsv' }\n" +
  "trace.fields = 'process,tag,status,attempt,memory,workdir'\n";

/** Returns a function that calls `nextflow run` in the directory. Programs in its `bin` come first on the path. */
export function createNextflowRunner(directory: string, variables = {}) {
  const PATH = [join(directory, "bin"), runTask("compile", "--unpacked", "--out", directory), Deno.env.get("PATH")]
    .join(
      ":",
    );
  const env = { PATH, NXF_HOME: join(directory, "home"), NXF_OFFLINE: "true", NXF_ANSI_LOG: "false", ...variables };
  const trace = join(directory, "trace.tsv");
  Deno.writeTextFileSync(join(directory, "trace.config"), TRACE);
  return (...args: string[]) => {
    if (existsSync(trace)) Deno.removeSync(trace);
    const result = tryCommand([...JAVA, "run", ...args, "-c", "trace.config"], { cwd: directory, env });
    const tasks = (existsSync(trace) ? readFileSync(trace, "utf8") : "").split("\n").slice(1, -1).map((line) => {
      const [process, tag, status, attempt, memory, workdir] = line.split("\t");
      return { process, tag, status, attempt: Number(attempt), mib: Number(memory) / 2 ** 20, workdir };
    });
    return { ...result, tasks };
  };
}
