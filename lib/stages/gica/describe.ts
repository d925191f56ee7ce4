// Builds the sidecar of a group's decomposition: the reason for its order, and the flags of its runs.
import { FULL_STUDY_FACTOR, REPRODUCIBLE_CORRELATION } from "../../algorithms/group/agreement.ts";
import { MAX_TESTED_MAP_COUNT } from "../../algorithms/group/folds.ts";
import type { GroupDecomposition } from "../../algorithms/group/group_ica.ts";
import { getRatioThreshold } from "../../algorithms/group/shared_count.ts";
import { median } from "../../compute/linalg/statistics.ts";
import { formatCount, formatList, formatPercent } from "../../text.ts";
import { GENERATED_BY } from "../../version.ts";
import { warnIf, type Warning, type WarningCode } from "../../warnings.ts";
import { type Provenance, roundToFloat32Digits } from "../../workflow/provenance.ts";
import { warnOfMaskLoss } from "../preprocess/mask.ts";
import { summariseRunWarnings, warnOfMixedCleaning } from "../study/record.ts";
import { shortenRunNames } from "../study/run_names.ts";
import { findRepeatedRuns, type ReducedStudy } from "./reductions.ts";
import { MAX_REGISTRATION_OFFSET, measureRegistrationOffsets } from "./registration.ts";
import type { GicaSidecar, GroupComponentRecord, GroupRunRecord } from "./sidecar.ts";

// Relative to the median run's fit. The fits of real subjects lie within about 10% of the median.
const MIN_RELATIVE_FIT = 0.75;
// Relative to the median run's fluctuation. Real subjects reach 2.
const MAX_RELATIVE_FLUCTUATION = 3;
// In excess of the median run's loss. The masks of well-registered brains differ by a few percent.
const MAX_EXCESS_MASK_LOSS = 0.05;

function createRunRecords(study: ReducedStudy, fits: readonly number[]): GroupRunRecord[] {
  const { runs, subjects } = study, runsByFit = subjects.flat(), offsets = measureRegistrationOffsets(study);
  const [medianFit, medianLoss, medianFluctuation] = [
    fits,
    runs.map(({ maskLoss }) => maskLoss),
    runs.flatMap((run) => run.fluctuation ?? []),
  ].map(median);
  return runs.map((run, i) => {
    const fit: number | undefined = fits[runsByFit.indexOf(run)];
    const flags = {
      "misregistered": (offsets?.[i] ?? 0) > MAX_REGISTRATION_OFFSET,
      "poor fit": fit < MIN_RELATIVE_FIT * medianFit,
      "loud": (run.fluctuation ?? 0) > MAX_RELATIVE_FLUCTUATION * medianFluctuation,
      "small mask": run.maskLoss > medianLoss + MAX_EXCESS_MASK_LOSS,
    };
    return {
      ...run.record,
      Quarter: 1 + subjects.findIndex((each) => each.includes(run)) % 4,
      Fit: fit === undefined ? null : roundToFloat32Digits(fit),
      Fluctuation: run.fluctuation === undefined ? null : roundToFloat32Digits(run.fluctuation),
      MaskLoss: roundToFloat32Digits(run.maskLoss),
      ...offsets && { RegistrationOffset: roundToFloat32Digits(offsets[i]) },
      Flags: (Object.keys(flags) as GroupRunRecord["Flags"]).filter((flag) => flags[flag]),
    };
  });
}

/** Returns one warning for each flag, which names every run that has it. */
function warnOfFlaggedRuns(records: readonly GroupRunRecord[]): Warning[] {
  const names = shortenRunNames(records.map(({ Source }) => Source));
  const warnOfFlag = (
    flag: GroupRunRecord["Flags"][number],
    code: WarningCode,
    text: string,
    getDetail: (record: GroupRunRecord) => string,
  ): Warning[] => {
    const flagged = records.flatMap((record, i) =>
      record.Flags.includes(flag) ? `${names[i]} (${getDetail(record)})` : []
    );
    return warnIf(flagged.length > 0, code, text.replace("RUNS", () => formatList(flagged)));
  };
  return [
    ...warnOfFlag(
      "misregistered",
      "MISREGISTERED",
      "The mean image is displaced from the other runs' in RUNS. Check the registration.",
      ({ RegistrationOffset }) => `by about ${Math.round(RegistrationOffset!)} mm`,
    ),
    ...warnOfFlag(
      "loud",
      "LOUD_RUN",
      "The signal fluctuates far more than in the median run in RUNS. Check the head motion.",
      ({ Fluctuation }) => `${formatPercent(Fluctuation!, 1)} of the mean`,
    ),
    ...warnOfFlag(
      "poor fit",
      "POOR_FIT",
      "The group's maps explain unusually little of RUNS. Heavy noise, heavy cleaning or misregistration can cause that.",
      ({ Fit }) => formatPercent(Fit!),
    ),
    ...warnOfFlag(
      "small mask",
      "MASK_SHRUNK",
      "Voxels that most runs have are missing from RUNS, so the maps lack them too.",
      ({ MaskLoss }) => formatPercent(MaskLoss),
    ),
  ];
}

/** Many small losses, or a loss in half of the runs, shrink the group's mask without making any run an outlier. */
function warnOfCumulativeMaskLoss({ runs, voxelSet: { voxels } }: ReducedStudy): Warning[] {
  return warnOfMaskLoss(
    Math.ceil(median(runs.map(({ voxelCount }) => voxelCount))) - voxels.length,
    voxels.length,
    "runs",
  );
}

export function isReproducible({ Agreement }: GroupComponentRecord): boolean {
  return (Agreement ?? 0) > REPRODUCIBLE_CORRELATION;
}

type OrderEvidence = Pick<GicaSidecar, "ModelOrder" | "ComponentCount" | "Agreements" | "Components" | "Parameters">;

/** The rule or the limit that decided the order. It requires at least one component. */
export function describeOrderChoice({ ModelOrder, ComponentCount, Agreements, Parameters }: OrderEvidence): string {
  if (Parameters.Dim !== null) return `The order was set to ${ComponentCount} in advance.`;
  const peak = Agreements.reduce((best, each) => each.Returning > best.Returning ? each : best);
  if (FULL_STUDY_FACTOR * peak.Returning > ComponentCount) {
    const limit = ComponentCount === ModelOrder
      ? "the number of dimensions that the subjects share"
      : "the rank of half of the subjects' data";
    return `The order, ${ComponentCount}, was limited by ${limit}${
      ComponentCount === MAX_TESTED_MAP_COUNT ? `, of which at most ${MAX_TESTED_MAP_COUNT} are tested` : ""
    }.`;
  }
  return `The order, ${ComponentCount}, is about ${FULL_STUDY_FACTOR} times the largest number of maps that were ` +
    `reproducible at any tested order (${Number(peak.Returning.toFixed(1))} on average, at order ${peak.Order}), ` +
    "because all subjects together resolve more maps than half of them do.";
}

/** How many of the delivered maps are reproducible. Empty if the subjects were too few to split. */
export function describeReproducibility({ Components }: OrderEvidence): string {
  if (Components.every(({ Agreement }) => Agreement === null)) return "";
  const count = Components.filter(isReproducible).length;
  return `Of the ${formatCount(Components.length, "map")}, ${count} ${
    count === 1 ? "is" : "are"
  } reproducible between halves of the subjects (r > ${REPRODUCIBLE_CORRELATION}).`;
}

function describeOrder(evidence: OrderEvidence): string {
  if (evidence.ComponentCount > 0) {
    return `${describeReproducibility(evidence)} ${describeOrderChoice(evidence)}`.trim();
  }
  return evidence.ModelOrder === 0
    ? "The subjects share nothing that exceeds their noise."
    : `The subjects share ${
      formatCount(evidence.ModelOrder!, "dimension")
    }, but no map is reproducible between halves of them (r > ${REPRODUCIBLE_CORRELATION}).`;
}

/** @param dimFlag The caller's flag that sets the order, for a message. */
export function describeGroup(
  study: ReducedStudy,
  { shared, agreements, components, unconvergedCount, fits, explained }: GroupDecomposition,
  Parameters: Provenance["Parameters"],
  dimFlag: string = "--dim",
): GicaSidecar {
  const ComponentCount = components.length,
    ModelOrder = shared?.count ?? null,
    StudyRuns = createRunRecords(study, fits);
  const Agreements = agreements.map(({ order, match, reproducibleCount }) => ({
    Order: order,
    Match: roundToFloat32Digits(match),
    Returning: roundToFloat32Digits(reproducibleCount),
  }));
  const Components = components.map(({ agreement, fraction }, k) => ({
    Number: k + 1,
    Agreement: agreement === undefined ? null : roundToFloat32Digits(agreement),
    Share: roundToFloat32Digits(fraction),
  }));
  const OrderReason = describeOrder({ ModelOrder, ComponentCount, Agreements, Components, Parameters });
  return {
    ModelOrder,
    ComponentCount,
    MelodicDim: Math.max(2, ComponentCount),
    OrderReason,
    VarianceExplained: roundToFloat32Digits(explained),
    Warnings: [
      ...warnIf(
        ComponentCount === 0,
        "NO_COMPONENTS",
        `${OrderReason} No maps were written. Give ${dimFlag} to get maps anyway.`,
      ),
      ...warnIf(
        ComponentCount > 0 && ModelOrder === 0,
        "NO_COMPONENTS",
        "The subjects share nothing, so these maps are noise.",
      ),
      ...warnOfFlaggedRuns(StudyRuns),
      ...StudyRuns.some(({ Flags }) => Flags.includes("small mask")) ? [] : warnOfCumulativeMaskLoss(study),
      ...warnOfMixedCleaning(StudyRuns),
      ...findRepeatedRuns(study).map((message): Warning => ({ Code: "REPEATED_RUN", Message: `${message}.` })),
      ...summariseRunWarnings(study.runs),
      ...warnIf(
        unconvergedCount > 0,
        "NOT_CONVERGED",
        `${unconvergedCount} of the ${ComponentCount} components did not converge, which is typical of those that fit noise.`,
      ),
    ],
    SubjectCount: study.subjects.length,
    VoxelCount: study.voxelSet.voxels.length,
    Sources: [...new Set(study.runs.flatMap(({ sources }) => sources))],
    GeneratedBy: GENERATED_BY,
    Parameters,
    HeldOutRatios: Array.from(shared?.ratios ?? [], roundToFloat32Digits),
    HeldOutThreshold: getRatioThreshold(study.voxelSet.grid),
    Agreements,
    Components,
    StudyRuns,
  };
}
