import assert from "node:assert/strict";
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { computeColumnMoments } from "../../lib/compute/threads/passes.ts";
import { createSeries } from "../../lib/compute/threads/series.ts";
import { withWorkers } from "../../lib/compute/threads/workers.ts";
import { writeDirectoryAtomic } from "../../lib/io/atomic_directory.ts";
import { createRandomStream } from "../../lib/random.ts";
import { replaceNavigation } from "../../lib/report/html.ts";
import {
  assertFails,
  assertSucceeds,
  COMMAND,
  execute,
  listFilesUnder,
  readJson,
  snapshotDirectory,
  testInTemporaryDirectory,
} from "../helpers/common.ts";
import { writeFeatStudy } from "../helpers/feat_directories.ts";
import { put, writeFmriprepDirectory, writeFmriprepDirectoryForFix } from "../helpers/fmriprep_directory.ts";
import { simulateMovingRun, writeMovingRun, writeTestImage } from "../helpers/moving_runs.ts";
import { encodeTestNifti } from "../helpers/nifti_files.ts";
import { computeNetworkMaps, simulateSubjects, writeStudy } from "../helpers/study.ts";

const SMALL = { grid: [16, 16, 14], volumes: 30, sources: 5 };
const KILL_COUNT = Number(Deno.env.get("KILLS") ?? 6);
const CONCURRENT_JOB_COUNT = Number(Deno.env.get("SHARING") ?? 6);
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const spawnCommand = (args) =>
  new Deno.Command(COMMAND[0], { args: [...COMMAND.slice(1), ...args], stderr: "null", stdout: "null" }).spawn();

function killIfRunning(child) {
  try {
    child.kill("SIGKILL");
  } catch {
    // The process has already exited.
  }
}

/** Runs the command in bash, with the shell code `before` ahead of it and `after` appended to it. */
const runInShell = (before, args, after = "") =>
  execute(["bash", "-c", `${before}\n"$@" ${after}`, "bash", ...COMMAND, ...args]);

async function writeSimulatedRun(directory) {
  return (await assertSucceeds("simulate", join(directory, "sub-1"), "--grid", "20,20,16", "--volumes", 60)).stdout
    .split(
      "\n",
    )[0];
}

async function writeDecomposedRun(directory) {
  const bold = writeMovingRun(directory, "sub-1", simulateMovingRun());
  await assertSucceeds("ica", bold, "--dim", 4, "-o", join(directory, "run.ica"));
  return [bold, join(directory, "run.ica")];
}

const JOBS = {
  "bids": (directory) => {
    const input = writeFmriprepDirectory(directory);
    return (output) => ["bids", input, output, "participant", "--preset", "feat", "--write-prepared", "--reml", "ar1"];
  },
  "bids --write-feat": (directory) => {
    const input = writeFmriprepDirectoryForFix(directory),
      options = ["--preset", "aroma", "--write-feat", "--write-prepared"];
    return (output) => ["bids", input, output, "participant", "--space", "T1w", "native", ...options];
  },
  "bids --clean": (directory) => {
    const input = writeFmriprepDirectoryForFix(directory), options = ["--preset", "aroma", "--clean", "--shrink"];
    return (output) => ["bids", input, output, "participant", "--space", "T1w", "native", ...options];
  },
  "audit": (directory) => {
    const input = writeFeatStudy(directory);
    return (output) => ["audit", input, "-o", output];
  },
};

// These name their outputs themselves.
const SINGLE_JOBS = {
  "ica": async (directory) => {
    const bold = await writeSimulatedRun(directory);
    return (output) => ["ica", bold, "-o", join(output, "run.ica"), "--overwrite"];
  },
  "classify": async (directory) => {
    const [_, ica] = await writeDecomposedRun(directory);
    return (output) => ["classify", ica, "-o", join(output, "labels.txt"), "--report", join(output, "a.html")];
  },
  "clean": async (directory) => {
    const [bold, ica] = await writeDecomposedRun(directory),
      options = ["--labels", put(join(directory, "labels.txt"), "[1]"), "--shrink"];
    return (
      output,
    ) => ["clean", bold, "--ica", ica, ...options, "-o", join(output, "a.nii.gz"), "--report", join(output, "a.html")];
  },
  "gica": (directory) => {
    const runs = writeStudy(directory, simulateSubjects(4, SMALL));
    return (output) => ["gica", ...runs, "--dim", "2", "-o", join(output, "study.gica"), "--overwrite"];
  },
  "dualreg": (directory) => {
    const runs = writeStudy(directory, simulateSubjects(3, SMALL)),
      maps = computeNetworkMaps(SMALL).flatMap((map) => [...map]);
    const path = writeTestImage(join(directory, "maps.nii"), [...SMALL.grid, SMALL.sources], maps);
    return (output) => ["dualreg", path, ...runs, "-o", join(output, "study.dr"), "--overwrite"];
  },
  "sweep": async (directory) => {
    const bold = await writeSimulatedRun(directory), options = ["--orders", "8", "--starts", "2"];
    return (output) => ["sweep", bold, ...options, "-o", join(output, "a.json"), "--report", join(output, "a.html")];
  },
};

/** A page is complete before its links to later pages are added, so this snapshot omits them. */
function snapshotWithoutLinks(directory) {
  const entries = Object.entries(snapshotDirectory(directory)).map(([path, digest]) => [
    path,
    path.endsWith(".html") ? replaceNavigation(Deno.readTextFileSync(join(directory, path)), []) : digest,
  ]);
  return Object.fromEntries(entries);
}

/** Passes `body` the job's arguments as `call`, and the snapshot of an uninterrupted call as `expected`. */
function testJob(name, job, body) {
  testInTemporaryDirectory(name, async (directory) => {
    const output = join(directory, "out"), call = (await job(directory))(output), startTime = performance.now();
    await assertSucceeds(...call);
    const duration = performance.now() - startTime, expected = snapshotDirectory(output);
    const complete = snapshotWithoutLinks(output);
    const clearOutput = () => (Deno.removeSync(output, { recursive: true }), Deno.mkdirSync(output));
    clearOutput();
    await body({ call, output, duration, expected, complete, clearOutput });
  });
}

/** Asserts that each file and each result directory is complete, including a failed run's status record. */
function assertNothingPartial(output, expected) {
  const found = snapshotWithoutLinks(output), isTemporaryPath = (path) => /\.draft(\/|$)/.test(path);
  for (const [path, bytes] of Object.entries(found)) {
    if (path.endsWith("_status.json")) assert.equal(readJson(output, path).Status, "failed");
    else assert.ok(isTemporaryPath(path) || bytes === expected[path], path);
  }
  for (const path of Object.keys(expected)) {
    const [directory] = /.*\.(feat|g?ica|dr)\//.exec(path) ?? [];
    assert.ok(!directory || path in found || !existsSync(join(output, directory)), path);
  }
}

for (const [name, job] of Object.entries({ ...JOBS, ...SINGLE_JOBS })) {
  testJob(`${name}, killed at random moments and resumed, ends as an uninterrupted call does`, job, async (trial) => {
    const { call, output, duration, expected, complete, clearOutput } = trial, random = createRandomStream(1).uniform;
    for (let kill = 0; kill < KILL_COUNT; kill++) {
      const child = spawnCommand(call),
        timer = setTimeout(() => killIfRunning(child), (0.1 + 0.7 * random()) * duration);
      await child.status;
      clearTimeout(timer);
      assertNothingPartial(output, complete);
      // Each output directory is killed twice, so that a resumed call is killed too.
      if (kill % 2 === 0) continue;
      await assertSucceeds(...call);
      assert.deepEqual(snapshotDirectory(output), expected);
      clearOutput();
    }
  });

  testJob(
    `${name}, as concurrent jobs in one directory, ends as one job does`,
    job,
    async ({ call, output, expected }) => {
      const results = await Promise.all(
        Array.from({ length: CONCURRENT_JOB_COUNT }, () => execute([...COMMAND, ...call])),
      );
      // A command that writes one directory cannot know that a concurrent job had the same input, so it fails.
      const hasWriteConflict = ({ stderr }) => /(run\.ica|study\.(gica|dr)): cannot be written/.test(stderr);
      for (const result of results) assert.ok(result.code === 0 || hasWriteConflict(result), result.stderr);
      assert.deepEqual(snapshotDirectory(output), expected);
    },
  );

  testJob(
    `${name}, at a file size limit, leaves no partial file and resumes`,
    job,
    async ({ call, output, expected, complete }) => {
      const { code, stderr } = await runInShell(`trap '' XFSZ; ulimit -f ${name === "sweep" ? 2 : 20}`, call);
      assert.equal(code, 1);
      assert.match(stderr, /cannot be written: file too large/);
      assertNothingPartial(output, complete);
      await assertSucceeds(...call);
      assert.deepEqual(snapshotDirectory(output), expected);
    },
  );
}

for (
  const [name, job, subdirectory] of [["bids", JOBS["bids --write-feat"], "sub-01/func"], ["ica", SINGLE_JOBS.ica, ""]]
) {
  testJob(`${name}, killed while it writes a directory, leaves only temporary files`, job, async (trial) => {
    const { call, output, expected, complete } = trial, child = spawnCommand(call), parent = join(output, subdirectory);
    const listMatches = (pattern) =>
      existsSync(parent) ? readdirSync(parent).filter((entry) => pattern.test(entry)) : [];
    while (listMatches(/\.(feat|ica)(\..*draft)?$/).length === 0) await sleep(2);
    killIfRunning(child);
    await child.status;
    assertNothingPartial(output, complete);
    await assertSucceeds(...call);
    assert.deepEqual([snapshotDirectory(output), listMatches(/draft$/)], [expected, []]);
  });
}

testInTemporaryDirectory(
  "a job whose temporary directory was removed never replaces the faster job's result",
  async (directory) => {
    const target = { path: join(directory, "run.ica"), overwrite: true, marker: "mix" };
    const slower = writeDirectoryAtomic(target, async (temporaryPath) => {
      put(join(temporaryPath, "maps"), "slower");
      await writeDirectoryAtomic(
        target,
        (other) => void ["maps", "mix"].map((name) => put(join(other, name), "quicker")),
      );
      put(join(temporaryPath, "mix"), "slower");
    });
    await assert.rejects(slower, /another job wrote it concurrently/);
    assert.deepEqual(listFilesUnder(directory).map((path) => Deno.readTextFileSync(path)), ["quicker", "quicker"]);
  },
);

testInTemporaryDirectory("a write that exceeds the file size limit leaves only the earlier file", async (directory) => {
  const bold = await writeSimulatedRun(directory),
    output = put(join(directory, "out.json"), "{}"),
    before = snapshotDirectory(directory);
  const { code, stdout, stderr } = await runInShell("trap '' XFSZ; ulimit -f 1", ["dimest", bold, "-o", output]);
  assert.deepEqual([code, stdout, snapshotDirectory(directory)], [1, "", before]);
  assert.match(stderr, /out\.json: cannot be written: file too large/);
  if (Deno.build.os !== "linux") return;
  await assertFails(1, /no space left/, "dimest", bold, "-o", "/dev/full");
  assert.match(
    (await runInShell("", ["dimest", bold], "> /dev/full")).stderr,
    /standard output: cannot be written: no space left/,
  );
});

testInTemporaryDirectory("an output that cannot be created is an error", async (directory) => {
  const bold = await writeSimulatedRun(directory);
  await assertFails(1, /cannot be written/, "dimest", bold, "-o", join(bold, "out.json"));
  // Not even root may write here.
  if (Deno.build.os === "linux") {
    await assertFails(1, /cannot be written: (permission denied|read-only)/, "dimest", bold, "-o", "/sys/out.json");
  }
});

testInTemporaryDirectory("a closed pipe is not an error", async (directory) => {
  const { code, stderr } = await runInShell(
    "set -o pipefail",
    ["dimest", await writeSimulatedRun(directory), "--json"],
    "| true",
  );
  assert.deepEqual([code, /error/.test(stderr)], [0, false]);
});

testInTemporaryDirectory("SIGTERM during a write leaves no partial file", async (directory) => {
  const child = spawnCommand(["simulate", join(directory, "a"), "--volumes", "10000"]);
  while (!listFilesUnder(directory).some((path) => /bold.*draft$/.test(path))) await sleep(10);
  child.kill("SIGTERM");
  assert.equal((await child.status).code, 143);
  assert.deepEqual(listFilesUnder(directory).filter((path) => /bold|draft/.test(path.slice(directory.length))), []);
});

testInTemporaryDirectory("SIGTERM leaves no batch worker's temporary file", async (directory) => {
  const output = join(directory, "out"),
    child = spawnCommand([...JOBS["bids --write-feat"](directory)(output), "--threads", "3"]);
  const parent = join(output, "sub-01/func"),
    listTemporaryPaths = (root, options) => readdirSync(root, options).filter((name) => name.endsWith(".draft"));
  while (!existsSync(parent) || !listTemporaryPaths(parent).some((name) => name.includes(".feat."))) await sleep(2);
  child.kill("SIGTERM");
  assert.deepEqual([(await child.status).code, listTemporaryPaths(output, { recursive: true })], [143, []]);
});

testInTemporaryDirectory(
  "a completed write removes its own stale temporary files, and no others",
  async (directory) => {
    const bold = await writeSimulatedRun(directory), live = ".run.ica.d40.0123abcd.draft";
    for (const name of [`${live}/a`, ".run.ica.0123abcd.draft/a", ".a.html.0123abcd.draft"]) {
      put(join(directory, name), "");
    }
    await assertSucceeds(
      "ica",
      bold,
      "--dim",
      2,
      "-o",
      join(directory, "run.ica"),
      "--report",
      join(directory, "a.html"),
    );
    assert.deepEqual(readdirSync(directory).filter((name) => name.endsWith(".draft")), [live]);
  },
);

testInTemporaryDirectory("a run that cannot fit in memory is rejected from its header and mask", async (directory) => {
  const shape = [400, 400, 100],
    mask = encodeTestNifti(shape, [], { type: "Uint8" }),
    filled = new Uint8Array(mask.length + 16e6).fill(1);
  filled.set(mask);
  const paths = [
    put(join(directory, "a.nii"), encodeTestNifti([...shape, 10000], [], { type: "Uint8" })),
    "--mask",
    put(join(directory, "m.nii"), filled),
  ];
  // A sparse file, as large as its header claims.
  Deno.truncateSync(paths[0], 1000 + 16e6 * 10000);
  await assertFails(1, /a\.nii: 16000000 voxels by 10000 volumes need about \d+ MiB/, "dimest", ...paths);
});

Deno.test("a worker that dies fails the pass, and does not hang it", async () => {
  const { Worker: RealWorker } = globalThis;
  const failingScript =
    "self.onmessage = ({ data }) => { if (data.claimed) { Atomics.add(data.claimed, 0, 1); throw new Error('lost'); } }";
  globalThis.Worker = class extends RealWorker {
    constructor(_url, options) {
      super(`data:text/javascript,${encodeURIComponent(failingScript)}`, options);
    }
  };
  try {
    const passes = withWorkers(2, async (workers) => {
      for (let pass = 0; pass < 500; pass++) {
        await computeColumnMoments(workers, createSeries(50, 20000)).then(() => sleep(5));
      }
    });
    await assert.rejects(passes, { code: "RUN_FAILED", message: /worker thread failed.*lost/ });
  } finally {
    globalThis.Worker = RealWorker;
  }
});
