// The one reader of boldrank's sidecars. A sidecar's TypeScript type is its only definition: `deno task schemas` derives the
// JSON Schema that is published, and that is checked here.
import { Validator } from "@cfworker/json-schema";
import classify from "../../schemas/classify.schema.json" with { type: "json" };
import clean from "../../schemas/clean.schema.json" with { type: "json" };
import dimest from "../../schemas/dimest.schema.json" with { type: "json" };
import dualreg from "../../schemas/dualreg.schema.json" with { type: "json" };
import gica from "../../schemas/gica.schema.json" with { type: "json" };
import ica from "../../schemas/ica.schema.json" with { type: "json" };
import { BoldrankError } from "../errors.ts";
import { readJsonObject } from "../io/files.ts";
import { upgradeSidecar } from "./earlier_formats.ts";

const SCHEMAS = { classify, clean, dimest, dualreg, gica, ica };

export type SidecarKind = keyof typeof SCHEMAS;

const validators = new Map<SidecarKind, Validator>();

/**
 * Validates what was read from `path`, and upgrades it from an earlier format.
 *
 * @throws BAD_JSON, with the first key that does not match the schema.
 */
export function parseSidecar<Sidecar>(kind: SidecarKind, content: Record<string, unknown>, path: string): Sidecar {
  // The validator adds keys to the schema that it is given.
  if (!validators.has(kind)) {
    validators.set(kind, new Validator(structuredClone(SCHEMAS[kind]) as object, { defaultDraft: "7" }));
  }
  const { valid, errors } = validators.get(kind)!.validate(content);
  if (valid) return upgradeSidecar(kind, content) as Sidecar;
  const { instanceLocation, error } = errors.at(-1)!, key = instanceLocation.slice("#/".length).replaceAll("/", ".");
  throw new BoldrankError("BAD_JSON", `is not a boldrank sidecar of ${kind}: ${key && `at ${key}: `}${error}`, path);
}

/** @throws If the file cannot be read, or is not a sidecar of this kind from any release. */
export function readSidecar<Sidecar>(kind: SidecarKind, path: string): Sidecar {
  return parseSidecar(kind, readJsonObject(path), path);
}
