// FEAT's design.fsf: a Tcl script of lines such as `set fmri(tr) 2.0`.
import { BoldrankError } from "../../errors.ts";
import { readText } from "../../io/files.ts";
import { FEAT } from "./layout.ts";

// A design with a thousand inputs and a hundred regressors is smaller than this.
const MAX_MIB = 16;

/**
 * The filters that a design records. 0 means that the step was skipped, and undefined that the design does not mention
 * it.
 */
export interface FeatFilters {
  /** The FWHM in millimetres. */
  readonly smooth?: number;
  /** The cut-off in seconds. */
  readonly highPass?: number;
}

/** Returns a getter for numeric settings, which throws on a non-numeric value. As in Tcl, the last assignment wins. */
function readSettings(path: string): (key: string) => number | undefined {
  const lines = readText(path, MAX_MIB).split(/[\r\n]/), texts = new Map<string, string>();
  for (const line of lines) {
    const [, key, text] = /^set\s+fmri\((\w+)\)([^;#]*)/.exec(line.trim()) ?? [];
    if (key) texts.set(key, text.replace(/["{}]/g, "").trim());
  }
  return (key) => {
    const text = texts.get(key), value = text ? Number(text.replace(",", ".")) : NaN;
    if (text === undefined) return undefined;
    if (value >= 0 && value < Infinity) return value;
    const quoted = JSON.stringify(text.slice(0, 40)), advice = key === "tr" ? ", or give --tr" : "";
    throw new BoldrankError("BAD_TABLE", `fmri(${key}) is ${quoted}, and must be a number. Correct it${advice}.`, path);
  };
}

/**
 * Returns the TR in seconds.
 * @throws {BoldrankError} `BAD_TABLE` if it is not from 0.01 to 100.
 */
export function readDesignRepetitionTime(path: string): number | undefined {
  const tr = readSettings(path)("tr");
  if (tr === undefined || tr >= 0.01 && tr < 100) return tr;
  const cause = `fmri(tr) is ${tr}, and must be a number of seconds from 0.01 to 100. Correct it, or give --tr.`;
  throw new BoldrankError("BAD_TABLE", cause, path);
}

export function readDesignFilters(path: string): FeatFilters {
  const getSetting = readSettings(path);
  // This switch disables all of FEAT's preprocessing, regardless of the individual settings.
  if (getSetting("filtering_yn") === 0) return { smooth: 0, highPass: 0 };
  const highPass = getSetting("boldrank_hp") ?? (getSetting("temphp_yn") === 0 ? 0 : getSetting("paradigm_hp"));
  return { smooth: getSetting("smooth"), highPass };
}

export interface WrittenDesign extends Required<FeatFilters> {
  readonly tr: number;
  readonly volumes: number;
  /** Whether the motion parameters are already filtered like the run, so that FIX must not filter them again. */
  readonly motionIsFiltered: boolean;
}

export function formatDesign({ tr, volumes, smooth, highPass, motionIsFiltered }: WrittenDesign): string {
  const fixHighPass = motionIsFiltered ? 0 : highPass;
  const values = {
    tr,
    npts: volumes,
    ndelete: 0,
    smooth,
    temphp_yn: Number(fixHighPass > 0),
    paradigm_hp: fixHighPass,
    ...motionIsFiltered && { boldrank_hp: highPass },
  };
  const lines = Object.entries(values).map(([key, value]) => `set fmri(${key}) ${value}\n`);
  return `# What boldrank did to ${FEAT.run}. FEAT cannot be run from this file.\n${lines.join("")}`;
}
