/** Returns the indices in [0, length) that satisfy `predicate`. */
export function findIndices(length: number, predicate: (index: number) => boolean): Int32Array {
  const indices = new Int32Array(length);
  let count = 0;
  for (let i = 0; i < length; i++) if (predicate(i)) indices[count++] = i;
  return indices.slice(0, count);
}

/** Equivalent to `indices.filter`, without its intermediate list of boxed numbers. */
export function filterIndices(indices: Int32Array, predicate: (index: number) => boolean): Int32Array {
  return findIndices(indices.length, (i) => predicate(indices[i])).map((i) => indices[i]);
}

/** Returns the intersection of ascending index lists. */
export function intersectIndices(lists: readonly Int32Array[]): Int32Array {
  const counts = new Int32Array((lists[0].at(-1) ?? 0) + 1);
  for (const list of lists) for (const index of list) counts[index]++;
  return filterIndices(lists[0], (index) => counts[index] === lists.length);
}
