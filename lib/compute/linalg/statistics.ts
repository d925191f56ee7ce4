import type { Vector } from "./matrix.ts";

export function sum(values: Vector): number {
  let total = 0;
  for (let i = 0; i < values.length; i++) total += values[i];
  return total;
}

export function mean(values: Vector): number {
  return sum(values) / values.length;
}

/** The sample standard deviation, with divisor n − 1. */
export function standardDeviation(values: Vector): number {
  const centre = mean(values);
  let squares = 0;
  for (let i = 0; i < values.length; i++) squares += (values[i] - centre) ** 2;
  return Math.sqrt(squares / (values.length - 1));
}

/**
 * Moves the values in [start, end) that are below `bound` (or equal to it, if `orEqual` is 1) to the front, and returns
 * the index of the first other value. Branchless, to avoid mispredictions.
 */
function partition(values: Float64Array, start: number, end: number, bound: number, orEqual: number): number {
  for (let i = start; i < end; i++) {
    const value = values[i];
    values[i] = values[start];
    values[start] = value;
    start += +(value < bound) | orEqual & +(value === bound);
  }
  return start;
}

/** Quickselect: reorders `values` so that `index` holds its sorted value and no smaller value follows it. */
function quickselect(values: Float64Array, index: number): number {
  for (let start = 0, end = values.length; end - start > 1;) {
    // A golden-ratio pivot position, because smooth data often peak in the middle.
    const pivot = values[start + Math.floor((start + end) * 0.618 % 1 * (end - start))];
    const boundary = partition(values, start, end, pivot, 0);
    if (index < boundary) end = boundary;
    else if (boundary > start) start = boundary;
    else if (index < (start = partition(values, start, end, pivot, 1)) || start === boundary) break;
  }
  return values[index];
}

/** Returns a linearly interpolated quantile, the default of numpy and R. Reorders `values`, which must hold no NaN. */
export function quantileInPlace(values: Float64Array, fraction: number): number {
  const position = fraction * (values.length - 1), index = Math.floor(position), below = quickselect(values, index);
  let above = position > index ? Infinity : below;
  for (let i = index + 1; position > index && i < values.length; i++) if (values[i] < above) above = values[i];
  return below + (position - index) * (above - below);
}

export function quantile(values: Vector, fraction: number): number {
  return quantileInPlace(new Float64Array(values), fraction);
}

export function median(values: Vector): number {
  return quantile(values, 0.5);
}

export function countAbove(values: Vector, threshold: number): number {
  let count = 0;
  for (let i = 0; i < values.length; i++) if (values[i] > threshold) count++;
  return count;
}

/** Returns the index of the first value that is at least `value`, or the length if there is none. */
export function findLowerBound(ascending: Vector, value: number): number {
  let low = 0;
  for (let high = ascending.length; low < high;) {
    const middle = low + high >> 1;
    if (ascending[middle] < value) low = middle + 1;
    else high = middle;
  }
  return low;
}

export function clamp(value: number, minimum: number, maximum: number): number {
  return Math.min(Math.max(value, minimum), maximum);
}

/** Returns 0, 1, …, length − 1. */
export function range(length: number): number[] {
  return Array.from({ length }, (_, i) => i);
}

/** Returns the [start, end) range of each of several consecutive segments. */
export function computeSpans(lengths: readonly number[]): [start: number, end: number][] {
  let end = 0;
  return lengths.map((length) => [end, end += length]);
}

/** Finds the root of an increasing function in [low, high] by bisection, to 2^−steps of that interval. */
export function bisect(f: (x: number) => number, low: number, high: number, steps: number = 52): number {
  for (let step = 0; step < steps; step++) {
    const middle = (low + high) / 2;
    if (f(middle) < 0) low = middle;
    else high = middle;
  }
  return (low + high) / 2;
}

/** Returns the first value with the largest magnitude, keeping its sign. */
export function findExtreme(values: Float64Array): number {
  return values.reduce((a, b) => Math.abs(b) > Math.abs(a) ? b : a);
}
