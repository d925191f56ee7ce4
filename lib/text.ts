/** Orders by code units, so that the result does not depend on the locale. */
export function compareText(a: string, b: string): number {
  return Number(a > b) - Number(a < b);
}

/** Makes a sort key in which run-2 comes before run-10. */
export function padNumbers(text: string): string {
  return text.replace(/\d+/g, (digits) => digits.padStart(20, "0"));
}

/** Such as "1 volume" or "3 volumes". */
export function formatCount(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

/** Such as "a, b and c". */
export function formatList(items: Iterable<string>): string {
  return new Intl.ListFormat("en-GB").format(items);
}

/** Such as "12%" for 0.12. */
export function formatPercent(fraction: number, decimalCount: number = 0): string {
  return `${(100 * fraction).toFixed(decimalCount)}%`;
}
