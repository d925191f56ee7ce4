// Labels a decomposition by ICA-AROMA's rule. See docs/reference/commands.md.
import { findDecidingRule, TISSUE } from "../../algorithms/denoise/aroma.ts";
import type { Decomposition } from "../../algorithms/ica/decompose.ts";
import { countAbove, range } from "../../compute/linalg/statistics.ts";
import { tryReading } from "../../errors.ts";
import { readSidecarRepetitionTime } from "../../formats/companions.ts";
import type { MelodicDirectory } from "../../formats/fsl/melodic_directory.ts";
import { computeMixDigest } from "../../formats/fsl/mix_digest.ts";
import { readRecordedRuns } from "../../formats/fsl/recorded_runs.ts";
import { openImage } from "../../formats/images.ts";
import { openNifti } from "../../formats/nifti.ts";
import { countVoxels } from "../../image/grid.ts";
import { GENERATED_BY } from "../../version.ts";
import { warnIf, type Warning } from "../../warnings.ts";
import { requireMiB } from "../../workflow/resources.ts";
import type { DecomposedRun } from "../ica/ica.ts";
import { locateRun } from "../preprocess/locate.ts";
import { findRunAnatomy, readCsf } from "./anatomy.ts";
import { type Components, getComponentsInMemory } from "./components.ts";
import { computeFeatures, computeTissues, mapFeatures } from "./features.ts";
import type { ClassifyOptions } from "./options.ts";
import type { ClassifySidecar } from "./sidecar.ts";
import { isTemporal, listStepsBeforeIca } from "./steps.ts";

export interface Classification {
  readonly sidecar: ClassifySidecar;
  readonly components: Components;
  readonly motion: number[][];
}

const TRAINED_FWHM = 6;
// About a third of a whole brain is edge. Above this fraction, the rule classifies even a uniform map as motion.
const MAX_EDGE_FRACTION = 2 / 3;

function listTrainingWarnings({ runs, feat }: Components, hasKnownSteps: boolean): Warning[] {
  const steps = listStepsBeforeIca(runs[0], feat),
    widths = steps.flatMap((step) => step.Step === "Smooth" ? step.FWHM : []);
  const differences = [
    widths.length === 0 && hasKnownSteps && "has no smoothing on record",
    widths.length > 0 && Math.hypot(...widths) !== TRAINED_FWHM && `was smoothed by ${widths.join(" and ")} mm`,
    steps.some(isTemporal) && "was filtered in time",
  ].filter(Boolean);
  const trained =
    `The rule was trained on runs smoothed by ${TRAINED_FWHM} mm and not filtered in time (--preset aroma).`;
  return warnIf(
    differences.length > 0,
    "NOT_AS_TRAINED",
    `${trained} This one ${differences.join(", and ")}. Check the labels.`,
  );
}

export interface ClassificationInputs {
  readonly tr: number;
  readonly motion: number[][];
  /** The path of a CSF map that overrides the run's own. */
  readonly csf?: string;
  /** Whether a run with no steps on record had none, as far as the program that decomposed it knew. */
  readonly hasKnownSteps: boolean;
}

export async function applyRule(components: Components, inputs: ClassificationInputs): Promise<Classification> {
  const { tr, motion } = inputs, { timeCourses, voxelSet } = components, anatomy = findRunAnatomy(components);
  const csf = inputs.csf ?? anatomy?.csf ?? anatomy?.tissues;
  const tissues = computeTissues(components, csf ? await readCsf(csf, voxelSet, anatomy) : undefined);
  const Features = await computeFeatures(components, { tr, motion, tissues });
  const Rules = range(timeCourses.rows).map((k) =>
    findDecidingRule(mapFeatures(Features, (values) => values[k])) ?? null
  );
  const Csf = countAbove(tissues, TISSUE.edge), Edge = countAbove(tissues, TISSUE.inner) - Csf, Mask = tissues.length;
  const noCsf = csf ? "The CSF map passes 0.8 nowhere inside the brain's edge" : "No CSF map was given or found";
  const sidecar = {
    ComponentCount: timeCourses.rows,
    NoiseComponents: Rules.flatMap((rule, k) => rule ? k + 1 : []),
    Warnings: [
      ...warnIf(Csf === 0, "NO_CSF", `${noCsf}, so components in the ventricles may be classified as signal.`),
      ...listTrainingWarnings(components, inputs.hasKnownSteps),
      ...warnIf(
        Edge > MAX_EDGE_FRACTION * Mask,
        "MOSTLY_EDGE",
        `${
          Math.round(100 * Edge / Mask)
        }% of the mask is edge, so the rule takes signal for motion. It needs a whole brain.`,
      ),
    ],
    VoxelCounts: { Mask, Edge, Csf },
    RepetitionTime: tr,
    Sources: csf ? [csf] : [],
    GeneratedBy: GENERATED_BY,
    Parameters: { Rule: "ICA-AROMA" },
    MixDigest: computeMixDigest(timeCourses),
    Rules,
    Features,
  };
  return { sidecar, components, motion };
}

const suggestions = new WeakMap<Decomposition, Promise<ClassifySidecar | undefined>>();

/**
 * Classifies a decomposition that is still in memory, once, for both its labelling page and the `classify` stage.
 *
 * @returns Undefined if the rule cannot be applied.
 */
export function suggestLabels(decomposed: DecomposedRun): Promise<ClassifySidecar | undefined> {
  const suggestion = suggestions.get(decomposed.decomposition) ?? tryReading(async () => {
    const components = getComponentsInMemory(decomposed),
      motion = components.motion(),
      tr = decomposed.sidecar.RepetitionTime;
    if (!motion || !tr || components.voxelSet.grid.surface) return undefined;
    return (await applyRule(components, { tr, motion, hasKnownSteps: true })).sidecar;
  });
  suggestions.set(decomposed.decomposition, suggestion);
  return suggestion;
}

/** In seconds: the directory's own, or else its run's. */
export async function findRepetitionTime(directory: MelodicDirectory): Promise<number | undefined> {
  const own = directory.repetitionTime(), run = own ? undefined : readRecordedRuns(directory)[0].files?.[0];
  return run ? readSidecarRepetitionTime(locateRun(run).sidecars) ?? (await openImage(run)).repetitionTime : own;
}

/** The peak memory in MiB, with the labelling page. `anatomyVoxels` counts the voxels of the anatomy, or of a CSF map. */
function estimateClassificationMiB(
  gridVoxels: number,
  volumes: number,
  components: number,
  anatomyVoxels: number,
): number {
  const bytes = (70 + components) * gridVoxels + 200 * volumes * components + 14 * anatomyVoxels;
  return Math.ceil(bytes / 2 ** 20 + 120);
}

export async function checkMemory(
  directory: MelodicDirectory,
  options: ClassifyOptions,
  anatomyPath?: string,
): Promise<void> {
  const size = countVoxels((await directory.maps()).grid.shape), { volumes, components } = directory;
  const requiredMiB = estimateClassificationMiB(
    size,
    volumes,
    components,
    anatomyPath ? countVoxels((await openNifti(anatomyPath)).grid.shape) : 0,
  );
  requireMiB(requiredMiB, options, `${components} maps of ${size} voxels`);
}
