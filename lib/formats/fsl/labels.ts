// The label file format of FIX, FSLeyes and ICA-AROMA. docs/reference/commands.md lists the accepted forms.
// The labelling page bundles this module, so it must not import Deno's or Node's APIs.
import { BoldrankError } from "../../errors.ts";

/** The content of a label file. */
export interface Labels {
  /** The numbers of the noise components, 1-based and ascending. */
  readonly noise: number[];
  /** Each component's labels, such as `["Movement"]`. Empty for a component that has no row in the file. */
  readonly names: string[][];
  /** Each component's probability of being signal, where a classifier wrote one. */
  readonly probabilities: (number | undefined)[];
  /** The decomposition's directory according to the first line: absolute, or relative to the file's directory. */
  readonly folder?: string;
  /** The leading digits of the digest of the labelled mixing matrix. Only boldrank writes it. */
  readonly mixDigest?: string;
}

/** One component's row in a label file. */
export interface ComponentLabels {
  /** At least one label. */
  readonly names: readonly string[];
  readonly probability?: number;
}

/** The decomposition that a label file is written for or checked against. */
export interface DecompositionIdentity {
  readonly directory: string;
  /** From `computeMixDigest`. */
  readonly mixDigest: string;
}

interface Line {
  /** 1-based. */
  readonly number: number;
  readonly text: string;
  /** Split at commas, semicolons and tabs. */
  readonly fields: readonly string[];
}

export const AROMA_LABELS = "classified_motion_ICs.txt";
export const HAND_LABELS = "hand_labels_noise.txt";

/** FSLeyes' predefined labels, by their shortcut keys in the labelling page. */
export const STANDARD_LABELS = {
  s: "Signal",
  n: "Unclassified noise",
  u: "Unknown",
  m: "Movement",
  c: "Cardiac",
  r: "Respiratory",
  w: "White matter",
  v: "Sagittal sinus",
  x: "Susceptibility-motion",
  b: "Non-brain",
  i: "MRI",
} as const;

const NOISE_FLAG = /^(true|false)$/i;
// fslpy accepts no comments or extra lines, and takes the whole first line as a path. The digest is therefore a path
// segment that the following ".." cancels.
const DIGEST_SUFFIX = /\/mix-digest-([0-9a-f]{16})\/\.\.$/;
const DIGEST_LENGTH = 16;

/** Removes comments, quotes, empty fields and empty lines, which spreadsheets and manual edits add. */
function splitLines(content: string): Line[] {
  return content.split(/\r\n?|\n/).flatMap((line, index) => {
    const text = line.replaceAll('"', "").replace(/(?<![\w/])#.*/, "").trim();
    const fields = text.split(/[,;\t]/).map((field) => field.trim()).filter(Boolean);
    return fields.length > 0 ? [{ number: index + 1, text, fields }] : [];
  });
}

function isNoiseList({ text }: Line): boolean {
  return /^[[\]\d\s,;]*$/.test(text);
}

function isComponentRow({ fields: [first, ...rest] }: Line): boolean {
  return /^\d+$/.test(first) && rest.some((field) => /\p{L}/u.test(field));
}

function isLabelField(field: string): boolean {
  return !NOISE_FLAG.test(field) && Number.isNaN(Number(field)) && field.toLowerCase() !== "nan";
}

/** Whether `name` is read back unchanged from a label file. */
export function isValidLabel(name: string): boolean {
  return splitLines(name)[0]?.fields[0] === name && isLabelField(name);
}

/** As in FSLeyes, a component is noise unless one of its labels is Signal or Unknown. */
export function isNoise(names: readonly string[]): boolean {
  return !names.some((name) => /^(signal|unknown)$/i.test(name));
}

/** Labels are case-insensitive. */
export function isSameLabelName(first: string, second: string): boolean {
  return first.toLowerCase() === second.toLowerCase();
}

/** The labels that are not predefined, such as the name of a network. */
export function listCustomLabels(names: readonly string[]): string[] {
  return names.filter((name) => !Object.values(STANDARD_LABELS).some((label) => isSameLabelName(label, name)));
}

function throwInvalidLabels(cause: string, path?: string): never {
  throw new BoldrankError("BAD_TABLE", cause, path);
}

/** Splits `lines` into the final list of noise components and the lines that precede it. */
function parseNoiseList(lines: readonly Line[], path?: string): { noise: Set<number>; precedingLines: Line[] } {
  const start = lines.findLastIndex((line) => !isNoiseList(line)) + 1, precedingLines = lines.slice(0, start);
  const describeInvalidLine = ({ number }: Line): string =>
    `line ${number} is neither a component's labels nor a list such as [1, 4, 9]`;
  if (start === lines.length) {
    const lastLine = lines[start - 1];
    if (isComponentRow(lastLine)) throwInvalidLabels("lacks its last line, the list of noise components.", path);
    throwInvalidLabels(`${describeInvalidLine(lastLine)}, and the list must come last.`, path);
  }
  const list = lines.slice(start).flatMap(({ fields }) => fields).join(" "), isBracketed = list.startsWith("[");
  const secondList = lines.slice(start + 1).find(({ text }) => text.includes("[")) ??
    (precedingLines.some(isNoiseList) && lines[start]);
  if (secondList) {
    throwInvalidLabels(`line ${secondList.number} starts a second list of noise components. Keep one.`, path);
  }
  if (isBracketed !== list.endsWith("]") || /[[\]]/.test(list.slice(1, -1))) {
    throwInvalidLabels("its list lacks a bracket, so the file may be truncated.", path);
  }
  // Without brackets, numbers on a preceding line could be part of the list.
  const listPattern = isBracketed ? /^\[\s*\d/ : /^\[|^\d+(?![\d_./\p{L}])|\d[,;] ?\d/u;
  const ambiguousLine = precedingLines.find((line) => !isComponentRow(line) && listPattern.test(line.text));
  if (ambiguousLine) throwInvalidLabels(`${describeInvalidLine(ambiguousLine)}.`, path);
  return { noise: new Set(Array.from(list.matchAll(/\d+/g), Number)), precedingLines };
}

function parseFirstLine(line?: Line): Pick<Labels, "folder" | "mixDigest"> {
  if (!line || isComponentRow(line)) return {};
  const text = line.fields.join(",");
  return { folder: text.replace(DIGEST_SUFFIX, ""), mixDigest: DIGEST_SUFFIX.exec(text)?.[1] };
}

/**
 * Parses a label file. As in FIX, the final list determines the noise components. The decomposition's directory, notes
 * and a row for each component may precede it.
 *
 * @param path Names the file in errors.
 * @throws {BoldrankError} `BAD_TABLE` if the list is missing or ambiguous, contradicts a row, or exceeds `componentCount`.
 */
export function parseLabels(content: string, componentCount: number, path?: string): Labels {
  const lines = splitLines(content), names = Array.from({ length: componentCount }, (): string[] => []);
  const probabilities = names.map((): number | undefined => undefined);
  if (lines.length === 0) {
    // ICA-AROMA writes an empty file if it finds no motion component.
    if (path?.endsWith(AROMA_LABELS)) return { noise: [], names, probabilities };
    throwInvalidLabels("is empty. Write [] if no component is noise.", path);
  }
  const { noise, precedingLines } = parseNoiseList(lines, path), rows = precedingLines.filter(isComponentRow);
  const rowNumbers = rows.map(({ fields }) => Number(fields[0]));
  const outOfRange = [...noise, ...rowNumbers].find((number) => number < 1 || number > componentCount);
  const hint = "It may belong to another decomposition.";
  if (outOfRange !== undefined) {
    const cause = `names component ${outOfRange}, but the decomposition has 1 to ${componentCount}.`;
    throwInvalidLabels(`${cause} ${hint}`, path);
  }
  const hasTooFewRows = rowNumbers.every((number, index) => number === index + 1) && rows.length < componentCount;
  if (hasTooFewRows && rows.length > 1 && !isComponentRow(precedingLines[0])) {
    const cause = `labels components 1 to ${rows.length}, but the decomposition has ${componentCount}.`;
    throwInvalidLabels(`${cause} ${hint} If it does not, keep only its last line.`, path);
  }
  for (const { fields: [number, ...fields] } of rows) {
    const index = Number(number) - 1, flag = fields.find((field) => NOISE_FLAG.test(field));
    names[index] = fields.filter(isLabelField);
    probabilities[index] = fields.map(Number).findLast(Number.isFinite);
    const decisions = [...names[index].length > 0 ? [isNoise(names[index])] : [], ...flag ? [/true/i.test(flag)] : []];
    if (!decisions.includes(noise.has(index + 1))) {
      throwInvalidLabels(`the labels of component ${index + 1} disagree with the list on the last line.`, path);
    }
  }
  return { noise: [...noise].sort((a, b) => a - b), names, probabilities, ...parseFirstLine(precedingLines[0]) };
}

/** A row for every component, with labels that agree with the noise list, as FSLeyes requires. */
export function getComponentLabels({ noise, names, probabilities }: Labels): ComponentLabels[] {
  return names.map((rowNames, index) => {
    const probability = probabilities[index];
    if (!noise.includes(index + 1)) {
      return { names: isNoise(rowNames) ? [STANDARD_LABELS.s, ...rowNames] : rowNames, probability };
    }
    const noiseNames = rowNames.filter((name) => isNoise([name]));
    return { names: noiseNames.length > 0 ? noiseNames : [STANDARD_LABELS.n], probability };
  });
}

function findBidsDirectoryName(path: string = ""): string | undefined {
  return path.split("/").findLast((name) => /^sub-.*\.(ica|feat)$/.test(name));
}

/**
 * Checks that `labels` belong to the `expected` decomposition: by their digest, or else by the BIDS name in their first
 * line, which identifies one run.
 *
 * @param path Names the file in errors.
 * @throws {BoldrankError} `BAD_TABLE` if they belong to another decomposition.
 */
export function checkLabelIdentity(
  { folder, mixDigest }: Pick<Labels, "folder" | "mixDigest">,
  expected: DecompositionIdentity,
  path?: string,
): void {
  const [name, expectedName] = [folder, expected.directory].map(findBidsDirectoryName);
  if (mixDigest ? expected.mixDigest.startsWith(mixDigest) : !name || !expectedName || name === expectedName) return;
  const [digest, expectedDigest] = [mixDigest, expected.mixDigest].map((text) =>
    mixDigest ? ` (melodic_mix digest ${text!.slice(0, DIGEST_LENGTH)})` : ""
  );
  throwInvalidLabels(
    `was written for another decomposition: it labels the components of ${folder}${digest}, and not those of ` +
      `${expected.directory}${expectedDigest}.`,
    path,
  );
}

/**
 * Formats FIX's full form, which FSLeyes also reads.
 *
 * @param identity Its `directory` is absolute, or relative to the label file's directory.
 */
export function formatLabels(identity: DecompositionIdentity, components: readonly ComponentLabels[]): string {
  const rows = components.map(({ names, probability }, index) =>
    [index + 1, ...names, isNoise(names) ? "True" : "False", probability ?? []].flat().join(", ")
  );
  const noise = components.flatMap(({ names }, index) => isNoise(names) ? [index + 1] : []);
  // A comment character would hide the digest, and fslpy rejects a first line with several commas.
  const directory = identity.directory.replace(/(?<![\w/])#|[,\r\n]/g, "_");
  const firstLine = `${directory}/mix-digest-${identity.mixDigest.slice(0, DIGEST_LENGTH)}/..`;
  return [firstLine, ...rows, `[${noise.join(", ")}]`, ""].join("\n");
}
