// The fit to one session: a run, or a part of one.
import { type Image, readVolumes } from "../../image/image.ts";
import { computeGlobalMean } from "../../image/mask.ts";
import { getValidVolumeIndices } from "../../image/run.ts";
import { requireRepetitionTime } from "../preprocess/input.ts";
import { withPreparedRun } from "../preprocess/prepare.ts";
import { getDiagonal, type Matrix, scaleMatrix, zeros } from "../../compute/linalg/matrix.ts";
import { findExtreme } from "../../compute/linalg/statistics.ts";
import { createDriftCosines } from "../../algorithms/filters/temporal.ts";
import { createAr1Basis, createFastBasis, type NoiseModelName } from "../../algorithms/reml/bases.ts";
import { poolVoxels } from "../../algorithms/reml/pooling.ts";
import type { ScoringOptions } from "../../algorithms/reml/scoring.ts";
import { fitRobustSerial } from "../../algorithms/reml/robust_serial.ts";
import { fitSerial, type SerialFit } from "../../algorithms/reml/serial.ts";
import {
  computeImpliedAutocorrelation,
  computeResidualAutocorrelation,
  computeSatterthwaiteDof,
  whitenData,
} from "../../algorithms/reml/whiteness.ts";
import { warnIf, type Warning } from "../../warnings.ts";
import { type Provenance, roundToFloat32Digits } from "../../workflow/provenance.ts";
import { type Column, createPoolingDesign, listFittedColumns } from "./design.ts";
import type { RemlOptions } from "./options.ts";
import type { Session } from "./sessions.ts";
import { describeFit, getConvergenceWarnings, type RemlSidecar } from "./sidecar.ts";

export type Settings = RemlOptions & ScoringOptions & Required<Pick<RemlOptions, "model" | "highPass">>;

export interface SessionFit {
  readonly session: Session;
  readonly keys: Omit<RemlSidecar, Exclude<keyof Provenance, "Warnings">>;
  /** At a stationary variance of 1. A voxel's covariance is V times `level` times its entry in `variances`. */
  readonly V: Matrix;
  readonly level: number;
  readonly variances: ReadonlyMap<number, number>;
  readonly pooled: Int32Array;
  /** The design that was fitted. */
  columns(): Column[];
}

/** Wraps the image so that streaming it appends each volume's global mean to `globals`. */
function recordGlobalMeans(image: Image, globals: number[]): Image {
  async function* stream(): AsyncGenerator<Float32Array> {
    for await (const volume of readVolumes(image, 0, image.volumes)) {
      globals.push(computeGlobalMean(volume));
      yield volume;
    }
  }
  return { ...image, calibration: undefined, stream };
}

const REPORTED_LAGS = 41;
// A residual autocorrelation of this size moves a 5% test to about 6%.
const MAX_RESIDUAL_AUTOCORRELATION = 0.04;

function getModelWarnings(fit: SerialFit, model: NoiseModelName, after: Float64Array, values: number): Warning[] {
  const largest = findExtreme(after), lag = after.indexOf(largest) + 1;
  const advice = model === "ar1"
    ? "SPM's ar1 basis cannot follow strong autocorrelation; use --model fast."
    : "Look for a periodic artefact.";
  return [
    ...getConvergenceWarnings(fit),
    ...warnIf(
      fit.fittedCount < fit.h.length,
      "COMPONENTS_PRUNED",
      `All ${fit.h.length} components gave a covariance that is not positive definite, so only the fastest ${fit.fittedCount} were fitted.`,
    ),
    ...warnIf(
      Math.abs(largest) > MAX_RESIDUAL_AUTOCORRELATION + 3 / Math.sqrt(values),
      "RESIDUALS_NOT_WHITE",
      `After whitening, the residuals still correlate at ${largest.toFixed(2)} at lag ${lag}. ${advice}`,
    ),
  ];
}

/** Validates the model, and returns a function that reads the session and fits it. */
export function planFit(session: Session, settings: Settings): () => Promise<SessionFit> {
  const { input: { image, tr }, plan, design: X } = session, { first, volumes: m } = plan;
  const { model, highPass, interest, tolerance, maxIterations, volumeVariances } = settings;
  const drifts = highPass
    ? createDriftCosines(m, highPass / requireRepetitionTime(tr, "the high-pass filter"))
    : zeros(0, m);
  const basis = model === "ar1" ? createAr1Basis(m) : createFastBasis(m, requireRepetitionTime(tr, "the model fast"));
  createPoolingDesign(drifts, [], X, interest);
  // The global mean separates brain from background, and a surface has no background.
  const globals: number[] | undefined = X && !image.grid.surface ? [] : undefined;
  const recordingImage = globals ? recordGlobalMeans(image, globals) : image;

  return () =>
    withPreparedRun(
      { ...session.input, image: recordingImage },
      plan,
      settings,
      async (workers, { run, fullRun, outliers, warnings }) => {
        const validIndices = getValidVolumeIndices(fullRun),
          outlierIndices = fullRun.outliers!,
          design = createPoolingDesign(drifts, outlierIndices, X, interest);
        const validGlobals = globals && Array.from(validIndices, (t) => globals[first + t]);
        const { covariance, columns, variances } = await poolVoxels(workers, run, validIndices, design, validGlobals);
        const data = { covariance, design: design.basis };
        const fit = (volumeVariances ? fitRobustSerial : fitSerial)(data, basis, { tolerance, maxIterations });
        const V = scaleMatrix(fit.covariance(), 1 / fit.lags[0]),
          after = computeResidualAutocorrelation(whitenData(data, V));
        const autocorrelation = computeImpliedAutocorrelation(fit.lags, Math.PI * (drifts.rows + 1) / m, REPORTED_LAGS);
        const keys = {
          Model: model,
          Autocorrelation: Array.from(autocorrelation, roundToFloat32Digits),
          EffectiveDegreesOfFreedom: m - design.basis.rows,
          UnwhitenedDegreesOfFreedom: roundToFloat32Digits(computeSatterthwaiteDof(data, V)),
          ResidualAutocorrelation: {
            Before: Array.from(computeResidualAutocorrelation(data), roundToFloat32Digits),
            After: Array.from(after, roundToFloat32Digits),
          },
          Warnings: [...warnings, ...getModelWarnings(fit, model, after, m * columns.length)],
          VoxelCount: columns.length,
          VolumeCount: m,
          SpoiledVolumes: outliers,
          ...volumeVariances && { VolumeVariances: Array.from(getDiagonal(V), roundToFloat32Digits) },
          ...tr && { RepetitionTime: tr },
          EffectsOfInterest: design.names,
          ...describeFit(fit, data, settings.samples),
        };
        return {
          session,
          keys,
          V,
          level: fit.lags[0],
          variances: new Map(Array.from(run.varying, (column) => [run.voxels[column], variances[column]])),
          pooled: columns.map((column) => run.voxels[column]),
          columns: listFittedColumns.bind(null, drifts, outlierIndices, first, X),
        };
      },
    );
}
