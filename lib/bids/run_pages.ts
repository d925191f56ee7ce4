// A run's HTML pages in the derivative dataset, and the links among them.
import { dirname, join, relative } from "node:path";
import { FEAT, MELODIC } from "../formats/fsl/layout.ts";
import { containsDecomposition } from "../formats/fsl/melodic_directory.ts";
import { readText, tryStat } from "../io/files.ts";
import { writeFileAtomic } from "../io/write.ts";
import { encodePath, type PageLink, replaceNavigation } from "../report/html.ts";
import { CLEAN_OUTPUTS } from "../stages/clean/outputs.ts";
import { DIMEST_STAGE } from "../stages/dimest/stage.ts";
import { ICA_STAGE } from "../stages/ica/stage.ts";
import type { BidsFile } from "./file.ts";
import { getOutputPath } from "./output_paths.ts";

/** Paths relative to the output directory. A page that does not exist is undefined. */
export interface RunPages {
  readonly estimate?: string;
  readonly components?: string;
  readonly cleaning?: string;
}

const PAGE_NAMES = { estimate: "Order", components: "Components", cleaning: "Cleaning" } as const;

/** The run's decompositions that exist, relative to `output`: its `.ica` directory, and then its `.feat` directory. */
export function listDecompositions(output: string, run: BidsFile, presetLabel: string): string[] {
  return [ICA_STAGE.outputs.output, ICA_STAGE.outputs.feat].map((spec) => getOutputPath(run, presetLabel, spec))
    .filter((path) => [path, join(path, FEAT.ica)].some((each) => containsDecomposition(join(output, each))));
}

/** @param decomposition The directory whose labelling page to take, relative to `output`. */
export function findRunPages(output: string, run: BidsFile, presetLabel: string, decomposition?: string): RunPages {
  const ifPresent = (path?: string): string | undefined => path && tryStat(join(output, path)) && path;
  return {
    estimate: ifPresent(getOutputPath(run, presetLabel, DIMEST_STAGE.outputs.report)),
    components: ifPresent(decomposition && join(decomposition, MELODIC.report)),
    cleaning: ifPresent(getOutputPath(run, presetLabel, CLEAN_OUTPUTS.report)),
  };
}

/** @param currentPage The page that holds the links, relative to the output directory. */
export function listRunLinks(pages: RunPages, currentPage: string): PageLink[] {
  return Object.entries(PAGE_NAMES).flatMap(([key, text]) => {
    const path = pages[key as keyof RunPages];
    return !path
      ? []
      : { text, href: path === currentPage ? undefined : encodePath(relative(dirname(currentPage), path)) };
  });
}

/** Links each page to the others and to the study's. A later call may add a page without redrawing the earlier ones. */
export async function linkRunPages(output: string, pages: RunPages): Promise<void> {
  for (const path of Object.values(pages).filter((path) => path !== undefined)) {
    const page = readText(join(output, path), Infinity),
      study = { text: "Study", href: relative(dirname(path), "group.html") };
    const linked = replaceNavigation(page, [study, ...listRunLinks(pages, path)]);
    if (linked !== page) await writeFileAtomic(join(output, path), linked);
  }
}
