import { reportFailures, runBatch } from "../cli/batch_runner.ts";
import type { CommandDefinition } from "../cli/definition.ts";
import { logToStderr, logWarnings, printToStdout } from "../cli/terminal.ts";
import { throwUsageError } from "../errors.ts";
import { toJson } from "../io/write.ts";
import { defineOption, defineSwitch, formatFlag, listOf, NAME, oneOf, PATH, pickOptions } from "../options.ts";
import { REMOVAL_OPTIONS, type RemovalOptions } from "../stages/clean/options.ts";
import { DIMEST_OPTIONS, type DimestOptions, METHOD_OPTIONS } from "../stages/dimest/options.ts";
import { COMPONENT_OPTIONS, getIcaParameters, SEARCH_OPTIONS, type SearchOptions } from "../stages/ica/options.ts";
import { INPUT_OPTIONS, PREPARE_OPTIONS } from "../stages/preprocess/options.ts";
import { MODEL } from "../stages/reml/options.ts";
import { mergeRunWarnings, prefixWarnings, type Warning } from "../warnings.ts";
import { checkOneDecompositionEach } from "./clean_spaces.ts";
import { checkOutputDirectory, describeDataset } from "./dataset.ts";
import { findRuns, listFunctionalFiles, type Listing } from "./discovery.ts";
import { checkExclusions, EXCLUSION_OPTIONS, type ExclusionOptions, findInputExclusionReason } from "./exclusion.ts";
import { type BidsFile, formatRunName } from "./file.ts";
import { runGroupLevel } from "./group/command.ts";
import { checkGicaFlags, GICA_FLAGS, type GicaFlags } from "./group/gica_command.ts";
import { describeRuns } from "./listing.ts";
import { PARTICIPANT_BATCH, type ParticipantSettings } from "./participant.ts";
import type { JoinLevel } from "./run_grouping.ts";
import { writeStatus } from "./run_status.ts";
import { createSelection, SELECTION_OPTIONS, type SelectionOptions } from "./selection.ts";

interface IcaFlags extends SearchOptions {
  dim?: number;
  overwrite?: boolean;
}

interface Flags
  extends
    Omit<DimestOptions, "mask" | "confounds">,
    SelectionOptions,
    ExclusionOptions,
    IcaFlags,
    RemovalOptions,
    GicaFlags {
  only?: string;
  join?: JoinLevel;
  ica?: boolean;
  writeFeat?: boolean;
  clean?: boolean;
  cleanSpace?: string[];
  writePrepared?: boolean;
  reml?: ParticipantSettings["reml"];
  report: boolean;
  dryRun?: boolean;
  json?: boolean;
}

const { confounds: _, ...STEP_OPTIONS } = PREPARE_OPTIONS;

const ICA_OPTIONS = {
  dim: COMPONENT_OPTIONS.dim,
  ...SEARCH_OPTIONS,
  overwrite: defineSwitch(
    "replace a directory that was made from other inputs or settings, and keep a backup if it holds labels",
  ),
};

export const COMMAND: CommandDefinition<Flags> = {
  summary: "estimate, decompose or clean every run of an fMRIPrep directory",
  description: `participant writes a sidecar, a mask and a report for each run, and skips those that are done. group \
gathers them into a table and a report. Any number of participant jobs may share an output directory. With \
--clean, each run is also decomposed, labelled and cleaned. With --write-feat, it gets a directory that FIX can classify.

participant needs --preset, since smoothing can change the answer threefold and no default is safe.`,
  arguments: {
    "<fmriprep_dir>": "is never changed",
    "<output_dir>": "a BIDS derivative dataset",
    "<level>": "participant or group",
  },
  options: {
    "Selection": {
      ...SELECTION_OPTIONS,
      ...EXCLUSION_OPTIONS,
      only: defineOption("<bold>", PATH, "one run, as --dry-run lists it"),
      join: defineOption(
        "<level>",
        oneOf(["session", "participant"]),
        "join the runs of each session, or of each participant",
      ),
    },
    "Method": METHOD_OPTIONS,
    "What your pipeline does before MELODIC": { ...STEP_OPTIONS, tr: INPUT_OPTIONS.tr },
    "Decomposition": {
      ica: defineSwitch("also decompose each run, into a directory like MELODIC's"),
      writeFeat: defineSwitch("as --ica, inside a .feat directory that FIX can classify"),
      ...ICA_OPTIONS,
    },
    "Cleaning": {
      clean: defineSwitch(
        "as --ica, and remove the noise: by hand_labels_noise.txt in the directory, else by ICA-AROMA's rule",
      ),
      cleanSpace: defineOption(
        "<labels...>",
        listOf(NAME),
        "as --clean, and also clean fMRIPrep's unsmoothed run in these spaces, surfaces included",
      ),
      ...REMOVAL_OPTIONS,
    },
    "Group ICA": GICA_FLAGS,
    "Output": {
      writePrepared: defineSwitch("also write each run after its preprocessing"),
      reml: defineOption("<model>", MODEL, "also write ReML sidecars, with the model fast or ar1"),
      report: defineSwitch("write no HTML", true),
      dryRun: defineSwitch("list the runs, and write nothing"),
      json: defineSwitch("with --dry-run, list each run's files and memory need"),
    },
    "Resources": {
      threads: { ...INPUT_OPTIONS.threads, aliases: ["--nprocs", "--nthreads", "--n_cpus", "--n-cpus"] },
      memMb: INPUT_OPTIONS.memMb,
    },
  },

  batch: PARTICIPANT_BATCH,
  run: runCommand,
};

async function printRuns(listing: Listing, settings: ParticipantSettings, json?: boolean): Promise<number> {
  const { files, unusable } = listing;
  for (const { path, cause } of unusable) logToStderr(`warning: ${path}: ${cause}`);
  printToStdout(
    json
      ? toJson(await describeRuns(listing, settings))
      : [...files, ...unusable].map(({ path }) => `${path}\n`).join(""),
  );
  return 0;
}

async function runParticipantLevel({ files: runs, unusable }: Listing, settings: ParticipantSettings): Promise<number> {
  const warningsByRun = new Map<BidsFile, readonly Warning[]>();
  const batch = await runBatch(PARTICIPANT_BATCH, runs, settings, settings.options, ({ warnings }, run) => {
    warningsByRun.set(run, warnings);
  });
  logWarnings(
    mergeRunWarnings(runs.flatMap((run) => prefixWarnings(formatRunName(run), warningsByRun.get(run) ?? []))),
  );
  const failures = [...unusable.map(({ path, cause }) => `${path}: ${cause}`), ...batch.failures];
  const done = batch.results.filter(({ wasComputed }) => wasComputed).length;
  logToStderr(`Runs: ${done} done, ${batch.results.length - done} already up to date, ${failures.length} failed.`);
  return reportFailures(failures);
}

/** @throws A usage error for an option of a stage that is not requested. */
function createSettings(input: string, output: string, flags: Flags): ParticipantSettings {
  const { writePrepared, writeFeat, cleanSpace: cleanSpaces = [], reml, report } = flags,
    clean = flags.clean || cleanSpaces.length > 0,
    ica = !!(flags.ica || writeFeat || clean);
  const options = pickOptions(DIMEST_OPTIONS, flags), icaOptions = pickOptions<IcaFlags>(ICA_OPTIONS, flags);
  const removalOptions = pickOptions<RemovalOptions>(REMOVAL_OPTIONS, flags),
    [removalKey] = Object.keys(removalOptions);
  const icaKey = Object.keys(icaOptions).find((key) => key !== "overwrite" || !flags.gica);
  if (icaKey && !ica) throwUsageError(`${formatFlag(icaKey)} needs --ica, --write-feat or --clean.`);
  if (removalKey && !clean) throwUsageError(`${formatFlag(removalKey)} needs --clean.`);
  getIcaParameters({ ...options, ...icaOptions });
  const stageOptions = { ...icaOptions, ...removalOptions, writePrepared, writeFeat };
  return { input, output, options, stageOptions, report, ica, clean, cleanSpaces, reml };
}

async function runCommand([input, output, level]: string[], flags: Flags): Promise<number> {
  const { only, dryRun, json } = flags, settings = createSettings(input, output, flags), { options } = settings;
  if (level !== "participant" && level !== "group") {
    throwUsageError(`the level must be participant or group, but is "${level}".`);
  }
  if (level === "participant" && !options.preset) {
    throwUsageError("participant needs --preset feat, aroma or none, to know what MELODIC will be given.");
  }
  checkGicaFlags(level, flags);
  if (json && !dryRun) throwUsageError("--json needs --dry-run. The sidecars are written to the output directory.");

  const selection = createSelection(flags);
  checkOutputDirectory(input, output);
  if (level === "group") return await runGroupLevel(selection, settings, flags);
  const listing = findRuns(input, selection, only, flags.join);
  checkOutputDirectory(input, output, listing.files);
  if (flags.cleanSpace) checkOneDecompositionEach(listing.files);
  if (listing.without.length > 0) {
    logToStderr(`warning: no preprocessed run of ${listing.without.join(", ")} matches the selection.`);
  }
  if (flags.exclude) checkExclusions(flags, listFunctionalFiles(input).files);
  if (!dryRun) await describeDataset(input, output, listing.files);
  const files = [];
  for (const run of listing.files) {
    const reason = await findInputExclusionReason(flags, input, run, options);
    if (reason === undefined) files.push(run);
    else logToStderr(`Excluded: ${formatRunName(run)}. ${reason}`);
    if (reason !== undefined && !dryRun) await writeStatus(settings, run, "excluded", reason);
  }
  return await (dryRun
    ? printRuns({ ...listing, files }, settings, json)
    : runParticipantLevel({ ...listing, files }, settings));
}
