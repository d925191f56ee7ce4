// Hemisphere and format conventions in surface file names.
import { basename, dirname, join } from "node:path";
import type { Hemisphere } from "../image/surface.ts";

export const GIFTI_EXTENSION = /(\.(func|shape|time|label))?\.gii(\.gz)?$/i;
export const CIFTI_EXTENSION = /\.(dtseries|dscalar)\.nii$/i;

// The hemisphere markers of BIDS, HCP and FreeSurfer: hemi-L, .L., lh. or left.
const HEMISPHERE_PATTERN =
  /(?<=^|[._])(?:hemi-)?([LR])(?=[._])|(?<=^|[._-])([lr])h(?=[._-])|(?<=^|[._])([Ll]eft|[Rr]ight)(?=[._])/;

export function parseHemisphere(path: string): Hemisphere | undefined {
  const match = /hemi-([LR])(?=[._])/.exec(basename(path)) ?? HEMISPHERE_PATTERN.exec(basename(path));
  return match?.slice(1).find(Boolean)?.[0].toUpperCase() as Hemisphere | undefined;
}

/** Removes the hemisphere marker, which gives both files of a run the same name. */
export function stripHemisphere(path: string): string {
  return join(dirname(path), basename(path).replace(new RegExp(HEMISPHERE_PATTERN, "g"), ""));
}

/** Returns the corresponding path for the opposite hemisphere. */
function getOppositeHemispherePath(path: string): string {
  const opposites: Record<string, string> = {
    L: "R",
    R: "L",
    l: "r",
    r: "l",
    left: "right",
    right: "left",
    Left: "Right",
    Right: "Left",
  };
  const pattern = /hemi-[LR](?=[._])/.test(basename(path)) ? /hemi-([LR])(?=[._])/ : HEMISPHERE_PATTERN;
  const swapped = basename(path).replace(pattern, (marker, ...groups) => {
    const side = groups.find(Boolean);
    return marker.replace(side, opposites[side]);
  });
  return join(dirname(path), swapped);
}

/** Expands a name without a hemisphere to the left and right GIFTI paths. BIDS names get a hemi- entity. */
export function getHemispherePaths(path: string): string[] {
  const name = basename(path), directory = path.slice(0, path.length - name.length);
  const isBids = GIFTI_EXTENSION.test(name) && /^sub-.*_space-/.test(name) && !/_hemi-/.test(name);
  return ["L", "R"].map((side) =>
    directory + (isBids ? name.replace("_space-", `_hemi-${side}$&`) : name.replace(GIFTI_EXTENSION, `.${side}$&`))
  );
}

/** Returns the left and right paths, given either of them or the name without a hemisphere. */
export function getHemispherePair(path: string): string[] {
  const side = parseHemisphere(path);
  return side === undefined
    ? getHemispherePaths(path)
    : side === "L"
    ? [path, getOppositeHemispherePath(path)]
    : [getOppositeHemispherePath(path), path];
}
