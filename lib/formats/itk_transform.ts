// Reads ITK affine transforms in text format, which fMRIPrep uses for its coregistration.
import { BoldrankError } from "../errors.ts";
import { readText } from "../io/files.ts";

const AFFINE_TYPE_PATTERN = /^(AffineTransform|MatrixOffsetTransformBase)_(float|double)_3_3$/;
const MAX_MIB = 1;
// ITK uses LPS coordinates, and NIfTI uses RAS.
const LPS_TO_RAS = [-1, -1, 1];

/**
 * Returns the 3×4 transform in NIfTI world coordinates (mm). A transform that resamples images from A to B maps points
 * from B to A.
 * @throws {BoldrankError} `BAD_TABLE` unless the file holds exactly one 3-D affine transform.
 */
export function readItkAffine(path: string): number[][] {
  const text = readText(path, MAX_MIB);
  const readField = (name: string): string[] =>
    Array.from(text.matchAll(new RegExp(`^[ \\t]*${name}:(.*)$`, "gm")), ([, words]) => words.trim().split(/\s+/))
      .flat();
  const [values, centre] = ["Parameters", "FixedParameters"].map((name) => readField(name).map(Number));
  const isComplete = values.length === 12 && centre.length === 3 && [...values, ...centre].every(Number.isFinite);
  if (!AFFINE_TYPE_PATTERN.test(readField("Transform").join()) || !isComplete) {
    throw new BoldrankError("BAD_TABLE", "is not one 3-D affine transform in ITK's text form.", path);
  }
  return LPS_TO_RAS.map((sign, i) => {
    const linear = values.slice(3 * i, 3 * i + 3);
    const offset = linear.reduce((sum, value, j) => sum - value * centre[j], values[9 + i] + centre[i]);
    return [...linear.map((value, j) => sign * value * LPS_TO_RAS[j]), sign * offset];
  });
}
