// Compares an earlier analysis with boldrank's estimate of its run.
import type { LabelFile } from "../../formats/fsl/label_files.ts";
import type { RunMetrics } from "../dimest/metrics.ts";

export type OrderAssessment = "too fine" | "too coarse" | "about right";

export interface CountedLabels extends LabelFile {
  readonly noiseCount: number;
}

/** Its `name` is the path of its directory. */
export interface AuditRun extends RunMetrics {
  readonly bold: string;
  /** The order of the earlier decomposition, if there is one. */
  readonly usedOrder?: number;
  readonly assessment?: OrderAssessment;
  /** In order of precedence. */
  readonly labels: readonly CountedLabels[];
  readonly redoCommand: string;
}

// A real spectrum has no gap, so an order within this fraction of the acceptable range is not worth redoing.
const TOLERANCE = 0.1;

/** @param expectedOrder boldrank's order for the data that were decomposed. The count's range widens it on each side. */
export function assessOrder(
  usedOrder: number,
  expectedOrder: number,
  { count, countRange: [low, high] = [count, count] }: Pick<RunMetrics, "count" | "countRange">,
): OrderAssessment {
  if (usedOrder < (1 - TOLERANCE) * Math.min(low, expectedOrder)) return "too coarse";
  return usedOrder > (1 + TOLERANCE) * (expectedOrder + high - count) ? "too fine" : "about right";
}
