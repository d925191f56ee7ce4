export type Hemisphere = "L" | "R";

/** The vertex count and hemisphere of one GIFTI file. */
export interface GiftiSurface {
  readonly vertices: number;
  readonly hemisphere?: Hemisphere;
}

/**
 * The vertices or grayordinates of a surface file: enough to write another file with the same layout. It holds no mesh.
 */
export type Surface =
  | {
    readonly kind: "CIFTI";
    /** The inner XML of the brain models map. `layout` is the same XML normalised for comparison. */
    readonly brainModels: string;
    readonly layout: string;
  }
  | { readonly kind: "GIFTI"; readonly surfaces: readonly GiftiSurface[] };

export function describeSurface(surface: Surface, vertexCount: number): string {
  if (surface.kind === "CIFTI") return `${vertexCount} CIFTI grayordinates`;
  const hemispheres = surface.surfaces.flatMap(({ hemisphere }) => hemisphere ?? []).join(" and ");
  return `${vertexCount} GIFTI vertices${hemispheres && ` (${hemispheres})`}`;
}

export function isSameSurface(a: Surface, b: Surface): boolean {
  if (a.kind === "CIFTI") return b.kind === "CIFTI" && a.layout === b.layout;
  if (b.kind === "CIFTI" || a.surfaces.length !== b.surfaces.length) return false;
  return a.surfaces.every(({ vertices, hemisphere }, i) =>
    vertices === b.surfaces[i].vertices && (!hemisphere || hemisphere === (b.surfaces[i].hemisphere ?? hemisphere))
  );
}
