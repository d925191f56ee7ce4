// The JSON data of the labelling page. The other modules of this directory run in the browser: `deno task page` bundles
// them into ../page_script.ts.
import type { ComponentLabels, DecompositionIdentity } from "../../../../formats/fsl/labels.ts";

/** Bytes, deflated and encoded as base64. */
export type Packed = string;

/** A map is quantised to signed bytes, with this step in Z. */
export const Z_STEP = 0.25;
export const MAX_Z = 127 * Z_STEP;
/** A smaller |Z| is stored as 0, which halves the page's size. */
export const MIN_Z = 1;

/** The mask's bounding box. Its axes point right, posterior and superior, and the first varies fastest. */
export interface BrainData {
  readonly shape: number[];
  /** In mm. */
  readonly voxelSize: number[];
  /** 3 × 4, from indices in the box to world coordinates in mm. */
  readonly affine: number[][];
  /** 1 for the voxels that the maps cover. */
  readonly mask: Packed;
  /** Each has `upsamplingFactor` samples for each voxel along each axis. */
  readonly backgrounds: { readonly name: string; readonly upsamplingFactor: number; readonly grayLevels: Packed }[];
}

export interface MapData {
  /** One value for each voxel of the mask. */
  readonly values: Packed;
  /** The voxel with the maximum |Z| before quantisation, by its indices in the box. */
  readonly peak: { readonly position: number[]; readonly z: number };
}

/** A metric by which the overview can be sorted. */
export interface Column {
  readonly title: string;
  readonly help: string;
  readonly digits: number;
  readonly values: number[];
  /** The 0-based indices of the components whose value indicates noise or instability. */
  readonly marked: number[];
}

export interface ComponentData {
  readonly map?: MapData;
  /** From the label file on disk, unless the rule wrote that file. */
  readonly fileLabels?: ComponentLabels;
  /** From ICA-AROMA's rule. */
  readonly suggestedLabel?: string;
  readonly suggestionReason?: string;
}

/** "Row" is a 0-based row of the mixing matrix. */
export interface TimeData {
  /** In seconds. */
  readonly tr?: number;
  /** For each row, the 1-based number of its volume in the source file. */
  readonly volumeNumbers: number[];
  /** The first row of each joined run but the first. */
  readonly runStarts: number[];
  readonly outlierRows: number[];
  /** Framewise displacement in mm, for each row. */
  readonly displacement?: number[];
  /** For each component, in hundredths of its SD. */
  readonly timeCourses: number[][];
  /** For each component, in thousandths of its peak, from the lowest frequency above 0 to the Nyquist frequency. */
  readonly spectra: number[][];
}

export interface PageData {
  readonly identity: DecompositionIdentity;
  /** A sentence that says where the initial labels came from. */
  readonly labelSource: string;
  /** Absent for a group. */
  readonly time?: TimeData;
  /** Absent for a surface. */
  readonly brain?: BrainData;
  readonly columns: Column[];
  readonly components: ComponentData[];
}
