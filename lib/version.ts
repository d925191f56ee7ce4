import config from "../deno.json" with { type: "json" };

/**
 * This release's version.
 *
 * @example
 * ```ts
 * import { VERSION } from "@boldrank/boldrank";
 * import assert from "node:assert/strict";
 *
 * assert.match(VERSION, /^\d+\.\d+\.\d+$/);
 * ```
 */
export const VERSION: string = config.version;

/** The BIDS `GeneratedBy` entry of every file that boldrank writes. */
export const GENERATED_BY = [{ Name: "boldrank", Version: VERSION }];
