// Summary text of an estimate, shared by the terminal output and the report.
import type { DimestSidecar } from "./sidecar.ts";

/** @param unit "voxels" or "vertices". */
export function describeSmoothness({ FWHM }: DimestSidecar, unit: string): string {
  if (FWHM.every((width) => width === null)) return "FWHM unknown";
  return `FWHM ${FWHM.map((width) => width?.toFixed(1) ?? "unknown").join("×")} ${unit}`;
}

/** Returns the sentences that follow the order: the count and its range, why they differ, and MELODIC's `-d`. */
export function explainOrder(sidecar: DimestSidecar): string[] {
  const { ComponentCount, OrderReason, ModelOrder: count, MelodicDim, Method, Criterion, Warnings } = sidecar;
  const [low, high] = sidecar.ModelOrderRange ?? [count, count],
    rangeText = low < high ? ` (range ${low} to ${high})` : "";
  const hasGap = !Warnings.some(({ Code }) => Code === "NO_GAP");
  return [
    Method === "edge"
      ? `The count above the noise is ${count}${rangeText}.`
      : `The count by ${Method} (${Criterion}) is ${count}.`,
    ...hasGap ? [] : ["The spectrum has no gap, as in most real runs, so that count is a threshold."],
    ...OrderReason ? [OrderReason] : [],
    ...MelodicDim === ComponentCount ? [] : [
      `Give MELODIC -d ${MelodicDim} if the outlier volumes stay in its input, since they take components of their own. For the prepared run, in which they are filled, give -d ${ComponentCount}.`,
    ],
  ];
}
