// Splits the input and its design into the sessions that are fitted alone.
import { throwUsageError, withErrorPath } from "../../errors.ts";
import { takeFirstVolumes } from "../../image/compose.ts";
import type { Input } from "../preprocess/input.ts";
import { planRun } from "../preprocess/plan.ts";
import type { Plan } from "../preprocess/run_plan.ts";
import { loadMatrix, type MatrixSource, type NamedMatrix, throwMatrixError } from "../../formats/named_matrix.ts";
import { getRows, sliceRows, transpose } from "../../compute/linalg/matrix.ts";
import { range, sum } from "../../compute/linalg/statistics.ts";
import type { RemlOptions } from "./options.ts";

export interface Session {
  readonly input: Input;
  readonly plan: Plan;
  /** A row for each volume that is kept. */
  readonly design?: NamedMatrix;
  /** The total volume count of the preceding files. */
  readonly volumeOffset: number;
}

// A shorter block is an event, or a regressor for outlier volumes.
const MIN_SESSION_VOLUMES = 20;
// A name must be made of these words and of numbers, as `run2` and SPM's `Sn(1) constant` are, or be a BIDS session's.
const SESSION_WORD = /^(ses|sess|session|run|sn|const|constant|intercept)$/i;

function isSessionName(name: string = ""): boolean {
  return /^ses-[a-z0-9]+$/i.test(name) || (name.match(/\p{L}+/gu)?.every((word) => SESSION_WORD.test(word)) ?? false);
}

function sliceDesign(X: NamedMatrix, start: number, count: number): NamedMatrix {
  return { ...X, ...sliceRows(X, start, start + count) };
}

/** A design may have rows for the dummy scans, or not. */
function selectRetainedRows(X: NamedMatrix, { first, volumes }: Plan): NamedMatrix {
  if (X.rows === volumes || X.rows === first + volumes) return sliceDesign(X, X.rows - volumes, volumes);
  throwMatrixError(
    X,
    `has ${X.rows} rows, but the run has ${volumes} volumes${first ? " after its dummy scans" : ""}.`,
  );
}

/** One table for several runs holds their rows in turn, or is the design of each. */
function splitDesignByRun(X: NamedMatrix, plans: readonly Plan[]): NamedMatrix[] {
  const totalCounts = plans.map(({ first, volumes }) => first + volumes),
    retainedCounts = plans.map(({ volumes }) => volumes);
  const lengths = [totalCounts, retainedCounts].find((each) => sum(each) === X.rows);
  if (lengths) return lengths.map((length, i) => sliceDesign(X, sum(lengths.slice(0, i)), length));
  if (plans.length === 1 || plans.every((_, i) => [totalCounts[i], retainedCounts[i]].includes(X.rows))) {
    return plans.map(() => X);
  }
  throwMatrixError(
    X,
    `has ${X.rows} rows, but the runs have ${totalCounts.join(" + ")} volumes. Give a --design for each run.`,
  );
}

function loadDesigns(design: NonNullable<RemlOptions["design"]>, plans: readonly Plan[]): NamedMatrix[] {
  const sources = (Array.isArray(design) && typeof design[0] === "string" ? design : [design]) as MatrixSource[];
  if (![1, plans.length].includes(sources.length)) {
    throwUsageError(`give one --design, or one for each run, and not ${sources.length}.`);
  }
  const tables = sources.map((source) => loadMatrix(source, "design"));
  return (tables.length > 1 ? tables : splitDesignByRun(tables[0], plans)).map((X, i) =>
    selectRetainedRows(X, plans[i])
  );
}

/**
 * The rows at which sessions start, and the last one ends. A session's constant is a column that has one value in one
 * block of rows, and 0 elsewhere. The blocks must cover the run; if they are named for sessions, one may be left to the mean.
 */
export function findSessionBounds(X: NamedMatrix): number[] {
  const blocks = getRows(transpose(X)).flatMap((values, i) => {
    const start = values.findIndex(Boolean), end = values.findLastIndex(Boolean) + 1;
    const isBlock = end - start >= MIN_SESSION_VOLUMES && end - start < X.rows &&
      values.subarray(start, end).every((value) => value === values[start]);
    return isBlock ? [{ start, end, named: isSessionName(X.names?.[i]) }] : [];
  });
  // For each row, the finest chain of blocks that leads from it to the last row.
  const chains = new Map([[X.rows, [X.rows]]]);
  for (const { start, end } of [...blocks].sort((a, b) => b.start - a.start)) {
    const rest = chains.get(end);
    if (rest && rest.length >= (chains.get(start)?.length ?? 0)) chains.set(start, [start, ...rest]);
  }
  const named = blocks.filter(({ named }) => named);
  const byName = [...new Set([0, ...named.flatMap(({ start, end }) => [start, end]), X.rows])].sort((a, b) => a - b);
  const unnamed = byName.slice(0, -1).filter((row) => !named.some(({ start, end }) => start <= row && row < end));
  const isPartition = unnamed.length <= 1 &&
    byName.every((row, i) => i === 0 || row - byName[i - 1] >= MIN_SESSION_VOLUMES);
  return chains.get(0) ?? (isPartition ? byName : [0, X.rows]);
}

/** Each session drops the volumes before it as it would dummy scans, and so counts its own as the file does. */
async function splitByConstants(session: Session): Promise<Session[]> {
  const { input, plan, design } = session, bounds = design ? findSessionBounds(design) : [], sessions: Session[] = [];
  if (bounds.length <= 2) return [session];
  for (const i of range(bounds.length - 1)) {
    const start = plan.first + bounds[i], volumes = bounds[i + 1] - bounds[i];
    const part = { ...input, image: takeFirstVolumes(input.image, start + volumes) };
    const sessionPlan = await planRun(part, { dummyScans: start });
    sessions.push({ ...session, input: part, plan: sessionPlan, design: sliceDesign(design!, bounds[i], volumes) });
  }
  return sessions;
}

export async function findSessions(runs: readonly Input[], { design, dummyScans }: RemlOptions): Promise<Session[]> {
  const plans: Plan[] = [], sessions: Session[] = [];
  for (const run of runs) plans.push(await withErrorPath(run.image.path, () => planRun(run, { dummyScans })));
  const designs = design === undefined ? [] : loadDesigns(design, plans);
  for (const [i, input] of runs.entries()) {
    const volumeOffset = sum(runs.slice(0, i).map(({ image }) => image.volumes));
    sessions.push(...await splitByConstants({ input, plan: plans[i], design: designs[i], volumeOffset }));
  }
  return sessions;
}
