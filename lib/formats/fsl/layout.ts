// File names in MELODIC and FEAT directories. Image names have no extension.

export const MELODIC = {
  mix: "melodic_mix",
  spectra: "melodic_FTmix",
  maps: "melodic_IC",
  fractions: "melodic_ICstats",
  mask: "mask",
  mean: "mean",
  log: "log.txt",
  stats: "stats",
  sidecar: "boldrank.json",
  report: "report.html",
  /** In a group's directory, whose `report` shows the order and the runs. */
  labellingPage: "labelling.html",
} as const;

/** `number` is one-based. */
export function getThresholdedName(number: number): string {
  return `thresh_zstat${number}`;
}

export const FEAT = {
  run: "filtered_func_data",
  ica: "filtered_func_data.ica",
  mask: "mask",
  mean: "mean_func",
  design: "design.fsf",
  motion: "mc/prefiltered_func_data_mcf.par",
  /** The unfiltered motion parameters, if boldrank has filtered `motion` for FIX. */
  measuredMotion: "mc/measured.par",
  motionRegressors: "mc/prefiltered_func_data_mcf_conf_hp",
  exampleVolume: "reg/example_func",
  anatomy: "reg/highres",
  anatomyToRun: "reg/highres2example_func.mat",
  runToAnatomy: "reg/example_func2highres.mat",
  /** FAST's CSF probability map. `tissues` is its segmentation, in which 1 is CSF. */
  csf: "reg/highres_pve_0",
  tissues: "reg/highres_pveseg",
  /** FIX's component features, and its list of components to remove. */
  fixState: ["fix", ".fix"],
} as const;

/** The name of the decomposition within ICA-AROMA's output directory. */
export const AROMA_ICA = "melodic.ica";
