// What the sidecars of all commands share.
import type { Warning } from "../warnings.ts";

/** The provenance keys of every sidecar. */
export interface Provenance extends Partial<DerivativeKeys> {
  /** Conditions that may affect the validity of the result. */
  Warnings: Warning[];
  /** The input files. */
  Sources: string[];
  /** The program, and its version. */
  GeneratedBy: { Name: string; Version: string }[];
  /** Every setting that affects the result, defaults included. */
  Parameters: Record<string, string | number | boolean | string[] | null>;
}

/** What `bids` adds to a sidecar. */
export interface DerivativeKeys {
  /** The kind of mask that the sidecar describes, as BIDS names it. */
  Type: "Brain";
  /** The run whose grid the mask has. */
  SpatialReference: string;
  /** The voxel size, where the name has a `res` entity. */
  Resolution?: string;
  /** The number of vertices, where the name has a `den` entity. */
  Density?: string;
  /** A digest of the input files. `group` excludes the result if it has changed. Absent in release 0.1.0. */
  SourceDigest?: string;
  /** The cache key, which covers the inputs, the settings and boldrank's code. The run is redone if it differs. */
  InputDigest: string;
  /** A digest of the mask that was written with this sidecar. */
  MaskDigest: string;
}

/** Rounds `value` to 7 significant digits, the precision of float32. */
export function roundToFloat32Digits(value: number): number {
  return Number(value.toPrecision(7));
}
