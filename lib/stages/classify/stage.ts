import { basename, dirname, join, relative, resolve } from "node:path";
import { transpose } from "../../compute/linalg/matrix.ts";
import { BoldrankError, withErrorPath } from "../../errors.ts";
import { isSurface, parseName } from "../../formats/bids_names.ts";
import { findHandLabels } from "../../formats/fsl/label_files.ts";
import { HAND_LABELS } from "../../formats/fsl/labels.ts";
import { MELODIC } from "../../formats/fsl/layout.ts";
import type { MelodicDirectory } from "../../formats/fsl/melodic_directory.ts";
import { computeMixDigest } from "../../formats/fsl/mix_digest.ts";
import { readRecordedRuns } from "../../formats/fsl/recorded_runs.ts";
import { resolveImagePath } from "../../formats/image_names.ts";
import { tryStat } from "../../io/files.ts";
import type { OptionTable } from "../../options.ts";
import { defineReportOutput, type OutputSpec, type Stage } from "../../workflow/stage.ts";
import { checkCompanionFiles } from "../ica/identity.ts";
import { findDecompositionPath, openJobDecomposition } from "../ica/location.ts";
import { ICA_STAGE } from "../ica/stage.ts";
import { findAnatomicalSpace } from "../preprocess/anatomy.ts";
import { requireRepetitionTime } from "../preprocess/input.ts";
import { listInputFiles } from "../preprocess/locate.ts";
import type { InputOptions } from "../preprocess/options.ts";
import type { RunSource } from "../preprocess/resolve.ts";
import { resolveJobInput, type RunContext } from "../preprocess/stage.ts";
import { findFmriprepAnatomy, findRunAnatomy } from "./anatomy.ts";
import { applyRule, checkMemory, type Classification, findRepetitionTime, suggestLabels } from "./classify.ts";
import { type Components, listDecompositionFiles, readComponents } from "./components.ts";
import { getLabelPaths, readRuleMixDigest, writeLabels } from "./label_outputs.ts";
import { readCompanionMotion, readMotionFiles } from "./motion.ts";
import { CLASSIFY_OPTIONS, type ClassifyOptions } from "./options.ts";
import { getOriginWarnings } from "./origin.ts";
import type { ClassifySidecar } from "./sidecar.ts";

/** `ica` names a stored decomposition. Without it, the job's own is classified, and the job's source is its run. */
type StageOptions = ClassifyOptions & Pick<InputOptions, "mask"> & { ica?: string };
type ClassifyContext = RunContext<StageOptions>;

export interface ClassifyOutcome extends Partial<Classification> {
  sidecar: ClassifySidecar;
  readonly directory: MelodicDirectory;
}

function adviseHandLabels(context: ClassifyContext): string {
  return `Or label it by hand, in ${join(findDecompositionPath(context)!, HAND_LABELS)}.`;
}

/** The job's own runs take the place of the recorded ones, which may have been moved. */
async function readJobComponents(context: ClassifyContext, directory: MelodicDirectory): Promise<Components> {
  const stored = await readComponents(directory);
  if (context.options.ica) return stored;
  const input = await context.memoize(resolveJobInput), inputs = input.runs ?? [input];
  const runs = stored.runs.map((run, i) => ({ ...run, files: [inputs[i].label] }));
  return { ...stored, runs, feat: undefined, motion: () => readCompanionMotion(inputs, runs) };
}

async function classifyStored(context: ClassifyContext, directory: MelodicDirectory): Promise<Classification> {
  const { options } = context, csf = options.csf && resolveImagePath(options.csf);
  if ((await directory.maps()).grid.surface) {
    const advice = options.ica
      ? "Classify the same run as a volume: its labels clean the surface too."
      : `Choose another --space. ${adviseHandLabels(context)}`;
    throw new BoldrankError(
      "IMAGE_UNSUPPORTED",
      `is of a surface, and ICA-AROMA's rule needs a volume, with its edge and CSF. ${advice}`,
    );
  }
  await checkMemory(directory, options, csf);
  const components = await readJobComponents(context, directory), anatomy = findRunAnatomy(components);
  await checkMemory(directory, options, csf ?? anatomy?.csf ?? anatomy?.tissues);
  checkCompanionFiles(options.motion ?? [], directory, components.runs);
  const motion = options.motion ? readMotionFiles(options.motion, components.runs) : components.motion();
  if (!motion) {
    const advice = options.ica ? "Give --motion." : `Copy fMRIPrep's confounds in. ${adviseHandLabels(context)}`;
    throw new BoldrankError(
      "FILE_UNREADABLE",
      `ICA-AROMA's rule needs the head's motion, and neither FEAT's nor fMRIPrep's was found for its run. ${advice}`,
    );
  }
  const tr = options.ica
    ? options.tr ?? await findRepetitionTime(directory)
    : (await context.memoize(resolveJobInput)).tr;
  const hasKnownSteps = directory.sidecar !== undefined || components.feat?.design !== undefined;
  return await applyRule(components, { tr: requireRepetitionTime(tr, "ICA-AROMA's rule"), motion, csf, hasKnownSteps });
}

async function listMotionSources(context: ClassifyContext): Promise<string[]> {
  if (context.options.ica) return context.options.motion ?? [];
  const input = await context.memoize(resolveJobInput);
  return (input.runs ?? [input]).map((run) => run.confounds()!.path!);
}

/** The CSF map and the transforms that the rule finds by itself for the job's run. */
function listCsfFiles(bold: string): string[] {
  const csf = isSurface(parseName(basename(bold))!) ? undefined : findFmriprepAnatomy(bold)?.csf;
  return csf ? [csf, ...findAnatomicalSpace(bold)!.transforms] : [];
}

/** The runs behind a decomposition, with their companions and anatomy, which the rule and the labelling page read. */
function listFilesOfDecomposedRuns(directory: MelodicDirectory): string[] {
  const bolds = readRecordedRuns(directory).flatMap(({ files }) => files ?? []), { feat } = directory;
  const anatomy = bolds.length > 0 ? findFmriprepAnatomy(bolds[0]) : undefined;
  return [
    ...listInputFiles(bolds),
    anatomy?.image,
    anatomy?.csf,
    feat?.run,
    feat?.motion,
    feat?.design,
    feat?.anatomy?.image,
    feat?.anatomy?.matrix,
  ].filter((path) => path !== undefined);
}

function defineCompanion(
  key: "sidecar" | "table",
  suffix: string,
): OutputSpec<RunSource, StageOptions, ClassifyOutcome> {
  return {
    kind: key === "sidecar" ? "sidecar" : "text",
    getPaths: ({ options: { output } }) => output === undefined ? [] : [getLabelPaths(output)[key]],
    bids: { suffix },
  };
}

export const CLASSIFY_STAGE: Stage<RunSource, StageOptions, ClassifyOutcome> = {
  name: "classify",
  options: CLASSIFY_OPTIONS as OptionTable<StageOptions>,
  outputs: {
    // Writes all three files, because it must compare the earlier sidecar with the earlier labels first.
    output: {
      kind: "text",
      bids: { suffix: "_labels.txt", ignorePattern: "*_labels.*" },
      async write(path, outcome, context): Promise<void> {
        const MotionFiles = context.options.motion?.map((file) => relative(dirname(path), file));
        const written = await writeLabels(
          getLabelPaths(path),
          outcome.directory.path,
          await context.completeSidecar({ ...outcome.sidecar, MotionFiles }),
        );
        outcome.sidecar = { ...outcome.sidecar, ...MotionFiles && { MotionFiles }, LabelsDigest: written.LabelsDigest };
      },
    },
    labelSidecar: defineCompanion("sidecar", "_labels.json"),
    featureTable: defineCompanion("table", "_labels.tsv"),
    report: defineReportOutput(
      "write a page on which to check and change the labels",
      async (outcome) =>
        (await import("./report/ica_report.ts")).renderDirectoryReport(outcome.directory, outcome as Classification),
    ),
  },
  listDependencies: ({ ica }) => ica ? [] : [ICA_STAGE],

  listSourceFiles(context): string[] {
    const { ica, csf } = context.options;
    if (!ica) return listCsfFiles((context.source as string[])[0]);
    return [
      ...listFilesOfDecomposedRuns(context.memoize(openJobDecomposition)),
      ...listDecompositionFiles(context.memoize(openJobDecomposition)).filter((path) =>
        resolve(path) !== resolve(context.options.output ?? "")
      ),
      ...csf ? [resolveImagePath(csf)] : [],
    ];
  },

  listIntermediateFiles: (context) => [join(context.memoize(openJobDecomposition).path, MELODIC.mix)],

  validate(context): void {
    const [labels] = context.getPaths("output");
    if (!context.store || !tryStat(labels) || readRuleMixDigest(labels)) return;
    const cause = `is the rule's, but has been changed. To use it, move it to ${
      join(findDecompositionPath(context)!, HAND_LABELS)
    }.`;
    throw new BoldrankError("FILE_UNWRITABLE", cause, labels);
  },

  isOptional: (context) => !context.options.ica && findHandLabels(context.memoize(openJobDecomposition)) !== undefined,

  async run(context): Promise<ClassifyOutcome> {
    const decomposed = context.options.ica ? undefined : await context.update(ICA_STAGE),
      directory = context.memoize(openJobDecomposition);
    const suggested = decomposed && await suggestLabels(decomposed);
    // A concurrent job's directory may have taken the place of the one that this job computed.
    const classification = suggested?.MixDigest === computeMixDigest(transpose(directory.mix))
      ? { sidecar: suggested }
      : await withErrorPath(directory.path, () => classifyStored(context, directory));
    const { Warnings, Sources } = classification.sidecar;
    const sidecar = {
      ...classification.sidecar,
      Warnings: [...getOriginWarnings(directory), ...Warnings],
      Sources: [directory.path, ...await listMotionSources(context), ...Sources],
    };
    return { ...classification, sidecar, directory };
  },
};
