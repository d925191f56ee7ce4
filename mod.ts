/**
 * ICA for fMRI: the number of components, the decomposition, cleaning and group maps, and the covariance of the noise.
 *
 * Each function takes a NIfTI, CIFTI or GIFTI file, arrays, or a list of runs, and returns an object whose
 * `sidecar` is what the command of the same name writes.
 * Deno must grant `--allow-read`, `--allow-sys=systemMemoryInfo` and `--allow-env=SLURM_*`.
 *
 * @example
 * ```ts
 * import { dimest, simulate } from "@boldrank/boldrank";
 * import assert from "node:assert/strict";
 *
 * const { run } = simulate({ grid: [24, 24, 20], volumes: 120, fwhm: 3, sources: 0 });
 * assert.equal((await dimest(run)).sidecar.ModelOrder, 0);
 * assert.ok((await dimest(run, { method: "melodic" })).sidecar.ModelOrder > 20);
 * ```
 *
 * @module
 */
export { analyse, type DimestResult } from "./lib/stages/dimest/analyse.ts";
export { classify, type ClassifyResult } from "./lib/stages/classify/api.ts";
export { clean, type CleanResult } from "./lib/stages/clean/api.ts";
export { dimest, type DimestAnswer } from "./lib/stages/dimest/api.ts";
export { readDecomposition, type StoredDecomposition } from "./lib/stages/ica/stored_decomposition.ts";
export { dualreg, type DualregResult, gica, type GicaResult } from "./lib/stages/gica/api.ts";
export { ica, type IcaResult } from "./lib/stages/ica/api.ts";
export { sweep, type SweepResult } from "./lib/stages/sweep/api.ts";
export type { NoiseRule } from "./lib/algorithms/denoise/aroma.ts";
export { BoldrankError, type ErrorCode } from "./lib/errors.ts";
export type { FeatFolder } from "./lib/formats/fsl/feat_directory.ts";
export { type LabelFile, readLabels } from "./lib/formats/fsl/label_files.ts";
export type { Labels } from "./lib/formats/fsl/labels.ts";
export type { StoredSidecar, StoredStep } from "./lib/formats/fsl/stored_sidecar.ts";
export type { MadeRun, RunArrays } from "./lib/image/arrays.ts";
export type { MaskOrigin } from "./lib/stages/preprocess/mask.ts";
export type { InputOptions, PrepareOptions, Preset } from "./lib/stages/preprocess/options.ts";
export type { JoinedRun, Step } from "./lib/stages/preprocess/prepared.ts";
export type { RunSource } from "./lib/stages/preprocess/resolve.ts";
export type { Criterion } from "./lib/algorithms/order/criteria/criteria.ts";
export type { Rule } from "./lib/algorithms/order/edge/candidates.ts";
export type { ClassifyOptions } from "./lib/stages/classify/options.ts";
export type { FeatureLists } from "./lib/stages/classify/features.ts";
export type { ClassifySidecar } from "./lib/stages/classify/sidecar.ts";
export type { CleanOptions, RemovalOptions } from "./lib/stages/clean/options.ts";
export type { CleanedRun, CleanSidecar, LabelOrigin } from "./lib/stages/clean/sidecar.ts";
export type { DimestOptions, MethodOptions } from "./lib/stages/dimest/options.ts";
export type { DimestSidecar, Method, NoiseModel } from "./lib/stages/dimest/sidecar.ts";
export type { DualregOptions } from "./lib/stages/dualreg/dualreg.ts";
export type { MapsSource } from "./lib/stages/dualreg/maps.ts";
export type { DualregSidecar } from "./lib/stages/dualreg/sidecar.ts";
export type { GicaOptions, GroupOptions } from "./lib/stages/gica/options.ts";
export type { GicaSidecar, GroupComponentRecord, GroupRunRecord, OrderAgreement } from "./lib/stages/gica/sidecar.ts";
export type { ComponentOptions, FolderOptions, IcaOptions, SearchOptions } from "./lib/stages/ica/options.ts";
export type { ComponentRecord, IcaSidecar } from "./lib/stages/ica/sidecar.ts";
export type { DerivativeKeys, Provenance } from "./lib/workflow/provenance.ts";
export { remlMatrices, type RemlProblem } from "./lib/stages/reml/matrices.ts";
export type { FitOptions, RemlOptions } from "./lib/stages/reml/options.ts";
export { reml, type RemlRunResult } from "./lib/stages/reml/run.ts";
export type { RemlResult, RemlSession, RemlSidecar } from "./lib/stages/reml/sidecar.ts";
export type { MatrixSource } from "./lib/formats/named_matrix.ts";
export type { SimulateOptions } from "./lib/stages/simulate/options.ts";
export { simulate, type Truth } from "./lib/stages/simulate/simulate.ts";
export { simulateStudy, type SimulateStudyOptions } from "./lib/stages/simulate/study.ts";
export type { CleaningRecord } from "./lib/stages/study/cleaning_record.ts";
export type { StudySource } from "./lib/stages/study/list.ts";
export type { StepOptions, StudyOptions } from "./lib/stages/study/options.ts";
export type { StudyRunRecord } from "./lib/stages/study/record.ts";
export type { SweepOptions, TrialOptions } from "./lib/stages/sweep/options.ts";
export type { SweepPoint, SweepSidecar } from "./lib/stages/sweep/sidecar.ts";
export type { NoiseModelName } from "./lib/algorithms/reml/bases.ts";
export type { CourseKind } from "./lib/algorithms/simulation/sources.ts";
export { VERSION } from "./lib/version.ts";
export type { Warning, WarningCode } from "./lib/warnings.ts";
