// Distinguishes the two hemispheres of one run from two separate runs.
import { BoldrankError } from "../../errors.ts";
import { combineHemispheres } from "../../image/compose.ts";
import type { Image } from "../../image/image.ts";
import type { Hemisphere } from "../../image/surface.ts";
import { stripHemisphere } from "../../formats/surface_names.ts";

function getHemisphere({ grid: { surface } }: Image): Hemisphere | "unknown" | undefined {
  return surface?.kind === "GIFTI" ? surface.surfaces[0].hemisphere ?? "unknown" : undefined;
}

function throwInvalid({ path }: Image, cause: string): never {
  throw new BoldrankError("BAD_DATASET", cause, path);
}

/**
 * Combines each left GIFTI image with its right hemisphere, and preserves the order of `images`.
 *
 * @throws BAD_DATASET if a hemisphere is ambiguous or unpaired, or if the volume counts of a pair differ.
 */
export function pairHemispheres(images: readonly Image[]): Image[] {
  const [lefts, rights, unknown] = ["L", "R", "unknown"].map((side) =>
    images.filter((each) => getHemisphere(each) === side)
  );
  for (const image of unknown) {
    const other = images.find((each) => each !== image && getHemisphere(each) && each.volumes === image.volumes);
    if (!other) continue;
    const cause = `does not say which hemisphere it holds, so ${other.path} may be its other half or another run.`;
    throwInvalid(image, `${cause} Put hemi-L or hemi-R in their names.`);
  }
  if (lefts.length === 0 || rights.length === 0) return [...images];
  const isOnePair = lefts.length === 1 && rights.length === 1;
  const findOtherHemisphere = (image: Image, candidates: Image[]): Image =>
    candidates.find(({ path }) => isOnePair || stripHemisphere(path!) === stripHemisphere(image.path!)) ??
      throwInvalid(
        image,
        "has no other hemisphere of the same name. Give both for every run, or the same one for all.",
      );
  for (const right of rights) findOtherHemisphere(right, lefts);
  return images.filter((image) => !rights.includes(image)).map((left) => {
    if (!lefts.includes(left)) return left;
    const right = findOtherHemisphere(left, rights);
    if (left.volumes === right.volumes) return combineHemispheres(left, right);
    return throwInvalid(
      left,
      `has ${left.volumes} volumes, but its other hemisphere, ${right.path}, has ${right.volumes}.`,
    );
  });
}
