// Runs the shell commands that appear in reports and in the manual.
import { join } from "node:path";
import { parseHTML } from "linkedom";
import { put } from "./fmriprep_directory.ts";
import { COMMAND, execute } from "./common.ts";

// A stub for MELODIC. It fails unless both inputs exist, with or without their extension, and records its arguments.
const MELODIC = `for input in "$2" "$4"; do [[ -s $input || -s $input.nii.gz ]] || exit 1; done
mkdir -p "$6" && printf '%s\\n' "$@" > "$6/melodic_mix"`;

/** `programs` maps the names of further stub commands to their shell scripts. */
export async function runPrintedCommand(text, cwd, programs = {}) {
  const bin = Deno.makeTempDirSync(), boldrank = `exec ${COMMAND.map((word) => `'${word}'`).join(" ")} "$@"`;
  for (const [name, script] of Object.entries({ boldrank, melodic: MELODIC, ...programs })) {
    Deno.chmodSync(put(join(bin, name), `#!/bin/bash\n${script}\n`), 0o755);
  }
  try {
    return await execute(["bash", "-c", text], { cwd, env: { PATH: `${bin}:${Deno.env.get("PATH")}` } });
  } finally {
    Deno.removeSync(bin, { recursive: true });
  }
}

export function readReportCommand(report) {
  return parseHTML(Deno.readTextFileSync(report)).document.querySelector("pre").textContent;
}
