// Resolves image names given without an extension, as FSL does.
import { tryStat } from "../io/files.ts";
import { getHemispherePaths } from "./surface_names.ts";

const EXTENSIONS = [".nii.gz", ".nii", ".hdr", ".hdr.gz", ".dtseries.nii", ".dscalar.nii", ".func.gii"];

export function stripImageExtension(path: string): string {
  return path.replace(/\.((dtseries\.|dscalar\.)?nii|hdr|img|(func\.)?gii)(\.gz)?$/i, "");
}

/** Finds the image with the path `stem` plus a known extension. Dangling symbolic links count. */
export function findImage(stem: string): string | undefined {
  return EXTENSIONS.map((extension) => stem + extension).find((path) => tryStat(path, false));
}

/** Like `findImage`, but also finds a pair of GIFTI hemisphere files. */
export function findImageFiles(stem: string): string[] | undefined {
  const single = findImage(stem), pair = getHemispherePaths(`${stem}.func.gii`);
  return single ? [single] : pair.every((path) => tryStat(path, false)) ? pair : undefined;
}

/** Resolves a user-supplied image name, with or without its extension. */
export function resolveImagePath(name: string): string {
  return tryStat(name)?.isFile ? name : findImage(name) ?? name;
}
